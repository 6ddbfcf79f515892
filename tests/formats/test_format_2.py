"""Files that were written in format 2 still open whole. Never write the ones in 2/ again."""

import shutil
from pathlib import Path

import pytest
from audits import QUICK, audit
from stored import ask_with_the_owner_away, restore

import wardsum
from wardsum.cli import main

STORED = Path(__file__).with_name("2")


def test_the_models_score_as_they_did():
    patients = [{"age": 62}, {"age": "> 89"}, {"age": 90}]
    for study, expected in [
        ("cloud", {"score": 0.625, "risk": 6 / 13}),
        ("ring", {"risk": 0.4791026}),
    ]:
        first, censored, oldest = wardsum.load_model(STORED / study).predict(patients)
        assert first == pytest.approx(expected)
        assert censored == oldest


@pytest.mark.parametrize("study", ["cloud", "ring"])
def test_a_run_can_be_reported_and_audited(study, tmp_path):
    folder = shutil.copytree(STORED / study, tmp_path / study)
    assert main(["report", str(folder)]) == 0
    assert "No patient was left out" in (folder / "report.html").read_text(encoding="utf-8")
    assert audit(folder, checks=QUICK).verdict == "none-detected"


def test_the_cloud_answers_and_validates_with_the_owner_away(tmp_path):
    scenario = wardsum.load_scenario(STORED / "cloud.toml")
    result = ask_with_the_owner_away(scenario, restore(scenario, tmp_path, STORED))
    assert result.model == wardsum.load_model(STORED / "cloud")


def test_a_hospital_remembers_its_patients(tmp_path):
    scenario = wardsum.load_scenario(STORED / "ring.toml")
    state = restore(scenario, tmp_path, STORED)
    fewer = wardsum.load_scenario(STORED / "ring.toml", ["files.skip_rows=[2]"])
    with pytest.raises(wardsum.Refused, match="ward-1's data has changed"):
        wardsum.run(fewer, state=state)
    assert wardsum.run(scenario, state=state).summary["rows"] == 26
