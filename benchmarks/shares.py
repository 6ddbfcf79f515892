"""What it costs to fit and validate on shares."""

import shutil
import subprocess
import sys
from collections import defaultdict
from statistics import median

from benchmarks import studies
from benchmarks.harness import ROOT, SCENARIOS, WARDSUM, Bench, process, show, show_ratio
from benchmarks.regression import synthetic
from wardsum.runtime.result import read_trace

WITH_OPENED_SUMS = "1dc115c"
"""The commit of release 0.2.0."""
THREE = "model=logistic", "parties.site-1.count=3"


def against_opened_sums(bench: Bench) -> None:
    """GUSTO in 16 hospitals with five folds, beside release 0.2.0, which opened the sums."""
    archive = bench.scratch / "earlier.tar"
    subprocess.run(["git", "archive", "-o", archive, WITH_OPENED_SUMS, "src"], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, bench.scratch)
    path = studies.gusto(bench)
    settings = "model=logistic", "validation.folds=5"

    def earlier() -> float:
        command = [*WARDSUM, "run", path, *(f"--set={each}" for each in settings)]
        source = f"PYTHONPATH={bench.scratch / 'src'}"
        return process(
            shutil.which("env"), source, *command, "--out", bench.scratch / "earlier"
        ).seconds

    ours, theirs = bench.in_turn(lambda: bench.run(path, *settings).seconds, earlier)
    show(f"on shares {ours:.1f} s; with opened sums {theirs:.1f} s")
    show_ratio("the time on shares", ours / theirs, "at most 2x")


def one_solve(bench: Bench) -> None:
    """A whole Newton step of 20 terms among three processes, beside the bare solve in MPyC."""
    path = synthetic(bench, 1000, 19)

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
        return float(process(sys.executable, "-m", "benchmarks.peers.mpyc_solve", 20).output)

    step, solve = bench.in_turn(ours, theirs)
    show(f"wardsum {step * 1000:.0f} ms, with its signs and rounding; MPyC {solve * 1000:.0f} ms")
    show_ratio("MPyC's time against ours", solve / step, "over 1x")


def slow_network(bench: Bench) -> None:
    """The bundled regression with folds, on a simulated star with 75 ms each way."""
    settings = "model=logistic", "topology=star", "network.latency_ms=75"
    run = bench.run(SCENARIOS / "indomethacin.toml", *settings, flags=("--transport", "simulated"))
    waited = run.result["timings"]["network"]
    show(f"{waited:.0f} s in {run.result['rounds']:,} rounds (target 90 s)")
    show(f"{run.bytes_sent / 1e6:.0f} MB sent")


def many_terms(bench: Bench) -> None:
    """200 terms and 6,000 rows, with three hospitals in one process, once."""
    run = bench.run(synthetic(bench, 6000, 199), *THREE)
    show(f"{run.seconds:.0f} s in {run.process.megabytes:.0f} MB (target 600 s and 2,000 MB)")
    show(f"{run.bytes_sent / 1e6:,.0f} MB sent")
