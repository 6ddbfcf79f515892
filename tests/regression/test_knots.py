"""Knots at percentiles that coincide, since many patients share one value."""

import json

import numpy as np
import pytest
from regressions import fit, trial, warned

SPLINE = {"x": '{ type = "number", knots = 4 }'}


def with_ties(shared_value, sign=1):
    """45% of the patients have the one value. The rest have whole numbers from 1, skewed."""
    frame = trial(900)
    source = np.random.default_rng(4)
    x = np.where(source.random(900) < 0.45, shared_value, np.ceil(source.gamma(1.5, 16, 900)))
    return frame.assign(x=sign * x)


def knots_of(result):
    (feature,) = json.loads(result.model.to_json())["dictionary"]["features"]
    return list(map(float, feature["knots"]))


@pytest.mark.parametrize("sign", [1, -1])
def test_ties_at_an_end_give_the_knots_of_hmisc(sign):
    """It takes the next value, and then three percentiles of the patients beyond that."""
    frame = with_ties(0, sign)
    x = sign * frame["x"]
    expected = sorted(sign * np.append(1, np.quantile(x[x > 1], [0.05, 0.5, 0.95])))
    exact = fit(frame, "linear", "weight", "privacy.min_cell=1", features=SPLINE)
    assert knots_of(exact) == pytest.approx(expected)
    guarded = fit(frame, "linear", "weight", features=SPLINE)
    assert knots_of(guarded) == pytest.approx(expected, abs=2)
    assert "knots" not in warned(guarded)


def test_a_tie_in_the_middle_keeps_one_knot_and_is_the_same_on_shares():
    frame = with_ties(17)
    others = frame["x"][frame["x"] != 17]
    pooled, private = (fit(frame, "linear", "weight", features=SPLINE, plaintext=x) for x in (1, 0))
    expected = sorted([17, *np.quantile(others, [0.05, 0.5, 0.95])])
    assert knots_of(pooled) == pytest.approx(expected, abs=1)
    assert private.model.to_json() == pooled.model.to_json()
