"""Designs on which Newton's method can go wrong. A fit is right or refused, at any min_cell."""

import warnings
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from cohorts import fit as fit_cox
from hypothesis import given, settings
from hypothesis import strategies as st
from regressions import FLAG, NUMBER, assert_agrees, columns, fit, oracle
from scipy.optimize import linprog
from scipy.special import expit

import wardsum
from wardsum.models.regression import fitting
from wardsum.models.regression.newton import minimise

BOTH = {False: [], True: ["privacy.min_cell=1"]}
seeds = st.integers(0, 2**32)


def patients(source, log_odds, **features):
    rows = len(log_odds)
    died = (source.random(rows) < expit(log_odds)).astype(int)
    return pd.DataFrame({"site": source.choice(list("abc"), rows), "died": died, **features})


def orthogonal(design):
    """statsmodels itself fails on a skewed spline's terms, so it is given better columns."""
    q, r = np.linalg.qr(design)
    return q * np.sqrt(len(q)), np.linalg.inv(r) * np.sqrt(len(q))


def is_separated(design, died):
    """Albert and Anderson's condition: some direction makes no patient's fit worse."""
    signed = orthogonal(design)[0] * (2 * died.to_numpy() - 1)[:, None]
    best = linprog(-signed.sum(axis=0), -signed, np.zeros(len(signed)), bounds=(-1, 1))
    return -best.fun > 1e-4


def assert_right_or_refused(frame, features, terms, knots=()):
    # In floats, a spline's cubes lose their last digits far out in a skewed tail.
    exactly = frame.assign(x=frame["x"].map(Fraction)) if knots else frame
    design = columns(exactly, ["intercept", *terms], list(map(Fraction, knots)))
    if is_separated(design, frame["died"]):
        for keys in BOTH.values():
            with pytest.raises(wardsum.Refused, match=r"no finite estimate .* perfectly"):
                fit(frame, "logistic", "died", *keys, features=features)
        return
    better, back = orthogonal(design)
    with warnings.catch_warnings(action="ignore"):  # of risks that overflow to 0 or 1
        peer = sm.Logit(frame["died"].to_numpy(), better).fit(maxiter=200, tol=1e-11, disp=False)
    errors = np.sqrt(np.diag(back @ peer.cov_params() @ back.T))
    for exact, keys in BOTH.items():
        lines = fit(frame, "logistic", "died", *keys, features=features).summary["coefficients"]
        for name, estimate, error in zip(design, back @ peer.params, errors, strict=True):
            assert_agrees(lines[name], estimate, error, exact=exact)


@settings(max_examples=8)
@given(seeds)
def test_a_skewed_spline(seed):
    source = np.random.default_rng(seed)
    x = np.exp(source.normal(2, 2, 1000)).round(2) + 0.01
    knots = np.quantile(x, [0.025, 0.18, 0.34, 0.5, 0.66, 0.82, 0.975]).round(2).tolist()
    frame = patients(source, 0.7 * np.log(x) - 2, x=x)
    features = {"x": f'{{ type = "number", knots = {knots} }}'}
    assert_right_or_refused(frame, features, ["x" + "'" * at for at in range(6)], knots)


@settings(max_examples=8)
@given(seeds, st.integers(0, 2), st.booleans())
def test_two_indicators_whose_difference_all_but_separates(seed, exceptions, outcome):
    source = np.random.default_rng(seed)
    a, z = np.arange(600) < 150, source.normal(size=600).round(2)
    b = np.arange(600) < 190
    frame = patients(source, z / 2, a=a.astype(int), b=b.astype(int), z=z)
    frame.loc[150:189, "died"] = [int(not outcome)] * exceptions + [int(outcome)] * (
        40 - exceptions
    )
    assert_right_or_refused(frame, {"a": FLAG, "b": FLAG, "z": NUMBER}, ["a=1", "b=1", "z"])


@settings(max_examples=6)
@given(seeds, st.booleans())
def test_a_dose_after_which_all_survive_but_perhaps_one(seed, one_dies):
    source = np.random.default_rng(seed)
    dose = np.append(np.sort(np.exp(source.normal(size=60)).round(2) + 0.01), np.zeros(540))
    frame = patients(source, np.where(dose > 0, -50, 0), dose=dose)
    frame.loc[0, "died"] = int(one_dies)
    assert_right_or_refused(frame, {"dose": NUMBER}, ["dose"])


@settings(max_examples=6)
@given(seeds, st.sampled_from([1e-2, 1e-3, 3e-4]))
def test_two_numbers_that_are_nearly_the_same(seed, gap):
    source = np.random.default_rng(seed)
    x, noise = source.normal(size=(2, 600))
    frame = patients(source, x + 2 * noise, x=x.round(9), z=(x + gap * noise).round(9))
    assert_right_or_refused(frame, {"x": NUMBER, "z": NUMBER}, ["x", "z"])


@settings(max_examples=12)
@given(seeds, st.integers(0, 8))
def test_a_nearly_exact_fit(seed, power):
    source = np.random.default_rng(seed)
    x, arm = source.normal(size=400).round(6), source.integers(0, 2, 400)
    y = (10.0**power * x + 0.4 * arm + source.normal(size=400)).round(6)
    frame = patients(source, x, x=x, arm=arm, y=y)
    features = {"x": NUMBER, "arm": FLAG}
    expected = oracle(frame, "linear", "y", ["intercept", "x", "arm=1"])
    for exact, keys in BOTH.items():
        if power > 4:
            with pytest.raises(wardsum.Refused, match="almost exactly a function of the features"):
                fit(frame, "linear", "y", *keys, features=features)
            continue
        lines = fit(frame, "linear", "y", *keys, features=features).summary["coefficients"]
        for name, line in lines.items():
            assert_agrees(line, expected.params[name], expected.bse[name], exact=exact)


@pytest.mark.parametrize("model", ["logistic", "poisson"])
def test_a_large_reference_level_with_no_events_among_rare_ones(model):
    arm = np.arange(60_000) % 2
    frame = patients(np.random.default_rng(0), np.where(arm, -7, -99), arm=arm)
    with pytest.raises(wardsum.Refused, match="no finite estimate for arm=1"):
        fit(frame, model, "died", *BOTH[True], features={"arm": FLAG})


@pytest.mark.parametrize("keys", BOTH.values())
def test_cox_regression_ends_by_the_same_rule(keys):
    source = np.random.default_rng(1)
    a, b = (np.int8(np.arange(500) < last) for last in (150, 190))
    frame = patients(source, np.where(a == b, 0, -99), a=a, b=b, time=source.integers(1, 900, 500))
    with pytest.raises(wardsum.Refused, match=r"no finite estimate for a=1 and b=1: .* perfectly"):
        fit_cox(frame, *keys, features={"a": FLAG, "b": FLAG})


def test_a_fit_that_runs_out_of_steps_is_not_published(monkeypatch):
    monkeypatch.setattr(fitting, "minimise", lambda *given: minimise(*given, most_steps=2))
    source = np.random.default_rng(0)
    frame = patients(source, 2 * (x := source.normal(size=300).round(2)), x=x)
    with pytest.raises(wardsum.Refused, match="still changing"):
        fit(frame, "logistic", "died", features={"x": NUMBER})
