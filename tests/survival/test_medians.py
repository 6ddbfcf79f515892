"""Medians over all the follow-up, restricted means, and the differences between curves."""

import numpy as np
import pytest
from follow_ups import analysis, incidence, outcome, registry, summary_of
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import KaplanMeierFitter
from lifelines.utils import median_survival_times, restricted_mean_survival_time
from plans import run_plan
from scipy.stats import norm

BY_ARM = analysis("describe", curves="arm")


def lifelines_curve(frame):
    return KaplanMeierFitter().fit(frame["time"], frame["end"] == "relapse", entry=frame["start"])


def lifelines_median(frame):
    curve = lifelines_curve(frame)
    times = [
        curve.median_survival_time_,
        *median_survival_times(curve.confidence_interval_).iloc[0],
    ]
    return [each if np.isfinite(each) else None for each in times]


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([1, 40]), st.sampled_from([100, 600, 3000]))
def test_an_exact_median_and_its_interval_whatever_the_horizon(seed, spacing, horizon):
    frame = registry(151, seed, late=0.5, spacing=spacing)
    declared = outcome(competing=[], entry="start", horizon=horizon)
    (curve,) = summary_of(frame, analysis("describe"), declared, exact=True)["curves"].values()
    assert [curve["median"], *curve["median_interval"]] == lifelines_median(frame)


@pytest.mark.parametrize(("seed", "horizon"), [(0, 100), (1, 400), (2, 1500)])
def test_by_default_they_are_within_a_twentieth_of_an_error(seed, horizon):
    frame = registry(1200, seed)
    curves = summary_of(frame, BY_ARM, outcome(competing=[], horizon=horizon))["curves"]
    for level, own in frame.groupby("arm"):
        expected = lifelines_median(own)
        error = (expected[2] - expected[1]) / 3.92
        found = [curves[level]["median"], *curves[level]["median_interval"]]
        assert found == pytest.approx(expected, abs=error / 19)


@pytest.mark.parametrize("reached", range(4))
def test_what_the_follow_up_does_not_reach_is_null(reached):
    frame = registry(400, 3)
    times = [150, *sorted(lifelines_median(frame)), 1500]
    end = (times[reached] + times[reached + 1]) // 2
    frame = frame.assign(end=frame["end"].mask(frame["time"] > end, "alive"))
    frame["time"] = frame["time"].clip(upper=end)
    expected = [each is None for each in lifelines_median(frame)]
    assert expected.count(False) == reached
    summary = summary_of(frame, analysis("describe"), outcome(competing=[], horizon=150))
    curve = summary["curves"]["all"]
    assert [each is None for each in (curve["median"], *curve["median_interval"])] == expected


def test_no_median_is_the_time_of_an_event_among_the_last_few_patients():
    frame = registry(200)
    frame = frame.assign(end=frame["end"].mask(frame["time"] > 300, "alive"))
    frame["time"] = frame["time"].clip(upper=300)
    frame.loc[:1, ["time", "end"]] = [[1234, "relapse"], [2000, "alive"]]
    assert lifelines_median(frame)[0] == 1234
    summary = summary_of(frame, analysis("describe"), outcome(competing=[], horizon=200))
    assert summary["curves"]["all"]["median"] is None


def test_the_median_of_an_incidence_is_when_half_have_had_the_event():
    frame = registry(600)
    days = np.arange(3000)
    expected = days[incidence(frame, days) >= 0.5][0]
    (curve,) = summary_of(frame, analysis("describe"), exact=True)["curves"].values()
    low, high = curve["median_interval"]
    assert low < curve["median"] == expected < (high or np.inf)


def restricted_mean(own, horizon):
    """lifelines gives the area, but not the variance of its estimate."""
    curve = lifelines_curve(own)
    whole = restricted_mean_survival_time(curve, horizon)
    table = curve.event_table.query("observed > 0").loc[:horizon]
    after = np.array([whole - restricted_mean_survival_time(curve, x) for x in table.index])
    greenwood = table["observed"] / table["at_risk"] / (table["at_risk"] - table["observed"])
    return whole, np.sqrt(np.square(after) @ greenwood)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("spacing", [1e-3, 1, 40])
def test_restricted_means_and_the_differences_between_arms(spacing, exact):
    frame = registry(300, spacing=spacing).round(3)
    summary = summary_of(frame, BY_ARM, outcome(competing=[], times=[200, 600]), exact=exact)
    placebo, treated = (own for _, own in frame.groupby("arm"))
    means = {"P": restricted_mean(placebo, 600), "T": restricted_mean(treated, 600)}
    for level, (mean, error) in means.items():
        found = summary["curves"][level]["restricted_mean"]
        assert found["estimate"] == pytest.approx(mean, abs=error * (1e-6 if exact else 0.05))
        assert found["se"] == pytest.approx(error, 1e-6 if exact else 0.005)

    assert list(summary["curve_differences"]) == ["T"]
    less = summary["curve_differences"]["T"]
    gain, error = means["T"][0] - means["P"][0], np.hypot(means["T"][1], means["P"][1])
    assert less["restricted_mean"]["estimate"] == pytest.approx(gain, abs=error / 14)
    assert norm.isf(less["restricted_mean"]["p"] / 2) == pytest.approx(abs(gain) / error, abs=0.1)
    assert [each["time"] for each in less["points"]] == [200, 600]
    for each in less["points"]:
        gain = np.subtract(*(lifelines_curve(x).predict(each["time"]) for x in (treated, placebo)))
        assert each["estimate"] == pytest.approx(gain, abs=each["se"] / 10)


def test_a_large_studys_restricted_mean_does_not_put_its_events_at_the_ends_of_their_steps():
    frame = registry(20_000, spacing=1e-3).round(3)
    summary = summary_of(frame, analysis("describe"), outcome(competing=[], horizon=400))
    found = summary["curves"]["all"]["restricted_mean"]
    expected = restricted_mean_survival_time(lifelines_curve(frame), 400)
    assert found["estimate"] == pytest.approx(expected, abs=found["se"] / 18)


def test_there_is_no_restricted_mean_past_the_follow_up():
    summary = summary_of(registry(), analysis("describe"), outcome(competing=[], horizon=5000))
    assert summary["curves"]["all"]["restricted_mean"] is None
    assert "no restricted mean for all" in " ".join(summary["notes"])


@pytest.mark.parametrize("late", [0, 0.3])
def test_many_curves_have_fewer_steps_and_are_still_close(late):
    frame = registry(3000, seed=3, late=late)
    frame["treated"] = np.random.default_rng(0).choice(list("uvwxyz"), len(frame))
    declared = {"relapse": outcome(competing=[], entry="start", horizon=1500)}
    features = {"treated": {"type": "category", "levels": list("uvwxyz")}}
    plan = {"only": analysis("describe", "treated", curves="treated")}
    result = run_plan(frame, plan, features=features, outcomes=declared)
    curves = result.analyses["only"].summary.document()["curves"]
    for level, own in frame.groupby("treated"):
        found, expected = curves[level], lifelines_median(own)
        error = (expected[2] - expected[1]) / 3.92
        medians = [found["median"], *found["median_interval"]]
        assert medians == pytest.approx(expected, abs=error / 10)
        assert len(found["points"]) > 3
        for each in found["points"]:
            survival = lifelines_curve(own).predict(each["time"])
            assert each["survival"] == pytest.approx(survival, abs=each["se"] / 10)
        mean, error = restricted_mean(own, 1500)
        assert found["restricted_mean"]["estimate"] == pytest.approx(mean, abs=error / 10)
