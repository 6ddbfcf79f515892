"""`weights` from a column, in every regression."""

import follow_ups
import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from plans import linear, logistic, run_plan
from regressions import MODELS, assert_agrees, columns, fit
from scipy.special import expit
from weighted import observed, sandwich_by_differences, summary_of, weighted_glm

import wardsum


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
@pytest.mark.parametrize(("site", "exact"), [("ignored", False), ("adjusted", True)])
@pytest.mark.parametrize(("model", "outcome"), MODELS)
def test_a_weighted_fit_is_that_of_statsmodels(model, outcome, site, exact):
    frame = observed()
    analysis = logistic("arm", "age", "stage", weights="w", site=site)
    summary = summary_of(frame, analysis | {"model": model, "outcome": outcome}, exact=exact)
    lines = summary["coefficients"]
    assert "w" not in lines
    expected = weighted_glm(frame, model, outcome, list(lines), frame["w"], site)
    for name, line in lines.items():
        assert_agrees(line, expected.params[name], expected.bse[name], exact=exact)
    size = frame["w"].sum() ** 2 / np.square(frame["w"]).sum()
    assert summary["weighting"]["effective_sizes"]["all"] == pytest.approx(size, rel=0.01)
    assert summary["log_likelihood"] is None


def test_a_weighted_cox_fit_is_that_of_lifelines():
    frame = follow_ups.registry(400, spacing=1e-4).round(4)
    frame["w"] = np.random.default_rng(0).gamma(4, 0.25, len(frame)).round(3)
    outcome = follow_ups.outcome(competing=())
    lines = follow_ups.summary_of(frame, follow_ups.analysis("cox", weights="w"), outcome)
    rows = columns(frame, follow_ups.TERMS).join(frame[["time", "site", "w"]])
    rows["event"] = frame["end"] == "relapse"
    expected = CoxPHFitter().fit(rows, "time", "event", weights_col="w", strata="site", robust=True)
    for name, line in lines["coefficients"].items():
        assert_agrees(line, expected.params_[name], expected.standard_errors_[name], exact=False)
    assert (lines["log_rank"], lines["proportional_hazards"]) == (None, {})


def test_tied_events_share_their_mean_weight_as_in_r():
    frame = follow_ups.registry(160, spacing=150)
    weights = np.random.default_rng(0).gamma(4, 0.25, len(frame)).round(3)
    x, is_event = columns(frame, follow_ups.TERMS).to_numpy(), frame["end"] == "relapse"

    def gradient(coefficients):
        risks, total = weights * np.exp(x @ coefficients), weights[is_event] @ x[is_event]
        for (site, time), tied in frame[is_event].groupby(["site", "time"]):
            for k in range(len(tied)):
                shares = ((frame["site"] == site) & (frame["time"] >= time)).to_numpy(float)
                shares[tied.index] -= k / len(tied)
                total -= weights[tied.index].mean() * (shares * risks) @ x / (shares @ risks)
        return total

    analysis, outcome = follow_ups.analysis("cox", weights="w"), follow_ups.outcome(competing=())
    summary = follow_ups.summary_of(frame.assign(w=weights), analysis, outcome, exact=True)
    estimates = np.array([x["estimate"] for x in summary["coefficients"].values()])
    assert np.abs(gradient(estimates)).max() < 1e-5 < 1 < np.abs(gradient(0 * estimates)).max()


def test_a_weighted_ordinal_fit_has_the_optimum_and_sandwich_of_its_likelihood():
    frame = observed(200)
    frame["grade"] = np.digitize(frame["weight"], [2800, 3200])
    outcomes = {"grade": {"column": "grade", "classes": [0, 1, 2]}}
    analysis = {"model": "ordinal", "outcome": "grade", "features": ["arm", "sex"], "weights": "w"}
    result = run_plan(frame, {"a": analysis}, outcomes=outcomes, privacy={"min_cell": 1})
    answer = result.analyses["a"]
    lines, model = answer.summary.coefficients.values(), answer.model.fitted
    x, grades = columns(frame, ["arm=T", "sex=M", "intercept"]).to_numpy(), frame["grade"]

    def loss(coefficients, weights):
        eta, cuts = x @ coefficients[:3], np.array([-np.inf, 0, coefficients[3], np.inf])
        return -weights @ np.log(expit(eta - cuts[grades]) - expit(eta - cuts[grades + 1]))

    estimates = [*(each.estimate for each in lines), model.intercept, model.cuts[1]]
    weights = frame["w"].to_numpy() / 1000
    step, errors = sandwich_by_differences(loss, np.array(estimates, float), weights)
    assert np.abs(step).max() < 1e-5
    assert [each.se for each in lines] == pytest.approx(errors[:2], rel=1e-4)


