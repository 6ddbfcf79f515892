"""The RIMARC paper's job: 569 patients, 30 features and 389 bins, through a cloud."""

import json
import sys
from functools import partial
from pathlib import Path

from attrs import evolve

from benchmarks import studies
from benchmarks.harness import (
    SCENARIOS,
    TINY_KEY_BITS,
    Bench,
    Run,
    check,
    key_size,
    process,
    show,
    show_ratio,
)
from benchmarks.peers import phe_rimarc
from wardsum.actors.party import Observer
from wardsum.runtime.sites import open_sites

PAPERS_MINUTES = {
    (285, 15): {512: 9, 1024: 56},
    (285, 30): {512: 17, 1024: 106},
    (569, 15): {512: 19, 1024: 97},
    (569, 30): {512: 26, 1024: 187},
}
"""Its Table I, by rows and features. It counts 16 and 31 features, where WDBC has 30."""


def _study(bench: Bench) -> Path:
    return studies.bundled(bench, "wdbc-cloud.toml")


def _binned(bench: Bench) -> tuple[list[int], dict[str, list[int]]]:
    """The labels, and each row's MAD2C bin in each feature."""
    scenario = bench.load(_study(bench))
    with open_sites(scenario, scenario.holders, Observer()) as sites:
        (site,) = sites.values()
        (records,) = site.table
    columns = zip(site.schema.bins, records.columns, strict=True)
    by_feature = {bins.feature.name: list(map(bins.find, values)) for bins, values in columns}
    return list(records.labels), by_feature


def _against_phe(bench: Bench, bits: int, overrides: list[str], target: str) -> None:
    runs: list[Run] = []

    def ours() -> float:
        runs.append(bench.run(_study(bench), *key_size(bits), *overrides))
        return runs[-1].seconds

    binned = _binned(bench)
    in_phe = partial(phe_rimarc.extrapolate, bench.size(bits, TINY_KEY_BITS), *binned)
    taken, theirs = bench.in_turn(ours, in_phe)
    cpu = sorted(run.process.cpu_seconds for run in runs)[len(runs) // 2]
    show(
        f"wardsum {taken:.2f} s ({cpu:.2f} s of CPU); the printed protocol on phe {theirs:,.0f} s "
        f"on one core, extrapolated from {phe_rimarc.SAMPLE_ROWS} rows of one feature"
    )
    show_ratio("by the clock", theirs / taken, target)
    show_ratio("by CPU time", theirs / cpu)


def row_by_row(bench: Bench) -> None:
    """The hardened protocol with the rows layout, as a whole process."""
    _against_phe(bench, 2048, [], "3,000x at 2048 bits")
    (default,) = bench.in_turn(lambda: bench.run(_study(bench)).seconds)
    show(f"at the default 3072 bits: {default:.2f} s")


def printed_protocol(bench: Bench) -> None:
    """variant = "paper" at 1024 bits, run once."""
    _against_phe(evolve(bench, repeats=1), 1024, ["variant=paper"], "6x")


def store_size(bench: Bench) -> None:
    """The cloud's SQLite file at 3072 bits."""
    bench.run(_study(bench), flags=("--state", bench.scratch / "state"))
    size = (bench.scratch / "state" / "cloud" / "store.sqlite").stat().st_size
    show(f"{size / 1e6:.2f} MB (target 1.5 MB; the paper's is 60 MB at 1024 bits)")


def against_mpyc(bench: Bench) -> None:
    """Secret sharing among three processes on loopback, which are given the bins."""
    job, binned = bench.scratch / "job.json", _binned(bench)
    aucs = {name: rank["auc"] for name, rank in bench.run(_study(bench)).result["features"].items()}
    sent = {}

    def ours(setting: str) -> float:
        run = bench.run(_study(bench), setting)
        sent[f"wardsum, {setting}"] = run.bytes_sent
        return run.seconds

    def theirs(release: str) -> float:
        job.write_text(json.dumps([release, *binned]))
        measured = process(sys.executable, "-m", "benchmarks.peers.mpyc_rimarc", job)
        reports = [json.loads(line) for line in measured.output.splitlines()]
        check([report["auc"] for report in reports] == [aucs] * 3, "MPyC's AUCs")
        sent[f"MPyC, opening the {release}"] = sum(report["bytes"] for report in reports)
        return measured.seconds

    times = bench.in_turn(
        partial(ours, "cloud.layout=rows"),
        partial(theirs, "counts"),
        partial(ours, "cloud.release=curve"),
        partial(theirs, "curve"),
        partial(ours, "cloud.layout=strata"),
    )
    for (name, size), taken in zip(sent.items(), times, strict=True):
        show(f"{name}: {taken:.2f} s, {size / 1e6:.2f} MB sent")
    show_ratio("our time against MPyC's, for the counts", times[0] / times[1])
    show_ratio("our time against MPyC's, for the curves", times[2] / times[3])


def _cut_down(folder: Path, rows: int) -> str:
    lines = (SCENARIOS / "data" / "wdbc.csv").read_text().splitlines(keepends=True)
    (folder / "wdbc.csv").write_text("".join(lines[: rows + 1]))
    return f"parties.wisconsin.data={folder / 'wdbc.csv'}"


def table_one(bench: Bench) -> None:
    """The paper's Table I, each cell run once."""
    names = [feature.name for feature in bench.load(_study(bench)).dictionary.features]
    for (rows, features), minutes in list(PAPERS_MINUTES.items())[: bench.size(None, 1)]:
        entries = ", ".join(f'{name} = {{ type = "number" }}' for name in names[:features])
        data = _cut_down(bench.scratch, bench.size(rows, 30))
        study = [_study(bench), data, f"features={{{entries}}}"]
        for bits, papers in minutes.items():
            printed = bench.run(*study, *key_size(bits), "variant=paper").seconds
            hardened = bench.run(*study, *key_size(bits)).seconds
            show(
                f"{rows} rows, {features} features, {bits} bits: the paper {papers} min; "
                f"as printed {printed:.0f} s; hardened {hardened:.1f} s"
            )
