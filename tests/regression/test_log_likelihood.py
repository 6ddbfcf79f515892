"""The log-likelihood and the AIC of every regression."""

import numpy as np
import pytest
from cohorts import cohort
from cohorts import fit as fit_cox
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import CoxPHFitter
from regressions import FEATURES, FLAG, MODELS, columns, fit, oracle, trial
from scipy import stats

TERMS = ["intercept", "arm=T", "stage=II", "stage=III", "age"]


@pytest.mark.parametrize(("model", "outcome"), MODELS)
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32), site=st.sampled_from(["ignored", "adjusted"]))
def test_both_are_statsmodels_to_one_decimal(model, outcome, seed, site):
    frame = trial(500, seed)
    if outcome != "died":
        frame.loc[frame["visits"].idxmax(), "site"] = "one-patient"
    found = fit(frame, model, outcome, site=site).summary
    expected = oracle(frame, model, outcome, TERMS[site == "adjusted" :], site=site)
    assert found["log_likelihood"] == pytest.approx(expected.llf, abs=0.051)
    assert found["log_likelihood"] == round(found["log_likelihood"], 1)
    # As in R, the residuals' variance counts as a parameter.
    assert found["aic"] == pytest.approx(expected.aic + 2 * (model == "linear"), abs=0.11)


def test_that_of_cox_regression_is_the_partial_one():
    frame = cohort(300)
    design = columns(frame, TERMS[1:]).join(frame[["time", "died", "site"]])
    expected = CoxPHFitter().fit(design, "time", "died", strata="site")
    found = fit_cox(frame).summary
    assert found["log_likelihood"] == pytest.approx(expected.log_likelihood_, abs=0.051)
    assert found["aic"] == pytest.approx(expected.AIC_partial_, abs=0.11)


def test_a_ridge_is_no_part_of_it_and_has_no_aic():
    frame = trial(500)
    result = fit(frame, "logistic", "died", ridge=200)
    risks = result.model.predict(frame)["risk"]
    expected = stats.bernoulli.logpmf(frame["died"], risks).sum()
    assert result.summary["log_likelihood"] == pytest.approx(expected, abs=0.1)
    assert result.summary["aic"] is None


def test_it_has_no_more_digits_than_chance_leaves_it():
    frame = trial(500)
    frame["visits"] = np.random.default_rng(0).gamma(4, 5000, 500).round()
    expected = oracle(frame, "poisson", "visits", TERMS).llf
    found = fit(frame, "poisson", "visits").summary["log_likelihood"]
    assert found % 10 == 0
    assert found == pytest.approx(expected, abs=60)


def test_there_is_none_beside_a_withheld_level():
    frame = trial(500).assign(rare=lambda x: (x.index < 30).astype(int))
    frame.loc[:29, "died"] = [1, 1, *[0] * 28]
    found = fit(frame, "logistic", "died", features=FEATURES | {"rare": FLAG}).summary
    assert found["coefficients"]["rare=1"]["withheld"]
    assert (found["log_likelihood"], found["aic"]) == (None, None)
    assert any("no log-likelihood" in note for note in found["notes"])
