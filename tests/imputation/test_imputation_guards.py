"""What keeps an imputation from giving a patient away."""

import numpy as np
import pytest
from imputed import IMPUTE, incomplete
from plans import FLAG, lacking, linear, logistic, patients, rows_of, run_plan
from weighted import summary_of

import wardsum


def departures(frame, *features, **settings):
    return " ".join(summary_of(frame, linear(*features, **IMPUTE), **settings)["departures"])


@pytest.mark.parametrize(
    ("level", "left_out"), [("III", "stage=III."), ("I", "stage=II and stage=III.")]
)
@pytest.mark.parametrize("measured", [1, 4])
def test_a_level_with_a_few_measured_patients_does_not_predict(level, left_out, measured):
    frame = patients()
    frame.loc[frame.index[frame["stage"] == level][measured:], "bmi"] = np.nan
    assert f"bmi: it was imputed without {left_out}" in departures(frame, "stage", "age", "bmi")


def test_nor_does_one_with_a_few_measured_outside_one_site():
    frame = patients()
    frame.loc[frame.index[(frame["stage"] == "III") & (frame["site"] != "a")][2:], "bmi"] = np.nan
    assert "imputed without stage=III." in departures(frame, "stage", "age", "bmi")


def test_nor_does_a_flag_that_copies_another_but_for_one_measured_patient():
    frame = lacking(patients(), "bmi", range(200))
    frame["smoker"] = (frame["sex"] == "M") ^ ((frame.index < 60) | (frame.index == 500))
    found = departures(
        frame.astype({"smoker": int}), "sex", "smoker", "bmi", features={"smoker": FLAG}
    )
    assert "imputed without smoker=1." in found


def test_two_features_that_are_never_observed_together_are_warned_of():
    frame = patients()
    frame = frame.assign(
        bmi=frame["bmi"].mask(frame["site"] < "c"), age=frame["age"].mask(frame["site"] >= "c")
    )
    assert "bmi: it was imputed without age." in departures(frame, "age", "bmi")


def test_a_feature_that_few_patients_lack_takes_its_mean():
    summary = summary_of(lacking(patients(), "bmi", range(4)), linear("age", "bmi", **IMPUTE))
    assert summary["imputation"] is None
    assert summary["departures"] == [
        "bmi: fewer than 5 patients had no value, and were given its mean."
    ]


def test_a_feature_that_few_patients_have_is_not_imputed():
    frame = patients()
    frame["bmi"] = (20 + frame.index % 11).where(frame.groupby("site").cumcount() < 4)
    with pytest.raises(wardsum.Refused, match=r"a value of bmi to impute it: .* 15 patients"):
        departures(frame, "age", "arm", "bmi")


@pytest.mark.parametrize(("outside", "is_refused"), [(0, False), (12, True), (40, False)])
def test_a_site_must_not_be_left_with_a_model_of_a_few_other_patients(outside, is_refused):
    frame = patients()
    frame.loc[frame.index[frame["site"] != "a"][outside:], "bmi"] = np.nan
    analysis = linear("age", "bmi", **IMPUTE)
    if is_refused:
        with pytest.raises(wardsum.Refused, match=r"15 patients .* outside any one site"):
            summary_of(frame, analysis)
    else:
        assert summary_of(frame, analysis)["imputation"]["features"] == ["bmi"]


def test_a_small_study_is_imputed_without_the_products_that_it_cannot_afford():
    frame = patients(90)
    frame.loc[::5, "bmi"] = np.nan
    analysis = linear("arm", "age", "sex", "bmi", interactions=[["arm", "bmi"]], **IMPUTE)
    summary = summary_of(frame, analysis)
    assert summary["imputation"]["features"] == ["bmi"]
    assert not summary["departures"]


def test_one_extreme_value_stops_the_imputation():
    frame = incomplete()
    frame.loc[frame["bmi"].first_valid_index(), "bmi"] = 200
    with pytest.raises(wardsum.Refused, match="one patient's value of bmi is so extreme"):
        departures(frame, "age", "bmi")


def test_an_imputed_analysis_never_loses_its_incomplete_patients_to_another():
    frame = lacking(patients(), "bmi", range(3))
    analyses = {"imputed": logistic("age", "bmi", **IMPUTE), "complete": logistic("age", "bmi")}
    with pytest.raises(wardsum.Refused, match="differ by a few patients, who lack a value of bmi"):
        run_plan(frame, analyses)
    assert rows_of(run_plan(incomplete(), analyses))["imputed"] == 600


@pytest.mark.parametrize("other", [{"missing": "indicator"}, IMPUTE | {"auxiliary": ["arm"]}])
def test_two_ways_to_fill_in_a_few_patients_of_a_class_are_too_close(other):
    frame = patients()
    few = [*np.flatnonzero(frame["died"])[:2], *np.flatnonzero(1 - frame["died"])[:40]]
    analyses = {"a": logistic("age", "bmi", **IMPUTE), "b": logistic("age", "bmi", **other)}
    with pytest.raises(wardsum.Refused, match="how they fill in the missing values of a few"):
        run_plan(lacking(frame, "bmi", few), analyses)
    assert rows_of(run_plan(incomplete(), analyses)) == {"a": 600, "b": 600}


def test_a_table_is_not_taken_for_another_way_to_fill_in_values():
    frame = patients()
    frame.loc[[*frame.index[frame.died == 0][:60], *frame.index[frame.died == 1][:2]], "bmi"] = None
    table = {"model": "describe", "outcome": "died", "features": ["age", "bmi"]}
    result = run_plan(frame, {"table": table, "fit": logistic("age", "bmi", **IMPUTE)})
    assert list(result.analyses) == ["table", "fit"]


def test_one_more_imputation_would_give_its_own_fit_away():
    analyses = {
        x: logistic("age", "bmi", imputations=m, **IMPUTE) for x, m in [("a", 20), ("b", 21)]
    }
    with pytest.raises(wardsum.Refused, match="a different number of times"):
        run_plan(incomplete(), analyses)
