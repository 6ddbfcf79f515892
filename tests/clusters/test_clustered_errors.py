"""Errors that are clustered by patient, by a column or by site, and when they are by default."""

import numpy as np
import pytest
import statsmodels.api as sm
from cohorts import cohort
from cohorts import fit as fit_cox
from hypothesis import given, settings
from hypothesis import strategies as st
from lifelines import CoxPHFitter
from regressions import MODELS, columns, oracle
from scipy import stats
from visits import TERMS, analysis, assert_near, groups, refusal, run_all, summary_of, visits

from wardsum.models.fits.distributions import f_tail
from wardsum.models.regression import sandwich

FAMILIES = {
    "logistic": sm.families.Binomial(),
    "linear": sm.families.Gaussian(),
    "poisson": sm.families.Poisson(),
}


def glm(frame, model, outcome, design, **covariance):
    exposure = frame["years"] if outcome == "visits" else None
    fitted = sm.GLM(frame[outcome], design, FAMILIES[model], exposure=exposure)
    return fitted.fit(tol=1e-13, **covariance)


def jackknife(frame, model, outcome, terms, clusters):
    """The estimates, and the covariance of one Newton step without each cluster."""
    design = columns(frame, terms).to_numpy()
    fitted = glm(frame, model, outcome, design)
    weights = FAMILIES[model].variance(fitted.mu)
    residuals = np.asarray(frame[outcome] - fitted.mu)
    moves = []
    for own in (clusters == each for each in np.unique(clusters)):
        others = design[~own].T * weights[~own] @ design[~own]
        moves.append(np.linalg.solve(others, design[own].T @ residuals[own]))
    return fitted.params, np.transpose(moves) @ moves * (1 - 1 / len(moves))


@pytest.mark.parametrize(("model", "outcome"), MODELS)
@settings(max_examples=5)
@given(
    seed=st.integers(0, 2**32),
    column=st.sampled_from(["id", "ward"]),
    site=st.sampled_from(["ignored", "adjusted"]),
    exact=st.booleans(),
)
def test_errors_by_a_column_are_statsmodels(model, outcome, seed, column, site, exact):
    frame = visits(seed=seed, sites="abcd")
    keys = {"cluster": "ward"} if column == "ward" else {}
    one = analysis(model, outcome, site=site, **keys)
    found = summary_of(frame, one, exact=exact, patient="id")

    terms = TERMS[site == "adjusted" :]
    design = columns(frame, terms)
    for name in "abcd" if site == "adjusted" else ():
        design[name] = (frame["site"] == name).astype(float)
    codes = groups(frame, column)
    options = {"groups": codes, "use_correction": False}
    expected = glm(frame, model, outcome, design, cov_type="cluster", cov_kwds=options)
    count = codes.max() + 1
    errors = expected.bse[terms] * np.sqrt(count / (count - 1))
    assert_near(found, terms, expected.params[terms], errors, 1e-6 if exact else None)
    assert found["errors"] == {"method": "clustered", "column": column, "clusters": count}
    line = found["coefficients"]["age"]
    assert line["p"] == pytest.approx(2 * stats.t.sf(abs(line["estimate"] / line["se"]), count - 1))


@pytest.mark.parametrize(("model", "outcome"), MODELS)
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32), sites=st.integers(6, 12), exact=st.booleans())
def test_errors_by_site_are_the_jackknifes(model, outcome, seed, sites, exact):
    frame = visits(400, seed, "abcdefghijkl"[:sites], most=1)
    frame.loc[0, "site"] = "one-patient"
    terms = ["intercept", "arm=T", "age", "stage=II", "stage=III"]
    one = analysis(model, outcome, "arm", "age", "stage", site="clustered")
    found = summary_of(frame, one, exact=exact)
    estimates, covariance = jackknife(frame, model, outcome, terms, groups(frame, "site"))
    assert_near(found, terms, estimates, np.sqrt(covariance.diagonal()), 1e-6 if exact else None)
    stage = np.asarray(estimates)[3:]
    statistic = stage @ np.linalg.solve(covariance[3:, 3:], stage) / 2
    p = stats.f.sf(statistic, 2, frame["site"].nunique() - 1)
    assert found["tests"]["stage"]["p"] == pytest.approx(p, abs=1e-6 if exact else 0.02)


