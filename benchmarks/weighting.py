"""Weighting by a propensity score."""

import json

import numpy as np
import pandas as pd

from benchmarks.harness import Bench
from benchmarks.regression import against_a_peer, synthetic


def propensity(bench: Bench) -> None:
    """A treatment's average effect on a million rows with 20 confounders, as whole processes."""
    path = synthetic(bench, bench.size(10**6, 1000), bench.size(20, 2), "linear")
    frame = pd.read_csv(path.with_suffix(".csv"))
    confounders = list(frame.columns.drop("y"))
    log_odds = (frame[confounders] - 50).sum(axis=1) / 60
    frame["arm"] = (np.random.default_rng(1).logistic(size=len(frame)) < log_odds) * 1
    frame.to_csv(path.with_suffix(".csv"), index=False)
    settings = [
        'features.arm={ type = "category", levels = [0, 1] }',
        f'linear.propensity={{ treatment = "arm", features = {json.dumps(confounders)} }}',
    ]
    against_a_peer(bench, path, "linear", ["benchmarks.peers.clear_weighting"], "0.5x", settings)
