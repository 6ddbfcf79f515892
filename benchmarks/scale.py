"""Many hospitals, many encrypted rows, very many columns, and the time to start."""

import os
import random

from benchmarks import studies
from benchmarks.harness import SCENARIOS, Bench, Skipped, key_size, show, show_ratio


def many_hospitals(bench: Bench) -> None:
    """Naive Bayes on WDBC at 3072 bits, with every hospital in one process."""
    for topology in ("ring", "star"):
        for count in bench.size([10, 100], [4]):
            overrides = f"topology={topology}", f"parties.hospital.count={count}"
            run = bench.run(studies.bundled(bench, "wdbc-ring.toml"), *overrides)
            busiest = max(each["bytes_sent"] for each in run.result["traffic"].values())
            show(
                f"{topology} of {count}: exact in {run.seconds:.1f} s; each hospital "
                f"{run.seconds / count * 1000:.0f} ms and {run.bytes_sent / count / 1000:.1f} kB "
                f"sent, the busiest {busiest / 1000:,.1f} kB"
            )


def streamed_rows(bench: Bench) -> None:
    """The rows layout from file to store, with WDBC repeated, at 512 bits to keep it short."""
    header, *lines = (SCENARIOS / "data" / "wdbc.csv").read_text().splitlines(keepends=True)
    data, measured = bench.scratch / "rows.csv", []
    for copies in bench.size((200, 600), (1, 3)):
        data.write_text(header + "".join(lines) * copies)
        overrides = f"parties.wisconsin.data={data}", "max_rows=1000000", *key_size(512)
        features = (
            'features={ area_mean = { type = "number" }, texture_mean = { type = "number" } }'
        )
        run = bench.run(studies.bundled(bench, "wdbc-cloud.toml"), *overrides, features)
        measured.append(run.process)
        show(
            f"{run.result['rows']:,} rows: {run.seconds:.0f} s in {run.process.megabytes:.0f} MB, "
            f"for {run.bytes_sent / 1e6:.0f} MB of ciphertexts"
        )
    show_ratio("memory for three times the rows", measured[1].megabytes / measured[0].megabytes)


def start_up(bench: Bench) -> None:
    """Whole processes that do next to nothing."""
    model = bench.run(studies.bundled(bench, "wdbc-ring.toml")).folder
    one_row = bench.scratch / "one.csv"
    lines = (SCENARIOS / "data" / "wdbc.csv").read_text().splitlines(keepends=True)
    one_row.write_text("".join(lines[:2]))
    helping, predicting = bench.in_turn(
        lambda: bench.python("wardsum", "--help").seconds,
        lambda: bench.python("wardsum", "predict", model, one_row).seconds,
    )
    show(f"--help {helping:.2f} s; predict on one row {predicting:.2f} s (target 0.3 s each)")


def wide_file(bench: Bench) -> None:
    """`init` on 200 rows of 19,000 numbers, beside `run` on the first 5,000, which is the limit."""
    source, data = random.Random(0), bench.scratch / "wide.csv"
    names = [f"gene{at}" for at in range(bench.size(19_000, 10))]
    rows = ([str(at % 2), *(f"{source.gauss(8, 2):.2f}" for _ in names)] for at in range(200))
    data.write_text("".join(",".join(row) + "\n" for row in [["y", *names], *rows]))
    path = bench.scratch / "wide.toml"
    drafted = bench.python("wardsum", "init", data, "--outcome=y")
    path.write_text(drafted.output)
    quickest = "--set=model=naive-bayes", "--set=validation.folds=0", "--plaintext"
    run = bench.python("wardsum", "run", path, *quickest, "--out", bench.scratch / "run")
    for name, each in {"init": drafted, "run --plaintext": run}.items():
        show(f"{name}, once: {each.seconds:.1f} s in {each.megabytes:.0f} MB")
    show_ratio("time against run", drafted.seconds / run.seconds, "at most 2x")
    show_ratio("memory against run", drafted.megabytes / run.megabytes, "at most 2x")


def upload_on_two_cores(bench: Bench) -> None:
    """WDBC repeated to 10,000 rows, row by row at 3072 bits, on one core and on two (Linux)."""
    if not hasattr(os, "sched_setaffinity"):
        raise Skipped("only Linux can hold a process to one core")
    header, *lines = (SCENARIOS / "data" / "wdbc.csv").read_text().splitlines(keepends=True)
    data, cores = bench.scratch / "rows.csv", sorted(os.sched_getaffinity(0))
    data.write_text(header + "".join((lines * 18)[: bench.size(10_000, 100)]))
    path = studies.bundled(bench, "wdbc-cloud.toml")
    study = path, f"parties.wisconsin.data={data}", "max_rows=10000"

    def on(count: int) -> float:
        os.sched_setaffinity(0, cores[:count])
        try:
            return bench.run(*study).seconds
        finally:
            os.sched_setaffinity(0, cores)

    one, two = bench.in_turn(lambda: on(1), lambda: on(2))
    show(f"one core {one:.1f} s; two cores {two:.1f} s")
    show_ratio("two cores against one", one / two, "1.6x")
