"""Late entry, intervals of follow-up and `censor_at`, against statsmodels and lifelines."""

import numpy as np
import pandas as pd
import pytest
from follow_ups import (
    TERMS,
    analysis,
    answer,
    in_intervals,
    log_rank,
    outcome,
    registry,
    run_all,
    summary_of,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import CoxTimeVaryingFitter, KaplanMeierFitter
from regressions import columns
from statsmodels.duration.hazard_regression import PHReg
from visits import assert_near

import wardsum
from wardsum.models.survival.concordance import concordance
from wardsum.models.survival.episodes import FROM_THE_START, Episodes
from wardsum.models.survival.risk_sets import WithLateEntry

LATE = outcome(competing=[], entry="start")


def lifelines_curve(frame):
    return KaplanMeierFitter().fit(frame["time"], frame["end"] == "relapse", entry=frame["start"])


def random_episodes(source, rows):
    entries = source.integers(0, 30, rows).astype(float)
    status = source.integers(0, 3, rows)
    times = np.sort(entries + source.integers(1, 30, rows))[::-1]
    entries = np.where(entries < times, entries, FROM_THE_START)
    return Episodes(times, status == 1, status == 2, entries, np.zeros(rows, int))


@given(st.integers(0, 10**6), st.integers(0, 80))
def test_a_risk_set_keeps_its_digits_beside_a_huge_hazard_that_is_not_in_it(seed, rows):
    source = np.random.default_rng(seed)
    own = random_episodes(source, rows)
    times = np.unique(own.times[own.is_event])[::-1]
    is_in = (own.entries < times[:, None]) & (times[:, None] <= own.times)
    of_rows, of_times = (np.exp(source.uniform(-100, 100, size)) for size in is_in.shape[::-1])
    risk_sets = WithLateEntry(own, times)
    np.testing.assert_allclose(risk_sets.by_time(of_rows), is_in @ of_rows)
    np.testing.assert_allclose(risk_sets.by_row(of_times), of_times @ is_in)


@given(st.integers(0, 10**6), st.integers(0, 60))
def test_harrells_c_compares_only_those_at_risk_and_those_with_a_competing_event(seed, rows):
    source = np.random.default_rng(seed)
    own, scores = random_episodes(source, rows), source.integers(0, 5, rows).astype(float)
    first = own.times[:, None]
    outlives = own.is_competing | (own.times > first) | ((own.times == first) & ~own.is_event)
    is_pair = own.is_event[:, None] & outlives & (own.entries < first)
    good = is_pair * (1 + np.sign(scores[:, None] - scores)) / 2
    expected = [x.sum(axis=0) + x.sum(axis=1) for x in (good, is_pair)]
    np.testing.assert_array_equal(concordance(own, scores), expected)


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.integers(3, 7), st.sampled_from([1, 40]), st.booleans())
def test_cox_regression_over_any_split_with_ties_and_late_entry(seed, sites, spacing, exact):
    frame = registry(300, seed, "abcdefg"[:sites], late=0.7, spacing=spacing)
    # statsmodels takes a patient to be at risk at the very time of entry.
    times, is_event, entry = frame["time"], frame["end"] == "relapse", frame["start"] + 0.5
    model = PHReg(times, columns(frame, TERMS), is_event, entry, frame["site"], ties="efron")
    expected = model.fit(tol=1e-12)
    summary = summary_of(frame, analysis("cox"), LATE, exact=exact)
    assert_near(summary, TERMS, expected.params, expected.bse, 1e-6 if exact else None)


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.integers(3, 7), st.sampled_from([1, 40]), st.booleans())
def test_curves_over_any_split_with_ties_and_late_entry(seed, sites, spacing, exact):
    frame = registry(300, seed, "abcdefg"[:sites], late=0.7, spacing=spacing)
    summary = summary_of(frame, analysis("describe", curves="arm"), LATE, exact=exact)
    for level, own in frame.groupby("arm"):
        expected, curve = lifelines_curve(own), summary["curves"][level]
        assert curve["points"]
        for point in curve["points"]:
            off = 1e-9 if exact else point["se"] / 10
            assert point["survival"] == pytest.approx(expected.predict(point["time"]), abs=off)
            ends = expected.confidence_interval_.asof(point["time"])
            assert point["interval"] == pytest.approx(list(ends), abs=2 * off)
            at_risk = ((own["start"] < point["time"]) & (point["time"] <= own["time"])).sum()
            assert abs(point["at_risk"] - at_risk) <= (0 if exact else 2)
    chi2 = log_rank(frame)
    assert summary["log_rank"]["chi2"] == pytest.approx(chi2, 1e-6 if exact else 0.005, abs=1e-9)


