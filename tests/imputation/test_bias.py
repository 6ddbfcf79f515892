"""Data on which a simpler imputation is badly biased. The fit to the whole data is the oracle."""

import numpy as np
import pytest
from imputed import IMPUTE
from plans import OUTCOMES, linear, patients
from weighted import summary_of


def half_missing(frame, *columns):
    lacks = np.random.default_rng(1).random(len(frame)) < 0.5
    return frame.assign(**{each: frame[each].mask(lacks) for each in columns})


def with_a_twin(rows, correlation):
    """Age and BMI are nearly one number, which decides both the arm and the outcome."""
    frame, source = patients(rows), np.random.default_rng(2)
    both = source.normal(size=rows)
    twin = correlation * both + np.sqrt(1 - correlation**2) * source.normal(size=rows)
    arm = np.where(source.logistic(size=rows) < both, "T", "P")
    weight = both + source.normal(size=rows)
    return frame.assign(age=both, bmi=twin, arm=arm, weight=weight).round(4)


@pytest.mark.parametrize("correlation", [0.9, 0.98])
def test_two_close_features_that_are_missing_together(correlation):
    whole, analysis = with_a_twin(2000, correlation), linear("arm", "age", "bmi")
    expected = summary_of(whole, analysis)["coefficients"]["arm=T"]
    frame = half_missing(whole, "age", "bmi")
    summary, complete_cases = summary_of(frame, analysis | IMPUTE), summary_of(frame, analysis)
    line = summary["coefficients"]["arm=T"]
    assert line["estimate"] == pytest.approx(expected["estimate"], abs=1.2 * line["se"])
    assert line["se"] < 1.1 * complete_cases["coefficients"]["arm=T"]["se"]
    assert not summary["departures"]


def test_features_that_are_too_close_for_any_chain_are_warned_of():
    frame = half_missing(with_a_twin(1000, 0.9995), "age", "bmi")
    warnings = summary_of(frame, linear("arm", "age", "bmi", **IMPUTE))["departures"]
    assert any(x.startswith("The imputed values of age and bmi may be biased") for x in warnings)


@pytest.mark.parametrize("model", ["poisson", "cox"])
def test_a_strong_effect_on_a_rate(model):
    frame, source = patients(2000), np.random.default_rng(3)
    rate = np.exp(0.7 * (frame["bmi"] - 27) / 4)
    outcome = OUTCOMES["visits"]
    frame["years"] = (source.lognormal(size=2000) + 0.01).round(3)
    frame["visits"] = source.poisson(frame["years"] * rate)
    if model == "cox":
        outcome = OUTCOMES["died"] | {"time": "years", "horizon": 1}
        times, ends = source.exponential(1 / rate), source.exponential(2, 2000)
        frame["years"], frame["died"] = np.minimum(times, ends).round(3) + 0.001, (times < ends) * 1
    analysis = {"model": model, "outcome": "own", "features": ["arm", "bmi"]} | IMPUTE
    expected, found = (
        summary_of(each, analysis, outcomes={"own": outcome})["coefficients"]["bmi"]["estimate"]
        for each in (frame, half_missing(frame, "bmi"))
    )
    assert found == pytest.approx(expected, rel=0.07)
