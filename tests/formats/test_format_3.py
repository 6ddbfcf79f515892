"""Stores and results of format 3 still open whole. Never write the ones in 3/ again."""

import json
import shutil
from pathlib import Path

import pytest
from stored import ask_with_the_owner_away, restore

import wardsum
from wardsum.cli import main

STORED = Path(__file__).with_name("3")


def test_the_cloud_answers_with_the_owners_away(tmp_path):
    scenario = wardsum.load_scenario(STORED / "cloud.toml")
    result = ask_with_the_owner_away(scenario, restore(scenario, tmp_path, STORED))
    assert result.model == wardsum.load_model(STORED)
    assert not any(entry.type == "BlindTestStart" for entry in result.trace.entries)


def test_the_same_rows_are_tested_anew_once_they_are_uploaded_rounded(tmp_path):
    """Or the cloud would go on giving the exact sums that it had worked out before."""
    scenario = wardsum.load_scenario(STORED / "cloud.toml")
    state = restore(scenario, tmp_path, STORED)
    runs = [wardsum.run(scenario, state=state).trace.entries for _ in range(2)]
    assert [any(x.type == "BlindTestStart" for x in each) for each in runs] == [True, False]


def test_an_owner_remembers_how_its_patients_were_divided(tmp_path):
    scenario = wardsum.load_scenario(STORED / "cloud.toml")
    state = restore(scenario, tmp_path, STORED)
    (state / "cloud" / "store.sqlite").unlink()
    levels = 'features.smoker.levels=["current", "never", "former"]'
    turned = wardsum.load_scenario(STORED / "cloud.toml", [levels])
    with pytest.raises(
        wardsum.Refused, match=r"a's data or the dictionary differs .* an earlier release"
    ):
        wardsum.run(turned, state=state)
    for name in ("b", "c", "cloud"):
        (state / name / "store.sqlite").unlink(missing_ok=True)
    assert wardsum.run(scenario, state=state).model == wardsum.load_model(STORED)


@pytest.mark.parametrize(
    ("run", "tables"),
    [("described", []), ("regression", ["tests", "subgroups-1", "spline-1", "sites-left-out"])],
)
def test_a_result_can_be_reported_whole(run, tables, tmp_path):
    folder = shutil.copytree(STORED / run, tmp_path / run)
    assert main(["report", str(folder)]) == 0
    assert all((folder / "report" / f"{name}.csv").exists() for name in tables)
    stored = json.loads((folder / "result.json").read_text(encoding="utf-8"))
    page = (folder / "report.html").read_text(encoding="utf-8")
    age = stored["baseline"]["age"]["overall"]
    assert "{:.2f} ({:.2f} to {:.2f})".format(age["median"], *age["quartiles"]) in page
    assert "shows flag only for all the patients together" in page
