"""A made-up trial with every kind of outcome, and the same regressions in statsmodels."""

import json

import numpy as np
import pandas as pd
import statsmodels.api as sm
from studies import scenario_text

from wardsum import run
from wardsum.scenario.loading import parse_scenario

NUMBER = '{ type = "number" }'
FLAG = '{ type = "category", levels = [0, 1] }'
ARM = '{ type = "category", levels = ["P", "T"] }'
STAGE = '{ type = "category", levels = ["I", "II", "III"] }'
FEATURES = {"arm": ARM, "stage": STAGE, "age": NUMBER}

OUTCOMES = {
    "died": 'classes = ["0", "1"]\npositive = "1"',
    "weight": 'type = "number"',
    "visits": 'type = "number"\nexposure = "years"',
}
MODELS = [
    ("logistic", "died"),
    ("linear", "weight"),
    ("linear", "died"),
    ("poisson", "visits"),
    ("poisson", "died"),
]
_FAMILIES = {
    "logistic": sm.families.Binomial(),
    "linear": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
}


def trial(rows, seed=0, sites="abcd"):
    """Each site has a risk of its own, and older patients than the site before it."""
    source = np.random.default_rng(seed)
    site = source.integers(0, len(sites), rows)
    age = (source.normal(60, 10, rows) + 8 * site / len(sites)).round(1)
    stage = source.integers(0, 3, rows)
    treated = source.random(rows) < 0.5
    years = source.uniform(0.5, 3, rows).round(2)
    own = source.normal(0, 0.3, len(sites))[site]
    eta = own + (age - 60) / 30 + 0.2 * stage - treated * (0.5 - 0.2 * stage)
    return pd.DataFrame(
        {
            "site": np.array(list(sites))[site],
            "arm": np.where(treated, "T", "P"),
            "stage": np.array(["I", "II", "III"])[stage],
            "age": age,
            "years": years,
            "died": (source.random(rows) < 1 / (1 + np.exp(0.6 - eta))).astype(int),
            "weight": (3000 + 400 * eta + source.normal(0, 300, rows)).round(),
            "visits": source.poisson(years * np.exp(eta) * source.gamma(3, 1 / 3, rows)),
        }
    )


def study_text(sites, model, outcome, features=FEATURES, topology="ring", **options):
    """A scenario with the default min_cell. `options` go in the model's own table."""
    own = "\n".join(f"{key} = {json.dumps(value)}" for key, value in options.items())
    text = scenario_text(sites, model=model, topology=topology, features=features)
    declared = OUTCOMES.get(outcome, 'type = "number"')
    return (
        text.replace('"y"\nclasses = ["no", "yes"]\npositive = "yes"', f'"{outcome}"\n{declared}')
        .replace("max_rows = 1000\n", "")
        .replace("[privacy]\nmin_cell = 1", f"[{model}]\n{own}")
    )


def by_site(frame):
    return {name: own.drop(columns="site") for name, own in frame.groupby("site")}


def fit(frame, model, outcome, *overrides, plaintext=True, **settings):
    sites = by_site(frame)
    scenario = parse_scenario(study_text(sites, model, outcome, **settings), overrides)
    return run(scenario, data=sites, plaintext=plaintext)


def harrell(x, knots, order):
    def cube(knot):
        return np.maximum(x - knot, 0) ** 3

    if not order:
        return x
    own, before, last = knots[order - 1], knots[-2], knots[-1]
    tail = (cube(last) * (before - own) - cube(before) * (last - own)) / (last - before)
    return (cube(own) + tail) / (last - knots[0]) ** 2


def columns(frame, terms, knots=()):
    """The columns of terms that are named as wardsum names them."""

    def factor(name):
        feature, _, levels = name.partition("=")
        if levels:
            return frame[feature].astype(str).isin(levels.replace(",", " or").split(" or "))
        return harrell(frame[name.rstrip("'")], knots, name.count("'"))

    frame = frame.assign(intercept=1.0)
    return pd.DataFrame(
        {term: np.prod(list(map(factor, term.split(":"))), axis=0, dtype=float) for term in terms},
        index=frame.index,
    )


def oracle(frame, model, outcome, terms, *, site="ignored", se=None, knots=()):
    """statsmodels' fit. With an intercept for each site, those whose is infinite are left out."""
    if site == "adjusted" and model != "linear":
        means = frame.groupby("site")[outcome].transform("mean")
        frame = frame[(means > 0) & ((means < 1) | (model == "poisson"))]
    design = columns(frame, terms, knots)
    if site == "adjusted":
        design = design.join(pd.get_dummies(frame["site"], dtype=float))
    is_robust = se == "robust" if se else model == "poisson" or (model, outcome) == MODELS[2]
    covariance = "HC0" if is_robust else "nonrobust"
    if model == "linear":
        return sm.OLS(frame[outcome], design).fit(cov_type=covariance)
    exposure = frame["years"] if outcome == "visits" else None
    glm = sm.GLM(frame[outcome], design, _FAMILIES[model], exposure=exposure)
    return glm.fit(cov_type=covariance, tol=1e-13)


def assert_agrees(line, estimate, error, *, exact):
    """To six digits or, by default, to a twentieth of a standard error and half a percent."""
    assert abs(line["estimate"] - estimate) < error * (1e-6 if exact else 0.05)
    assert abs(line["se"] / error - 1) < (1e-6 if exact else 0.005)


def assert_matches(result, expected, *, exact):
    for name, line in result.summary["coefficients"].items():
        if not line["withheld"]:
            assert_agrees(line, expected.params[name], expected.bse[name], exact=exact)


def warned(result):
    return " ".join(result.summary["warnings"])
