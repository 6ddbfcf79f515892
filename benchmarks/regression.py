"""Logistic regression, and calibrated risks."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm

import wardsum
from benchmarks import studies
from benchmarks.harness import Bench, check, process, show, show_ratio


def risks_on_new_patients(bench: Bench) -> None:
    """Each model fitted to every other row of GUSTO, and its risks measured on the rest."""
    frames = list(map(pd.read_csv, sorted(bench.folder("gusto").glob("*.csv"))))
    data = {f"site-{at}": each.iloc[::2] for at, each in enumerate(frames, 1)}
    new = pd.concat(each.iloc[1::2] for each in frames)
    outcomes = new["day30"].to_numpy()
    for model in ("rimarc", "naive-bayes", "logistic"):
        study = wardsum.load_scenario(
            studies.gusto(bench), [f"model={model}", "validation.folds=5"]
        )
        risks = wardsum.run(study, data=data).model.predict(new)["risk"].to_numpy()
        line = sm.Logit(outcomes, sm.add_constant(np.log(risks / (1 - risks)))).fit(disp=0)
        brier = np.mean((risks - outcomes) ** 2)
        show(f"{model}: slope {line.params[1]:.2f}, Brier score {brier:.4f}")
    show(f"the base rate: Brier score {outcomes.var():.4f}")


def synthetic(bench: Bench, rows: int, terms: int) -> Path:
    """Normal numbers to one decimal place, dealt among five hospitals on a star."""
    source, data = np.random.default_rng(0), bench.scratch / "rows.csv"
    frame = pd.DataFrame(source.normal(50, 10, (rows, terms)).round(1)).add_prefix("x")
    log_odds = (frame - 50).sum(axis=1) / 40 - 1.5
    frame.assign(y=(source.logistic(size=rows) < log_odds) * 1).to_csv(data, index=False)
    head = [
        'topology = "star"',
        'outcome = { column = "y", classes = ["0", "1"], positive = "1" }',
    ]
    numbers = dict.fromkeys(frame, "decimals = 1")
    return studies.write_study(bench.scratch / "rows.toml", head, numbers, {}, "hospital", [data])


FIVE = "model=logistic", "parties.site-1.count=5"


def million_rows(bench: Bench) -> None:
    """A million rows with 20 terms in five hospitals, as whole processes."""
    path, runs, fits = synthetic(bench, 10**6, 20), [], []

    def ours() -> float:
        runs.append(bench.run(path, *FIVE))
        return runs[-1].seconds

    def in_the_clear() -> float:
        module = "benchmarks.peers.clear_logistic"
        fits.append(process(sys.executable, "-m", module, path.with_suffix(".csv")))
        return fits[-1].seconds

    private, clear = bench.in_turn(ours, in_the_clear)
    estimates = [each["estimate"] for each in runs[0].result["coefficients"].values()]
    errors = np.array([each["se"] for each in runs[0].result["coefficients"].values()])
    gaps = np.abs(np.array(estimates) - json.loads(fits[0].output))
    check(all(gaps < errors / 20), "statsmodels' estimates")
    reading = runs[0].result["timings"]["reading"]
    show(f"wardsum {private:.1f} s ({reading:.1f} s reading) in {runs[0].process.megabytes:.0f} MB")
    show(f"pandas and statsmodels in the clear: {clear:.1f} s in {fits[0].megabytes:.0f} MB")
    show_ratio("our time against theirs", private / clear, "at most 1x")
