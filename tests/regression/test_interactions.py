"""Interactions whose cells are empty, small or withheld, and bad ones."""

import json

import numpy as np
import pandas as pd
import pytest
from regressions import (
    FEATURES,
    FLAG,
    NUMBER,
    assert_agrees,
    assert_matches,
    fit,
    oracle,
    study_text,
    trial,
    warned,
)

import wardsum

BY_STAGE = {"interactions": [("arm", "stage")]}


def cell(frame, arm, stage):
    return frame.index[(frame["arm"] == arm) & (frame["stage"] == stage)]


def crossed(result):
    return [name for name in result.summary["coefficients"] if ":" in name]


@pytest.mark.parametrize("kind", [FLAG, NUMBER])
def test_an_empty_cell_leaves_its_term_out_by_name(kind):
    rows = [(0, 1, 10), (0, 1, 12), (1, 0, 20), (1, 0, 24), (1, 1, 29), (1, 1, 31)]
    frame = pd.DataFrame(rows, columns=["p", "q", "y"]).assign(site=list("abcabc"))
    options = {"features": {"p": kind, "q": kind}, "interactions": [("p", "q")]}
    result = fit(frame, "linear", "y", "privacy.min_cell=1", **options)
    found = [line["estimate"] for line in result.summary["coefficients"].values()]
    assert found == pytest.approx([3, 19, 8])
    assert "p:q: a term was left out, as no patient has p=0:q=0" in warned(result)
    assert [line["subgroup"] for line in result.summary["subgroups"]["p:q"]] == ["1"]


@pytest.mark.parametrize("arm", ["P", "T"])
def test_a_small_cell_joins_its_neighbour_in_the_interaction_alone(arm):
    frame = trial(600)
    frame = frame.drop(cell(frame, arm, "III")[3:])
    result = fit(frame, "linear", "weight", **BY_STAGE)
    terms = ["intercept", "arm=T", "stage=II", "stage=III", "age", "arm=T:stage=II or III"]
    assert list(result.summary["coefficients"]) == terms
    assert_matches(result, oracle(frame, "linear", "weight", terms), exact=False)
    assert "arm:stage: II and III were joined in this interaction" in warned(result)
    assert [x["subgroup"] for x in result.summary["subgroups"]["arm:stage"]] == ["I", "II or III"]


def test_a_slope_that_rests_on_few_patients_of_a_level_is_left_out():
    frame = trial(400)
    frame.loc[frame.index[frame["arm"] == "P"][2:], "age"] = 60
    result = fit(frame, "linear", "weight", interactions=[("arm", "age")])
    assert not crossed(result)
    assert "arm:age was left out, as too few patients lie in a cell" in warned(result)


@pytest.mark.parametrize("stage", ["I", "II"])
@pytest.mark.parametrize("arm", ["P", "T"])
def test_a_cell_with_few_events_is_withheld_and_harms_no_other(arm, stage):
    frame = trial(900)
    frame.loc[cell(frame, arm, stage), "died"] = 0
    frame.loc[cell(frame, arm, stage)[:2], "died"] = 1
    result = fit(frame, "logistic", "died", **BY_STAGE)
    lines = result.summary["coefficients"]
    withheld = [name for name in crossed(result) if lines[name]["withheld"]]
    assert withheld == [f"arm={arm}:stage={stage}"]
    assert f"{withheld[0]} has fewer than 5 in a class" in warned(result)
    assert ("a reference level has a term" in warned(result)) == ((arm, stage) != ("T", "II"))
    assert result.summary["tests"]["arm:stage"]["withheld_terms"] == 1
    expected = oracle(frame, "logistic", "died", list(lines))
    assert_matches(result, expected, exact=False)

    subgroups = {line["subgroup"]: line for line in result.summary["subgroups"]["arm:stage"]}
    assert [name for name, line in subgroups.items() if line["withheld"]] == [stage]
    in_third = ["intercept", "age", "stage=I", "stage=II"]
    in_third += [f"arm=T:stage={each}" for each in ("I", "II", "III")]
    by_stage = oracle(frame, "logistic", "died", in_third)
    assert_agrees(subgroups["III"], by_stage.params.iloc[-1], by_stage.bse.iloc[-1], exact=False)

    others = frame.drop(cell(frame, arm, stage))
    risks = result.model.predict(others)["risk"]
    assert np.abs(risks - expected.fittedvalues[others.index]).max() < 0.005
    products = json.loads(result.model.to_json())["interactions"]
    assert float(products[crossed(result).index(withheld[0])]["coefficient"]).is_integer()


def test_a_level_whose_cells_are_all_withheld_is_withheld_too():
    frame = trial(900)
    frame.loc[frame["stage"] == "I", "died"] = 0
    frame.loc[[*cell(frame, "P", "I")[:3], *cell(frame, "T", "I")[:3]], "died"] = 1
    result = fit(frame, "logistic", "died", **BY_STAGE)
    lines = result.summary["coefficients"]
    assert [name for name, x in lines.items() if x["withheld"]] == ["stage=I", "arm=T:stage=I"]
    assert_matches(result, oracle(frame, "logistic", "died", list(lines)), exact=False)


def test_two_numbers_and_a_flag():
    frame = trial(600)
    frame["treated"] = (frame["arm"] == "T").astype(int)
    features = dict.fromkeys(["treated", "age", "years"], NUMBER)
    pairs = [("age", "years"), ("treated", "age")]
    result = fit(frame, "linear", "weight", features=features, interactions=pairs)
    terms = ["intercept", *features, "age:years", "treated:age"]
    assert_matches(result, oracle(frame, "linear", "weight", terms), exact=False)
    assert len(result.summary["subgroups"]["age:years"]) == 3


def test_a_new_patient_with_no_value_is_scored_as_the_average_one():
    frame = trial(400)
    model = fit(frame, "linear", "weight", "privacy.min_cell=1", **BY_STAGE).model
    patient = {"arm": "T", "age": 70}
    (unknown,) = model.predict([patient | {"stage": None}])
    assert unknown["expected"] == pytest.approx(
        model.predict(frame.assign(**patient)).mean().item()
    )


@pytest.mark.parametrize(
    ("pairs", "problem"),
    [
        ([["arm", "agee"]], r'logistic\.interactions: .*did you mean "age"'),
        (["arm", "age"], "expected pairs of features"),
        ([["arm", "age", "stage"]], "expected pairs of features"),
        ([["age", "age"]], "cannot interact with itself"),
        ([["arm", "age"], ["age", "arm"]], "twice"),
        ([["stage", "code"]], "they and their interactions make 301 terms"),
    ],
)
def test_a_bad_interaction_is_refused_before_anything_is_read(pairs, problem):
    features = FEATURES | {"code": f'{{ type = "category", levels = {list(range(100))} }}'}
    with pytest.raises(wardsum.ScenarioError, match=problem):
        wardsum.parse_scenario(study_text("abc", "logistic", "died", features, interactions=pairs))


def test_the_parties_must_agree_on_every_option():
    options = [{}, BY_STAGE, {"site": "adjusted"}, {"se": "robust"}]
    texts = (study_text("abc", "linear", "weight", **each) for each in options)
    assert len({wardsum.parse_scenario(text).fingerprint for text in texts}) == len(options)


def test_another_regressions_options_are_not_dropped_in_silence():
    result = fit(trial(300), "logistic", "died", "model=poisson", **BY_STAGE)
    assert "under [logistic] were not used, as this model's go under [poisson]" in warned(result)
