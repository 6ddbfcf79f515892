"""With `patient`, every privacy rule counts patients, however many rows they have."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plans import FLAG, plan_text
from regressions import columns, oracle
from sklearn.metrics import roc_auc_score
from visits import FEATURES, analysis, groups, refusal, run_all, summary_of, visits

import wardsum
from wardsum.models.data.patients import RowCounts, differs

BY_ID = {"patient": "id"}


def with_frequent_patients(frame, patients, rows=12, **values):
    """The same, and a few more patients at different sites, who each have many rows."""
    more = frame.iloc[: patients * rows].assign(
        id=9000, site=np.resize(list("abcdefgh")[:patients], patients * rows), **values
    )
    return pd.concat([frame, more], ignore_index=True)


def told(summary):
    return " ".join(summary["warnings"])


def test_the_result_counts_both_and_describes_first_rows():
    frame = visits()
    one = analysis("logistic", "died", "arm", "age", "visit")
    table = analysis("describe", "arm", "stage", "visit")
    found = run_all(frame, {"one": one, "table": table}, **BY_ID).summary["analyses"]
    firsts = frame.drop_duplicates(["site", "id"])
    assert (found["one"]["rows"], found["one"]["patients"]) == (len(frame), 240)
    assert list(found["one"]["classes"].values()) == list(np.bincount(frame["died"]))
    lines = found["one"]["baseline"]["arm"]["lines"][:2]
    assert [each["people"] for each in lines] == list(firsts["arm"].value_counts().sort_index())
    assert found["table"]["classes"] == firsts["arm"].value_counts().to_dict()
    assert found["table"]["left_out"]["repeated"] == len(frame) - 240
    mean = found["table"]["baseline"]["visit"]["overall"]["mean"]
    assert mean == pytest.approx(firsts["visit"].mean(), abs=0.01)


def test_a_number_that_is_the_same_in_every_first_row_is_still_fitted():
    found = summary_of(visits().sort_values("visit"), analysis("logistic", "died"), **BY_ID)
    assert found["coefficients"]["visit"]["se"] > 0


@pytest.mark.parametrize(
    ("feature", "words"),
    [(FLAG, "0 and 1 were joined"), ({"type": "number"}, "too few patients differ")],
)
def test_two_patients_with_many_rows_make_no_term(feature, words):
    frame = with_frequent_patients(visits().assign(rare=0), 2, rows=24, rare=1)
    # Their rows come first, where they could pass for their sites' commonest value.
    frame = frame[::-1]
    one = analysis("logistic", "died", "age", "rare")
    assert words not in told(summary_of(frame, one, features={"rare": feature}))
    assert words in told(summary_of(frame, one, features={"rare": feature}, **BY_ID))


def test_joined_levels_do_not_count_a_patient_twice():
    frame = with_frequent_patients(visits().assign(stage="I"), 3, stage=["II"] * 18 + ["III"] * 18)
    found = summary_of(frame, analysis("logistic", "died", "age", "stage"), **BY_ID)
    assert list(found["coefficients"]) == ["intercept", "age"]


def test_a_level_whose_events_are_two_patients_is_withheld():
    frame = visits().assign(rare=lambda x: ((x["died"] == 0) & (x.index % 9 == 0)).astype(int))
    frame = with_frequent_patients(frame, 2, rows=5, rare=1, died=1)
    one = analysis("logistic", "died", "age", "rare")
    assert not summary_of(frame, one)["coefficients"]["rare=1"]["withheld"]
    assert summary_of(frame, one, **BY_ID)["coefficients"]["rare=1"]["withheld"]


def test_a_class_of_three_patients_stops_the_study():
    frame = with_frequent_patients(visits().assign(died=0), 3, died=1)
    assert "a class holds fewer than" in refusal(frame, analysis("logistic", "died"), **BY_ID)


def test_each_coefficient_needs_patients_and_not_rows():
    frame = visits(24, sites="abc", most=30, own=0)
    one = analysis("linear", "weight", "arm", "age", "visit")
    assert summary_of(frame, one)["rows"] == len(frame)
    assert "4 coefficients need 20 patients" in refusal(frame, one, **BY_ID)


def test_one_patient_cannot_decide_an_estimate_through_several_rows():
    frame = visits().assign(bmi=lambda x: x["age"])
    frame = with_frequent_patients(frame, 1, bmi=lambda x: x["age"] + 5)
    one = analysis("linear", "weight", "age", "bmi")
    assert summary_of(frame, one)["coefficients"]["bmi"]["se"]
    assert "one patient alone decides" in refusal(frame, one, **BY_ID)


@pytest.mark.parametrize(("model", "outcome"), [("linear", "weight"), ("logistic", "died")])
def test_a_patients_residuals_count_together(model, outcome):
    frame = with_frequent_patients(visits(), 1, rows=60, weight=4000, died=1)
    assert summary_of(frame, analysis(model, outcome))["rows"] == len(frame)
    assert "one patient's outcome lies so far" in refusal(frame, analysis(model, outcome), **BY_ID)


def test_no_knot_lies_at_the_value_of_one_extreme_patient():
    frame = with_frequent_patients(visits(own=0), 1, rows=40, age=104.5)
    spline = {"age": {"type": "number", "knots": 5}}
    one = {"only": analysis("logistic", "died", "age")}

    def last_knot(**keys):
        model = run_all(frame, one, features=spline, **keys).analyses["only"].model
        return max(
            json.loads(model.to_json())["dictionary"]["features"][0].get("knots", ["0"]), key=float
        )

    assert float(last_knot()) > 100
    assert float(last_knot(**BY_ID)) < 90


@pytest.mark.parametrize("kind", ["subgroup", "term"])
def test_two_analyses_must_differ_by_enough_patients(kind):
    frame = visits().assign(rare=0, teaching=lambda x: x.index % 2)
    frame = with_frequent_patients(frame, 3, rows=20, rare=1, teaching=0)
    frame["treated"] = frame["teaching"] | frame["rare"]
    first = analysis("logistic", "died", "age", "teaching")
    second = first | (
        {"where": {"rare": ["0"]}} if kind == "subgroup" else {"features": ["treated"]}
    )
    plan, features = {"first": first, "second": second}, {"treated": FLAG}
    assert not run_all(frame, plan, features=features).withheld
    with pytest.raises(wardsum.WardsumError, match="few patients"):
        run_all(frame, plan, features=features, **BY_ID)


def test_tables_of_other_rows_of_the_same_patients_are_still_compared():
    frame = visits(400).sort_values("visit")
    frame = frame[frame.groupby(["site", "id"])["visit"].transform("size") > 1]
    frame = frame.drop(frame.index[(groups(frame, "id") == 5) & (frame["visit"] > 1)])
    plan = {
        "first": analysis("describe", "arm", "stage"),
        "later": analysis("describe", "arm", "stage", where={"visit": {"from": 2}}),
    }
    with pytest.raises(wardsum.WardsumError, match="few patients"):
        run_all(frame, plan, **BY_ID)


def test_few_later_rows_are_not_the_difference_of_two_means():
    frame = visits(most=1)
    frame = pd.concat([frame, frame[:2].assign(age=95)])
    found = summary_of(frame, analysis("logistic", "died", "arm", "age"), **BY_ID)
    assert list(found["baseline"]) == ["arm"]


def test_a_patient_is_held_out_with_all_their_rows():
    frame = visits(90, sites="abc", most=8, own=2)
    noise = [f"x{at}" for at in range(8)]
    by_patient = np.random.default_rng(0).normal(size=(90, 8)).round(2)
    frame[noise] = by_patient[groups(frame, "id")]
    one = analysis("logistic", "died", *noise, validation={"folds": 5})
    features = dict.fromkeys(noise, FEATURES["visit"])
    rows, patients = (
        summary_of(frame, one, features=features, **keys)["validation"] for keys in ({}, BY_ID)
    )
    terms, scores = ["intercept", *noise], np.zeros(len(frame))
    for own in (groups(frame, "id") == each for each in range(90)):
        slopes = oracle(frame[~own], "logistic", "died", terms).params[noise]
        scores[own] = columns(frame[own], noise) @ slopes
    refitted = roc_auc_score(frame["died"], scores)
    assert patients["auc"] == pytest.approx(refitted, abs=0.03)
    assert rows["auc"] > refitted + 0.05
    assert np.diff(patients["auc_interval"]) > 1.4 * np.diff(rows["auc_interval"])


def dealt_study(folder, frame, **keys):
    frame.drop(columns="site").to_csv(folder / "all.csv", index=False)
    parties = {"site": {"role": "hospital", "data": str(folder / "all.csv"), "count": 3}}
    one = {"only": analysis("logistic", "died", **keys)}
    text = plan_text([], one, features=FEATURES, parties=parties, **BY_ID)
    return wardsum.run(wardsum.parse_scenario(text), plaintext=True).summary["analyses"]["only"]


def test_a_file_that_is_dealt_keeps_each_patient_whole_however_they_are_spelt(tmp_path):
    frame = visits().assign(id=lambda x: groups(x, "id"))
    expected = summary_of(frame, analysis("logistic", "died"), **BY_ID)
    spellings = np.resize(["{}", " {} ", "{}.0"], len(frame))
    typed = frame.assign(id=list(map(str.format, spellings, frame["id"])))
    found = dealt_study(tmp_path, typed)
    assert found["patients"] == 240
    assert found["coefficients"] == expected["coefficients"]


def test_identifiers_that_are_equal_only_as_numbers_stay_apart(tmp_path):
    frame = visits(most=1).assign(id=lambda x: [f"1.{at + 1}" for at in range(len(x))])
    assert dealt_study(tmp_path, pd.concat([frame, frame.assign(visit=2)]))["patients"] == 240


def test_a_code_for_no_value_can_number_a_patient_but_not_a_group():
    frame, files = visits(sites="abc"), {"missing": ["", 9]}
    one = analysis("logistic", "died", "arm")
    assert summary_of(frame, one, files=files, **BY_ID)["patients"] == 240
    assert "group is not known" in refusal(frame, one | {"cluster": "id"}, files=files)


@pytest.mark.parametrize(
    ("one", "settings", "words"),
    [
        (analysis("naive-bayes", "died", "arm"), {}, "counts each row as a patient"),
        (analysis("logistic", "died"), {"files": {"id": "id"}}, "which files.id forbids"),
    ],
)
def test_what_cannot_have_several_rows_is_refused(one, settings, words):
    assert words in refusal(visits(), one, **settings, **BY_ID)


def test_a_later_study_that_counts_rows_as_patients_needs_consent(tmp_path):
    frame, plan = visits(sites="abc"), {"only": analysis("logistic", "died")}
    first = run_all(frame, plan, state=tmp_path, **BY_ID)
    again = run_all(frame, plan, state=tmp_path, **BY_ID)
    assert again.analyses["only"].model.to_json() == first.analyses["only"].model.to_json()
    with pytest.raises(wardsum.WardsumError, match="another column in its patient key"):
        run_all(frame, plan, state=tmp_path)
    assert not run_all(frame, plan, state=tmp_path, consent=True).withheld


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 4)), max_size=40),
    st.sets(st.integers(0, 4)),
)
def test_the_patients_of_some_cells_are_those_of_their_rows(rows, cells):
    patients = [np.unique([x for x, cell in rows if cell == at]).astype(int) for at in range(5)]
    counts = RowCounts([sum(cell == at for _, cell in rows) for at in range(5)], patients)
    assert counts.patients_in(cells) == len({x for x, cell in rows if cell in cells})


def test_the_commonest_value_is_that_of_most_patients():
    patients = np.repeat(range(9), [50, *[1] * 8])
    assert list(differs((patients == 0) * 7.0, 5, patients)) == list(patients == 0)
    # Most of the first rows have a 1, but only those four patients ever do.
    patients = np.repeat(range(7), 10)
    values = np.isin(range(70), [0, 10, 20, 30]) * 1.0
    assert set(patients[differs(values, 5, patients)]) == {0, 1, 2, 3}
