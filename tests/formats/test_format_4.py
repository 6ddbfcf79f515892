"""Results and stores of format 4 still open whole. Never write the ones in 4/ again."""

import json
import shutil
from pathlib import Path

import pytest
from stored import restore

import wardsum
from wardsum.cli import main
from wardsum.runtime.summary import read_summary

STORED = Path(__file__).with_name("4")


def test_a_result_can_be_reported_whole(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "run")
    stored = json.loads((folder / "result.json").read_text(encoding="utf-8"))
    assert stored["format"] == 4
    summary = read_summary(folder / "result.json")
    assert [each.survival for each in summary.curves["T"].outline] == [
        each["survival"] for each in stored["curves"]["T"]["outline"]
    ]
    assert main(["report", str(folder)]) == 0
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "leave-one-out" in page
    assert "{mean:.1f} ({deviation:.1f})".format(**stored["baseline"]["age"]["overall"]) in page


PLAN = STORED / "plan"


def test_a_plans_result_can_be_reported_whole(tmp_path):
    folder = shutil.copytree(PLAN / "run", tmp_path / "run")
    stored = json.loads((folder / "result.json").read_text(encoding="utf-8"))["analyses"]
    assert main(["report", str(folder)]) == 0
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert stored["nobody"]["withheld"] in page
    assert f"{stored['adjusted']['crude']['elderly=>=65']['odds_ratio']:.2f}" in page


def test_the_sites_remember_a_plan(tmp_path):
    state = restore(wardsum.load_scenario(PLAN / "plan.toml"), tmp_path, PLAN)
    nearly_the_same = wardsum.load_scenario(PLAN / "plan.toml", ["features.elderly.cuts=[65.1]"])
    with pytest.raises(wardsum.Refused, match='adjusted in the earlier study "Stored plan"'):
        wardsum.run(nearly_the_same, state=state)
    repeat = wardsum.run(wardsum.load_scenario(PLAN / "plan.toml"), state=state)
    stored = wardsum.load_model(PLAN / "run" / "analyses" / "adjusted")
    assert repeat.analyses["adjusted"].model == stored


WEIGHTED = STORED / "weighted"


def test_imputed_and_weighted_results_can_be_reported_whole(tmp_path):
    folder = shutil.copytree(WEIGHTED / "run", tmp_path / "run")
    stored = json.loads((folder / "result.json").read_text(encoding="utf-8"))["analyses"]
    assert main(["report", str(folder)]) == 0
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert f"{100 * stored['imputed']['marginal']['arm=T']['mean']:.1f}" in page
    assert f"{stored['imputed']['coefficients']['bmi']['fraction_missing']:.0%}" in page
    assert f"{stored['treated']['balance']['age']['before']:.2f}" in page
    assert "weighted by w" in page


def test_the_sites_remember_how_often_they_imputed(tmp_path):
    path = WEIGHTED / "plan.toml"
    state = restore(wardsum.load_scenario(path), tmp_path, WEIGHTED)
    one_more = wardsum.load_scenario(path, ["analyses.imputed.imputations=6"])
    with pytest.raises(wardsum.Refused, match="impute the same values a different number of times"):
        wardsum.run(one_more, state=state)
    assert len(wardsum.run(wardsum.load_scenario(path), state=state).analyses) == 3
