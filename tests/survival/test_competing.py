"""Competing risks: cumulative incidence, Fine and Gray's model, and the risks of either model."""

import numpy as np
import pandas as pd
import pytest
from follow_ups import TERMS, analysis, answer, incidence, outcome, registry, run_all, summary_of
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import CoxTimeVaryingFitter
from regressions import columns
from statsmodels.duration.survfunc import CumIncidenceRight
from visits import assert_near

import wardsum

seeds, site_counts = st.integers(0, 10**6), st.integers(3, 7)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:statsmodels")  # past the last patient
@settings(max_examples=8)
@given(seeds, site_counts, st.sampled_from([1, 40]), st.booleans())
def test_incidence_over_any_split_with_ties(seed, sites, spacing, exact):
    frame = registry(300, seed, "abcdefg"[:sites], spacing=spacing)
    curves = summary_of(frame, analysis("describe", curves="arm"), exact=exact)["curves"]
    for level, own in frame.groupby("arm"):
        status = own["end"].map({"alive": 0, "relapse": 1, "death": 2})
        expected = CumIncidenceRight(own["time"].to_numpy(), status.to_numpy())
        assert curves[level]["points"]
        for point in curves[level]["points"]:
            at = np.searchsorted(expected.times, point["time"], "right") - 1
            off = 1e-9 if exact else point["se"] / 19
            assert point["incidence"] == pytest.approx(expected.cinc[0][at], abs=off)
            assert point["se"] == pytest.approx(expected.cinc_se[0][at], 1e-6 if exact else 0.02)
            assert "survival" not in point


def test_the_time_lost_and_its_error_are_those_of_the_infinitesimal_jackknife():
    frame = registry(80, late=0.5, spacing=20)

    def time_lost(weights):
        return 20 * incidence(frame, np.arange(0, 600, 20), weights).sum()

    nudges = 1e-6 * np.eye(len(frame))
    influence = [(time_lost(1 + each) - time_lost(1 - each)) / 2e-6 for each in nudges]
    summary = summary_of(frame, analysis("describe"), outcome(entry="start"), exact=True)
    found = summary["curves"]["all"]["restricted_mean"]
    assert found["estimate"] == pytest.approx(time_lost(None))
    # With late entry the two variances agree only in large samples.
    assert found["se"] == pytest.approx(np.linalg.norm(influence), 0.05)

    frame["start"] = 0
    influence = [(time_lost(1 + each) - time_lost(1 - each)) / 2e-6 for each in nudges]
    found = summary_of(frame, analysis("describe"), exact=True)["curves"]["all"]["restricted_mean"]
    assert found["se"] == pytest.approx(np.linalg.norm(influence), 1e-6)


def weighted_rows(own):
    """One site's rows as Geskus writes them out: a patient who died has a further one for each
    later relapse, weighted by the curves of censoring and of entry."""
    start, time, end = (own[each].to_numpy() for each in ("start", "time", "end"))

    def chance(when):
        found = 1
        for moment in np.unique(time[(end == "alive") & (time < when)]):
            is_lost = (time == moment) & (end == "alive")
            found *= 1 - is_lost.sum() / (is_lost | ((start < moment) & (moment < time))).sum()
        for moment in np.unique(start[(start >= when)]):
            found *= 1 - (start == moment).sum() / ((start <= moment) & (moment < time)).sum()
        return found

    chances = {each: chance(each) for each in np.unique(time[end != "alive"])}
    dead = own[end == "death"]
    yield own.assign(weight=1.0)
    for when in np.unique(time[end == "relapse"]):
        earlier = dead[dead["time"] < when]
        weight = chances[when] / earlier["time"].map(chances).astype(float)
        yield earlier.assign(start=when - 0.5, time=when, weight=weight)


@settings(max_examples=6)
@given(seeds, st.integers(3, 4), st.sampled_from([0, 0.5]), st.booleans())
def test_fine_and_gray_over_any_split_with_ties_and_late_entry(seed, sites, late, exact):
    frame = registry(300, seed, "abcd"[:sites], late=late, spacing=60)
    rows = pd.concat([x for _, own in frame.groupby("site") for x in weighted_rows(own)])
    rows = rows.reset_index(drop=True)
    design = columns(rows, TERMS).join(rows[["site", "start", "time", "weight"]])
    design["event"] = rows["end"] == "relapse"
    expected = CoxTimeVaryingFitter().fit(
        design, "event", "start", "time", weights_col="weight", strata="site"
    )
    one = analysis("fine-gray", se="model")
    summary = summary_of(frame, one, outcome(entry="start"), exact=exact)
    assert_near(
        summary, TERMS, expected.params_, expected.standard_errors_, 1e-3 if exact else None
    )


def test_fine_and_grays_errors_are_robust_and_with_no_competing_event_it_is_cox_regression():
    frame = registry(300).replace({"death": "alive"})
    found = summary_of(frame, analysis("fine-gray"), exact=True)
    expected = summary_of(frame, analysis("cox", se="robust"), exact=True)["coefficients"]
    assert found["errors"]["method"] == "robust"
    assert_near(found, TERMS, *([expected[x][y] for x in TERMS] for y in ("estimate", "se")), 1e-6)


