"""Clustered patients: how often a sham treatment is significant, and what the models cost."""

import json
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import statsmodels.api as sm

import wardsum
from benchmarks import studies
from benchmarks.harness import Bench, Skipped, check, show, show_ratio
from benchmarks.regression import synthetic

_LEVELS = {"hmo": [0, 1], "white": [0, 1], "age80": [0, 1], "type": [1, 2, 3]}
_OUTCOMES = {
    "died": 'outcome = { column = "died", classes = [0, 1], positive = "1" }',
    "days": 'outcome = { column = "days", type = "number" }',
}


def _medpar(bench: Bench) -> Path:
    """1,495 stays in 54 hospitals of Arizona."""
    if bench.data is None or not (bench.data / "medpar.csv").exists():
        raise Skipped("it needs --data FOLDER, with medpar.csv in it")
    return (bench.data / "medpar.csv").resolve()


def _study(bench: Bench, outcome: str, levels: dict, files: list[Path]) -> Path:
    head = ['topology = "star"', _OUTCOMES[outcome]]
    return studies.write_study(bench.scratch / "medpar.toml", head, {}, levels, "hospital", files)


def sham_trials(bench: Bench) -> None:
    """Whole hospitals get a treatment that does nothing, which should seldom be significant."""
    # The trials run in the clear under the default rules, which gives the private run's figures.
    stays = pd.read_csv(_medpar(bench))
    source = np.random.default_rng(0)
    for hospitals in bench.size([54, 20, 10, 6], [6]):
        path = _study(bench, "days", {"treated": [0, 1]}, [_medpar(bench)] * hospitals)
        study = bench.load(path, "model=linear")
        ours, robust, refused = [], [], 0
        for _ in range(bench.size(600, 3)):
            chosen = source.choice(stays["hospital"].unique(), hospitals, replace=False)
            trial = stays[stays["hospital"].isin(chosen)]
            trial = trial.assign(treated=trial["hospital"].isin(chosen[: hospitals // 2]) * 1)
            sites = {f"site-{at}": x for at, (_, x) in enumerate(trial.groupby("hospital"), 1)}
            by_rows = sm.OLS(trial["days"], sm.add_constant(trial["treated"])).fit(cov_type="HC0")
            robust.append(by_rows.pvalues["treated"] < 0.05)
            try:
                result = wardsum.run(study, data=sites, plaintext=True)
            except wardsum.WardsumError:
                refused += 1
                continue
            if (line := result.summary["coefficients"].get("treated=1")) and line["p"] is not None:
                check(abs(line["estimate"] - by_rows.params["treated"]) < line["se"], "an estimate")
                ours.append(line["p"] < 0.05)
            else:
                refused += 1
        show(
            f"{hospitals} hospitals: {np.mean(ours or [0]):.1%} significant (target at most 7%), "
            f"and {np.mean(robust):.0%} by robust errors; {refused} trials had no p-value"
        )


def random_intercepts(bench: Bench) -> None:
    """Each kind of model for the sites, among the 54 hospitals, as whole processes."""
    settings = {"random": "site=random", "clustered": "site=clustered"}
    for model, outcome in [("logistic", "died"), ("linear", "days"), ("poisson", "days")]:
        path = _study(bench, outcome, bench.size(_LEVELS, {"hmo": [0, 1]}), [_medpar(bench)])
        for name, key in settings.items():
            overrides = [f"model={model}", f"{model}.{key}", "parties.site-1.split_by=hospital"]
            runs = [bench.run(path, *overrides) for _ in range(bench.repeats)]
            found = runs[0].result
            clear = wardsum.run(bench.load(path, *overrides), plaintext=True).summary
            same = json.loads(json.dumps(clear["coefficients"])) == found["coefficients"]
            check(same, "the private run's estimates")
            seconds = median(each.seconds for each in runs)
            sent = runs[0].bytes_sent / 1e6
            show(f"{model}, {name}: {seconds:.1f} s, {found['rounds']:,} rounds, {sent:.0f} MB")


def many_visits(bench: Bench) -> None:
    """A million rows with 20 terms in five hospitals, as four visits of each patient."""
    rows = bench.size(10**6, 1000)
    path = synthetic(bench, rows, bench.size(20, 2))
    data = path.with_suffix(".csv")
    pd.read_csv(data).assign(id=np.arange(rows) // 4).to_csv(data, index=False)
    settings = ["model=logistic", "parties.site-1.count=5", "patient=id"]
    clustered = bench.run(path, *settings)
    peer = bench.python("benchmarks.peers.clear_regression", data, "logistic")
    _, errors = json.loads(peer.output)
    found = [line["se"] for line in clustered.result["coefficients"].values()]
    check(np.allclose(found, errors, rtol=0.005, atol=0), "the clustered errors")
    show(f"clustered by patient: {clustered.seconds:.1f} s in {clustered.process.megabytes:.0f} MB")
    show(f"statsmodels in the clear: {peer.seconds:.1f} s in {peer.megabytes:.0f} MB")
    show_ratio("our time against theirs", clustered.seconds / peer.seconds)
    random = bench.run(path, *settings, "logistic.random=id")
    show(
        f"a random intercept for each: {random.seconds:.1f} s in {random.process.megabytes:.0f} MB"
    )
