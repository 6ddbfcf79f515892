"""Cox regression."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import studies
from benchmarks.harness import Bench, show
from benchmarks.regression import against_a_peer


def synthetic(bench: Bench, rows: int, terms: int, decimals: int) -> Path:
    """Normal numbers to one decimal place, and up to ten years of follow-up in days."""
    source = np.random.default_rng(0)
    frame = pd.DataFrame(source.normal(50, 10, (rows, terms)).round(1)).add_prefix("x")
    event = source.exponential(2000 * np.exp(-(frame - 50).sum(axis=1) / 60))
    censoring = source.uniform(0, 3650, rows)
    days = np.minimum(event, censoring).round(decimals)
    data = bench.scratch / "rows.csv"
    frame.assign(days=days, died=(event < censoring) * 1).to_csv(data, index=False)
    head = [
        'topology = "star"',
        'outcome = { column = "died", classes = ["0", "1"], positive = "1", time = "days", '
        "horizon = 1825 }",
    ]
    numbers = dict.fromkeys(frame, "decimals = 1")
    return studies.write_study(bench.scratch / "rows.toml", head, numbers, {}, "hospital", [data])


def million_rows(bench: Bench) -> None:
    """A million rows with 20 terms in five hospitals, as whole processes."""
    # lifelines is several times faster where many times are tied.
    for kind, decimals in [("whole days", 0), ("times with few ties", 3)]:
        show(f"With {kind}:")
        path = synthetic(bench, bench.size(10**6, 500), bench.size(20, 2), decimals)
        against_a_peer(bench, path, "cox", ["benchmarks.peers.clear_cox", "5"], "0.5x")
