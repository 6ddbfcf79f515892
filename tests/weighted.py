"""A made-up observational study, whose treatment depends on age and stage."""

import numpy as np
import statsmodels.api as sm
from plans import patients, run_plan
from regressions import columns

WEIGHT = {"w": {"type": "number"}}
CONFOUNDERS = ["intercept", "age", "stage=II", "stage=III"]


def observed(rows=900, seed=0, sites="abcd"):
    """The older and the sicker are likelier to be treated. Each patient has a survey weight."""
    frame = patients(3 * rows, seed, sites)
    source = np.random.default_rng(seed + 900)
    chance = 1 / (1 + np.exp(-(frame["age"] - 64) / 15 - 0.6 * (frame["stage"] == "III") + 0.5))
    is_kept = (source.random(len(frame)) < chance) == (frame["arm"] == "T")
    frame = frame[is_kept].head(rows).reset_index(drop=True)
    return frame.assign(w=(source.gamma(4, 250, rows) * (1 + frame["died"])).round(1))


def propensity(estimand="ate", features=("age", "stage")):
    return {"treatment": "arm", "features": list(features), "estimand": estimand}


def scores(frame):
    treated = frame["arm"] == "T"
    return sm.Logit(treated, columns(frame, CONFOUNDERS)).fit(disp=0, tol=1e-13).predict()


def propensity_weights(frame, estimand="ate"):
    e, treated = scores(frame), frame["arm"] == "T"
    return {
        "ate": np.where(treated, 1 / e, 1 / (1 - e)),
        "att": np.where(treated, 1, e / (1 - e)),
        "overlap": np.where(treated, 1 - e, e),
    }[estimand]


def summary_of(frame, analysis, *, exact=False, **settings):
    settings |= {"privacy": {"min_cell": 1}} if exact else {}
    return run_plan(frame, {"only": analysis}, **settings).summary["analyses"]["only"]


def weighted_glm(frame, model, outcome, terms, weights, site="ignored"):
    """statsmodels' fit, with the sandwich that takes the weights as known."""
    design = columns(frame, terms)
    if site == "adjusted":
        design = design.join(frame["site"].str.get_dummies().astype(float))
    if model == "linear":
        return sm.WLS(frame[outcome], design, weights).fit(cov_type="HC0")
    family = sm.families.Binomial() if model == "logistic" else sm.families.Poisson()
    exposure = frame["years"] if outcome == "visits" else None
    glm = sm.GLM(frame[outcome], design, family, exposure=exposure, var_weights=weights)
    return glm.fit(cov_type="HC0", tol=1e-13)


def sandwich_by_differences(loss, estimates, weights):
    """Robust errors from a weighted loss alone: `loss(coefficients, weights)` is a number."""
    step, size = 1e-4, len(estimates)

    def gradient(at, own):
        moves = step * np.eye(size)
        return np.array([loss(at + x, own) - loss(at - x, own) for x in moves]) / (2 * step)

    hessian = [
        gradient(estimates + x, weights) - gradient(estimates - x, weights)
        for x in step * np.eye(size)
    ]
    bread = np.linalg.inv(np.array(hessian) / (2 * step))
    changes = 1e-2 * np.diag(weights)
    parts = [gradient(estimates, weights + x) - gradient(estimates, weights - x) for x in changes]
    influences = np.array(parts) / 2e-2 @ bread
    return bread @ gradient(estimates, weights), np.sqrt(np.square(influences).sum(axis=0))