def test_a_curve_of_times_that_lie_within_its_steps_is_close():
    frame = registry(3000, late=1, spacing=1e-3).round(3)
    frame = pd.concat([registry(60, 1), frame])
    (curve,) = summary_of(frame, analysis("describe"), LATE)["curves"].values()
    assert len(curve["points"]) > 3
    for point in curve["points"]:
        expected = lifelines_curve(frame).predict(point["time"])
        assert point["survival"] == pytest.approx(expected, abs=point["se"] / 10)


def test_a_feature_that_changes_with_time():
    frame, terms = in_intervals(registry(300, late=0.3)), ["arm=T", "treated=1"]
    design = columns(frame, terms).join(frame[["site", "start", "time"]])
    design["event"] = frame["end"] == "relapse"
    expected = CoxTimeVaryingFitter().fit(design, "event", "start", "time", strata="site")
    one = analysis("cox", "arm", "treated", se="model")
    summary = summary_of(frame, one, LATE, patient="id")
    assert_near(summary, terms, expected.params_, expected.standard_errors_, None)
    assert (summary["rows"], summary["patients"]) == (len(frame), 300)


@pytest.mark.parametrize("model", ["cox", "fine-gray", "describe"])
def test_cutting_the_follow_up_into_intervals_changes_nothing(model):
    frame, declared = registry(300, late=0.3), outcome(entry="start")
    one = analysis(model, curves="arm")
    whole, cut = (
        summary_of(each, one, declared, patient="id", exact=True)
        for each in (frame, in_intervals(frame))
    )
    assert (cut["curves"], cut["baseline"]) == (whole["curves"], whole["baseline"])
    assert cut["log_rank"] == pytest.approx(whole["log_rank"])
    for name, line in whole["coefficients"].items():
        assert_near(cut, [name], [line["estimate"]], [line["se"]], 1e-6)
        assert cut["proportional_hazards"].keys() == {"arm", "age"}


def test_with_recurrent_events_a_curve_is_of_each_patients_first():
    first = registry(300)
    again = first[first["end"] == "relapse"].assign(start=first["time"], time=first["time"] + 30)
    summary = summary_of(pd.concat([again, first]), analysis("cox"), LATE, patient="id")
    assert summary["classes"]["relapse"] == 2 * len(again)
    assert summary["errors"] == {"method": "clustered", "column": "id", "clusters": 300}
    assert summary["curves"] == summary_of(first, analysis("cox"), LATE)["curves"]


def test_an_event_among_the_first_few_to_enter_leaves_no_mark():
    """Two patients enter before the rest. By lifelines, one's relapse halves the whole curve."""
    frame = registry(300)
    frame[["start", "time"]] += 50
    frame.loc[:1, ["start", "time", "end"]] = [[1, 20, "relapse"], [1, 400, "alive"]]
    assert lifelines_curve(frame).predict(20) == pytest.approx(0.5)
    without = frame.assign(end=frame["end"].mask(frame.index == 0, "alive"))
    one, other = (answer(each, analysis("cox"), LATE) for each in (frame, without))
    assert one.summary.curves == other.summary.curves
    risks = [each.model.predict(frame)["risk"] for each in (one, other)]
    assert list(risks[0]) == pytest.approx(list(risks[1]), 0.02)


