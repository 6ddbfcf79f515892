"""What it costs to fit and validate on shares."""

import sys
from collections import defaultdict
from statistics import median

from benchmarks import studies
from benchmarks.harness import Bench, process, show, show_ratio
from benchmarks.regression import synthetic
from wardsum.runtime.result import read_trace

THREE = "model=logistic", "parties.site-1.count=3"


def sixteen_hospitals(bench: Bench) -> None:
    """GUSTO in 16 hospitals, with validation."""
    study = studies.gusto(bench), "model=logistic", studies.folds(bench)
    (taken,) = bench.in_turn(lambda: bench.run(*study).seconds)
    show(f"{taken:.1f} s")


def one_solve(bench: Bench) -> None:
    """A whole Newton step of 20 terms among three processes, beside the bare solve in MPyC."""
    terms = bench.size(20, 3)
    path = synthetic(bench, 1000, terms - 1)

    def ours() -> float:
        run = bench.run(path, *THREE, flags=("--transport", "tls"))
        by_size, ended = defaultdict(list), 0.0
        for entry in read_trace(run.folder).entries:
            if (entry.type, entry.receiver) == ("Outputs", "site-1-1"):
                by_size[entry.bytes].append(entry.time - ended)
                ended = entry.time
        # Only Newton's steps have many outputs of one size that take this long.
        return max(median(times) for times in by_size.values() if len(times) > 3)

    def theirs() -> float:
        return float(process(sys.executable, "-m", "benchmarks.peers.mpyc_solve", terms).output)

    step, solve = bench.in_turn(ours, theirs)
    show(f"wardsum {step * 1000:.0f} ms, with its signs and rounding; MPyC {solve * 1000:.0f} ms")
    show_ratio("MPyC's time against ours", solve / step, "over 1x")


def slow_network(bench: Bench) -> None:
    """The bundled regression with folds, on a simulated star with 75 ms each way."""
    settings = "model=logistic", "topology=star", "network.latency_ms=75", studies.folds(bench)
    run = bench.run(
        studies.bundled(bench, "indomethacin.toml"), *settings, flags=("--transport", "simulated")
    )
    waited = run.result["timings"]["network"]
    show(f"{waited:.0f} s in {run.result['rounds']:,} rounds (target 350)")
    show(f"{run.bytes_sent / 1e6:.1f} MB sent (target 10 MB)")


def many_terms(bench: Bench) -> None:
    """100 terms on 4,000 rows and 200 on 6,000, with three hospitals in one process, once."""
    for rows, terms in bench.size([(4000, 100), (6000, 200)], [(300, 3)]):
        run = bench.run(synthetic(bench, rows, terms - 1), *THREE)
        show(f"{terms} terms: {run.seconds:.1f} s in {run.process.megabytes:.0f} MB")
        show(f"{run.bytes_sent / 1e6:,.0f} MB sent")
