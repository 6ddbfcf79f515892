"""The studies of one paper, run one after another from the same stores, need no consent."""

import pandas as pd
import pytest
from plans import (
    FEATURES,
    OUTCOMES,
    describe,
    lacking,
    linear,
    logistic,
    patients,
    rows_of,
    run_plan,
    toml,
)
from regressions import by_site
from studies import SMALL_KEYS

import wardsum

SERIES = [
    {"baseline": describe("stage", "sex", "age", "bmi")},
    {"primary": logistic("arm", "stage", "age")},
    {"women": logistic("arm", "stage", "age", where={"sex": ["F"]})},
    {"weight": linear("arm", "age")},
]


def without_timings(result):
    (summary,) = result.summary["analyses"].values()
    return {key: summary[key] for key in ("rows", "coefficients", "baseline", "warnings")}


@pytest.mark.parametrize("topology", ["star", pytest.param("cloud", marks=pytest.mark.slow)])
def test_table_1_a_primary_analysis_a_subgroup_another_outcome_and_repeats(tmp_path, topology):
    frame = lacking(patients(), "bmi", slice(0, 90))
    first = [run_plan(frame, each, state=tmp_path, topology=topology) for each in SERIES]
    assert [without_timings(x)["rows"] for x in first] == [800, 800, (frame.sex == "F").sum(), 800]
    again = run_plan(frame.sample(frac=1), SERIES[1], state=tmp_path, topology=topology)
    assert without_timings(again) == without_timings(first[1])


def run_alone(frame, state, model, outcome, features):
    """A scenario with no [analyses], which lists only what its one analysis uses."""
    keys = {
        "model": model,
        "topology": "star",
        "outcome": OUTCOMES[outcome],
        "features": {name: FEATURES[name] for name in features},
        "parties": {x: {"role": "hospital", "data": f"{x}.csv"} for x in by_site(frame)},
    }
    text = SMALL_KEYS + "".join(f"{key} = {toml(value)}\n" for key, value in keys.items())
    return wardsum.run(wardsum.parse_scenario(text), data=by_site(frame), state=state)


def test_the_same_holds_for_scenarios_of_one_analysis_and_a_plan_after_them(tmp_path):
    frame = patients()
    run_alone(frame, tmp_path, "describe", "arm", ["stage", "sex", "age"])
    primary = run_alone(frame, tmp_path, "logistic", "died", ["arm", "stage", "age"])
    run_alone(frame, tmp_path, "linear", "weight", ["arm", "age"])
    plan = run_plan(frame, SERIES[1] | SERIES[2], state=tmp_path)
    assert plan.analyses["primary"].summary.coefficients == primary.answers[0].summary.coefficients


def test_adding_a_feature_that_a_few_patients_lack_needs_consent(tmp_path):
    frame = lacking(patients(), "bmi", [3])
    run_alone(frame, tmp_path, "logistic", "died", ["arm"])
    with pytest.raises(wardsum.Refused, match=r"earlier study .* who lack a value of bmi\."):
        run_alone(frame, tmp_path, "logistic", "died", ["arm", "age", "bmi"])
    assert run_alone(frame, tmp_path, "logistic", "died", ["arm", "age"]).summary["rows"] == 800


def test_a_subgroup_that_is_added_to_a_plan_takes_no_patient_from_what_was_answered(tmp_path):
    frame = lacking(patients(), "bmi", [3])
    run_plan(frame, SERIES[1], state=tmp_path)
    longer = SERIES[1] | {"heavy": logistic("arm", where={"bmi": {"from": 28}})}
    for _ in range(2):
        result = run_plan(frame, longer, state=tmp_path)
        assert rows_of(result) == {"primary": 800, "heavy": (frame.bmi >= 28).sum()}


def test_a_study_that_was_refused_is_not_held_against_the_next(tmp_path):
    frame = patients()
    nearly_all = {"most": logistic("arm", where={"age": {"from": frame.age.nsmallest(3).max()}})}
    with pytest.raises(wardsum.Refused, match="too close"):
        run_plan(frame, {"all": logistic("arm")} | nearly_all, state=tmp_path)
    assert run_plan(frame, nearly_all, state=tmp_path).analyses["most"].summary.rows < 800


@pytest.mark.parametrize(
    ("change", "settings", "cause"),
    [
        (lambda x: x.iloc[1:], {}, "data has changed"),
        (lambda x: pd.concat([x, x.iloc[:1]]), {}, "data has changed"),
        (lambda x: x.assign(age=x.age.mask(x.index == 0, 50)), {}, r"has changed .* in age,"),
        (lambda x: x, {"privacy": {"min_cell": 6}}, r"another privacy\.min_cell"),
        (lambda x: x, {"privacy": {"publish": ["arm"]}}, r"another privacy\.publish of arm"),
    ],
    ids=["withdrawn", "added", "corrected", "min_cell", "publish"],
)
def test_a_true_change_needs_consent_once(tmp_path, change, settings, cause):
    frame, analyses = patients(400), {"one": linear("arm", "age")}
    run_plan(frame, analyses, state=tmp_path)
    with pytest.raises(wardsum.Refused, match=cause):
        run_plan(change(frame), analyses, state=tmp_path, **settings)
    run_plan(change(frame), analyses, state=tmp_path, consent=True, **settings)
    assert run_plan(change(frame), analyses, state=tmp_path, **settings).analyses["one"].model
