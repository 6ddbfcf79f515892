"""Small studies for tests: a scenario from a few settings, with its rows in memory or in files."""

import csv
import json
import random

import numpy as np
import pandas as pd

from wardsum import run
from wardsum.models.analysing import analyse_alone
from wardsum.models.data.records import Records
from wardsum.models.data.site import Site
from wardsum.runtime.options import RunOptions
from wardsum.runtime.runner import attempt
from wardsum.scenario.loading import parse_scenario

SMALL_KEYS = "key_bits = 256\ninsecure_keys = true\n"

FEATURES = {
    "colour": '{ type = "category", levels = ["red", "green", "blue"] }',
    "dose": '{ type = "number", cuts = [2, 5], decimals = 0 }',
}


def scenario_text(
    holders, *, model="rimarc", topology="ring", features=FEATURES, classes=("no", "yes"), extra=""
):
    """256-bit keys, min_cell = 1, the outcome `y` with its last class positive, and NAME.csv."""
    role = "owner" if topology == "cloud" else "hospital"
    parties = [f'[parties.{name}]\nrole = "{role}"\ndata = "{name}.csv"' for name in holders]
    if topology == "cloud":
        parties += [f'[parties.{name}]\nrole = "{name}"' for name in ("cloud", "researcher")]
    return "\n".join(
        [
            f'model = "{model}"\ntopology = "{topology}"\nmax_rows = 1000\n{SMALL_KEYS}',
            f'[outcome]\ncolumn = "y"\nclasses = {json.dumps(classes)}\npositive = "{classes[-1]}"',
            "[features]",
            *(f"{name} = {entry}" for name, entry in features.items()),
            *parties,
            "[privacy]\nmin_cell = 1",
            extra,
        ]
    )


def table(rows):
    """Each row is (class position, value, ...): a level's position, a scaled number, or None."""
    if not rows:
        return []
    labels, *columns = map(list, zip(*rows, strict=True))
    return [Records(labels, columns)]


def run_rows(sites, *overrides, options=None, **settings):
    """Run a study over `sites`, which maps each data holder to its rows as `table` takes them."""
    scenario = parse_scenario(scenario_text(sites, **settings), overrides)
    data = {name: table(rows) for name, rows in sites.items()}
    return attempt(scenario, options or RunOptions(), data)


def write_study(folder, sites, **settings):
    """Write study.toml and a CSV file for each holder. Each row is (y, cell, ...), as typed."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in sites.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([["y", *settings.get("features", FEATURES)], *rows])
    path = folder / "study.toml"
    path.write_text(scenario_text(sites, **settings), encoding="utf-8")
    return path


def fit_alone(recipe, rows):
    """The `Fit` of one table, with no protocol and no insiders."""
    return analyse_alone(Site.of("pooled", recipe, rows)).fit


def patients(count, seed, classes=2, share=0.4):
    """Rows for FEATURES, both of which tell the classes apart. `share` are not of class 0."""
    source = random.Random(seed)
    labels = [source.randrange(1, classes) if source.random() < share else 0 for _ in range(count)]
    return [
        (y, source.choice([0, 1, 2, y, None]), round(source.gauss(3 + 1.5 * y, 2))) for y in labels
    ]


def hospitals(count, seed=0, names="abc", **settings):
    """Sites of `count` such patients each."""
    return {name: patients(count, f"{seed} {name}", **settings) for name in names}


def run_frames(sites, features, *overrides, topology="ring", model="logistic", **options):
    """Run a study over DataFrames, whose outcome `y` is 0 or 1. Raises what `wardsum.run` does."""
    text = scenario_text(
        sites, model=model, topology=topology, features=features, classes=("0", "1")
    )
    scenario = parse_scenario(text, ["max_rows=100000", *overrides])
    return run(scenario, data=sites, **options)


def dealt(frame, names="abc"):
    return {name: frame.iloc[at :: len(names)] for at, name in enumerate(names)}


def cohort(rows, seed=0, slope=1.0):
    """A DataFrame for COHORT, whose log-odds are linear in its features."""
    source = np.random.default_rng(seed)
    age, stage = source.normal(60, 10, rows).round(1), source.integers(0, 3, rows)
    smoker = source.random(rows) < 0.4
    log_odds = -1.5 + slope * ((age - 60) / 12 + 0.6 * (stage - 1) + 0.7 * smoker)
    return pd.DataFrame(
        {
            "age": age,
            "stage": np.array(["I", "II", "III"])[stage],
            "smoker": np.where(smoker, "yes", "no"),
            "y": (source.random(rows) < 1 / (1 + np.exp(-log_odds))).astype(int),
        }
    )


COHORT = {
    "age": '{ type = "number", range = [30, 90] }',
    "stage": '{ type = "category", levels = ["I", "II", "III"] }',
    "smoker": '{ type = "category", levels = ["no", "yes"] }',
}
