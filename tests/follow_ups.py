"""A made-up registry with two causes of failure, late entry, and follow-up in intervals."""

import numpy as np
import pandas as pd
from cohorts import cohort
from plans import FLAG, run_plan

EXACT = {"privacy": {"min_cell": 1}}
TERMS = ["arm=T", "age"]
STATUSES = ["alive", "relapse", "death"]
FEATURES = {"treated": FLAG}


def outcome(positive="relapse", competing=("death",), **keys):
    status = {"column": "end", "classes": STATUSES, "positive": positive}
    return status | {"competing": [*competing], "time": "time", "horizon": 600, **keys}


def registry(rows=400, seed=0, sites="abcd", *, late=0.0, spacing=1):
    """Age brings on both relapse and death, but death more. A share of the patients enter `late`,
    at the time in `start`. Times are multiples of `spacing`, so that a wide one gives many ties."""
    frame = cohort(2 * rows, seed, sites).drop(columns="died")
    source = np.random.default_rng(seed + 2000)
    older = (frame["age"] - 64) / 10
    eta = 0.2 * older - 0.5 * (frame["arm"] == "T") + 0.7 * (frame["stage"] == "III")
    censoring = source.uniform(100, 2500, len(frame))
    times = [
        censoring,
        source.exponential(700 / np.exp(eta)),
        source.exponential(1100 / np.exp(older)),
    ]
    start = source.uniform(0, 400, len(frame)) * (source.random(len(frame)) < late)
    frame = frame.assign(
        start=np.floor(start / spacing) * spacing,
        time=np.ceil(np.min(times, axis=0) / spacing) * spacing,
        end=np.array(STATUSES)[np.argmin(times, axis=0)],
    )
    frame = frame[frame["start"] < frame["time"]].head(rows).reset_index(drop=True)
    return frame.assign(id=frame.groupby("site").cumcount() + 1)


def in_intervals(frame, seed=0):
    """The same follow-up, cut in two for most patients. Some are `treated` in their second row."""
    source = np.random.default_rng(seed)
    cut = np.floor(frame["start"] + source.exponential(250, len(frame)))
    is_cut = (frame["start"] < cut) & (cut < frame["time"])
    rows = [
        frame[~is_cut].assign(treated=0),
        frame.assign(time=cut, end="alive", treated=0)[is_cut],
        frame.assign(start=cut, treated=source.integers(0, 2, len(frame)))[is_cut],
    ]
    return pd.concat(rows).sample(frac=1, random_state=source).reset_index(drop=True)


def analysis(model, *features, outcome="relapse", **keys):
    return {
        "model": model,
        "outcome": outcome,
        "features": list(features or ["arm", "age"]),
        **keys,
    }


def run_all(frame, analyses, outcomes, *, exact=False, **settings):
    settings |= EXACT if exact else {}
    return run_plan(frame, analyses, features=FEATURES, outcomes=outcomes, **settings)


def answer(frame, one, declared=None, **settings):
    """The `Answer` of one analysis, whose outcome is `declared`."""
    outcomes = {"relapse": declared or outcome()}
    return run_all(frame, {"only": one}, outcomes, **settings).analyses["only"]


def summary_of(frame, one, declared=None, **settings):
    return answer(frame, one, declared, **settings).summary.document()


def incidence(frame, times, weights=None):
    """Aalen and Johansen's estimate for relapse, event by event, at some times."""
    weights = np.ones(len(frame)) if weights is None else weights
    start, time, end = (frame[each].to_numpy() for each in ("start", "time", "end"))
    survival, jumps = 1, {}
    for moment in np.unique(time[end != "alive"]):
        at_risk = weights[(start < moment) & (moment <= time)].sum()
        jumps[moment] = survival * weights[(time == moment) & (end == "relapse")].sum() / at_risk
        survival *= 1 - weights[(time == moment) & (end != "alive")].sum() / at_risk
    moments, sizes = np.array([*jumps.items()]).T
    return np.array([sizes[moments <= each].sum() for each in times])


def log_rank(frame, strata=()):
    """χ² for relapse by arm. statsmodels' own test fails on strata together with late entry."""
    excess = variance = 0
    for _, own in frame.groupby(["site", *strata]):
        start, time, is_treated = own["start"].values, own["time"].values, own["arm"].values == "T"
        for moment in np.unique(time[own["end"] == "relapse"]):
            at_risk = (start < moment) & (moment <= time)
            events = (time == moment) & (own["end"].values == "relapse")
            n, d, share = at_risk.sum(), events.sum(), is_treated[at_risk].mean()
            excess += is_treated[events].sum() - d * share
            variance += d * share * (1 - share) * (n - d) / max(1, n - 1)
    return excess**2 / variance
