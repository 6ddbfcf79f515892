"""Cox regression, against statsmodels, lifelines and sums that are written out in full."""

import numpy as np
import pandas as pd
import pytest
from cohorts import EXACT, TERMS, cohort, fit, oracle
from lifelines import CoxPHFitter
from regressions import FEATURES, FLAG, NUMBER, assert_matches, columns, warned

import wardsum

FOURTEEN = pd.DataFrame(
    {
        "site": "a",
        "time": [2, 2, 2, 3, 5, 5, 8, 2, 3, 3, 5, 8, 9, 9],
        "died": [1, 1, 0, 1, 1, 1, 0, 1, 1, 0, 1, 1, 1, 0],
        "x": [1] * 7 + [0] * 7,
    }
)
ALONE = {"topology": "cloud", "features": {"x": NUMBER}, "horizon": 5}


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("seed", "unit"), [(0, 1), (1, 1 / 100), (2, 1 / 30)])
def test_any_split_with_ties_and_sites_that_have_no_events(seed, unit, exact):
    frame = cohort(400, seed, "abcdefg"[: 3 + 2 * seed], unit=unit)
    frame.loc[:0, "site"] = "one-patient"
    frame.loc[1:20, ["site", "died"]] = ["no-events", 0]
    frame.loc[21:30, ["site", "died"]] = ["one-event", 0]
    frame.loc[21, "died"] = 1
    result = fit(frame, *[EXACT] * exact, horizon=round(600 * unit))
    assert list(result.summary["coefficients"]) == TERMS
    assert_matches(result, oracle(frame, TERMS), exact=exact)


def test_splines_and_interactions():
    frame = cohort(500)
    knots = [48, 58, 68, 78]
    features = FEATURES | {"age": f'{{ type = "number", knots = {knots} }}'}
    result = fit(frame, EXACT, features=features, interactions=[["arm", "stage"]])
    terms = list(result.summary["coefficients"])
    assert {"age''", "arm=T:stage=III"} < set(terms)
    assert_matches(result, oracle(frame, terms, knots), exact=True)
    assert result.summary["tests"]["arm:stage"]["df"] == 2


def test_robust_errors_are_lifelines():
    frame = cohort(200, decimals=6)  # with ties, lifelines takes Breslow's residuals
    design = columns(frame, TERMS).join(frame[["time", "died", "site"]])
    expected = CoxPHFitter().fit(design, "time", "died", strata="site", robust=True)
    found = fit(frame, EXACT, se="robust").summary["coefficients"]
    assert [found[x]["se"] for x in TERMS] == pytest.approx(list(expected.standard_errors_), 1e-3)


@pytest.mark.parametrize("exact", [True, False])
def test_the_risk_is_from_breslows_baseline_over_all_the_sites(exact):
    frame = cohort(400, decimals=3)
    hazards = np.exp(columns(frame, TERMS) @ oracle(frame, TERMS)["params"])
    events = frame["time"][(frame["died"] == 1) & (frame["time"] <= 365.25)]
    baseline = sum(1 / hazards[frame["time"] >= time].sum() for time in events)
    risks = fit(frame, *[EXACT] * exact, horizon=365.25).model.predict(frame)["risk"]
    assert list(risks) == pytest.approx(
        list(-np.expm1(-baseline * hazards)), 1e-6 if exact else 0.02
    )


def test_a_calendar_year_and_an_event_at_time_zero():
    frame = FOURTEEN.assign(x=FOURTEEN["x"] + 2020, time=FOURTEEN["time"] - 2)
    assert_matches(fit(frame, EXACT, **ALONE), oracle(FOURTEEN, ["x"]), exact=True)


def test_one_extreme_value_leaves_the_other_risk_sets_whole():
    frame = cohort(200)
    first = frame.assign(time=frame["time"] + 1)
    first.loc[len(frame)] = ["a", "P", "I", 99999, 0, 1]
    assert_matches(fit(first, EXACT), oracle(frame, TERMS), exact=True)


