"""Files that were written in format 1 still open whole. Never write the ones in 1/ again."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from statistics import NormalDist

import pytest
from stored import ask_with_the_owner_away, restore

import wardsum
from wardsum.cli import main

STORED = Path(__file__).with_name("1")


def test_the_models_score_as_they_did():
    patient = [{"age": 62, "smoker": "no"}]
    (rimarc,) = wardsum.load_model(STORED / "cloud").predict(patient)
    assert rimarc["score"] == pytest.approx(17 / 33)
    no = 5 / 8 * NormalDist(50, 62.5**0.5).pdf(62) * 4 / 7
    yes = 3 / 8 * NormalDist(65, 10).pdf(62) * 2 / 5
    (bayes,) = wardsum.load_model(STORED / "ring").predict(patient)
    assert bayes["p_yes"] == pytest.approx(yes / (no + yes))


@pytest.mark.parametrize("study", ["cloud", "ring"])
def test_a_run_can_be_reported(study, tmp_path):
    folder = shutil.copytree(STORED / study, tmp_path / study)
    assert main(["report", str(folder)]) == 0
    assert "smoker" in (folder / "report.html").read_text(encoding="utf-8")


def test_the_cloud_answers_from_its_store_with_the_owner_away(tmp_path):
    scenario = wardsum.load_scenario(STORED / "cloud.toml", ["query.where=[{}, {smoker='yes'}]"])
    result = ask_with_the_owner_away(scenario, restore(scenario, tmp_path, STORED))
    assert result.model.to_json() == (STORED / "cloud" / "model.json").read_text()
    assert [answer.summary.sizes for answer in result.answers] == [[5, 3], [2, 2]]


def test_the_cloud_remembers_whom_it_answered(tmp_path):
    scenario = wardsum.load_scenario(STORED / "cloud.toml")
    state, other = restore(scenario, tmp_path, STORED), {"age": [1, 70], "smoker": ["no"] * 2}
    assert wardsum.run(scenario, state=state).summary["rows"] == 8
    with pytest.raises(wardsum.Refused, match="replaced its upload"):
        wardsum.run(scenario, state=state, data={"ward": other | {"died": ["no", "yes"]}})


def test_a_hospital_remembers_its_roster(tmp_path):
    scenario = wardsum.load_scenario(STORED / "ring.toml")
    state = restore(scenario, tmp_path, STORED)
    larger = wardsum.load_scenario(STORED / "ring.toml", ["parties.new={role='hospital'}"])
    with pytest.raises(wardsum.Refused, match="ward-1 has already committed"):
        wardsum.run(larger, state=state, data={"new": STORED / "ward.csv"})
    assert wardsum.run(scenario, state=state).summary["rows"] == 8


@pytest.mark.parametrize(
    ("study", "keeper", "same", "other"),
    [
        ("cloud", "cloud", ["cloud.layout=strata"], "query.where.smoker=['yes']"),
        ("ring", "ward-1", [], "model=rimarc"),
    ],
)
def test_a_spent_budget_binds_and_its_noise_is_kept(study, keeper, same, other, tmp_path):
    def load(*more):
        return wardsum.load_scenario(STORED / f"{study}.toml", ["privacy.epsilon=3", *same, *more])

    state = restore(load(), tmp_path, STORED / "noisy")
    with closing(sqlite3.connect(store := state / keeper / "store.sqlite")) as database:
        (in_the_clear,) = database.execute("SELECT noise FROM noise").fetchone()
    with pytest.raises(wardsum.Refused, match="has spent ε = 3"):
        wardsum.run(load(other), state=state)
    again = wardsum.run(load(), state=state).model
    assert again == wardsum.load_model(STORED / "noisy" / f"{study}-model.json")
    assert in_the_clear not in store.read_bytes()


def test_a_hospital_that_cannot_tell_what_changed_asks_once(tmp_path):
    scenario = wardsum.load_scenario(STORED / "ring.toml", ["features.age.missing=['n/k']"])
    state = restore(scenario, tmp_path, STORED)
    with pytest.raises(wardsum.Refused, match="cannot tell which"):
        wardsum.run(scenario, state=state)
    wardsum.run(scenario, state=state, allow_difference=True)
    assert wardsum.run(STORED / "ring.toml", state=state).summary["rows"] == 8
