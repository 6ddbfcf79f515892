"""Marginal effects, against statsmodels' fit and the delta method by numerical derivatives."""

import numpy as np
import pytest
from plans import linear, logistic, plan_text
from regressions import MODELS, columns
from scipy.special import expit
from weighted import observed, summary_of, weighted_glm

import wardsum

pytestmark = pytest.mark.filterwarnings("ignore:cov_type not fully supported")
MEANS = {"logistic": expit, "linear": lambda eta: eta, "poisson": np.exp}


def by_the_delta_method(frame, model, outcome, terms, weights, site, level):
    """The difference and the log of the ratio against stage I, and their errors."""
    fit = weighted_glm(frame, model, outcome, terms, weights, site)
    sites = frame["site"].str.get_dummies()
    designs = [
        columns(frame.assign(stage=x), terms).join(sites)[fit.params.index] for x in ("I", level)
    ]
    exposure = frame["years"] if outcome == "visits" else 1

    def contrasts(coefficients):
        old, new = (
            np.average(MEANS[model](x @ coefficients) * exposure, weights=weights) for x in designs
        )
        return np.array([new - old, np.log(new / old)])

    steps = 1e-4 * np.diag(fit.bse)
    rows = np.array(
        [(contrasts(fit.params + x) - contrasts(fit.params - x)) / (2 * x.sum()) for x in steps]
    )
    return contrasts(fit.params), np.sqrt(np.diag(rows.T @ fit.cov_params().to_numpy() @ rows))


@pytest.mark.parametrize(
    ("site", "keys", "exact"),
    [
        ("ignored", {}, False),
        ("adjusted", {"weights": "w", "interactions": [["stage", "age"]]}, True),
    ],
)
@pytest.mark.parametrize(("model", "outcome"), MODELS)
def test_the_difference_and_the_ratio(model, outcome, site, keys, exact):
    frame = observed()
    analysis = logistic("arm", "age", "stage", marginal="stage", site=site, **keys)
    summary = summary_of(frame, analysis | {"model": model, "outcome": outcome}, exact=exact)
    weights = frame["w"] if keys else np.ones(len(frame))
    assert list(summary["marginal"]) == ["stage=II", "stage=III"]
    for effect in summary["marginal"].values():
        terms = list(summary["coefficients"])
        expected, errors = by_the_delta_method(
            frame, model, outcome, terms, weights, site, effect["level"]
        )
        found = [(effect["difference"]["estimate"], effect["difference"]["se"])]
        if ratio := effect["ratio"]:
            found.append((np.log(ratio["estimate"]), ratio["se"] / ratio["estimate"]))
        assert len(found) == (1 if outcome == "weight" else 2)
        for (estimate, error), right, right_error in zip(found, expected, errors, strict=False):
            assert abs(estimate - right) < right_error * (1e-5 if exact else 0.05)
            assert error == pytest.approx(right_error, rel=1e-5 if exact else 0.005)
        assert effect["mean"] - effect["reference_mean"] == pytest.approx(
            expected[0], abs=errors[0] / 8
        )
        assert (effect["number_needed"] is None) == (outcome != "died")


def test_the_number_needed_to_treat_is_one_over_the_difference():
    (effect,) = summary_of(observed(2000), logistic("arm", "age", marginal="arm"))[
        "marginal"
    ].values()
    difference, needed = effect["difference"], effect["number_needed"]
    assert needed["prevents"]
    assert needed["estimate"] == pytest.approx(-1 / difference["estimate"])
    assert needed["interval"] == pytest.approx([-1 / each for each in difference["interval"]])


def test_a_withheld_level_has_no_effect_and_the_others_no_means():
    frame = observed()
    frame.loc[frame[(frame["stage"] == "II") & (frame["died"] == 1)].index[2:], "died"] = 0
    effects = summary_of(frame, logistic("stage", "age", marginal="stage"))["marginal"]
    assert effects["stage=II"]["withheld"]
    assert effects["stage=II"]["difference"] is None
    assert effects["stage=III"]["difference"]["se"] > 0
    assert effects["stage=III"]["mean"] is None


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        (logistic("arm", "age", marginal="age"), "marginal: age must be a category"),
        (linear("arm", marginal="arm", random="ward"), "cannot be combined with a random"),
        (logistic("arm", marginal="arm") | {"model": "ordinal"}, "ordinal.marginal: ordered"),
    ],
)
def test_what_has_no_marginal_effect_is_refused_by_name(analysis, message):
    with pytest.raises(wardsum.ScenarioError, match=message):
        wardsum.parse_scenario(plan_text("abc", {"a": analysis}))
