"""The regressions, and calibrated risks."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm

import wardsum
from benchmarks import studies
from benchmarks.harness import Bench, Run, check, show, show_ratio


class Tolerance(NamedTuple):
    """How far an estimate, and its standard error, may be from a peer's. Both are shares of that
    standard error."""

    estimate: float
    error: float


_BY_ROUNDING = Tolerance(estimate=1 / 20, error=0.005)


def risks_on_new_patients(bench: Bench) -> None:
    """Each model fitted to every other row of GUSTO, and its risks measured on the rest."""
    frames = list(map(pd.read_csv, sorted(bench.folder("gusto").glob("*.csv"))))
    data = {f"site-{at}": each.iloc[::2] for at, each in enumerate(frames, 1)}
    new = pd.concat(each.iloc[1::2] for each in frames)
    outcomes = new["day30"].to_numpy()
    for model in ("rimarc", "naive-bayes", "logistic"):
        study = bench.load(studies.gusto(bench), f"model={model}", studies.folds(bench))
        risks = wardsum.run(study, data=data).model.predict(new)["risk"].to_numpy()
        line = sm.Logit(outcomes, sm.add_constant(np.log(risks / (1 - risks)))).fit(disp=0)
        brier = np.mean((risks - outcomes) ** 2)
        show(f"{model}: slope {line.params[1]:.2f}, Brier score {brier:.4f}")
    show(f"the base rate: Brier score {outcomes.var():.4f}")


def synthetic(bench: Bench, rows: int, terms: int, model: str = "logistic") -> Path:
    """Normal numbers to one decimal place, to be dealt among hospitals on a star."""
    source = np.random.default_rng(0)
    data = bench.scratch / "rows.csv"
    frame = pd.DataFrame(source.normal(50, 10, (rows, terms)).round(1)).add_prefix("x")
    eta = (frame - 50).sum(axis=1) / 40 - 1.5
    outcome = 'type = "number"'
    if model == "linear":
        outcomes = (eta + source.normal(size=rows)).round(1)
    elif model == "poisson":
        outcomes = source.poisson(np.exp(eta / 2 + 1))
    else:
        outcomes = (source.logistic(size=rows) < eta) * 1
        outcome = 'classes = ["0", "1"], positive = "1"'
    frame.assign(y=outcomes).to_csv(data, index=False)
    head = ['topology = "star"', f'outcome = {{ column = "y", {outcome} }}']
    numbers = dict.fromkeys(frame, "decimals = 1")
    return studies.write_study(bench.scratch / "rows.toml", head, numbers, {}, "hospital", [data])


FIVE = "model=logistic", "parties.site-1.count=5"


def million_rows(bench: Bench) -> None:
    """Each regression on a million rows with 20 terms in five hospitals, as whole processes."""
    for model in ("logistic", "linear", "poisson"):
        path = synthetic(bench, bench.size(10**6, 1000), bench.size(20, 2), model)
        against_a_peer(bench, path, model, ["benchmarks.peers.clear_regression", model], "0.8x")


def against_a_peer(
    bench: Bench,
    path: Path,
    model: str,
    peer: Sequence[str],
    target: str,
    settings: Sequence[str] = (),
    tolerance: Tolerance = _BY_ROUNDING,
) -> None:
    """Time a study of five hospitals in turn with a fit in the clear, and compare their results.

    `peer` is a module and its argument. It prints the estimates, and then their standard errors.
    """
    runs = []
    fits = []

    def ours() -> float:
        runs.append(bench.run(path, *FIVE, f"model={model}", *settings))
        return runs[-1].seconds

    def in_the_clear() -> float:
        fits.append(bench.python(peer[0], path.with_suffix(".csv"), *peer[1:]))
        return fits[-1].seconds

    private, clear = bench.in_turn(ours, in_the_clear)
    _check(runs[0], *json.loads(fits[0].output), tolerance)
    reading = runs[0].result["timings"]["reading"]
    own = runs[0].process
    show(f"{model}: {private:.1f} s ({reading:.1f} s reading) in {own.megabytes:.0f} MB")
    show(f"the peer in the clear: {clear:.1f} s in {fits[0].megabytes:.0f} MB")
    show_ratio("our time against theirs", private / clear, f"at most {target}")
    show_ratio("in processor time", own.cpu_seconds / fits[0].cpu_seconds)


def many_sites(bench: Bench) -> None:
    """Logistic regression with an intercept for each of 54 hospitals, of 1,500 patients in all."""
    terms = bench.size(5, 2)
    path = synthetic(bench, 1500, terms)
    data = path.with_suffix(".csv")
    sizes = np.arange(bench.size(54, 4)) + 1
    smallest = range(len(sizes) // 4 + 1)  # which the draw might leave with no patient
    drawn = np.random.default_rng(0).choice(len(sizes), 1500 - len(smallest), p=sizes / sizes.sum())
    frame = pd.read_csv(data).assign(site=[*smallest, *drawn])
    frame.to_csv(data, index=False)
    settings = ["model=logistic", "logistic.site=adjusted", "parties.site-1.split_by=site"]
    runs = [bench.run(path, *settings) for _ in range(bench.repeats)]

    frame = frame[frame.groupby("site")["y"].transform("nunique") == 2]
    columns = pd.get_dummies(frame.drop(columns="y"), columns=["site"], dtype=float)
    fit = sm.Logit(frame["y"], columns).fit(disp=0)
    _check(runs[0], fit.params[:terms], fit.bse[:terms])
    hospitals = len(runs[0].result["parties"])
    seconds = median(each.seconds for each in runs)
    processor = runs[0].process.cpu_seconds
    show(f"{hospitals} hospitals: {seconds:.1f} s (target 20 s), {processor:.1f} s of processor")


def _check(
    run: Run,
    estimates: Sequence[float],
    errors: Sequence[float],
    tolerance: Tolerance = _BY_ROUNDING,
) -> None:
    lines = pd.DataFrame(run.result["coefficients"].values())
    gaps = abs(lines["estimate"] - list(estimates)) / lines["se"]
    check(all(gaps < tolerance.estimate), "the estimates")
    check(np.allclose(lines["se"], errors, rtol=tolerance.error, atol=0), "the standard errors")
