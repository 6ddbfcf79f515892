"""The plan that `init` drafts when it is told the exposure."""

import re
import tomllib
from pathlib import Path

import cohorts
import numpy as np
import pandas as pd
import pytest
from regressions import assert_agrees, oracle, trial

import wardsum
from wardsum.cli import main

TERMS = ["arm=T", "stage=II", "stage=III", "age"]


@pytest.fixture
def draft(tmp_path, monkeypatch, capsys):
    """Drafts study.toml for a frame. Returns its keys, and what the terminal was told."""
    monkeypatch.chdir(tmp_path)

    def write(frame, options, status=0):
        frame.to_csv("data.csv", index=False)
        assert main(["init", "data.csv", *options.split()]) == status
        text, told = capsys.readouterr()
        Path("study.toml").write_text(text, encoding="utf-8")
        return tomllib.loads(text), told

    return write


def results():
    result = wardsum.run("study.toml", plaintext=True)
    assert not result.withheld
    return result.summary["analyses"]


def deaths(rows=500):
    return trial(rows)[["site", "arm", "stage", "age", "died"]]


@pytest.mark.parametrize(("outcome", "model"), [("died", "logistic"), ("weight", "linear")])
def test_table_1_and_the_crude_and_adjusted_effects(draft, outcome, model):
    frame = trial(500)
    draft(frame[["site", "stage", "age", "arm", outcome]], f"--outcome {outcome} --exposure ARM")
    found = results()
    assert list(found) == ["baseline", "crude", "adjusted"]
    assert found["baseline"]["classes"] == frame["arm"].value_counts().to_dict()
    assert list(found["baseline"]["baseline"]) == ["stage", "age"]
    fits = {
        "crude": oracle(frame, model, outcome, ["intercept", "arm=T"]),
        "adjusted": oracle(frame, model, outcome, TERMS, site="adjusted"),
    }
    for name, expected in fits.items():
        line = found[name]["coefficients"]["arm=T"]
        assert_agrees(line, expected.params["arm=T"], expected.bse["arm=T"], exact=False)
    assert set(found["adjusted"]["crude"]) == set(TERMS)


def test_survival_gets_a_curve_for_each_arm(draft):
    draft(cohorts.cohort(300), "--outcome died --exposure arm")
    found = results()
    assert list(found["crude"]["curves"]) == ["P", "T"]
    assert list(found["adjusted"]["coefficients"]) == TERMS


def test_a_numeric_exposure_is_a_row_of_table_1(draft):
    draft(deaths(), "--outcome died --exposure age")
    found = results()
    assert "age" in found["baseline"]["baseline"]
    assert list(found["crude"]["coefficients"]) == ["intercept", "age"]


def test_missing_values_lose_only_the_patients_with_no_exposure_or_outcome(draft):
    frame = deaths().astype({"died": "Int64"})
    frame.loc[:1, "arm"] = frame.loc[2:3, "died"] = frame.loc[4:6, "stage"] = None
    frame.loc[100:200, "age"] = None
    draft(frame, "--outcome died --exposure arm")
    found = results()
    assert found["crude"]["rows"] == found["adjusted"]["rows"] == 496


def test_a_tick_box_can_be_the_exposure(draft):
    frame = deaths().replace({"arm": {"T": "x", "P": ""}})
    draft(frame, "--outcome died --exposure arm")
    assert results()["baseline"]["classes"]["unticked"] == (frame["arm"] == "").sum()


def test_the_control_is_the_reference_whatever_the_column_is_called(draft):
    frame = deaths().replace({"arm": {"T": "aspirin", "P": "usual care"}})
    draft(frame.rename(columns={"arm": "given"}), "--outcome died --exposure given")
    assert list(results()["crude"]["coefficients"]) == ["intercept", "given=aspirin"]


def test_cdiscs_actual_treatment_can_replace_the_planned_one(draft):
    frame = deaths().assign(USUBJID=lambda rows: "X-" + rows.index.astype(str))
    frame = frame.assign(TRT01P=frame["arm"]).rename(columns={"arm": "TRT01A"})
    keys, _ = draft(frame, "--outcome died --exposure TRT01A")
    assert keys["analyses"]["adjusted"]["features"] == ["TRT01A", "stage", "age"]


def test_the_commented_analyses_run(draft):
    draft(deaths(), "--outcome died --exposure arm")
    text = Path("study.toml").read_text(encoding="utf-8")
    Path("study.toml").write_text(re.sub(r"(?m)^# (\[[a-z.]+\]$|\w+ = )", r"\1", text), "utf-8")
    assert wardsum.load_scenario("study.toml").recipe.published == {"arm"}
    assert "arm:stage" in results()["subgroups"]["tests"]


def test_a_wide_file_is_adjusted_only_as_far_as_its_events_allow(draft):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 320)).round(2))
    frame = deaths(120)[["arm", "died"]].join(noise.add_prefix("x"))
    keys, told = draft(frame, "--outcome died --exposure arm")
    assert len(keys["analyses"]["adjusted"]["features"]) == frame["died"].value_counts().min() // 5
    assert "too small to adjust for" in told
    assert len(wardsum.load_scenario("study.toml").analyses) == 3


def test_several_classes_get_a_regression_and_a_question(draft):
    keys, told = draft(deaths().drop(columns="died"), "--outcome stage --exposure arm")
    assert keys["model"] == "logistic"
    assert "--model ordinal" in told
    assert "arm=T" in results()["adjusted"]["coefficients"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--exposure arms", 'did you mean "arm"'),
        ("--exposure died", "besides the outcome"),
        ("--exposure site --site site", "it names the sites"),
        ("--exposure stage", "rare values are in row 2"),
        ("--exposure arm --model rimarc", "does not estimate"),
    ],
)
def test_an_exposure_that_cannot_be_used(draft, options, cause):
    frame = deaths(100)
    frame.loc[0, "stage"] = "IIb"
    _, told = draft(frame, f"--outcome died {options}", status=2)
    assert cause in told
    assert "IIb" not in told
