"""What it costs to fit and validate on shares."""

import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks import studies
from benchmarks.harness import ROOT, Bench, process, show, show_ratio
from benchmarks.regression import synthetic
from wardsum.runtime.result import read_trace

WITH_OPENED_SUMS = "1dc115c"
"""The commit of release 0.2.0."""
THREE = "model=logistic", "parties.site-1.count=3"


def against_opened_sums(bench: Bench) -> None:
    """GUSTO in 16 hospitals with five folds, beside release 0.2.0, which opened the sums."""
    study = studies.gusto(bench), "model=logistic", studies.folds(bench)
    if not _unpack_earlier_release(bench.scratch):
        show(f"on shares, once: {bench.run(*study).seconds:.1f} s")
        show(f"release 0.2.0 is left out: git does not find the commit {WITH_OPENED_SUMS} here")
        return

    def earlier() -> float:
        source = f"PYTHONPATH={bench.scratch / 'src'}"
        command = shutil.which("env"), source, sys.executable, "-m", "wardsum"
        arguments = *bench.run_arguments(*study), "--out", bench.scratch / "earlier"
        return process(*command, *arguments).seconds

    ours, theirs = bench.in_turn(lambda: bench.run(*study).seconds, earlier)
    show(f"on shares {ours:.1f} s; with opened sums {theirs:.1f} s")
    show_ratio("the time on shares", ours / theirs, "at most 2x")


def _unpack_earlier_release(folder: Path) -> bool:
    """False without its commit, as in a shallow clone or a source archive."""
    archive = folder / "earlier.tar"
    command = ["git", "archive", "-o", archive, WITH_OPENED_SUMS, "src"]
    if not shutil.which("git") or subprocess.run(command, cwd=ROOT, capture_output=True).returncode:
        return False
    shutil.unpack_archive(archive, folder)
    return True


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
    show(f"{waited:.0f} s in {run.result['rounds']:,} rounds (target 90 s)")
    show(f"{run.bytes_sent / 1e6:.0f} MB sent")


def many_terms(bench: Bench) -> None:
    """200 terms and 6,000 rows, with three hospitals in one process, once."""
    run = bench.run(synthetic(bench, bench.size(6000, 300), bench.size(199, 2)), *THREE)
    show(f"{run.seconds:.0f} s in {run.process.megabytes:.0f} MB (target 600 s and 2,000 MB)")
    show(f"{run.bytes_sent / 1e6:,.0f} MB sent")
