"""Every model and a plan, through each way of running a study, on a small and a large input."""

from pathlib import Path

import numpy as np
import pandas as pd

import wardsum
from benchmarks.harness import Bench, check, seconds, show

_HEAD = """
topology = "star"
parties.site = { role = "hospital", data = "registry.csv", split_by = "site" }

[features]
age = { type = "number", range = [20, 100], bins = 8 }
weight = { type = "number", range = [30, 150], bins = 8 }
marker = { type = "number", cuts = [0.5, 1, 2] }
sex = { type = "category", levels = ["F", "M"] }
arm = { type = "category", levels = ["placebo", "drug"] }
stage = { type = "category", levels = ["I", "II", "III", "IV"] }
smoker = { type = "category", levels = ["never", "former", "current"] }
"""
_OUTCOMES = {
    "class": 'column = "readmitted"\nclasses = ["0", "1"]\npositive = "1"',
    "number": 'column = "pressure"\ntype = "number"',
    "count": 'column = "visits"\ntype = "number"',
    "ordered": 'column = "grade"\nclasses = ["0", "1", "2", "3"]',
    "time": 'column = "end"\nclasses = ["alive", "relapse", "death"]\npositive = "relapse"\n'
    'competing = ["death"]\ntime = "days"\nhorizon = 1095',
}
_MODELS = {
    "describe": "class",
    "naive-bayes": "class",
    "rimarc": "class",
    "logistic": "class",
    "linear": "number",
    "poisson": "count",
    "ordinal": "ordered",
    "cox": "time",
    "fine-gray": "time",
}
_PLAN = "describe", "logistic", "linear", "cox"


def _write_registry(path: Path, rows: int) -> None:
    """Four hospitals of unequal size, with words, skewed numbers and missing values."""
    source = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "site": source.choice(list("abcd"), rows, p=[0.4, 0.3, 0.2, 0.1]),
            "age": source.normal(64, 11, rows).clip(20, 99).round(),
            "weight": source.normal(78, 14, rows).clip(31, 149).round(1),
            "marker": source.lognormal(0, 0.6, rows).round(2),
            "sex": source.choice(["F", "M"], rows),
            "arm": source.choice(["placebo", "drug"], rows),
            "stage": source.choice(["I", "II", "III", "IV"], rows, p=[0.3, 0.3, 0.25, 0.15]),
            "smoker": source.choice(["never", "former", "current"], rows),
        }
    )
    eta = (frame["age"] - 64) / 20 - 0.4 * (frame["arm"] == "drug") + 0.6 * (frame["stage"] == "IV")
    times = [
        source.uniform(200, 2500, rows),
        source.exponential(1500 / np.exp(eta)),
        source.exponential(4000, rows),
    ]
    frame.assign(
        marker=frame["marker"].where(source.random(rows) > 0.06),
        readmitted=(source.logistic(size=rows) < eta - 1) * 1,
        pressure=(130 + 8 * eta + source.normal(0, 15, rows)).round(),
        visits=source.poisson(np.exp(eta / 2 + 1)),
        grade=np.digitize(eta + source.logistic(size=rows), [-1, 0.3, 1.5]),
        days=np.ceil(np.min(times, axis=0)),
        end=np.array(["alive", "relapse", "death"])[np.argmin(times, axis=0)],
    ).to_csv(path, index=False)


def _scenarios() -> dict[str, str]:
    """The text of a study for each model, and of a plan of four."""
    texts = {
        model: f'model = "{model}"{_HEAD}[outcome]\n{_OUTCOMES[outcome]}\n'
        for model, outcome in _MODELS.items()
    }
    outcomes = dict.fromkeys(_MODELS[model] for model in _PLAN)
    parts = [f"[outcomes.{name}]\n{_OUTCOMES[name]}\n" for name in outcomes]
    parts += (f'[analyses.{x}]\nmodel = "{x}"\noutcome = "{_MODELS[x]}"\n' for x in _PLAN)
    return texts | {"plan": _HEAD + "".join(parts)}


def every_model(bench: Bench) -> None:
    """Each model through `run`, a process for each party over TLS, and Python, once."""
    path = bench.scratch / "registry.toml"
    for rows in bench.size([1000, 400_000], [1000]):
        _write_registry(path.with_suffix(".csv"), rows)
        show(f"With {rows:,} rows:")
        for name, text in list(_scenarios().items())[bench.size(0, -1) :]:
            path.write_text(text)
            show(f"{name}: {_through_each_interface(bench, path)}")


def _through_each_interface(bench: Bench, path: Path) -> str:
    together, apart = (
        bench.python("wardsum", *bench.run_arguments(path), "--out", bench.scratch / x, *flags)
        for x, flags in [("together", []), ("apart", ["--transport", "tls"])]
    )
    one, other = (
        [each.read_bytes() for each in sorted((bench.scratch / x).rglob("model.json"))]
        for x in ("together", "apart")
    )
    check(one == other, "the models over TLS")
    study = bench.load(path)
    in_python = seconds(lambda: wardsum.run(study))
    return f"run {together.seconds:.1f} s; parties {apart.seconds:.1f} s; Python {in_python:.1f} s"
