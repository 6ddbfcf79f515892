"""Runs wardsum and its peers in turn, checks each result against plaintext, and prints ratios."""

import argparse
import compileall
import os
import platform
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import (
    adult,
    noise,
    paillier,
    regression,
    scale,
    shares,
    small_counts,
    survival,
    validation,
    wdbc,
)
from benchmarks.harness import ROOT, Bench, NoData

JOBS = {
    "encryption": paillier.encryption,
    "cores": paillier.two_cores,
    "wdbc": wdbc.row_by_row,
    "store": wdbc.store_size,
    "mpyc": wdbc.against_mpyc,
    "printed": wdbc.printed_protocol,
    "table-1": wdbc.table_one,
    "hospitals": scale.many_hospitals,
    "streaming": scale.streamed_rows,
    "start-up": scale.start_up,
    "noise": noise.held_out_auc,
    "validation": validation.simulated_studies,
    "coverage": validation.coverage,
    "rule-time": small_counts.time_on_a_star,
    "rule-cloud": small_counts.time_in_a_cloud,
    "rule-auc": small_counts.held_out_auc,
    "gusto": shares.against_opened_sums,
    "solve": shares.one_solve,
    "network": shares.slow_network,
    "terms": shares.many_terms,
    "risks": regression.risks_on_new_patients,
    "regression": regression.million_rows,
    "sites": regression.many_sites,
    "cox": survival.million_rows,
    "adult": adult.statistics,
    "adult-error": adult.error_rate,
    "millions": adult.millions,
    "distinct": adult.distinct_numbers,
    "commands": adult.other_commands,
    "wide": scale.wide_file,
    "upload": scale.upload_on_two_cores,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"all, or some of: {', '.join(JOBS)}")
parser.add_argument("--data", type=Path, help="a folder with adult/, heart/ and gusto/ in it")
parser.add_argument("--repeats", type=int, default=3, help="turns that each contender takes")
arguments = parser.parse_args()
if unknown := set(arguments.jobs) - JOBS.keys():
    parser.error(f"no such job: {', '.join(unknown)}")

# As pip does for the peers, and for a wardsum that is not installed as editable.
compileall.compile_dir(ROOT / "src", quiet=1)
# Among thousands of new patients, a few always lie far out.
warnings.filterwarnings("ignore", "column .* far from the training data")
print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for name in arguments.jobs or JOBS:
    print(f"\n{name}: {JOBS[name].__doc__}", flush=True)
    with TemporaryDirectory() as scratch:
        try:
            JOBS[name](Bench(Path(scratch), arguments.repeats, arguments.data))
        except NoData as missing:
            print(f"  skipped: it needs --data FOLDER, with {missing}/ in it")
