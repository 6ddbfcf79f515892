"""Inputs that other tools get wrong, from files to predictions."""

import json
import re
from fractions import Fraction

import numpy as np
import pytest
from studies import write_study

import wardsum
from wardsum.runtime.options import RunOptions
from wardsum.runtime.runner import attempt

NUMBER = {"x": '{ type = "number" }'}
LETTERS = {"x": '{ type = "category", levels = ["a", "b", "c"] }'}
OTHER_CLASS = [("no", "1"), ("no", "2")]


@pytest.fixture(params=["ring", "star", "cloud"])
def study(request, tmp_path):
    def run(tables, features=NUMBER, model="naive-bayes", overrides=()):
        sites = {f"h{at}": rows for at, rows in enumerate([*tables, [], []])}
        path = write_study(tmp_path, sites, model=model, topology=request.param, features=features)
        return wardsum.run(wardsum.load_scenario(path, overrides))

    return run


def total(result):
    """Of x over the class "yes"."""
    return result.model.fitted.features[0].means["yes"] * result.summary["classes"]["yes"]


def risk(result, value):
    return result.model.fitted.probabilities(1, [[value]])[0][1]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(["0.1", "0.2"], Fraction(3, 10)), (["5", "20", "300"], 325), ([2**29] * 10, 5368709120)],
)
def test_sums_lose_no_digit_and_are_never_clipped(study, cells, expected):
    assert total(study([OTHER_CLASS, *([("yes", cell)] for cell in cells)])) == expected


def test_numpy_integers_are_integers(tmp_path):
    sites = {"a": OTHER_CLASS, "b": [("yes", "4")], "c": []}
    path = write_study(tmp_path, sites, model="naive-bayes", features=NUMBER)
    assert total(wardsum.run(path, data={"c": {"y": ["yes"], "x": [np.int64(3)]}})) == 7


def test_big_integers_are_written_as_text(tmp_path):
    big = 2**53 + 1
    features = {"x": f'{{ type = "number", decimals = 0, cuts = [{big}] }}'}
    sites = {"a": OTHER_CLASS, "b": [("yes", big)], "c": [("yes", big)]}
    path = write_study(tmp_path, sites, model="naive-bayes", features=features)
    wardsum.run(path, transport="simulated", seed=big, full_trace=True).save(tmp_path / "out")

    def as_javascript_would(digits):
        assert float(digits) == int(digits)
        return int(digits)

    documents = [(tmp_path / "out" / name).read_text() for name in ("model.json", "result.json")]
    documents += (tmp_path / "out" / "trace.jsonl").read_text().splitlines()
    model, *_ = [json.loads(each, parse_int=as_javascript_would) for each in documents]
    assert model["features"][0]["means"]["yes"] == str(big)


@pytest.mark.parametrize(
    ("rows", "bound"),
    [([("yes", "9223372037")], "9223372036.854775807"), ([("yes", "1")] * 1001, "max_rows = 1000")],
)
def test_what_would_overflow_is_refused_before_any_message(tmp_path, rows, bound):
    path = write_study(
        tmp_path, {"a": OTHER_CLASS, "b": rows, "c": []}, model="naive-bayes", features=NUMBER
    )

    async def never(me, scenario, local):
        pytest.fail("a party was started")

    with pytest.raises(wardsum.DataError, match=rf"(?s)b\.csv.*{re.escape(bound)}"):
        attempt(wardsum.load_scenario(path), RunOptions(play=never))


def test_a_constant_feature_leaves_the_prior(study):
    result = study([[("no", 5), ("no", 5)], [("no", 5), ("yes", 5)]])
    assert risk(result, 5 * 10**9) == pytest.approx(1 / 4, abs=1e-15)


def test_a_level_never_seen_in_training_is_skipped(study):
    result = study([[("no", "a"), ("no", "a")], [("yes", "b")]], LETTERS)
    assert risk(result, 2) == pytest.approx(1 / 3, abs=1e-15)


def test_a_missing_number_is_left_out_of_its_feature_alone(study):
    result = study([[("no", 1), ("no", 3), ("no", "NaN")], [("yes", 5), ("yes", 7)]])
    assert risk(result, 4 * 10**9) == pytest.approx(2 / 5, abs=1e-15)


def test_one_class_bins_give_one_cut(tmp_path):
    rows = [("no", 1), ("no", 2), ("yes", 3), ("yes", 4)]
    result = wardsum.run(write_study(tmp_path, {"a": rows}, topology="cloud", features=NUMBER))
    assert result.model.fitted.features[0].cuts == (Fraction(5, 2),)
    assert result.summary["features"]["x"]["auc"] == "1"


def test_sites_may_hold_different_levels(study):
    first, second = [("no", "a")] * 2 + [("no", "b")], [("yes", "b")] * 4 + [("yes", "c")] * 3
    lines = study([first, second], LETTERS).summary["baseline"]["x"]["lines"]
    assert {line["label"]: line["people"] for line in lines} == {"a": 2, "b": 5, "c": 3, None: 0}


def test_pooled_data_of_one_class_is_refused_after_the_sum(study):
    with pytest.raises(wardsum.Refused, match="fewer than two classes"):
        study([OTHER_CLASS])
