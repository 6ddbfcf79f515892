"""Made-up patients with several visits each, in wards of several hospitals."""

import numpy as np
import pandas as pd
from plans import FLAG, run_plan

import wardsum

OUTCOMES = {"grade": {"column": "grade", "classes": ["0", "1", "2", "3"]}}
FEATURES = {"visit": {"type": "number"}, "teaching": FLAG, "rare": FLAG}
TERMS = ["intercept", "arm=T", "age", "visit"]
EXACT = {"privacy": {"min_cell": 1}}


def visits(patients=240, seed=0, sites="abcdefgh", *, most=4, own=1.0, of_sites=0.5):
    """Each patient has an effect with the spread `own`, and each site one with `of_sites`.

    The identifiers of patients and of wards start again at each site, and the rows are shuffled.
    """
    source = np.random.default_rng(seed)
    shares = np.arange(2, 2 + len(sites))
    site = source.choice(len(sites), patients, p=shares / shares.sum())
    people = pd.DataFrame(
        {
            "site": np.array(list(sites))[site],
            "ward": source.choice(["north", "south", "east"], patients),
            "teaching": site % 2,
            "arm": source.choice(["P", "T"], patients),
            "stage": source.choice(["I", "II", "III"], patients),
            "age": source.normal(60, 10, patients).round(1),
            "effect": source.normal(0, own, patients)
            + source.normal(0, of_sites, len(sites))[site],
        }
    )
    people["id"] = people.groupby("site").cumcount() + 1
    frame = people.loc[people.index.repeat(source.integers(1, most + 1, patients))]
    frame = frame.assign(visit=frame.groupby(level=0).cumcount() + 1)
    frame = frame.sample(frac=1, random_state=source).reset_index(drop=True)
    rows = len(frame)
    eta = frame.pop("effect") + (frame["age"] - 60) / 30 - 0.5 * (frame["arm"] == "T")
    eta += frame["visit"] / 8
    years = source.uniform(0.5, 3, rows).round(2)
    return frame.assign(
        years=years,
        died=(source.logistic(size=rows) < eta - 0.4).astype(int),
        weight=(3000 + 400 * eta + source.normal(0, 300, rows)).round(),
        visits=source.poisson(years * np.exp(eta / 2)),
        grade=np.searchsorted([-1, 0, 1.2], eta + source.logistic(size=rows)),
    )


def groups(frame, column):
    """A number for each group. One label at two sites is two groups."""
    return frame.groupby(["site", column] if column != "site" else "site").ngroup().to_numpy()


def analysis(model, outcome, *features, **keys):
    features = list(features or ["arm", "age", "visit"])
    return {"model": model, "outcome": outcome, "features": features, **keys}


def run_all(frame, analyses, *, features=None, outcomes=None, **settings):
    features, outcomes = FEATURES | (features or {}), OUTCOMES | (outcomes or {})
    return run_plan(frame, analyses, features=features, outcomes=outcomes, **settings)


def summary_of(frame, one, *, exact=False, **settings):
    """The result of one analysis, as `result.json` has it."""
    result = run_all(frame, {"only": one}, **settings, **(EXACT if exact else {}))
    return result.summary["analyses"]["only"]


def refusal(frame, one, **settings):
    """Why one analysis is refused, whether by its scenario, its files or its patients."""
    try:
        summary_of(frame, one, **settings)
    except wardsum.WardsumError as error:
        return str(error)
    raise AssertionError("the analysis has a result")


def assert_near(summary, terms, estimates, errors, tolerance):
    """`tolerance` is in standard errors. With None, it is that of the default rounding."""
    lines = [summary["coefficients"][term] for term in terms]
    off = (np.array([line["estimate"] for line in lines]) - np.asarray(estimates)) / errors
    assert np.abs(off).max() < (tolerance or 0.05)
    np.testing.assert_allclose([line["se"] for line in lines], errors, rtol=tolerance or 0.005)
