"""Stratified models, curves with no model, and studies in which few patients are censored."""

import numpy as np
import pandas as pd
import pytest
from cohorts import TERMS as COHORT_TERMS
from cohorts import cohort, fit, oracle
from follow_ups import TERMS, analysis, answer, log_rank, outcome, registry, run_all, summary_of
from hypothesis import given, settings
from hypothesis import strategies as st
from openings import openings, small
from regressions import assert_matches, columns
from statsmodels.duration.hazard_regression import PHReg
from visits import assert_near

import wardsum

RELAPSE = outcome(competing=[])


def stratified(frame, terms, strata):
    codes = frame.groupby(["site", *strata], dropna=False).ngroup()
    is_event, entry = frame["end"] == "relapse", frame["start"] + 0.5
    return PHReg(frame["time"], columns(frame, terms), is_event, entry, codes, ties="efron").fit(
        tol=1e-12
    )


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.sampled_from([["stage"], ["stage", "treated"]]), st.booleans())
def test_strata_over_any_split_with_ties_and_late_entry(seed, strata, exact):
    frame = registry(400, seed, late=0.3, spacing=20)
    frame["treated"] = frame.index % 2
    one = analysis("cox", strata=strata, curves="arm")
    summary = summary_of(frame, one, RELAPSE | {"entry": "start"}, exact=exact)
    expected = stratified(frame, TERMS, strata)
    assert list(summary["coefficients"]) == TERMS
    assert_near(summary, TERMS, expected.params, expected.bse, 1e-6 if exact else None)
    chi2 = log_rank(frame, strata)
    assert summary["log_rank"]["chi2"] == pytest.approx(chi2, 1e-6 if exact else 0.005, abs=1e-9)


def test_an_effect_can_differ_by_stratum_and_that_is_tested_for_a_change_with_time():
    frame = registry(600)
    one = analysis("cox", "arm", strata="stage", interactions=[["arm", "stage"]])
    summary = summary_of(frame, one, RELAPSE)
    terms = ["arm=T", "arm=T:stage=II", "arm=T:stage=III"]
    expected = stratified(frame, terms, ["stage"])
    assert_near(summary, terms, expected.params, expected.bse, None)
    assert {k: x["df"] for k, x in summary["proportional_hazards"].items()} == {
        "arm": 1,
        "arm:stage": 2,
    }


def test_the_patients_with_no_value_are_a_stratum():
    frame = registry()
    frame.loc[:79, "stage"] = None
    summary = summary_of(frame, analysis("cox", strata="stage", missing="indicator"), RELAPSE)
    expected = stratified(frame, TERMS, ["stage"])
    assert list(summary["coefficients"]) == TERMS
    assert_near(summary, TERMS, expected.params, expected.bse, None)


@pytest.mark.parametrize("exact", [True, False])
def test_each_stratums_risk_is_from_its_own_baseline(exact):
    frame = registry(600)
    frame["hazard"] = np.exp(columns(frame, TERMS) @ stratified(frame, TERMS, ["stage"]).params)
    model = answer(frame, analysis("cox", strata="stage"), RELAPSE, exact=exact).model
    for _, own in frame.groupby("stage"):
        events = own["time"][(own["end"] == "relapse") & (own["time"] <= 600)]
        baseline = sum(1 / own["hazard"][own["time"] >= time].sum() for time in events)
        expected = list(-np.expm1(-baseline * own["hazard"]))
        assert list(model.predict(own)["risk"]) == pytest.approx(expected, 1e-6 if exact else 0.02)


def test_a_level_whose_events_are_compared_in_no_stratum_is_withheld():
    """Stage III is all treated, so only the two treated relapses of the other stages count."""
    frame = registry()
    frame.loc[frame["stage"] == "III", "arm"] = "T"
    compared = (frame["stage"] != "III") & (frame["arm"] == "T") & (frame["end"] == "relapse")
    frame.loc[frame.index[compared][2:], "end"] = "alive"
    for strata, is_withheld in [([], False), (["stage"], True)]:
        summary = summary_of(frame, analysis("cox", strata=strata), RELAPSE)
        assert summary["coefficients"]["arm=T"]["withheld"] == is_withheld