@pytest.mark.parametrize(("outsiders", "shows"), [(2, False), (5, True)])
def test_a_site_that_holds_the_rest_of_an_early_risk_set_cannot_read_a_few_others(outsiders, shows):
    frame = registry(300)
    frame[["start", "time"]] += 50
    sites = ["a"] * 10 + ["b", "c", "b", "c", "d"][:outsiders]
    frame.loc[: len(sites) - 1, ["start", "time", "end"]] = [1, 400, "alive"]
    frame.loc[: len(sites) - 1, "site"] = sites
    frame.loc[10, "time"] = 20
    with_an_event = frame.assign(end=frame["end"].mask(frame.index == 10, "relapse"))
    one, other = (summary_of(each, analysis("describe"), LATE) for each in (frame, with_an_event))
    assert (one["curves"] != other["curves"]) == shows


def refusal(frame, declared=LATE, **settings):
    with pytest.raises(wardsum.InputError) as caught:
        summary_of(frame, analysis("cox"), declared, **settings)
    return str(caught.value)


@pytest.mark.parametrize("length", [0, -1])
def test_an_interval_that_does_not_end_after_it_starts_is_named_at_its_site(length):
    frame = registry(100, sites="abc").sort_values("site", ignore_index=True)
    row = frame.index[frame["site"] == "b"][6]
    frame.loc[row, "start"] = frame.loc[row, "time"] - length
    told = refusal(frame)
    assert told.startswith("b: ")
    assert 'row 7: follow-up whose end ("time") is not after its start ("start")' in told


def test_intervals_that_overlap_are_named_but_a_gap_and_another_sites_identifier_are_not():
    frame = registry(100, sites="abc").sort_values("site", ignore_index=True)
    later = frame[:1].assign(start=frame["time"] + 5, time=frame["time"] + 9)
    assert summary_of(pd.concat([later, frame]), analysis("cox"), LATE, patient="id")["rows"] == 101
    told = refusal(pd.concat([later.assign(start=frame["time"] - 1), frame]), patient="id")
    assert 'row 1: an interval that starts ("start") before another' in told


def test_a_patient_with_no_entry_is_refused_unless_the_site_says_to_skip_them():
    frame = registry(200)
    frame.loc[:5, "start"] = None
    frame.loc[6:11, "time"] = None
    assert 'column "start"' in refusal(frame)
    summary = summary_of(frame, analysis("cox"), LATE, files={"without_time": "skip"})
    assert (summary["rows"], summary["left_out"]["no_time"]) == (188, 12)


@pytest.mark.parametrize("in_a_plan", [False, True])
def test_censor_at_gives_the_result_of_files_that_were_cut_there(in_a_plan):
    frame = in_intervals(registry(400, late=0.5))
    frame.loc[frame["time"].sub(300).abs().idxmin(), ["time", "end"]] = [300, "relapse"]
    cut = frame.assign(time=frame["time"].clip(upper=300))
    cut = cut.assign(end=frame["end"].mask(frame["time"] > 300, "alive"))[frame["start"] < 300]
    declared = outcome(entry="start", horizon=300)
    expected = summary_of(cut, analysis("cox"), declared, patient="id")
    outcomes = {"relapse": declared | {"censor_at": 300}}
    analyses = {"only": analysis("cox")}
    if in_a_plan:  # beside an outcome that keeps those rows
        analyses["arms"] = analysis("describe", "stage", outcome="arm")
    found = run_all(frame, analyses, outcomes, patient="id").summary["analyses"]["only"]
    assert all(found[key] == expected[key] for key in ("classes", "coefficients", "curves"))
    assert found["left_out"]["too_late"] == len(frame) - len(cut) > 0


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"entry": "time"}, "entry: needs a column of its own"),
        ({"entry": "END"}, "entry: needs a column of its own"),
        ({"censor_at": 599}, "censor_at: is before outcome.horizon"),
        ({"censor_at": 600.5, "decimals": 0}, "censor_at: can have at most 0 decimals"),
        ({"censor_at": 600, "competing": ["alive", "death"]}, "needs a class of the censored"),
    ],
)
def test_keys_that_cannot_hold_are_refused_by_name(keys, cause):
    assert cause in refusal(registry(50), LATE | keys)


def test_rows_that_are_not_intervals_have_no_curves():
    with pytest.raises(wardsum.InputError, match="a curve needs rows that are intervals"):
        summary_of(registry(50), analysis("cox", curves="arm"), patient="id")
