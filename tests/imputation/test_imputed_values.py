"""What is imputed, and from what."""

import follow_ups
import numpy as np
import pandas as pd
import pytest
from imputed import IMPUTE, imputed_copies, incomplete
from plans import lacking, linear, logistic, patients, plan_text, run_plan
from regressions import FEATURES, NUMBER, fit, oracle
from scipy import stats
from weighted import summary_of

import wardsum
from wardsum.models.data.hashing import made_distinct, normals, uniforms


def related(rows=4000, seed=0):
    """Weight depends strongly on BMI and on stage, and the heavy more often lack either."""
    frame, source = patients(rows, seed), np.random.default_rng(seed)
    slope = np.where(frame["arm"] == "T", 20, 60)
    frame["weight"] += (slope * (frame["bmi"] - 27) + 300 * (frame["stage"] == "II")).round()
    lacks = source.random((2, rows)) < np.where(frame["weight"] > 3200, 0.6, 0.05)
    return frame, frame.assign(bmi=frame["bmi"].mask(lacks[0]), stage=frame["stage"].mask(lacks[1]))


def test_imputation_mends_the_bias_of_complete_cases_even_in_an_interaction():
    whole, frame = related()
    analysis = linear("arm", "age", "stage", "bmi", interactions=[["arm", "bmi"]])
    dropped, imputed = (summary_of(frame, analysis | x)["coefficients"] for x in ({}, IMPUTE))
    expected = oracle(whole, "linear", "weight", list(imputed)).params
    errors = [
        [abs(x["estimate"] - expected[k]) / x["se"] for k, x in each.items()]
        for each in (dropped, imputed)
    ]
    assert max(errors[0]) > 4
    assert max(errors[1]) < 1.2


def test_a_sites_own_level_is_kept_if_the_analysis_adjusts_for_site():
    frame = patients(1200)
    frame["bmi"] += 12 * (frame["site"] == "a")
    frame = lacking(frame, "bmi", range(0, 1200, 3))
    with imputed_copies(frame) as copies:
        summary_of(frame, linear("bmi", "age", site="adjusted", **IMPUTE))
    imputed = pd.concat(each[frame["bmi"].isna()] for each in copies).groupby("site")["bmi"]
    assert imputed.mean().to_numpy() == pytest.approx(frame.groupby("site")["bmi"].mean(), abs=0.7)
    assert imputed.std().to_numpy() == pytest.approx(4, rel=0.1)


def test_an_auxiliary_feature_gives_back_information_and_is_not_needed_to_predict():
    frame = patients(800)
    frame["waist"] = (3 * frame["bmi"] + np.random.default_rng(0).normal(0, 2, 800)).round(1)
    frame = lacking(frame, "bmi", range(0, 800, 2))
    features = FEATURES | {"bmi": NUMBER, "waist": NUMBER}
    alone = fit(frame, "logistic", "died", features=FEATURES | {"bmi": NUMBER}, **IMPUTE)
    helped = fit(frame, "logistic", "died", features=features, auxiliary=["waist"], **IMPUTE)
    fractions = [x.summary["coefficients"]["bmi"]["fraction_missing"] for x in (alone, helped)]
    assert fractions[1] < 0.1 < 0.3 < fractions[0]
    assert helped.summary["imputation"] == {
        "copies": 20,
        "features": ["bmi"],
        "auxiliary": ["waist"],
    }
    new = pd.DataFrame({"arm": "T", "stage": "I", "age": 60, "bmi": [None, frame["bmi"].mean()]})
    lacks, typical = helped.model.predict(new)["risk"]
    assert lacks == pytest.approx(typical, abs=0.002)


def test_a_number_that_is_0_or_1_stays_so_and_an_ordinal_outcome_is_used():
    frame = patients(600)
    frame = frame.assign(
        bmi=(frame["weight"] + 50 * frame["bmi"] > 4400) * 1,
        grade=np.digitize(frame["weight"], [2800, 3200]),
    )
    frame = lacking(frame, "bmi", range(0, 600, 3))
    analysis = {"model": "ordinal", "outcome": "grade", "features": ["bmi", "age"], **IMPUTE}
    with imputed_copies(frame) as copies:
        summary_of(frame, analysis, outcomes={"grade": {"column": "grade", "classes": [0, 1, 2]}})
    imputed = pd.concat(each[frame["bmi"].isna()] for each in copies)
    assert set(imputed["bmi"]) == {0, 1}
    shares = [x.groupby("grade")["bmi"].mean().to_numpy() for x in (imputed, frame)]
    assert shares[0] == pytest.approx(shares[1], abs=0.06)


@pytest.mark.parametrize(
    "keys", [{"site": "random"}, {"site": "clustered"}, {"marginal": "stage", "crude": True}]
)
def test_the_other_options_widen_their_errors_for_what_is_missing(keys):
    whole = patients(900, sites="abcdefgh")
    analysis = logistic("arm", "stage", **keys)
    complete = summary_of(whole, analysis)
    imputed = summary_of(lacking(whole, "stage", range(0, 900, 2)), analysis | IMPUTE)

    def errors(summary):
        lines = [summary[x]["stage=III"] for x in ("coefficients", "crude") if summary[x]]
        return np.array(
            [x["se"] for x in (*lines, *(x["difference"] for x in summary["marginal"].values()))]
        )

    assert 0.25 < imputed["coefficients"]["stage=III"]["fraction_missing"] < 0.85
    if keys.get("site") != "clustered":  # errors from eight sites vary too much to be compared
        assert errors(imputed) / errors(complete) == pytest.approx(np.sqrt(2), rel=0.2)