def test_very_many_sites_are_left_out_several_at_a_time(monkeypatch):
    monkeypatch.setattr(sandwich, "MOST_DELETIONS", 7)
    frame = visits(500, sites="abcdefghijkl", most=1)
    one = analysis("logistic", "died", "arm", "age", site="clustered")
    found = summary_of(frame, one, exact=True)
    deletions = groups(frame, "site") % 7
    estimates, covariance = jackknife(frame, "logistic", "died", TERMS[:3], deletions)
    assert_near(found, TERMS[:3], estimates, np.sqrt(covariance.diagonal()), 1e-6)
    assert found["errors"]["clusters"] == 7


@pytest.mark.parametrize("key", ["patient=id", "cox.cluster=id"])
def test_cox_errors_by_patient_are_lifelines(key):
    frame = cohort(300, decimals=6)
    frame["id"] = frame.groupby("site").cumcount() // 2
    terms = ["arm=T", "stage=II", "stage=III", "age"]
    design = columns(frame, terms).join(frame[["time", "died", "site"]])
    design["id"] = groups(frame, "id")
    # lifelines sorts the rows by stratum and time, but leaves their clusters as they were.
    design = design.sort_values(["site", "time"]).reset_index(drop=True)
    expected = CoxPHFitter().fit(design, "time", "died", strata="site", cluster_col="id")
    found = fit_cox(frame, key).summary
    assert_near(found, terms, expected.params_, expected.standard_errors_, None)
    assert bool(found["curves"]) == (key != "patient=id")


@pytest.mark.parametrize("keys", [{}, {"se": "robust"}, {"se": "model"}, {"cluster": "ward"}])
def test_a_feature_of_the_sites_clusters_the_errors_by_site(keys):
    frame = visits(500, most=1)
    found = summary_of(frame, analysis("logistic", "died", "teaching", "age", crude=True, **keys))
    terms = ["intercept", "teaching=1", "age"]
    estimates, covariance = jackknife(frame, "logistic", "died", terms, groups(frame, "site"))
    assert_near(found, terms, estimates, np.sqrt(covariance.diagonal()), None)
    alone = jackknife(frame, "logistic", "died", terms[:2], groups(frame, "site"))[1]
    assert found["crude"]["teaching=1"]["se"] == pytest.approx(np.sqrt(alone[1, 1]), 0.005)
    assert "teaching is constant within each site" in found["warnings"][-1]
    assert "by the jackknife, with Student's t on 7 degrees" in found["method"]


def test_with_few_sites_that_feature_alone_has_no_error():
    frame = visits(500, sites="abcde", most=1)
    keys = {"interactions": [["teaching", "arm"]], "crude": True}
    found = summary_of(frame, analysis("logistic", "died", "teaching", "arm", "age", **keys))
    expected = oracle(frame, "logistic", "died", list(found["coefficients"]))
    line = found["coefficients"]["teaching=1"]
    assert line["odds_ratio"] == pytest.approx(np.exp(expected.params["teaching=1"]), 0.01)
    for each in (line, found["crude"]["teaching=1"], *found["subgroups"]["teaching:arm"]):
        assert (each["se"], each["p"], each["interval"], each["withheld"]) == (*[None] * 3, False)
    assert found["tests"]["teaching"]["p"] is None
    assert_near(found, ["age"], expected.params[["age"]], expected.bse[["age"]], None)
    assert "takes at least 6 sites. So it has no standard error" in found["warnings"][-1]


def test_the_sites_own_labels_keep_their_errors():
    frame = visits(500, most=1)
    centre = {"centre": {"type": "category", "levels": list("abcdefgh")}}
    frame["centre"] = frame["site"]
    found = summary_of(frame, analysis("linear", "weight", "centre", "age"), features=centre)
    terms = list(found["coefficients"])
    expected = oracle(frame, "linear", "weight", terms)
    assert_near(found, terms, expected.params, expected.bse, None)


