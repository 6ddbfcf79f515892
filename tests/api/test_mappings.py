"""A scenario that is given as a mapping."""

import tomllib
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies import write_study

import wardsum

SCENARIOS = Path(__file__).parents[2] / "scenarios"
SITES = {
    "a": [("no", "red", 1), ("yes", "green", 6), ("no", "", 3)],
    "b": [("yes", "blue", ""), ("no", "red", 2)],
    "c": [("yes", "green", 4)],
}


@pytest.fixture
def keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tomllib.loads(write_study(tmp_path, SITES).read_text(encoding="utf-8"))


@pytest.mark.parametrize("path", sorted(SCENARIOS.glob("*.toml")), ids=lambda path: path.stem)
def test_a_files_keys_are_the_same_study(path):
    mapping = tomllib.loads(path.read_text(encoding="utf-8"))
    assert wardsum.load_scenario(mapping).fingerprint == wardsum.load_scenario(path).fingerprint


@pytest.mark.parametrize(
    "cuts",
    [
        (0.1, 5),
        [np.float32(0.1), np.int64(5)],
        np.array([0.1, 5]),
        pd.Series([0.1, 5.0]),
        [Decimal("0.1"), np.array(5)],
        [Fraction(1, 10), Fraction(5)],
    ],
    ids=repr,
)
def test_numbers_are_read_as_they_were_typed(keys, cuts):
    keys["features"]["dose"] = {"type": "number", "cuts": cuts}
    assert wardsum.load_scenario(keys).dictionary.by_name["dose"].cuts == (Fraction(1, 10), 5)


def test_paths_frames_and_numpys_values(keys, tmp_path):
    expected = wardsum.run("study.toml", plaintext=True).model.to_json()
    keys |= {"insecure_keys": np.True_, "key_bits": 256.0, "patient": None}
    keys["features"]["colour"]["levels"] = pd.Categorical(["red", "green", "blue"])
    keys["parties"]["a"]["data"] = tmp_path / "a.csv"
    rows = pd.read_csv("b.csv").replace({"colour": {"red": "1"}})
    keys["parties"]["b"] |= {"data": rows, "recode": {"colour": {1: "red"}}}
    result = wardsum.run(keys, full_trace=True)
    assert result.model.to_json() == expected
    assert keys["parties"]["b"]["data"] is rows

    # A full trace carries the scenario, for an audit to load again.
    text = result.trace.about["scenario"]["text"]
    assert wardsum.parse_scenario(text).fingerprint == result.scenario.fingerprint
    assert "data" not in tomllib.loads(text)["parties"]["b"]


def test_users_text_stays_text(keys):
    name = '"\nkey_bits = 512 # \\ \x1b 😀'
    scenario = wardsum.load_scenario(keys | {"name": name})
    assert (scenario.name, scenario.key_bits) == (name, 256)


def test_mistakes_get_a_files_messages(keys):
    text = Path("study.toml").read_text(encoding="utf-8")
    for right, wrong in [("topology", "topolgy"), ("[2, 5]", "[nan]"), ("1000", "0.5")]:
        text = text.replace(right, wrong)
    with pytest.raises(wardsum.ScenarioError) as of_the_file:
        wardsum.parse_scenario(text)
    with pytest.raises(wardsum.ScenarioError, match=r"(?s)NaN.*max_rows.*topolgy") as of_the_keys:
        wardsum.run(tomllib.loads(text))
    assert str(of_the_keys.value) == str(of_the_file.value)


@pytest.mark.parametrize(
    ("levels", "cause"),
    [
        ({"red", "green"}, "features.colour.levels: a set has no order"),
        (["red", None], r"features.colour.levels\[2\]: .* not None"),
        (b"red", "not a value of type bytes"),
        (len, "not a value of type builtin"),
    ],
)
def test_values_that_no_file_could_hold(keys, levels, cause):
    keys["features"]["colour"]["levels"] = levels
    with pytest.raises(wardsum.ScenarioError, match=cause):
        wardsum.run(keys)


def test_a_mapping_that_holds_itself(keys):
    keys["privacy"]["again"] = keys
    with pytest.raises(wardsum.ScenarioError, match="holds itself"):
        wardsum.run(keys)
