"""Many hospitals, many encrypted rows, and the time to start."""

from benchmarks.harness import SCENARIOS, WARDSUM, Bench, key_size, process, show, show_ratio


def many_hospitals(bench: Bench) -> None:
    """Naive Bayes on WDBC at 3072 bits, with every hospital in one process."""
    for topology in ("ring", "star"):
        for count in (10, 100):
            overrides = f"topology={topology}", f"parties.hospital.count={count}"
            run = bench.run(SCENARIOS / "wdbc-ring.toml", *overrides)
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
    for copies in (200, 600):
        data.write_text(header + "".join(lines) * copies)
        overrides = f"parties.wisconsin.data={data}", "max_rows=1000000", *key_size(512)
        features = (
            'features={ area_mean = { type = "number" }, texture_mean = { type = "number" } }'
        )
        run = bench.run(SCENARIOS / "wdbc-cloud.toml", *overrides, features)
        measured.append(run.process)
        show(
            f"{run.result['rows']:,} rows: {run.seconds:.0f} s in {run.process.megabytes:.0f} MB, "
            f"for {run.bytes_sent / 1e6:.0f} MB of ciphertexts"
        )
    show_ratio("memory for three times the rows", measured[1].megabytes / measured[0].megabytes)


def start_up(bench: Bench) -> None:
    """Whole processes that do next to nothing."""
    model, one_row = bench.run(SCENARIOS / "wdbc-ring.toml").folder, bench.scratch / "one.csv"
    lines = (SCENARIOS / "data" / "wdbc.csv").read_text().splitlines(keepends=True)
    one_row.write_text("".join(lines[:2]))
    helping, predicting = bench.in_turn(
        lambda: process(*WARDSUM, "--help").seconds,
        lambda: process(*WARDSUM, "predict", model, one_row).seconds,
    )
    show(f"--help {helping:.2f} s; predict on one row {predicting:.2f} s (target 0.3 s each)")
