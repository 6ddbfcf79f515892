"""Ordinal regression, against statsmodels."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from regressions import columns
from scipy import special
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_fprime, approx_hess
from visits import EXACT, analysis, assert_near, groups, refusal, run_all, summary_of, visits

import wardsum

TERMS = ["arm=T", "age", "stage=II", "stage=III"]


def ordinal(*features, **keys):
    return analysis("ordinal", "grade", *(features or ["arm", "age", "stage"]), **keys)


def ordered(frame, design):
    """statsmodels' fit, on standardised columns since its derivatives are numerical."""
    standardised = (design - design.mean()) / design.std()
    return OrderedModel(frame["grade"], standardised, distr="logit").fit(method="newton", disp=0)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**32),
    site=st.sampled_from(["ignored", "adjusted"]),
    is_clustered=st.booleans(),
    exact=st.booleans(),
)
def test_the_fit_is_statsmodels(seed, site, is_clustered, exact):
    frame = visits(200, seed, "abcd")
    keys = {"patient": "id"} if is_clustered else {}
    found = summary_of(frame, ordinal(site=site), exact=exact, **keys)
    design = columns(frame, TERMS)
    if site == "adjusted":
        design = design.join(pd.get_dummies(frame["site"], drop_first=True, dtype=float))
    expected = ordered(frame, design)
    covariance = expected.cov_params().to_numpy()
    if is_clustered:
        scores = pd.DataFrame(expected.model.score_obs(expected.params.to_numpy()))
        sums = scores.groupby(groups(frame, "id")).sum().to_numpy()
        covariance = covariance @ sums.T @ sums @ covariance * 200 / 199
    spreads = design[TERMS].std()
    errors = np.sqrt(covariance.diagonal()[:4]) / spreads
    assert list(found["coefficients"]) == TERMS
    assert_near(found, TERMS, expected.params[TERMS] / spreads, errors, 1e-5 if exact else None)
    assert found["log_likelihood"] == pytest.approx(expected.llf, abs=0.051)
    assert found["aic"] == pytest.approx(expected.aic, abs=0.11)


def test_predict_gives_the_chance_of_each_class(tmp_path):
    frame = visits(300, most=1)
    run_all(frame, {"only": ordinal()}, **EXACT).save(tmp_path)
    model = wardsum.load_model(tmp_path / "analyses" / "only")
    found = model.predict(frame)
    expected = ordered(frame, columns(frame, TERMS)).predict()
    np.testing.assert_allclose(found[["p_0", "p_1", "p_2", "p_3"]], expected, atol=1e-6)
    assert list(found["predicted"]) == list(map(str, expected.argmax(axis=1)))
    explained = model.explain(frame)
    parts = explained[["from_arm", "from_age", "from_stage", "baseline"]].sum(axis=1)
    np.testing.assert_allclose(special.expit(parts), 1 - found["p_0"])


def test_with_site_intercepts_the_model_still_fits_the_classes_sizes():
    frame = visits(900, most=1)
    model = run_all(frame, {"only": ordinal(site="adjusted")}).analyses["only"].model
    chances = model.predict(frame).drop(columns="predicted").mean()
    np.testing.assert_allclose(chances, frame["grade"].value_counts(True).sort_index(), atol=0.015)


def test_two_classes_give_logistic_regression():
    frame = visits(300, most=1)
    found, expected = (
        summary_of(frame, analysis(model, "died", "arm", "age"), exact=True)
        for model in ("ordinal", "logistic")
    )
    line = expected["coefficients"]["age"]
    assert_near(found, ["age"], line["estimate"], line["se"], 1e-6)
    assert not found["proportional_odds"]


@pytest.mark.parametrize(
    ("thin", "patients", "classes"),
    [
        (2, 3, ["0", "1 or 2", "3"]),
        (0, 3, ["0 or 1", "2", "3"]),
        (3, 0, ["0", "1", "2 or 3"]),
    ],
)
def test_a_thin_class_joins_the_one_before_it(thin, patients, classes):
    frame = visits(400, most=1)
    frame = frame.drop(frame.index[frame["grade"] == thin][patients:])
    found = summary_of(frame, ordinal())
    assert list(found["classes"]) == classes
    assert "some classes were joined" in found["warnings"][-1]
    joined = frame.assign(grade=frame["grade"].replace(thin, abs(thin - 1)))
    design = columns(frame, TERMS)
    expected = ordered(joined, design)
    errors = expected.bse[TERMS] / design.std()
    assert_near(found, TERMS, expected.params[TERMS] / design.std(), errors, None)


def test_a_class_that_a_plan_empties_is_joined_too():
    frame = visits(900, most=1)
    frame = frame.drop(frame.index[frame["grade"] == 1][14:])
    frame.loc[[*frame.index[frame["grade"] == 1], frame.index[frame["grade"] == 0][0]], "age"] = (
        None
    )
    plan = {"short": ordinal("arm", "stage"), "long": ordinal()}
    found = run_all(frame, plan).summary["analyses"]
    assert list(found["short"]["classes"]) == list(found["long"]["classes"]) == ["0 or 1", "2", "3"]


