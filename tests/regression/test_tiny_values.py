"""Values so small that rounding to the default decimals would change the result."""

import numpy as np
import pytest
from regressions import NUMBER, assert_matches, fit, oracle, trial

from wardsum.errors import DataError


def concentrations(size):
    frame = trial(600)
    return frame.assign(x=frame["age"] / 60 * size + np.random.default_rng(0).random(600) * size)


@pytest.mark.parametrize("size", [5e-10, 2e-8])
def test_a_feature_asks_for_more_decimals_and_is_then_right(size):
    frame = concentrations(size)
    with pytest.raises(DataError, match=r"Raise features\.x\.decimals"):
        fit(frame, "logistic", "died", features={"x": NUMBER})
    result = fit(frame, "logistic", "died", "features.x.decimals=18", features={"x": NUMBER})
    scaled = oracle(frame.assign(x=frame["x"] / size), "logistic", "died", ["intercept", "x"])
    assert result.summary["coefficients"]["x"]["estimate"] * size == pytest.approx(
        scaled.params["x"], abs=scaled.bse["x"] / 20
    )


def test_an_outcome_asks_too():
    with pytest.raises(DataError, match=r"Raise outcome\.decimals"):
        fit(concentrations(5e-9), "linear", "x", features={"age": NUMBER})


def test_one_tiny_value_matters_only_under_a_logarithm():
    frame = concentrations(1)
    frame.loc[500, "x"] = 1.4e-9
    result = fit(frame, "logistic", "died", features={"x": NUMBER})
    assert_matches(result, oracle(frame, "logistic", "died", ["intercept", "x"]), exact=False)
    with pytest.raises(DataError, match=r"too small for a logarithm.*features\.x\.decimals"):
        fit(frame, "logistic", "died", "features.x.transform=log", features={"x": NUMBER})


def test_tiny_values_that_lose_no_digit_are_read():
    frame = trial(600)
    frame["x"] = [f"{round(age)}e-9" for age in frame["age"]]
    result = fit(frame, "logistic", "died", features={"x": NUMBER})
    expected = oracle(frame.assign(x=frame["age"].round()), "logistic", "died", ["intercept", "x"])
    slope = result.summary["coefficients"]["x"]["estimate"] / 1e9
    assert slope == pytest.approx(expected.params["x"], abs=expected.bse["x"] / 20)
