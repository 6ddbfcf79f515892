"""Models of formats 2 and 3 still open and score alike. Never write the ones in models/ again."""

import json
from pathlib import Path

import pytest
from regressions import fit, trial

import wardsum

STORED = Path(__file__).with_name("models")
PATIENTS = [
    {"arm": "T", "stage": "III", "age": 70, "years": 2},
    {"arm": "P", "stage": None, "age": None, "years": 1},
]


@pytest.mark.parametrize(
    ("name", "version", "output", "expected"),
    [
        ("logistic", 2, "risk", [0.4641433797, 0.4244146114]),
        ("linear", 2, "expected", [3195.322287, 3062.154228]),
        ("poisson", 2, "expected", [2 * 1.65552992, 1.515716254]),
        ("cox", 2, "risk", [0.899359293, 0.9009320106]),
        ("fine-gray", 3, "risk", [0.443048689, 0.424625632]),
        ("ordinal", 3, "p_3", [0.286039292, 0.229621577]),
        ("random", 3, "risk", [0.372274205, 0.423129208]),
    ],
)
def test_a_stored_model_scores_as_it_did(name, version, output, expected):
    model = wardsum.load_model(STORED / f"{name}.json")
    assert [each[output] for each in model.predict(PATIENTS)] == pytest.approx(expected)
    assert model.to_json() == (STORED / f"{name}.json").read_text()
    assert json.loads(model.to_json())["format"] == version


def test_a_stored_model_still_caps_and_transforms():
    model = wardsum.load_model(STORED / "transformed.json")
    patients = [{"arm": "T", "stage": "III", "age": 70}, {"arm": "P", "stage": "I", "age": 90}]
    assert [x["expected"] for x in model.predict(patients)] == pytest.approx([8.062845, 8.073110])
    assert model.to_json() == (STORED / "transformed.json").read_text()


def test_a_model_that_needs_no_new_key_is_of_format_1():
    document = json.loads(fit(trial(300), "logistic", "died", site="adjusted").model.to_json())
    assert document["format"] == 1
    assert "interactions" not in document


@pytest.mark.parametrize("damage", [{"name": "height"}, {"levels": {"X": "1"}}, {"name": "age"}])
def test_an_interaction_that_does_not_fit_the_dictionary_is_refused(tmp_path, damage):
    document = json.loads((STORED / "poisson.json").read_text())
    document["interactions"][0]["first"] |= damage
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(wardsum.InputError, match="does not fit its dictionary"):
        wardsum.load_model(tmp_path)