def test_cox_regression_censors_a_competing_event():
    frame = registry()
    one, other = (summary_of(frame, analysis("cox"), outcome(competing=x)) for x in (["death"], []))
    assert one["coefficients"] == other["coefficients"]
    assert "cause-specific" in one["method"]


@pytest.mark.parametrize("model", ["cox", "fine-gray"])
def test_a_risk_is_the_cumulative_incidence_in_the_young_and_in_the_old(model):
    """Age raises the hazard of relapse, but lowers its risk, since the old die first."""
    frame = registry(4000)
    found = answer(frame, analysis(model, validation={"folds": 5}))
    frame["risk"] = found.model.predict(frame)["risk"]
    for _, own in frame.groupby(frame["age"] > 64):
        assert own["risk"].mean() == pytest.approx(incidence(own, [600])[0], abs=0.025)
    summary = found.summary.document()
    assert (summary["coefficients"]["age"]["estimate"] > 0) == (model == "cox")
    validation = summary["validation"]
    assert validation["overall"]["observed"] == pytest.approx(incidence(frame, [600])[0], abs=1e-3)
    assert validation["observed_expected"] == pytest.approx(1, abs=0.02)
    assert validation["calibration_slope"] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("model", ["cox", "fine-gray"])
def test_a_risk_on_the_scale_of_age_where_the_weights_are_far_above_1(model):
    """Patients are followed for only a part of the scale, so each one who died stands for many."""
    frame = registry(3000, late=0)
    frame["start"] = np.random.default_rng(77).integers(-300, 3000, len(frame)).clip(0)
    frame["time"] += frame["start"]
    declared = outcome(entry="start", horizon=3000)
    risks = answer(frame, analysis(model, "arm"), declared).model.predict(frame)["risk"]
    assert risks.mean() == pytest.approx(incidence(frame, [3000])[0], abs=0.02)


@pytest.mark.parametrize("competing", [[], ["death"]])
def test_a_risk_is_not_understated_by_heavy_ties(competing):
    frame = registry(3000, spacing=300).replace({} if competing else {"death": "alive"})
    risks = answer(frame, analysis("cox"), outcome(competing=competing)).model.predict(frame)[
        "risk"
    ]
    assert risks.mean() == pytest.approx(incidence(frame, [600])[0], abs=0.01)


def test_with_nobody_censored_the_baseline_is_that_of_patients_who_stay_at_risk_for_ever():
    frame = registry(300).replace({"alive": "death"})
    stays = frame.assign(time=frame["time"].mask(frame["end"] == "death", 10**5))
    found = answer(frame, analysis("fine-gray"), exact=True).model
    expected = answer(stays, analysis("cox"), outcome(competing=[]), exact=True).model
    assert list(found.predict(frame)["risk"]) == pytest.approx(
        list(expected.predict(frame)["risk"])
    )


def with_few_deaths():
    frame = registry()
    frame.loc[frame.index[frame["end"] == "death"][2:], "end"] = "alive"
    return frame


def test_no_second_fit_differs_from_the_first_by_a_few_deaths():
    found = answer(with_few_deaths(), analysis("cox"))
    (slope,) = found.model.fitted.features[1].coefficients
    assert float(slope) == pytest.approx(found.summary.coefficients["age"].estimate)
    assert "too few competing events" in " ".join(found.summary.warnings)


def test_two_models_that_differ_by_a_few_deaths_are_too_close():
    analyses = {each: analysis(each) for each in ("cox", "fine-gray")}
    assert len(run_all(registry(), analyses, {"relapse": outcome()}).analyses) == 2
    with pytest.raises(wardsum.Refused, match="competing events of only a few patients"):
        run_all(with_few_deaths(), analyses, {"relapse": outcome()})


def test_a_plan_has_the_curves_of_each_cause():
    frame = registry()
    outcomes = {"relapse": outcome(), "death": outcome("death", ["relapse"])}
    analyses = {x: analysis("describe", curves="arm", outcome=x) for x in outcomes}
    found = run_all(frame, analyses, outcomes).summary["analyses"]
    swapped = frame.replace({"relapse": "death", "death": "relapse"})
    for name, rows in [("relapse", frame), ("death", swapped)]:
        last = found[name]["curves"]["T"]["points"][-1]
        (expected,) = incidence(rows[rows["arm"] == "T"], [last["time"]])
        assert last["incidence"] == pytest.approx(expected, abs=last["se"] / 19)


@pytest.mark.parametrize(
    ("model", "competing", "cause"),
    [
        ("cox", None, r'competing: is missing; list any of "alive" or "death"'),
        ("cox", ["relapse"], "which is the event itself"),
        ("cox", ["dead"], 'did you mean "death"'),
        ("fine-gray", [], '"fine-gray" needs a competing class'),
    ],
)
def test_a_time_with_three_classes_must_say_which_compete(model, competing, cause):
    declared = {k: x for k, x in (outcome() | {"competing": competing}).items() if x is not None}
    with pytest.raises(wardsum.InputError, match=cause):
        summary_of(registry(50), analysis(model), declared)
