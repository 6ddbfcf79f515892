"""Weighted curves, against an estimator that goes event by event and its numerical jackknife."""

import follow_ups
import numpy as np
import pytest
from follow_ups import analysis, incidence, outcome, registry
from weighted import propensity, propensity_weights

TIMES = [125, 300]


def with_weights(frame):
    """The heavier patients relapse sooner, so that the products between steps matter."""
    chance = np.random.default_rng(0).gamma(8, 1 / 8, len(frame))
    return frame.assign(w=(chance * np.where(frame["stage"] == "III", 3, 1)).round(3))


def figures(frame, weights):
    """The risk at two times, and the area under it up to the horizon."""
    grid = np.arange(0, 600, 25)
    risks = incidence(frame, grid, weights)
    return np.append(risks[np.isin(grid, TIMES)], 25 * risks.sum())


def estimates_and_errors(frame, competes, exact, **keys):
    """Two pairs for the treated arm's `figures`: wardsum's, and the numerical jackknife's."""
    frame = frame if competes else frame.replace({"end": {"death": "alive"}})
    declared = outcome(competing=["death"] * competes, times=TIMES, **keys)
    asked = analysis("fine-gray" if competes else "cox", weights="w", curves="arm")
    curve = follow_ups.summary_of(frame, asked, declared, exact=exact)["curves"]["T"]

    own = frame[frame["arm"] == "T"]
    weights = own["w"].to_numpy()
    expected = figures(own, weights)
    influences = [(figures(own, weights + x) - expected) / 1e-6 for x in 1e-6 * np.diag(weights)]
    errors = np.sqrt(np.square(influences).sum(axis=0))
    points = [x for x in curve["points"] if x["time"] in TIMES]
    area = curve["restricted_mean"]
    risks = [x["incidence"] if competes else 1 - x["survival"] for x in points]
    found = np.array([*risks, area["estimate"] if competes else 600 - area["estimate"]])
    return (found, [x["se"] for x in (*points, area)]), (expected, errors)


@pytest.mark.parametrize("competes", [False, True])
@pytest.mark.parametrize("exact", [False, True])
def test_a_curve_and_its_errors_are_those_of_the_infinitesimal_jackknife(competes, exact):
    frame = with_weights(registry(300, spacing=25))
    (found, found_errors), (expected, errors) = estimates_and_errors(frame, competes, exact)
    assert (np.abs(found - expected) < errors * (1e-6 if exact else 0.1)).all()
    assert found_errors == pytest.approx(errors, rel=1e-4 if exact else 0.02)


@pytest.mark.parametrize("competes", [False, True])
@pytest.mark.parametrize("exact", [False, True])
def test_with_late_entry_the_errors_allow_for_heavy_patients_with_another_hazard(competes, exact):
    frame = registry(1000, late=0.5, spacing=25)
    chance = np.where(frame["time"] < 450, 0.5, 0.05)
    is_heavy = np.random.default_rng(0).random(len(frame)) < chance
    frame = frame.assign(w=np.where(is_heavy, 5.0, 1.0))
    ours, (expected, errors) = estimates_and_errors(frame, competes, exact, entry="start")
    found, found_errors = ours
    assert (np.abs(found - expected) < errors * 0.1).all()
    assert found_errors == pytest.approx(errors, rel=0.03)


@pytest.mark.parametrize("topology", ["star", pytest.param("cloud", marks=pytest.mark.slow)])
def test_with_late_entry_a_private_run_gives_the_same_curves(topology):
    frame = with_weights(registry(300, late=0.5, spacing=25))
    asked = analysis("fine-gray", "arm", weights="w", curves="arm"), outcome(entry="start")
    private = follow_ups.summary_of(frame, *asked, private=True, topology=topology)
    assert private["curves"]["T"]["restricted_mean"]["se"] > 0
    assert private["curves"] == follow_ups.summary_of(frame, *asked)["curves"]


def test_curves_take_the_propensity_weights():
    frame = registry(500, spacing=25).replace({"end": {"death": "alive"}})
    frame = frame[(frame["arm"] == "T") | (frame["age"] < 66)].reset_index(drop=True)
    asked = analysis("cox", "arm", propensity=propensity("overlap"), curves="arm")
    summary = follow_ups.summary_of(frame, asked, outcome(competing=(), times=TIMES), exact=True)
    weights = propensity_weights(frame, "overlap")
    for arm, curve in summary["curves"].items():
        is_own = (frame["arm"] == arm).to_numpy()
        risks = [1 - x["survival"] for x in curve["points"] if x["time"] in TIMES]
        assert risks == pytest.approx(incidence(frame[is_own], TIMES, weights[is_own]), abs=1e-6)


def test_equal_weights_give_the_unweighted_curves_and_risks():
    frame = registry(400, late=0.3).assign(w=3)
    declared = outcome(entry="start", times=TIMES)
    plain, weighted = (
        follow_ups.answer(frame, analysis("fine-gray", curves="arm", **keys), declared, exact=True)
        for keys in ({}, {"weights": "w"})
    )
    for arm, curve in plain.summary.curves.items():
        other = weighted.summary.curves[arm]
        assert [x.se for x in other.points] == pytest.approx([x.se for x in curve.points], rel=1e-6)
        assert other.restricted_mean.estimate == pytest.approx(curve.restricted_mean.estimate)
    risks = [x.model.predict(frame)["risk"].to_numpy() for x in (plain, weighted)]
    assert risks[1] == pytest.approx(risks[0], rel=1e-6)