@pytest.mark.parametrize("apart", [1, 100])
def test_strata_that_only_set_a_few_patients_apart_are_too_close_to_none(apart):
    frame = registry()
    frame["treated"] = np.int8((frame["site"] == "a") != (frame.index < apart))
    analyses = {"plain": analysis("cox"), "by-treatment": analysis("cox", strata="treated")}
    if apart > 1:
        assert len(run_all(frame, analyses, {"relapse": RELAPSE}).analyses) == 2
        return
    with pytest.raises(wardsum.Refused, match="their strata differ in only a few patients"):
        run_all(frame, analyses, {"relapse": RELAPSE})


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"entry": "start"}, "a few patients enter late"), ({"censor_at": 610}, "censor_at are less")],
)
def test_two_outcomes_whose_risk_sets_hardly_differ_are_too_close(keys, cause):
    frame = registry()
    frame.loc[0, "start"] = frame.loc[0, "time"] - 1
    declared = RELAPSE | {"censor_at": 600}
    analyses = {x: analysis("cox", outcome=x) for x in ("relapse", "other")}
    with pytest.raises(wardsum.Refused, match=cause):
        run_all(frame, analyses, {"relapse": declared, "other": declared | keys})


@pytest.mark.parametrize(
    ("one", "cause"),
    [
        (analysis("cox", strata="age"), "age must be a category"),
        (analysis("cox", strata="stag"), "strata: expected one of"),
        (analysis("cox", "arm", strata="arm"), "leaves no effect to estimate"),
        (analysis("describe", "stage", outcome="arm", curves="stage"), "needs a time to an event"),
    ],
)
def test_options_that_cannot_hold_are_refused_by_name(one, cause):
    with pytest.raises(wardsum.InputError, match=cause):
        summary_of(registry(50), one)


def test_a_description_has_the_curves_of_all_the_rows_beside_a_model_of_the_complete_ones():
    frame = registry(600)
    frame.loc[:149, "age"] = None
    analyses = {"model": analysis("cox"), "curves": analysis("describe")}
    found = run_all(frame, analyses, {"relapse": RELAPSE}).summary["analyses"]
    assert (found["model"]["rows"], found["model"]["curves"]) == (450, {})
    assert found["curves"]["curves"] == summary_of(frame, analysis("cox", "arm"), RELAPSE)["curves"]


def test_a_description_keeps_its_table_if_it_can_have_no_curve():
    summary = summary_of(registry(), analysis("describe"), RELAPSE | {"horizon": 1})
    assert (summary["curves"], list(summary["baseline"])) == ({}, ["arm", "age"])
    assert "Only the table is given" in " ".join(summary["warnings"])


def with_censored(by_site, sites="abc"):
    frame = cohort(150, sites=sites).assign(died=1)
    for site, count in zip(sites, by_site, strict=True):
        frame.loc[frame.index[frame["site"] == site][:count], "died"] = 0
    return frame


@pytest.mark.parametrize(
    ("sites", "by_site"), [("a", [3]), ("abc", [1, 0, 0]), ("abc", [20, 1, 1])]
)
def test_a_study_with_few_censored_patients_runs_and_does_not_count_them(sites, by_site):
    frame = with_censored(by_site, sites)
    with openings() as opened:
        result = fit(frame, "validation.folds=2", topology="cloud", plaintext=False, curves="arm")
    assert_matches(result, oracle(frame, COHORT_TERMS), exact=False)
    summary = result.summary
    assert summary["classes_are_rounded"]
    assert summary["rows"] == 150
    assert 0 < abs(summary["classes"]["0"] - sum(by_site)) <= 5
    assert summary["curves"]["T"]["median"]
    assert [len(each["by_class"]) for each in summary["baseline"]["arm"]["lines"]] == [1, 1, 1]
    assert not any(map(small, opened.totals))


@pytest.mark.parametrize("own", [0, 3, 11, 14])
def test_a_site_that_subtracts_its_own_censored_patients_learns_nothing_of_the_others(own):
    counts = [fit(with_censored([own, x, 0])).summary["classes"] for x in range(1, 5)]
    assert len(pd.DataFrame(counts).drop_duplicates()) == 1
