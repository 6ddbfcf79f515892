"""Kaplan-Meier curves and the log-rank test: what they equal, and what they must not tell."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import EXACT, cohort, fit
from lifelines import KaplanMeierFitter
from regressions import NUMBER, warned
from statsmodels.duration.survfunc import SurvfuncRight, survdiff

import wardsum

SCENARIOS = Path(__file__).parents[2] / "scenarios"
ONLY_AGE = {"age": NUMBER}


def lifelines_curve(frame):
    return KaplanMeierFitter().fit(frame["time"], frame["died"])


def log_rank(frame, by):
    return survdiff(frame["time"], frame["died"], frame[by], strata=frame["site"].to_numpy())[0]


@pytest.mark.parametrize(("seed", "unit", "decimals"), [(0, 1, 0), (1, 1 / 90, 0), (2, 1 / 365, 7)])
def test_with_no_rule_a_curve_is_exact_at_every_event(seed, unit, decimals):
    frame = cohort(150, seed, unit=unit, decimals=decimals)
    frame.loc[:9, ["site", "died"]] = ["no-events", 0]
    frame.loc[10, ["time", "died"]] = [0, 1]
    horizon = round(800 * unit, 2)
    summary = fit(frame, EXACT, curves="stage", horizon=horizon).summary
    assert summary["log_rank"]["chi2"] == pytest.approx(log_rank(frame, "stage"))
    assert summary["log_rank"]["df"] == 2
    for level, own in frame.groupby("stage"):
        expected = lifelines_curve(own)
        curve = summary["curves"][level]
        events = set(own["time"][(own["died"] == 1) & (own["time"] <= horizon)])
        assert {point["time"] for point in curve["points"]} - {horizon} == events
        assert curve["median"] == pytest.approx(expected.median_survival_time_)
        for point in curve["points"]:
            assert point["survival"] == pytest.approx(expected.predict(point["time"]))
            assert point["at_risk"] == (own["time"] >= point["time"]).sum()
            ends = expected.confidence_interval_.asof(point["time"])
            assert point["interval"] == pytest.approx(list(ends))


@pytest.mark.parametrize(("horizon", "median"), [(20, 6.5), (8, 6.5), (3.5, 6.5)])
def test_the_median_of_a_curve_that_rests_at_one_half(horizon, median):
    frame = pd.DataFrame({"site": "a", "time": [3, 4, 9, 15], "died": 1, "age": [5, 1, 9, 2]})
    summary = fit(frame, EXACT, topology="cloud", features=ONLY_AGE, horizon=horizon).summary
    assert summary["curves"]["all"]["median"] == median
    assert summary["log_rank"] is None


def assert_no_few(own, curve):
    """Every step has five events outside each site, or none; and five patients outlive them."""
    times = [-1, *(point["time"] for point in curve["points"])]
    for start, end in pairwise(times):
        events = own[(own["died"] == 1) & (own["time"] > start) & (own["time"] <= end)]
        assert len(events) >= 5
        assert not set(len(events) - events["site"].value_counts()) & {1, 2, 3, 4}
    assert ((own["time"] > end) | ((own["time"] == end) & (own["died"] == 0))).sum() >= 5


@pytest.mark.parametrize(
    ("seed", "rows", "unit", "decimals"),
    [(0, 300, 1, 0), (1, 900, 1 / 30, 0), (2, 600, 1 / 365, 4)],
)
def test_by_default_a_curve_is_close_and_no_step_has_few_events(seed, rows, unit, decimals):
    frame = cohort(rows, seed, "aaaaaabc", unit=unit, decimals=decimals)
    summary = fit(frame, curves="arm", horizon=round(1400 * unit, 1)).summary
    assert summary["log_rank"]["chi2"] == pytest.approx(log_rank(frame, "arm"), 0.003)
    for level, own in frame.groupby("arm"):
        curve = summary["curves"][level]
        assert_no_few(own, curve)
        expected = SurvfuncRight(own["time"], own["died"])
        low, high = expected.quantile_ci(0.5)
        assert abs(curve["median"] - expected.quantile(0.5)) <= (high - low) / 3.92 / 5
        for point in curve["points"]:
            at = np.searchsorted(expected.surv_times, point["time"], "right") - 1
            assert abs(point["survival"] - expected.surv_prob[at]) < point["se"] / 5
            assert point["se"] == pytest.approx(expected.surv_prob_se[at], 0.02)
        for each in (*curve["points"], *curve["numbers_at_risk"]):
            assert each["at_risk"] == 5 * round((own["time"] >= each["time"]).sum() / 5)


def test_a_median_is_not_the_day_of_one_patients_event():
    frame = cohort(120, decimals=1)
    median = fit(frame).summary["curves"]["all"]["median"]
    assert median % 5 == 0
    assert median not in set(frame["time"])


def with_nobody_lost(later_events, survivors):
    """Sixty events by day 600. A curve's digits then count its events exactly."""
    frame = cohort(60 + later_events + survivors)
    frame["time"] = [*range(10, 610, 10), *[800] * later_events, *[900] * survivors]
    frame["died"] = [1] * (60 + later_events) + [0] * survivors
    return frame


