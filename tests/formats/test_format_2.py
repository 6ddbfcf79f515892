"""Files that were written in format 2 still open whole. Never write the ones in 2/ again."""

import shutil
from pathlib import Path

import pytest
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
def test_a_run_can_be_reported(study, tmp_path):
    folder = shutil.copytree(STORED / study, tmp_path / study)
    assert main(["report", str(folder)]) == 0
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "No patient was left out" in page
    assert "were left out." not in (folder / "report" / "methods.txt").read_text(encoding="utf-8")
    assert "scores were taken in bands" not in page


def test_the_cloud_answers_with_the_owner_away_and_validates_once_it_has_been_back(tmp_path):
    """The store's own validation was of exact sums, which can give patients away."""
    scenario = wardsum.load_scenario(STORED / "cloud.toml")
    state = restore(scenario, tmp_path, STORED)
    no_folds = ["validation.folds=0", "validation.by_site=false"]
    table_alone = wardsum.load_scenario(STORED / "cloud.toml", no_folds)
    stored = wardsum.load_model(STORED / "cloud")
    assert ask_with_the_owner_away(table_alone, state).model.fitted == stored.fitted
    wardsum.run(scenario, state=state)
    assert ask_with_the_owner_away(scenario, state).model == stored


def test_a_hospital_remembers_its_patients(tmp_path):
    scenario = wardsum.load_scenario(STORED / "ring.toml")
    state = restore(scenario, tmp_path, STORED)
    fewer = wardsum.load_scenario(STORED / "ring.toml", ["files.skip_rows=[2]"])
    with pytest.raises(wardsum.Refused, match="ward-1's data or the dictionary differs"):
        wardsum.run(fewer, state=state)
    assert wardsum.run(scenario, state=state).summary["rows"] == 26


def test_a_result_keeps_its_labels_and_its_words(tmp_path):
    folder = shutil.copytree(STORED / "labelled", tmp_path / "labelled")
    assert main(["report", str(folder)]) == 0
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "Age at admission" in page
    assert "Each hospital adds up its own patients" in page
    assert "2026-12-31" in (folder / "report" / "methods.txt").read_text(encoding="utf-8")


def test_a_roster_keeps_its_fingerprint(tmp_path, capsys):
    for name in ("ring.toml", "roster.pem"):
        shutil.copy(STORED / name, tmp_path)
    assert main(["roster", str(tmp_path / "ring.toml")]) == 0
    fingerprint = "8968dffa93f3ec88d43add3987dbbbba2a919aebfe5bb5571d3c4f7002a96f77"
    assert fingerprint in capsys.readouterr().out


def test_a_cloud_tests_its_owners_old_uploads_again(tmp_path):
    folder = STORED / "owners"
    scenario = wardsum.load_scenario(folder / "cloud.toml")
    state = restore(scenario, tmp_path, folder)
    smoker, age = ask_with_the_owner_away(scenario, state).model.fitted.features
    # One current smoker lies outside the first owner.
    before = wardsum.load_model(folder).fitted.features[0].probabilities
    assert before["current"] != before["former"]
    assert smoker.probabilities["current"] == smoker.probabilities["former"]
    assert age.name == "age"
    # The same data again is no replacement, though an upload now holds more.
    assert wardsum.run(scenario, state=state).model.fitted.features == (smoker, age)


def test_a_hospital_that_cannot_tell_how_its_patients_were_divided_asks_once(tmp_path):
    scenario = wardsum.load_scenario(STORED / "ring.toml", ["features.age.knots=[50, 66, 80]"])
    state = restore(scenario, tmp_path, STORED)
    with pytest.raises(wardsum.Refused, match="cannot tell which"):
        wardsum.run(scenario, state=state)
    wardsum.run(scenario, state=state, allow_difference=True)
    assert wardsum.run(scenario, state=state).summary["rows"] == 26