@pytest.mark.parametrize("marked", ["a", "bcdefgh"])
def test_what_one_site_alone_tells_has_no_error(marked):
    frame = visits(600, most=1)
    frame["teaching"] = frame["site"].isin(list(marked)).astype(int)
    found = summary_of(frame, analysis("logistic", "died", "teaching", "age"))
    assert found["coefficients"]["teaching=1"]["se"] is None
    assert found["tests"]["teaching"]["p"] is None
    usual = oracle(frame, "logistic", "died", ["intercept", "teaching=1", "age"]).bse["age"]
    assert 0.3 < found["coefficients"]["age"]["se"] / usual < 3
    assert "without one of the sites there would be no estimate" in found["warnings"][-1]


def test_groups_that_divide_a_patient_get_a_warning():
    one = analysis("logistic", "died", "arm", cluster="ward")
    whole, divided = (
        " ".join(summary_of(frame, one, patient="id")["warnings"])
        for frame in (visits(), visits().assign(ward=lambda x: x["visit"]))
    )
    assert "may be too small" not in whole
    assert "rows with different values of ward" in divided


def test_the_models_own_errors_can_still_be_asked_for():
    frame = visits()
    found = summary_of(frame, analysis("logistic", "died", se="model"), patient="id")
    expected = oracle(frame, "logistic", "died", TERMS)
    assert_near(found, TERMS, expected.params, expected.bse, None)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"site": "clustered", "cluster": "ward"}, "already clusters the errors"),
        ({"site": "random", "random": "ward"}, "a model has only one"),
        ({"site": "adjusted", "random": "ward"}, "cannot be fitted with"),
        ({"random": "id", "cluster": "ward"}, "cannot be used with a random intercept"),
        ({"cluster": "ward", "se": "model"}, '"model" ignores clusters'),
        ({"cluster": "died"}, "is an outcome"),
        ({"cluster": " "}, "is empty"),
        ({"cluster": "Arm"}, "spell them alike"),
        ({"cluster": "wards"}, '"wards"'),
    ],
)
def test_keys_that_contradict_each_other_are_refused(keys, words):
    assert words in refusal(visits(), analysis("logistic", "died", **keys))


def test_a_group_that_some_rows_lack_is_an_error_at_their_site():
    frame = visits()
    frame.loc[frame.index[frame["site"] == "c"][:2], "ward"] = ["", "NA"]
    told = refusal(frame, analysis("logistic", "died", cluster="ward"))
    assert told.startswith("c: ")
    assert "the row's patient or group is not known" in told


@pytest.mark.parametrize("site", ["clustered", "random"])
def test_too_few_sites_are_refused_before_anything_is_opened(site):
    assert "needs at least 6 sites" in refusal(
        visits(sites="abcde"), analysis("logistic", "died", site=site)
    )
    # The study has eight, but only four have this subgroup.
    some = analysis("logistic", "died", site=site, where={"teaching": ["1"]})
    result = run_all(visits(), {"some": some, "all": analysis("linear", "weight")})
    assert "at least 6 sites" in result.withheld["some"]


def test_too_few_groups_are_refused():
    frame = visits(sites="abcd").assign(ward="the only one")
    assert "at least 6 groups" in refusal(frame, analysis("logistic", "died", cluster="ward"))
    frame = visits(sites="abcd").assign(ward=lambda x: x["ward"] == "north")
    assert (
        summary_of(frame, analysis("logistic", "died", cluster="ward"))["errors"]["clusters"] == 8
    )
    frame["ward"] = frame["id"].where(frame["site"] == "a", 0)
    assert "5 of them outside" in refusal(frame, analysis("logistic", "died", cluster="ward"))
    alone = visits(most=1)
    told = refusal(alone, analysis("logistic", "died", "arm", random="id"))
    assert "6 groups of more than one row each" in told


@given(st.floats(1e-3, 200), st.integers(1, 60), st.integers(1, 2000))
def test_the_tail_of_f_is_scipys(statistic, numerator, denominator):
    expected = stats.f.sf(statistic, numerator, denominator)
    assert f_tail(statistic, numerator, denominator) == pytest.approx(expected, 1e-8, 1e-290)