@pytest.mark.parametrize(("later", "reaches_the_horizon"), [(0, True), (2, False), (5, True)])
def test_a_curve_and_the_total_do_not_give_the_few_events_after_it(later, reaches_the_horizon):
    frame = with_nobody_lost(later, 20)
    summary = fit(frame, features=ONLY_AGE).summary
    last = summary["curves"]["all"]["points"][-1]
    assert (last["time"] == 730) == reaches_the_horizon
    after = summary["classes"]["1"] - round((1 - last["survival"]) * summary["rows"])
    assert after == ((frame["time"] > last["time"]) & (frame["died"] == 1)).sum()
    assert after == 0 or after >= 5


def test_a_published_curve_has_its_last_point_however_few_events_come_after():
    frame = with_nobody_lost(2, 30)
    curves = fit(frame, 'privacy.publish=["arm"]', curves="arm").summary["curves"]
    assert [each["points"][-1]["time"] for each in curves.values()] == [730, 730]


def test_a_level_with_few_events_joins_another_so_that_it_cannot_be_subtracted():
    frame = cohort(400)
    late = frame.index[(frame["stage"] == "II") & (frame["died"] == 1)][2:]
    frame.loc[late, "time"] += 800
    result = fit(frame, curves="stage")
    assert list(result.summary["curves"]) == ["I or II", "III"]
    assert "I and II share one curve" in warned(result)
    joined = frame.assign(third=frame["stage"] == "III")
    assert result.summary["log_rank"]["chi2"] == pytest.approx(log_rank(joined, "third"), 0.003)


def test_curves_are_joined_as_the_baseline_table_is():
    """Else the table's II or III, less a curve for III, would count the events of II."""
    frame = cohort(400)
    frame.loc[frame.index[frame["stage"] == "II"][3:], "stage"] = "I"
    summary = fit(frame, curves="stage").summary
    lines = summary["baseline"]["stage"]["lines"]
    assert (
        list(summary["curves"]) == [x["label"] for x in lines if x["people"]] == ["I or II", "III"]
    )


def test_patients_with_no_value_have_a_curve():
    frame = cohort(300)
    frame.loc[:59, "arm"] = None
    curves = fit(frame, curves="arm", missing="indicator").summary["curves"]
    assert list(curves) == ["P", "T", "no value"]
    assert curves["no value"]["numbers_at_risk"][0]["at_risk"] == 60


@pytest.mark.parametrize(("strays", "is_withheld"), [(0, False), (1, True)])
def test_no_log_rank_test_rests_on_one_patient_who_differs_from_their_site(strays, is_withheld):
    frame = cohort(300)
    frame["arm"] = np.where(frame["site"].isin(["a", "b"]), "P", "T")
    frame.loc[frame.index[frame["site"] == "a"][:strays], "arm"] = "T"
    result = fit(frame, curves="arm")
    assert list(result.summary["curves"]) == ["P", "T"]
    assert result.summary["log_rank"]["chi2"] is None
    assert result.summary["log_rank"]["withheld"] == is_withheld
    assert "no log-rank test" in warned(result)


def test_precise_points_are_at_the_times_that_are_asked_for():
    frame = cohort(900)
    result = fit(frame, "outcome.times=[90, 365, 730]")
    points = result.summary["curves"]["all"]["points"]
    assert [each["time"] for each in points] == [90, 365, 730]
    for each in points:
        truth = lifelines_curve(frame).predict(each["time"])
        assert abs(each["survival"] - truth) < each["se"] / 5
    assert "outcome.times" not in warned(result)


def test_a_time_too_near_another_has_no_point_and_the_user_is_told():
    result = fit(cohort(900), "outcome.times=[30, 365, 366, 700]")
    assert [each["time"] for each in result.summary["curves"]["all"]["points"]] == [365]
    assert "30, 366 and 700" in warned(result)


@pytest.mark.parametrize("times", ["[0]", "[731]", "[365, 90]", '["soon"]'])
def test_times_outside_the_follow_up_or_out_of_order_are_refused(times):
    with pytest.raises(wardsum.InputError, match=r"outcome\.times"):
        fit(cohort(100), f"outcome.times={times}")


