"""Propensity weights, their balance, and the options that they cannot go with."""

import numpy as np
import pytest
from plans import lacking, linear, logistic, plan_text, run_plan
from regressions import assert_agrees, columns, fit
from weighted import observed, propensity, propensity_weights, scores, summary_of, weighted_glm

import wardsum

pytestmark = pytest.mark.filterwarnings("ignore:cov_type not fully supported")


@pytest.mark.parametrize("estimand", ["ate", "att", "overlap"])
@pytest.mark.parametrize(
    ("kind", "outcome", "exact"), [(logistic, "died", False), (linear, "weight", True)]
)
def test_the_effect_is_that_of_statsmodels(kind, outcome, exact, estimand):
    frame = observed()
    analysis = kind("arm", propensity=propensity(estimand))
    summary = summary_of(frame, analysis, exact=exact)
    assert list(summary["coefficients"]) == ["intercept", "arm=T"]
    weights = propensity_weights(frame, estimand)
    expected = weighted_glm(frame, analysis["model"], outcome, ["intercept", "arm=T"], weights)
    for name, line in summary["coefficients"].items():
        assert_agrees(line, expected.params[name], expected.bse[name], exact=exact)
    for arm, size in summary["weighting"]["effective_sizes"].items():
        own = weights[frame["arm"] == arm]
        assert size == pytest.approx(own.sum() ** 2 / (own @ own), rel=0.01)


@pytest.mark.parametrize("exact", [False, True])
def test_the_balance_and_the_overlap(exact):
    frame = observed()
    summary = summary_of(frame, logistic("arm", propensity=propensity()), exact=exact)
    treated = frame["arm"] == "T"

    def difference(term, weights):
        x = columns(frame, [term])[term]
        means = [np.average(x[group], weights=weights[group]) for group in (treated, ~treated)]
        variance = np.mean([x[group].var(ddof=term == "age") for group in (treated, ~treated)])
        return (means[0] - means[1]) / np.sqrt(variance)

    terms = {"age": ["age"], "stage": ["stage=I", "stage=II", "stage=III"]}
    for key, weights in {"before": np.ones(len(frame)), "after": propensity_weights(frame)}.items():
        for name, own in terms.items():
            expected = max((difference(each, weights) for each in own), key=abs)
            assert summary["balance"][name][key] == pytest.approx(
                expected, abs=1e-6 if exact else 0.005
            )
    assert summary["balance"]["age"]["before"] > 0.5
    assert not summary["departures"]

    e = scores(frame)
    for band in summary["weighting"]["overlap"]:
        for arm, count in band["patients"].items():
            expected = ((band["low"] <= e) & (e < band["high"]) & (frame["arm"] == arm)).sum()
            assert count == expected if exact else count % 5 == 0 and abs(count - expected) <= 5


def test_a_difference_that_the_weights_leave_is_warned_of():
    frame = observed()
    source = np.random.default_rng(0)
    # The treated have a long tail, which a straight line in the propensity model cannot follow.
    frame["bmi"] = np.where(
        frame["arm"] == "T", source.lognormal(3.3, 0.35, 900), source.normal(25, 1.5, 900)
    ).round(1)
    summary = summary_of(frame, logistic("arm", propensity=propensity("att", ["bmi"])))
    assert abs(summary["balance"]["bmi"]["after"]) > 0.1
    assert "still differ by over 0.1 standard deviations in bmi" in summary["departures"][-1]


def test_a_confounder_has_a_term_only_if_the_analysis_lists_it():
    frame = observed()
    listed = summary_of(frame, logistic("age", propensity=propensity(), crude=True))
    assert set(listed["coefficients"]) == {"intercept", "arm=T", "age"}
    alone = fit(
        frame,
        "logistic",
        "died",
        'logistic.propensity={treatment="arm", features=["age", "stage"]}',
    )
    assert list(alone.summary["coefficients"]) == ["intercept", "arm=T"]
    assert list(alone.model.fitted.dictionary.by_name) == ["arm"]
    unweighted = weighted_glm(frame, "logistic", "died", ["intercept", "arm=T"], np.ones(900))
    line = listed["crude"]["arm=T"]
    assert_agrees(line, unweighted.params["arm=T"], unweighted.bse["arm=T"], exact=False)


def test_a_level_with_few_treated_patients_has_no_balance():
    frame = observed()
    few = frame[(frame["stage"] == "I") & (frame["arm"] == "T")].index[2:]
    summary = summary_of(frame.drop(few), logistic("arm", propensity=propensity("overlap")))
    assert summary["balance"]["stage"] == {"before": None, "after": None, "withheld": True}
    assert any("In the propensity model, stage: I has" in x for x in summary["departures"])


def test_the_three_estimands_and_an_unweighted_fit_make_one_plan():
    analyses = {x: linear("arm", propensity=propensity(x)) for x in ("ate", "att", "overlap")}
    result = run_plan(observed(), analyses | {"crude": linear("arm")})
    estimates = {
        x["coefficients"]["arm=T"]["estimate"] for x in result.summary["analyses"].values()
    }
    assert len(estimates) == 4


def test_two_propensity_models_of_nearly_the_same_patients_share_their_rows():
    """Their outcomes differ, but the two fits of the treatment could be subtracted."""
    analyses = {
        "a": linear("arm", propensity=propensity()),
        "b": logistic("arm", propensity=propensity()),
    }
    frame = lacking(observed(), "weight", [3])
    result = run_plan(frame, analyses)
    assert {each["rows"] for each in result.summary["analyses"].values()} == {899}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"weights": "w"}, "propensity: cannot be combined with weights"),
        ({"ridge": 1}, "propensity: cannot be combined with ridge"),
        ({"se": "model"}, 'propensity: cannot be combined with se = "model"'),
        ({"random": "ward"}, "propensity: cannot be combined with random"),
        ({"validation": {"folds": 5}}, "validation: cannot be combined with logistic.propensity"),
        ({"interactions": [["arm", "age"]]}, "interactions: age has no term in the model"),
        ({"propensity": propensity() | {"treatment": "sex", "estimand": "atu"}}, "for estimand"),
        ({"propensity": {"treatment": "stage", "features": ["age"]}}, "category of two levels"),
        ({"propensity": {"treatment": "arm"}}, "expected a table such as"),
        ({"propensity": {"treatment": "arm", "feature": ["age"]}}, "did you mean"),
        ({"propensity": propensity(features=["arm"])}, "cannot be among the features"),
        ({"propensity": None, "weights": "died"}, "is a column of the outcome"),
        ({"propensity": None, "weights": "sex"}, "weights: sex must be a number"),
    ],
)
def test_what_cannot_be_combined_is_refused_by_name(keys, message):
    analysis = logistic("arm", propensity=propensity()) | keys
    analysis = {key: value for key, value in analysis.items() if value is not None}
    with pytest.raises(wardsum.ScenarioError, match=message):
        wardsum.parse_scenario(plan_text("abc", {"a": analysis}))