def score_test(frame, terms, tested, horizon):
    """For adding x·g(t), event by event."""
    design = columns(frame, terms).to_numpy()
    hazards = np.exp(design @ oracle(frame, terms)["params"].to_numpy())
    score = 0
    information = 0
    for (site, time), tied in frame[frame["died"] == 1].groupby(["site", "time"]):
        both = np.hstack([design, design[:, tested] * min(time / horizon, 1)])
        at_risk = ((frame["site"] == site) & (frame["time"] >= time)).to_numpy()
        for k, row in enumerate(tied.index):
            weights = hazards * (at_risk - k / len(tied) * frame.index.isin(tied.index))
            score = score + both[row] - np.average(both, axis=0, weights=weights)
            information = information + np.cov(both.T, aweights=weights, bias=True)
    return score @ np.linalg.solve(information, score)


@pytest.mark.parametrize("exact", [True, False])
def test_proportional_hazards_is_the_score_test_of_a_change_with_time(exact):
    frame = cohort(300, unit=1 / 20)
    found = fit(frame, *[EXACT] * exact, horizon=30).summary["proportional_hazards"]
    for name, tested in {"arm": [0], "stage": [1, 2], "age": [3]}.items():
        expected = score_test(frame, TERMS, tested, 30)
        assert found[name]["df"] == len(tested)
        assert found[name]["chi2"] == pytest.approx(expected, 1e-6 if exact else 0.01)


def test_hazards_that_cross_are_found():
    frame = cohort(400)
    frame.loc[frame["arm"] == "T", "time"] = (frame["time"] ** 0.4 * 35).round()
    found = fit(frame).summary["proportional_hazards"]
    assert found["arm"]["p"] < 0.001 < found["stage"]["p"]


def test_an_arm_with_no_events_has_no_estimate_but_has_a_log_rank_test():
    frame = FOURTEEN.assign(died=FOURTEEN["died"] * FOURTEEN["x"])
    with pytest.raises(wardsum.Refused, match=r"no finite estimate for x=1.*log-rank test.*χ² = "):
        fit(frame, EXACT, **ALONE | {"features": {"x": FLAG}}, curves="x")


def test_a_level_with_few_events_is_withheld_with_its_test():
    frame = cohort(400)
    frame.loc[frame.index[frame["arm"] == "T"][2:], "died"] = 0
    result = fit(frame)
    assert result.summary["coefficients"]["arm=T"]["withheld"]
    assert result.summary["proportional_hazards"]["arm"]["withheld"]
    assert "fewer than 5 patients with an event" in warned(result)


def test_a_site_cannot_single_out_the_one_event_that_others_can_compare():
    """The class test passes, but outside site a just one event adds to the gradient."""
    frame = cohort(200, sites="ab")
    frame.loc[frame["site"] == "b", "died"] = 0
    frame.loc[frame.index[frame["site"] == "b"][0], "died"] = 1
    frame.loc[frame.index[-8:], ["site", "died"]] = [[f"c{at}", 1] for at in range(8)]
    with pytest.raises(wardsum.Refused, match="still follows another patient"):
        fit(frame)


def test_a_horizon_before_nearly_every_event_is_refused():
    with pytest.raises(wardsum.Refused, match=r"events .* by outcome\.horizon"):
        fit(cohort(300), horizon=2)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("privacy.epsilon=1", "privacy.epsilon: model"),
        ("variant=paper", "variant: the papers"),
        ("cox.site=ignored", "cox.site: expected"),
        ("cox.curves=age", "cox.curves: age must be a category"),
        ("cox.curves=arms", "cox.curves: expected"),
        ("logistic.curves=arm", "logistic.curves"),
        ("model=logistic", 'use "cox"'),
    ],
)
def test_options_that_cannot_apply_are_refused_by_name(setting, cause):
    with pytest.raises(wardsum.InputError, match=cause):
        fit(cohort(50), setting)


@pytest.mark.parametrize("sites", ["a", "abc"])
def test_few_events_stop_a_study(sites):
    frame = cohort(100, sites=sites).assign(died=[1] * 3 + [0] * 97)
    with pytest.raises(wardsum.Refused, match="those with the event are fewer"):
        fit(frame, topology="cloud", plaintext=False)