@pytest.mark.parametrize("horizon", [7, 30, 365, 730, 1234])
def test_round_points_are_a_tenth_of_the_horizon_apart(horizon):
    frame = cohort(3000, unit=horizon / 730, decimals=2)
    times = [
        each["time"] for each in fit(frame, horizon=horizon).summary["curves"]["all"]["points"]
    ]
    assert times[-1] == horizon
    assert len(times) > 1
    assert np.diff([0, *times]).min() >= horizon / 10


@pytest.mark.parametrize("rows", [60, 400, 5000])
def test_an_outline_follows_the_curve_no_more_closely_than_five_events_would_move_it(rows):
    frame = cohort(rows)
    outline = fit(frame, features=ONLY_AGE).summary["curves"]["all"]["outline"]
    assert 10 <= len(outline) <= 20
    heights = [1, *(each["survival"] for each in outline)]
    drops = -np.diff(heights)
    assert drops.min() >= 0
    errors = []
    for each in outline:
        truth = lifelines_curve(frame).predict(each["time"])
        five_events = 5 * truth / (frame["time"] >= each["time"]).sum()
        errors.append(abs(each["survival"] - truth) / five_events)
    # A step is the round number above that drop, and so at most half as much again.
    assert 0.2 < max(errors) < 0.8


def test_both_arms_of_the_bundled_study_have_a_shape():
    curves = wardsum.run(SCENARIOS / "prostate.toml", plaintext=True).summary["curves"]
    for curve in curves.values():
        assert len(curve["outline"]) >= 8
        assert len({each["survival"] for each in curve["outline"]}) >= 3


def points_of(summary):
    return {each["time"]: each for each in summary["curves"]["all"]["points"]}


@pytest.mark.parametrize(
    ("unit", "horizon", "visits", "times"),
    [
        ("years", 4, 1, [1, 2, 3, 4]),
        ("visits", 5, 1, [1, 2, 3, 4, 5]),
        ("months", 24, 6, [6, 12, 18, 24]),
        ("months", 60, 1, [6, 12, 18, 24, 30, 36, 42, 48, 54, 60]),
        ("days", 1826, 1, [365, 730, 1095, 1460, 1826]),
        ("Days", 180, 1, [30, 60, 90, 120, 150, 180]),
        ("days", 365, 1, [60, 120, 180, 240, 300, 365]),
    ],
)
def test_points_are_at_the_times_that_a_paper_quotes(unit, horizon, visits, times):
    frame = cohort(3000, unit=horizon / 600, decimals=6)
    frame["time"] = np.ceil(frame["time"] / visits) * visits  # seen only at each visit
    keys = f"outcome.unit={unit}", "outcome.decimals=0"
    summary = fit(frame, *keys, horizon=horizon, features=ONLY_AGE).summary
    assert list(points_of(summary)) == times
    assert summary["curves"]["all"]["outline"][0]["time"] > 0
    for time, point in points_of(summary).items():
        expected = lifelines_curve(frame).predict(time)
        assert point["survival"] == pytest.approx(expected, abs=point["se"] / 10)


@pytest.mark.parametrize("early", [0, 0.3])
def test_whole_days_under_a_long_horizon_are_within_a_fifth_of_an_error(early):
    """A share of the patients have an operation's risk, and leave within days."""
    source, rows = np.random.default_rng(3), 30_000
    is_early = source.random(rows) < early
    death = source.exponential(np.where(is_early, 12, 900))
    censoring = source.exponential(np.where(is_early, 7, 400))
    frame = pd.DataFrame(
        {
            "site": source.choice(list("abc"), rows),
            "age": source.integers(40, 90, rows),
            "time": np.ceil(np.minimum(death, censoring)),
            "died": np.int8(death < censoring),
        }
    )
    points = points_of(fit(frame, horizon=4380, features=ONLY_AGE).summary)
    assert 730 in points
    for time, point in points.items():
        expected = lifelines_curve(frame).predict(time)
        assert point["survival"] == pytest.approx(expected, abs=point["se"] / 5)


@pytest.mark.parametrize(("later", "median"), [(1, 100), (0, 50)])
def test_a_median_is_the_middle_of_a_rest_that_runs_past_the_horizon(later, median):
    """Half die by day 50, and nobody else before day 150. With no later death, R gives 50."""
    times = [*range(1, 51), *range(150, 200)]
    died = [1] * 50 + [later] * 30 + [0] * 20
    frame = pd.DataFrame({"site": list("abcd") * 25, "time": times, "died": died})
    frame["age"] = np.random.default_rng(0).integers(40, 90, 100)
    pooled, private = (fit(frame, horizon=90, features=ONLY_AGE, plaintext=x) for x in (1, 0))
    assert pooled.summary["curves"]["all"]["median"] == median
    assert private.summary["curves"] == pooled.summary["curves"]
