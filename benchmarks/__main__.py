"""Runs wardsum and its peers in turn, checks each result against plaintext, and prints ratios."""

import argparse
import compileall
import os
import platform
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import ROOT, Bench, Skipped
from benchmarks.jobs import JOBS

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"all, or some of: {', '.join(JOBS)}")
parser.add_argument("--data", type=Path, help="a folder with adult/, heart/, gusto/ and medpar.csv")
parser.add_argument("--repeats", type=int, default=3, help="turns that each contender takes")
parser.add_argument("--tiny", action="store_true", help="only check that the jobs work")
arguments = parser.parse_args()
if unknown := set(arguments.jobs) - JOBS.keys():
    parser.error(f"no such job: {', '.join(unknown)}")

# As pip does for the peers, and for a wardsum that is not installed as editable.
compileall.compile_dir(ROOT / "src", quiet=1)
# Among thousands of new patients, a few always lie far out.
warnings.filterwarnings("ignore", "column .* far from the training data")
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
if arguments.tiny:
    print(
        "A tiny run: sizes and keys are smaller than the lines say, and no figure means anything."
    )
repeats = 1 if arguments.tiny else arguments.repeats
for name in arguments.jobs or JOBS:
    print(f"\n{name}: {JOBS[name].__doc__}", flush=True)
    with TemporaryDirectory() as scratch:
        try:
            JOBS[name](Bench(Path(scratch), repeats, arguments.data, arguments.tiny))
        except Skipped as reason:
            print(f"  skipped: {reason}")