def test_a_narrow_class_among_many_patients_keeps_its_cut():
    frame = visits(20_000, most=1)
    frame.loc[frame.index[frame["grade"] == 1][12:], "grade"] = 2
    found = summary_of(frame, ordinal("arm", "age"))
    assert found["classes"]["1"] == 12
    design = columns(frame, TERMS[:2])
    expected = ordered(frame, design)
    errors = expected.bse[TERMS[:2]] / design.std()
    assert_near(found, TERMS[:2], expected.params[TERMS[:2]] / design.std(), errors, None)


@pytest.mark.parametrize(("grades", "is_withheld"), [("0011122233", False), ("0111111223", True)])
def test_a_level_is_withheld_only_if_no_cut_has_enough_on_each_side(grades, is_withheld):
    frame = visits(300, most=1).assign(rare=0)
    frame.loc[:9, ["rare", "grade"]] = [[1, int(each)] for each in grades]
    found = summary_of(frame, ordinal("arm", "age", "rare"))
    assert found["coefficients"]["rare=1"]["withheld"] == is_withheld


def test_the_check_is_the_score_test_of_a_trend_across_the_cuts():
    frame = visits(600, most=1)
    # The treatment spreads the grades out, which no single odds ratio can describe.
    spread = (frame["arm"] == "T") & (frame.index % 3 == 0)
    frame.loc[spread, "grade"] = frame["grade"].map({0: 0, 1: 0, 2: 3, 3: 3})
    found = summary_of(frame, ordinal("arm", "age"), exact=True)["proportional_odds"]

    design = columns(frame, TERMS[:2])
    fitted = ordered(frame, design)
    x, rows = fitted.model.exog, np.arange(len(frame))

    def log_likelihood(parameters):
        slopes, cuts, trends = np.split(parameters, [2, 5])
        above = special.expit((x @ slopes)[:, None] + np.outer(x @ trends, range(3)) - cuts)
        chances = -np.diff(above, prepend=1, append=0)
        return np.log(chances[rows, frame["grade"]]).sum()

    cuts = fitted.model.transform_threshold_params(fitted.params.to_numpy())[1:-1]
    at = np.concatenate([fitted.params[:2], cuts, [0, 0]])
    covariance = np.linalg.inv(-approx_hess(at, log_likelihood, 1e-4))
    step = covariance @ approx_fprime(at, log_likelihood, 1e-6, centered=True)
    expected = (step**2 / covariance.diagonal())[-2:]
    assert [found[x]["chi2"] for x in ("arm", "age")] == pytest.approx(expected, 1e-3)
    assert found["arm"]["p"] < 0.01 < found["age"]["p"]


def test_a_model_that_is_nearly_a_table_keeps_back_what_would_give_its_small_cells():
    frame = visits(200, most=1)
    frame = frame.drop(frame.index[(frame["arm"] == "T") & (frame["grade"] == 3)][2:])
    found = summary_of(frame, ordinal("arm"))
    assert found["coefficients"]["arm=T"]["se"]
    assert (found["log_likelihood"], found["proportional_odds"]) == (None, {})
    published = summary_of(frame, ordinal("arm"), privacy={"publish": ["arm"]})
    assert published["log_likelihood"] < 0 < published["proportional_odds"]["arm"]["chi2"]


def test_so_does_one_whose_small_cell_is_in_an_interaction():
    frame = visits(700, most=1).assign(rare=lambda x: x.index % 2)
    one = ordinal("arm", "rare", interactions=[["arm", "rare"]])
    assert summary_of(frame, one)["proportional_odds"]
    in_the_cell = (frame["arm"] == "T") & (frame["rare"] == 0) & (frame["grade"] == 1)
    assert summary_of(frame.drop(frame.index[in_the_cell][1:]), one)["log_likelihood"] is None


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"random": "ward"}, "has no random intercept"),
        ({"site": "random"}, '"clustered"'),
        ({"validation": {"folds": 5}}, "has no folds"),
        ({"validation": {"by_site": True}}, "no AUC or expected count"),
    ],
)
def test_what_it_cannot_do_is_refused_by_name(keys, words):
    assert words in refusal(visits(), ordinal(**keys))


def test_classes_that_a_feature_tells_apart_have_no_estimate():
    frame = visits(300, most=1)
    frame["grade"] = np.searchsorted([52, 60, 68], frame["age"])
    assert "no finite estimate" in refusal(frame, ordinal("arm", "age"))


@pytest.mark.parametrize("damage", [{"cuts": ["0", "2", "1"]}, {"classes": ["0", "1"]}])
def test_a_damaged_model_is_refused(tmp_path, damage):
    model = run_all(visits(300, most=1), {"only": ordinal()}).analyses["only"].model
    (tmp_path / "model.json").write_text(json.dumps(json.loads(model.to_json()) | damage))
    with pytest.raises(wardsum.InputError, match="out of range"):
        wardsum.load_model(tmp_path)