def test_fine_and_grays_model_with_strata_curves_and_late_entry():
    whole = follow_ups.registry(600, late=0.3)
    frame = lacking(lacking(whole, "age", range(0, 600, 3)), "stage", range(0, 600, 10))
    analysis = follow_ups.analysis("fine-gray", "arm", "age", strata=["stage"], curves="arm")
    declared = follow_ups.outcome(entry="start")
    expected = follow_ups.summary_of(
        frame.assign(age=whole["age"]), analysis | {"missing": "indicator"}, declared
    )
    summary = follow_ups.summary_of(frame, analysis | IMPUTE, declared)
    assert summary["imputation"]["features"] == ["age"]
    assert summary["curves"] == expected["curves"]
    for name, line in summary["coefficients"].items():
        assert line["estimate"] == pytest.approx(
            expected["coefficients"][name]["estimate"], abs=1.5 * line["se"]
        )


def test_validation_scores_a_patient_as_predict_does():
    """An imputed value was drawn with the outcome in hand, and would flatter the model."""
    _, frame = related(1200)
    frame["died"] = (frame["weight"] > 3200) * 1
    analysis = logistic("bmi", "stage", validation={"folds": 5}, **IMPUTE)
    answer = run_plan(frame, {"a": analysis}).analyses["a"]
    risks = answer.model.predict(frame)["risk"]
    auc = stats.mannwhitneyu(risks[frame["died"] == 1], risks[frame["died"] == 0]).statistic
    auc /= frame["died"].sum() * (1 - frame["died"]).sum()
    assert answer.summary.validation.ranking.auc == pytest.approx(auc, abs=0.025)


def test_the_result_does_not_depend_on_the_order_of_the_rows_or_on_the_topology():
    frame, analyses = (
        incomplete(300),
        {"a": logistic("arm", "stage", "bmi", imputations=5, **IMPUTE)},
    )
    shuffled = frame.sample(frac=1, random_state=0)
    runs = [run_plan(frame, analyses), run_plan(shuffled, analyses, private=True, topology="ring")]
    first, second = (each.analyses["a"] for each in runs)
    assert first.model.to_json() == second.model.to_json()
    assert first.summary.coefficients == second.summary.coefficients


def test_the_baseline_table_has_only_the_values_that_were_observed():
    frame = incomplete()
    tables = [
        summary_of(frame, logistic("stage", "bmi", missing=x))["baseline"]
        for x in ("impute", "indicator")
    ]
    assert tables[0] == tables[1]


def test_with_no_missing_value_it_is_the_ordinary_fit():
    frame = patients()
    plain, imputed = (summary_of(frame, logistic("arm", "age", **x)) for x in ({}, IMPUTE))
    assert imputed["coefficients"] == plain["coefficients"]
    assert imputed["imputation"] is None


def test_a_spline_of_an_imputed_number_is_warned_of():
    features = {"bmi": {"type": "number", "knots": 3}}
    summary = summary_of(incomplete(), linear("bmi", "age", **IMPUTE), features=features)
    assert summary["coefficients"]["bmi'"]["fraction_missing"] > 0.1
    assert "its curve may be flatter" in summary["departures"][-1]


def test_the_random_numbers_are_independent_even_for_equal_rows():
    seeds = made_distinct(np.zeros(4000, np.uint64))
    numbers = np.vstack([normals(seeds, 3, 0), stats.norm.ppf(uniforms(seeds, 3, 1))])
    assert stats.kstest(numbers.ravel(), "norm").pvalue > 0.01
    assert np.abs(np.corrcoef([*numbers[:, 1:], *numbers[:, :-1]]) - np.eye(12)).max() < 0.06


@pytest.mark.parametrize(
    ("keys", "top", "message"),
    [
        ({"imputations": 30}, {}, 'imputations: needs missing = "impute"'),
        ({"auxiliary": ["sex"]}, {}, 'auxiliary: needs missing = "impute"'),
        (IMPUTE | {"imputations": 2}, {}, "imputations: .* 5"),
        (IMPUTE | {"auxiliary": ["waist"]}, {}, "auxiliary: .*waist"),
        (IMPUTE | {"cluster": "ward"}, {}, '"impute" cannot be combined with cluster'),
        (IMPUTE, {"patient": "id"}, '"impute" cannot be combined with patient'),
        (IMPUTE | {"validation": {"by_site": True}}, {}, "by_site: cannot be combined with"),
    ],
)
def test_what_cannot_be_combined_is_refused_by_name(keys, top, message):
    with pytest.raises(wardsum.ScenarioError, match=message):
        wardsum.parse_scenario(plan_text("abc", {"a": logistic("arm", "bmi", **keys)}, **top))