@pytest.mark.parametrize("factor", [1e-6, 1e5])
def test_the_size_of_the_weights_does_not_matter(factor):
    frame = observed()
    analysis = linear("arm", "age", weights="w")
    usual, other = (summary_of(frame.assign(w=frame["w"] * x), analysis) for x in (1, factor))
    for name, line in usual["coefficients"].items():
        assert_agrees(other["coefficients"][name], line["estimate"], line["se"], exact=False)


def test_a_weight_of_zero_leaves_a_patient_out_of_every_count():
    frame = observed()
    frame.loc[:29, "w"] = 0
    in_a_plan = summary_of(frame, logistic("arm", "stage", "age", weights="w"))
    alone = fit(frame, "logistic", "died", weights="w").summary
    expected = fit(frame[30:], "logistic", "died", weights="w").summary
    for summary in (in_a_plan, alone):
        assert (summary["rows"], summary["left_out"]["no_weight"]) == (870, 30)
        assert summary["coefficients"] == expected["coefficients"]


@pytest.mark.parametrize("bad", [-1, np.nan])
def test_a_bad_weight_is_an_error_at_its_own_site(bad):
    frame = observed()
    frame.loc[frame.index[frame["site"] == "c"][4], "w"] = bad
    with pytest.raises(wardsum.DataError, match=r"^c: the weight in w is negative .* row 5\."):
        fit(frame, "logistic", "died", weights="w")
    with pytest.raises(wardsum.DataError, match=r"^c: the weight in w is negative"):
        summary_of(frame, logistic("arm", "age", weights="w"))


def test_only_the_patients_of_an_analysis_need_a_weight():
    frame = observed()
    frame.loc[frame["sex"] == "M", "w"] = np.nan
    summary = summary_of(frame, logistic("arm", "age", weights="w", where={"sex": ["F"]}))
    assert summary["rows"] == (frame["sex"] == "F").sum()


def test_a_new_patient_needs_no_weight():
    model = fit(observed(), "logistic", "died", weights="w").model
    risks = model.predict(pd.DataFrame({"arm": ["T"], "stage": ["I"], "age": [60]}))["risk"]
    assert 0 < risks[0] < 1


def test_one_extreme_weight_stops_the_fit():
    frame = observed()
    frame.loc[7, "w"] = 10**5
    with pytest.raises(wardsum.Refused, match="one patient's weight is so extreme"):
        fit(frame, "logistic", "died", weights="w")


@pytest.mark.parametrize("rows", [511, 515, 519])
def test_the_effective_size_is_never_rounded_above_the_number_of_patients(rows):
    summary = summary_of(observed(rows).assign(w=2), logistic("arm", weights="w"))
    assert 0.99 * rows < summary["weighting"]["effective_sizes"]["all"] <= rows


def test_weights_that_leave_only_a_few_patients_stop_the_fit():
    frame = observed()
    frame.loc[12:, "w"] = 1e-3
    with pytest.raises(wardsum.Refused, match="effective size of 25"):
        fit(frame, "logistic", "died", weights="w")


@pytest.mark.parametrize("factor", [1, 1 / 7])
@pytest.mark.parametrize(("trimmed", "is_too_close"), [(2, True), (120, False)])
def test_weights_that_are_trimmed_in_a_few_patients_are_too_close(trimmed, is_too_close, factor):
    frame = observed()
    frame["v"] = (frame["w"].clip(upper=frame["w"].nlargest(trimmed + 1).min()) * factor).round(2)
    analyses = {x: logistic("arm", "age", weights=x) for x in "wv"}
    if is_too_close:
        with pytest.raises(wardsum.Refused, match=r"w and v: their .* in only a few patients"):
            run_plan(frame, analyses)
    else:
        assert all(
            "coefficients" in x for x in run_plan(frame, analyses).summary["analyses"].values()
        )


@pytest.mark.parametrize("factor", [1, 1e-4, 1e5])
@pytest.mark.parametrize("is_trimmed", [False, True])
def test_one_trimmed_weight_is_too_close_even_if_all_the_others_change_a_little(is_trimmed, factor):
    """The difference of the two fits would be that patient's features."""
    frame = observed()
    frame["v"] = frame["w"] * np.random.default_rng(0).lognormal(0, 0.03, len(frame)) * 3
    frame.loc[0, "w"] = 9000 if is_trimmed else frame.loc[0, "w"]
    frame[["w", "v"]] = (frame[["w", "v"]] * factor).round(6)
    analyses = {x: logistic("arm", "age", weights=x) for x in "wv"}
    if is_trimmed:
        with pytest.raises(wardsum.Refused, match=r"w and v: their .* in only a few patients"):
            run_plan(frame, analyses, private=True)
    else:
        assert len(run_plan(frame, analyses).analyses) == 2


def test_weights_of_one_for_all_but_a_few_are_too_close_to_none():
    frame = observed().assign(w=1)
    frame.loc[5, "w"] = 3
    with pytest.raises(wardsum.Refused, match=r"their weights differ .* only a few patients"):
        run_plan(frame, {"a": logistic("arm", "age"), "b": logistic("arm", "age", weights="w")})
