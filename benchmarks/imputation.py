"""Multiple imputation: how often its intervals cover the truth, and what it costs."""

from collections import defaultdict

import numpy as np
import pandas as pd

import wardsum
from benchmarks.harness import Bench, show
from benchmarks.regression import FIVE, Tolerance, against_a_peer, synthetic

_BY_CHANCE = Tolerance(estimate=0.5, error=0.2)
"""Two sets of 20 imputations have different random draws. Smaller sets would differ by more."""
_SITES = ("a", "b", "c", "d")
_TRUTH = {
    "arm=1": -0.4,
    "age": 0.3,
    "marker": 0.5,
    "stage=2": 0.4,
    "stage=3": 0.8,
    "smoker=1": 0.5,
    "arm=1:marker": -0.3,
}
_FLAG = {"type": "category", "levels": [0, 1]}
_FEATURES = {
    "arm": _FLAG,
    "age": {"type": "number"},
    "marker": {"type": "number"},
    "stage": {"type": "category", "levels": [1, 2, 3]},
    "smoker": _FLAG,
}
_CLASSES = {"column": "y", "classes": [0, 1], "positive": "1"}
_OUTCOMES = {
    "logistic": _CLASSES,
    "linear": {"column": "y", "type": "number"},
    "cox": _CLASSES | {"time": "time", "horizon": 300},
}


def _expit(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def incomplete_study(model: str, rows: int, seed: int) -> pd.DataFrame:
    """Patients of whom about two in three lack a value. Which values are missing depends on their
    age and their outcome, and the last site never measured the marker."""
    source = np.random.default_rng(seed)
    site = source.integers(0, len(_SITES), rows)
    arm, age = source.integers(0, 2, rows), source.normal(size=rows)
    smoker = source.random(rows) < _expit(-0.7 - 0.4 * age)
    stage = 1 + np.argmax(np.outer(age, [0, 0.3, 0.6]) + source.gumbel(size=(rows, 3)), axis=1)
    marker = 0.4 * age + 0.3 * (stage == 3) + 0.3 * smoker + source.normal(0, 0.85, rows)
    columns = [arm, age, marker, stage == 2, stage == 3, smoker, arm * marker]
    eta = np.array(list(_TRUTH.values())) @ np.array(columns, dtype=float)

    times = source.exponential(600 / np.exp(eta + 0.2 * site))
    censoring = source.uniform(50, 900, rows)
    y = {
        "logistic": (source.random(rows) < _expit(eta - 1)) * 1,
        "linear": eta + source.normal(0, 1.5, rows),
        "cox": (times < censoring) * 1,
    }[model]
    worse = (y - y.mean()) / y.std()

    def with_gaps(values: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
        return np.where(source.random(rows) < _expit(log_odds), np.nan, values)

    frame = {
        "site": np.array(_SITES)[site],
        "y": y,
        "time": np.ceil(np.minimum(times, censoring)),
        "arm": arm,
        "age": age,
        "marker": with_gaps(marker, np.where(site == 3, 50, -1.8 + 0.6 * worse + 0.4 * age)),
        "stage": with_gaps(stage, -1.3 + 0.6 * worse * (2 * arm - 1)),
        "smoker": with_gaps(smoker, -1.8 - 0.5 * worse + 0.5 * age),
    }
    return pd.DataFrame(frame).round(3)


def scenario(model: str, frame: pd.DataFrame, **options: object) -> dict:
    """That study's scenario, with each site's rows in it."""
    return {
        "model": model,
        "topology": "star",
        "outcome": _OUTCOMES[model],
        "features": _FEATURES,
        model: {"interactions": [["arm", "marker"]], **options},
        "parties": {k: {"role": "hospital", "data": own} for k, own in frame.groupby("site")},
    }


def coverage(bench: Bench) -> None:
    """How often a 95% interval holds the true value, with values missing at random."""
    # The studies run in the clear under the default rules, which gives the private run's figures.
    for model in bench.size(list(_OUTCOMES), ["linear"]):
        found = defaultdict(list)
        for seed in range(bench.size(500, 2)):
            frame = incomplete_study(model, 1000, seed)
            for missing in ("impute", "drop"):
                result = wardsum.run(scenario(model, frame, missing=missing), plaintext=True)
                for term, truth in _TRUTH.items():
                    line = result.summary["coefficients"][term]
                    low, high = line["interval"] if model == "linear" else np.log(line["interval"])
                    error = (line["estimate"] - truth) / line["se"]
                    found[missing, term].append((low < truth < high, error))
        show(f"{model}: coverage (target 92% to 98%), and bias in standard errors")
        for term in _TRUTH:
            ours, dropped = (np.mean(found[x, term], axis=0) for x in ("impute", "drop"))
            show(
                f"  {term}: {ours[0]:.1%}, {ours[1]:+.2f}; "
                f"complete cases {dropped[0]:.1%}, {dropped[1]:+.2f}"
            )


def cost(bench: Bench) -> None:
    """Logistic regression on ten numbers, three of which a fifth of the patients lack."""
    copies = 20
    for rows in bench.size([1000, 100_000], [600]):
        path = synthetic(bench, rows, bench.size(10, 2))
        frame = pd.read_csv(path.with_suffix(".csv"))
        incomplete = frame.columns[: bench.size(3, 1)]
        lacks = np.random.default_rng(1).random((rows, len(incomplete))) < 0.2
        frame[incomplete] = frame[incomplete].mask(lacks)
        frame.to_csv(path.with_suffix(".csv"), index=False)
        show(f"{rows:,} rows, with {copies} imputations")
        against_a_peer(
            bench,
            path,
            "logistic",
            ["benchmarks.peers.clear_imputation", str(copies)],
            "0.5x",
            ["logistic.missing=impute", f"logistic.imputations={copies}"],
            _BY_CHANCE,
        )
    many = bench.size(100, 21)
    run = bench.run(path, *FIVE, "logistic.missing=impute", f"logistic.imputations={many}")
    cells = (many - copies) * lacks.sum() * 8 / 1e6
    show(f"with {many} imputations: {run.seconds:.1f} s in {run.process.megabytes:.0f} MB")
    show(f"the further imputed cells take {cells:.0f} MB")
