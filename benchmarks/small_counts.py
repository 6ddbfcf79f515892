"""What the rule for small counts costs, in time and in accuracy."""

import random
import shutil
from itertools import product

import wardsum
from benchmarks import adult, studies
from benchmarks.harness import Bench, show, show_ratio
from wardsum.runtime.result import read_trace

NO_RULE = "privacy.min_cell=1"
ADULT_CUTS = {
    "age": [25, 30, 35, 40, 50, 60],
    "fnlwgt": [100_000, 200_000, 300_000],
    "education_num": [9, 10, 11, 13, 14, 15],
    "capital_gain": [1, 3000, 5000, 7000],
    "capital_loss": [1, 1800, 2000],
    "hours_per_week": [30, 40, 41, 50, 60],
}


def time_on_a_star(bench: Bench) -> None:
    """wdbc-star.toml with the rule and without, as whole processes."""
    study = studies.bundled(bench, "wdbc-star.toml")
    default, without = bench.in_turn(
        lambda: bench.run(study).seconds, lambda: bench.run(study, NO_RULE).seconds
    )
    show(f"{default:.2f} s with the rule, {without:.2f} s without")
    show_ratio("with against without", default / without, "at most 1.25x")


def time_in_a_cloud(bench: Bench) -> None:
    """A first and a second run from one state, as whole processes."""
    state = bench.scratch / "state"

    def run(*study: object, afresh: bool) -> float:
        if afresh:
            shutil.rmtree(state, ignore_errors=True)
        return bench.run(*study, flags=("--state", state)).seconds

    for name, study in {
        "heart from four owners": [studies.heart(bench, "cloud")],
        "the same with no rule": [studies.heart(bench, "cloud"), NO_RULE],
        "a cohort of 27 strata": _many_strata(bench),
    }.items():
        first, second = bench.in_turn(
            lambda study=study: run(*study, afresh=True),
            lambda study=study: run(*study, afresh=False),
        )
        show(f"{name}: {first:.1f} s, and then {second:.1f} s")
    entries = read_trace(bench.run(*_many_strata(bench)).folder).entries
    asked, tested = (
        next(x.time for x in entries if x.type == k) for k in ("Query", "BlindTestBits")
    )
    show(f"of which the test of the 27 strata's class totals, once: {tested - asked:.1f} s")


def _many_strata(bench: Bench) -> list:
    """Three features of two levels each, and their missing values."""
    source, files = random.Random(0), [bench.scratch / f"{name}.csv" for name in "ab"]
    strata = bench.size(["p", "q", "r"], ["p"])
    for file in files:
        cells = product(*[("0", "1", "")] * 3, "01", range(12))
        rows = (f"{p},{q},{r},{source.randrange(2)},{y}\n" for p, q, r, y, _ in cells)
        file.write_text("p,q,r,s,y\n" + "".join(rows))
    head = [
        f'topology = "cloud"\nmax_rows = 1000\ncloud.strata = {strata}',
        'outcome = { column = "y", classes = ["0", "1"], positive = "1" }',
    ]
    levels = dict.fromkeys([*strata, "s"], (0, 1))
    path = studies.write_study(bench.scratch / "strata.toml", head, {}, levels, "owner", files)
    return [path, "query.where.p=[1]"]


def held_out_auc(bench: Bench) -> None:
    """The estimate of five folds at the default min_cell, and at 1."""
    binned = [f"features.{name}.cuts={cuts}" for name, cuts in ADULT_CUTS.items()]
    census = adult.write_scenario(bench, bench.folder("adult") / "adult.data")
    for name, (path, *settings) in {
        "WDBC": [studies.bundled(bench, "wdbc-star.toml")],
        "heart": [studies.heart(bench, "ring")],
        "indomethacin": [studies.bundled(bench, "indomethacin.toml")],
        "Adult": [census, "outcome.positive=high", *binned],
        "GUSTO": [studies.gusto(bench)],
    }.items():
        for model in ("rimarc", "naive-bayes"):
            aucs = []
            for min_cell in (5, 1):
                more = [f"model={model}", f"privacy.min_cell={min_cell}", studies.folds(bench)]
                study = bench.load(path, *settings, *more)
                aucs.append(wardsum.run(study, plaintext=True).summary["validation"]["auc"])
            show(f"{name}, {model}: {aucs[0]:.3f} with the rule, {aucs[1]:.3f} without")
