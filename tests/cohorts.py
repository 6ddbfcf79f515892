"""A made-up cohort with a time to an event, and what other libraries make of it."""

import json

import numpy as np
import pandas as pd
from regressions import FEATURES, by_site, columns, trial
from statsmodels.duration.hazard_regression import PHReg
from studies import scenario_text

from wardsum import run
from wardsum.scenario.loading import parse_scenario

EXACT = "privacy.min_cell=1"
TERMS = ["arm=T", "stage=II", "stage=III", "age"]


def cohort(rows, seed=0, sites="abcd", decimals=0, unit=1):
    """Times of about 300 `unit`s. Each site has a hazard of its own."""
    frame = trial(rows, seed, sites)[["site", "arm", "stage", "age"]]
    source = np.random.default_rng(seed + 1000)
    own = frame["site"].map(dict(zip(sites, source.normal(0, 0.3, len(sites)), strict=True)))
    eta = own + (frame["age"] - 60) / 20 + 0.4 * (frame["stage"] == "III")
    event = source.exponential(400 * np.exp(0.5 * (frame["arm"] == "T") - eta))
    censoring = source.uniform(0, 1500, rows)
    time = (np.minimum(event, censoring) * unit).round(decimals)
    return frame.assign(time=time, died=(event <= censoring).astype(int))


def followed_for_30_days(sizes, mean_days):
    """Three sites of these sizes, in which nobody is lost to follow-up."""
    source = np.random.default_rng(0)
    days = np.ceil(source.exponential(mean_days, sum(sizes)))
    return pd.DataFrame(
        {
            "site": np.repeat(list("abc"), sizes),
            "age": source.integers(50, 90, sum(sizes)),
            "time": days.clip(max=30),
            "died": np.int8(days <= 30),
        }
    )


def study_text(sites, features=FEATURES, topology="ring", horizon=730, **options):
    """A scenario with the default min_cell. `options` go in the model's own table."""
    own = "\n".join(f"{key} = {json.dumps(value)}" for key, value in options.items())
    outcome = f'"died"\nclasses = ["0", "1"]\npositive = "1"\ntime = "time"\nhorizon = {horizon}'
    return (
        scenario_text(sites, model="cox", topology=topology, features=features)
        .replace('"y"\nclasses = ["no", "yes"]\npositive = "yes"', f'{outcome}\nunit = "days"')
        .replace("max_rows = 1000\n", "")
        .replace("[privacy]\nmin_cell = 1", f"[cox]\n{own}")
    )


def fit(frame, *overrides, plaintext=True, **settings):
    sites = by_site(frame)
    scenario = parse_scenario(study_text(sites, **settings), overrides)
    return run(scenario, data=sites, plaintext=plaintext)


def write_study(folder, frame, **settings):
    sites = by_site(frame)
    for name, own in sites.items():
        own.to_csv(folder / f"{name}.csv", index=False)
    (folder / "study.toml").write_text(study_text(sites, **settings))
    return folder / "study.toml"


def oracle(frame, terms, knots=()):
    """statsmodels' fit, stratified by site, with its figures by the terms' names."""
    model = PHReg(
        frame["time"],
        columns(frame, terms, knots),
        frame["died"],
        None,
        frame["site"],
        ties="efron",
    )
    found = model.fit(tol=1e-12)
    return pd.DataFrame({"params": found.params, "bse": found.bse}, index=terms)
