"""Cox regression and survival curves."""

from pathlib import Path

import numpy as np
import pandas as pd
from lifelines import KaplanMeierFitter

from benchmarks import studies
from benchmarks.harness import Bench, check, show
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


def twelve_curves(bench: Bench) -> None:
    """Cox regression with twelve curves of 500 patients, over ten years in whole days, once."""
    source = np.random.default_rng(0)
    count = bench.size(12, 4)
    rows = count * bench.size(500, 150)
    arms = source.integers(count, size=rows)
    event = source.exponential(3000 * np.exp(arms / count - 1 / 2))
    censoring = source.uniform(0, 5110, rows)
    days = np.ceil(np.minimum(event, censoring))
    frame = pd.DataFrame({"arm": arms.astype(str), "days": days, "died": (event < censoring) * 1})
    data = bench.scratch / "arms.csv"
    frame.to_csv(data, index=False)
    head = [
        'topology = "star"',
        'outcome = { column = "died", classes = ["0", "1"], positive = "1", time = "days", '
        "horizon = 3650 }",
    ]
    levels = {"arm": sorted(set(frame["arm"]))}
    path = studies.write_study(data.with_suffix(".toml"), head, {}, levels, "hospital", [data])
    run = bench.run(path, "model=cox", "cox.curves=arm", "parties.site-1.count=5")

    for arm, own in frame.groupby("arm"):
        expected = KaplanMeierFitter().fit(own["days"], own["died"])
        for point in run.result["curves"][arm]["points"]:
            error = point["survival"] - expected.predict(point["time"])
            check(abs(error) < point["se"] / 10, f"the curve of arm {arm}")
    show(f"{run.seconds:.1f} s in {run.result['rounds']:,} rounds")
    show(f"{run.bytes_sent / 1e6:.0f} MB sent")
