import logging
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from studies import scenario_text, write_study

import wardsum

SITES = {
    "a": [("no", "red", 1), ("yes", "green", 6), ("no", "", 3)],
    "b": [("yes", "blue", ""), ("no", "red", 2)],
    "c": [("yes", "green", 4)],
}
COLUMNS = ["y", "colour", "dose"]


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path, SITES)


def test_rows_in_memory_give_the_model_that_files_do(study):
    expected = wardsum.run(study, plaintext=True).model.to_json()
    frames = {name: pd.read_csv(study.with_name(f"{name}.csv")) for name in SITES}
    data = {"a": frames["a"], "b": frames["b"].to_dict("records"), "c": frames["c"].to_dict("list")}
    scenario = wardsum.parse_scenario(scenario_text(SITES))
    assert wardsum.run(scenario, data=data).model.to_json() == expected
    data["c"] = study.with_name("c.csv")
    assert wardsum.run(scenario, data=data, plaintext=True).model.to_json() == expected


def test_numpy_numbers_are_summed_exactly():
    text = scenario_text("abc", model="naive-bayes", features={"x": '{ type = "number" }'})
    cells = {"a": [np.int64(3), np.float32(0.1)], "b": [np.uint8(255), 0.2], "c": [None, np.nan]}
    data = {name: {"y": ["no", "yes"], "x": column} for name, column in cells.items()}
    (feature,) = wardsum.run(wardsum.parse_scenario(text), data=data).model.fitted.features
    assert feature.means == {"no": 129, "yes": Fraction(3, 20)}


def test_a_partys_names_apply_but_not_its_files_layout(study):
    overrides = ['parties.c.rename={Dosis="dose"}', "parties.c.skip_rows=[1]"]
    data = {"c": [{"y": "yes", "colour": "green", "Dosis": 4}]}
    result = wardsum.run(wardsum.load_scenario(study, overrides), data=data, plaintext=True)
    assert result.summary["rows"] == 6


def test_rows_left_out_are_reported(study, caplog):
    data = {"c": pd.DataFrame([("yes", "red", 1), (None, "red", 1)], columns=COLUMNS)}
    with caplog.at_level(logging.INFO, "wardsum"), pytest.warns(match="c: .* no outcome: 1"):
        wardsum.run(study, data=data, plaintext=True)
    assert "c: 2 rows read, 1 left out" in caplog.text


def test_every_partys_problems_come_at_once(study):
    data = {
        "a": pd.DataFrame([("maybe", "red", 1)], columns=COLUMNS),
        "b": pd.DataFrame([("no", "mauve", 1)], columns=COLUMNS),
    }
    with pytest.raises(wardsum.DataError, match=r'(?s)a: .*"maybe".*b: .*"mauve"'):
        wardsum.run(study, data=data)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"data": {"aa": []}}, 'did you mean "a"'),
        ({"data": {"a": 3}}, "a: the data must be"),
        ({"data": pd.DataFrame()}, "each party its own rows"),
        ({"data": {"a": [{"y": "no", "colour": "red", "dose": 1}] * 1001}}, "max_rows"),
        ({"transport": "tls"}, "not 'tls'"),
        ({"transport": "simulated", "plaintext": True}, "no transport"),
    ],
)
def test_bad_arguments(study, arguments, cause):
    with pytest.raises(wardsum.InputError, match=cause):
        wardsum.run(study, **arguments)
