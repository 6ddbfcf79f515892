"""The naive Bayes paper's job: UCI Adult, over five hospitals."""

import csv
import io
import json
import random
from itertools import chain
from pathlib import Path

import phe

from benchmarks.harness import Bench, check, seconds, show, show_ratio
from wardsum.actors.party import Observer
from wardsum.runtime.sites import open_sites

COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours_per_week"),
    *("native_country", "income"),
]


def _lines(bench: Bench, name: str) -> list[str]:
    return [line for line in (bench.folder("adult") / name).read_text().splitlines() if "," in line]


def write_scenario(bench: Bench, data: Path) -> Path:
    columns = zip(*(line.split(", ") for line in _lines(bench, "adult.data")), strict=True)
    features = [
        f'{name} = {{ type = "number" }}'
        if cells[0].isdigit()
        else f'{name} = {{ type = "category", levels = {sorted(set(cells) - {"?"})} }}'
        for name, cells in zip(COLUMNS[:-1], columns, strict=False)
    ]
    lines = [
        'model = "naive-bayes"\ntopology = "ring"\nprivacy.min_cell = 1',
        f"files.columns = {COLUMNS}",
        '[outcome]\ncolumn = "income"\nclasses = { low = "<=50K", high = ">50K" }',
        f'[parties.site]\nrole = "hospital"\ncount = 5\ndata = {json.dumps(str(data.resolve()))}',
        "[features]",
    ]
    path = bench.scratch / "adult.toml"
    path.write_text("\n".join([*lines, *features]))
    return path


def statistics(bench: Bench) -> None:
    """Summing the statistics round a ring at 3072 bits, key generation included."""
    path = write_scenario(bench, bench.folder("adult") / "adult.data")
    scenario = bench.load(path)
    with open_sites(scenario, scenario.holders, Observer()) as sites:
        by_value = list(zip(*(site.vector for site in sites.values()), strict=True))

    def phe_ring() -> None:
        public, private = phe.generate_paillier_keypair(n_length=scenario.key_bits)
        totals = [private.decrypt(sum(map(public.encrypt, values))) for values in by_value]
        check(totals == list(map(sum, by_value)), "phe's totals")

    ours, theirs = bench.in_turn(
        lambda: bench.run(path).result["timings"]["protocol"], lambda: seconds(phe_ring)
    )
    show(f"{len(by_value)} values: wardsum {ours:.2f} s; phe, a ciphertext a value, {theirs:.1f} s")
    show_ratio("against phe", theirs / ours, "30x")


def _predictions(bench: Bench, model: Path, data: Path) -> list[dict[str, str]]:
    output = bench.python("wardsum", "predict", model, data).output
    return list(csv.DictReader(io.StringIO(output)))


def error_rate(bench: Bench) -> None:
    """Errors on adult.test, beside the paper's Table II (65%, 55% and 54%)."""
    path = write_scenario(bench, bench.folder("adult") / "adult.data")
    truth = ["high" if ">50K" in line else "low" for line in _lines(bench, "adult.test")]
    printed = ["variant=paper", "key_bits=1024", "insecure_keys=true"]
    studies = {"hardened": [], "printed ring": printed, "printed star": [*printed, "topology=star"]}
    for name, overrides in studies.items():
        model = bench.run(path, *overrides).folder
        rows = _predictions(bench, model, bench.folder("adult") / "adult.test")
        errors = sum(row["predicted"] != label for row, label in zip(rows, truth, strict=True))
        show(f"{name}: {errors:,} of {len(truth):,}, {errors / len(truth):.2%}")
    show(f"always guessing the majority: {truth.count('high') / len(truth):.2%}")


def _resample(bench: Bench, rows: int, *, distinct: bool = False) -> Path:
    """With `distinct`, the column fnlwgt holds random numbers of six digits."""
    lines, source, path = _lines(bench, "adult.data"), random.Random(0), bench.scratch / "rows.csv"
    with path.open("w") as file:
        for _ in range(rows // 100_000):
            for line in source.choices(lines, k=bench.size(100_000, 30)):
                cells = line.split(", ")
                if distinct:
                    cells[COLUMNS.index("fnlwgt")] = str(source.randrange(10**5, 10**6))
                file.write(", ".join(cells) + "\n")
    return path


def _against_the_clear(bench: Bench, data: Path) -> tuple[float, float]:
    """Shows a million rows beside pandas and scikit-learn. Gives our seconds and megabytes."""
    path, runs, fits = write_scenario(bench, data), [], []

    def ours() -> float:
        runs.append(bench.run(path))
        return runs[-1].seconds

    def in_the_clear() -> float:
        fits.append(bench.python("benchmarks.peers.clear_bayes", data))
        return fits[-1].seconds

    million, clear = bench.in_turn(ours, in_the_clear)
    means = [each["means"] for each in runs[0].result["baseline"].values() if "means" in each]
    pairs = zip(chain(*means), json.loads(fits[0].output), strict=True)
    check(all(abs(a - b) < 1e-9 * abs(b) for a, b in pairs), "scikit-learn's means")
    memory = runs[0].process.megabytes
    show(f"a million: wardsum {million:.2f} s in {memory:.0f} MB (target 400 MB)")
    show(f"pandas and scikit-learn in the clear: {clear:.2f} s in {fits[0].megabytes:.0f} MB")
    show_ratio("our time against theirs", million / clear, "at most 0.7x")
    return million, memory


def distinct_numbers(bench: Bench) -> None:
    """A million rows of Adult, with one column whose numbers seldom repeat."""
    _against_the_clear(bench, _resample(bench, 10**6, distinct=True))


def millions(bench: Bench) -> None:
    """Adult resampled to one and ten million rows, as whole processes."""
    million, memory = _against_the_clear(bench, _resample(bench, 10**6))
    larger = bench.run(write_scenario(bench, _resample(bench, 10**7))).process
    show(f"ten million, once: {larger.seconds:.1f} s in {larger.megabytes:.0f} MB")
    show_ratio("time against our million", larger.seconds / million, "at most 11x")
    show_ratio("memory against our million", larger.megabytes / memory, "at most 1.2x")


def other_commands(bench: Bench) -> None:
    """`predict` and `init` on a million rows, beside `run`."""
    data = _resample(bench, 10**6)
    path = write_scenario(bench, data)
    model, columns = bench.run(path).folder, ",".join(COLUMNS)
    again = *bench.run_arguments(path), "--out", bench.scratch / "again"
    drafting = "init", data, "--outcome=income", "--columns", columns
    run, predict, init = bench.in_turn(
        lambda: bench.python("wardsum", *again).seconds,
        lambda: bench.python("wardsum", "predict", model, data).seconds,
        lambda: bench.python("wardsum", *drafting).seconds,
    )
    show(f"run {run:.2f} s; predict {predict:.2f} s; init {init:.2f} s")
    show_ratio("predict against run", predict / run, "at most 1.5x")
    show_ratio("init against run", init / run, "at most 1.5x")
