"""Each regression from its files: the commands, TLS and the auditor."""

import json
from pathlib import Path

import pytest
from audits import QUICK, audit
from regressions import MODELS, by_site, study_text, trial

import wardsum
from wardsum.cli import main

EACH_FAMILY = [MODELS[0], MODELS[1], MODELS[3]]
OPTIONS = {"site": "adjusted", "interactions": [("arm", "stage")]}


def write(folder, model, outcome, topology="star"):
    sites = by_site(trial(360, sites="abc"))
    for name, rows in sites.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    path = folder / "study.toml"
    path.write_text(study_text(sites, model, outcome, topology=topology, **OPTIONS))
    return str(path)


@pytest.mark.parametrize(
    ("model", "outcome", "heading"),
    [
        ("logistic", "died", "Odds ratio"),
        ("linear", "weight", "Difference"),
        ("linear", "died", "Risk difference"),
        ("poisson", "visits", "Rate ratio"),
        ("poisson", "died", "Risk ratio"),
    ],
)
def test_run_report_predict_and_validate(tmp_path, capsys, model, outcome, heading):
    study = write(tmp_path, model, outcome)
    out = tmp_path / "out"
    assert main(["check", study]) == 0
    options = ["--plaintext", "--report", "--set=validation.folds=3", f"--out={out}"]
    assert main(["run", study, *options]) == 0
    shown = capsys.readouterr().out
    assert all(
        text in shown for text in (heading, "T against P", "joint tests", "Calibration slope")
    )
    assert heading in (out / "report.html").read_text()

    assert main(["predict", str(out), str(tmp_path / "a.csv")]) == 0
    assert capsys.readouterr().out.split()[0] == ("risk" if outcome == "died" else "expected")
    again = tmp_path / "again"
    assert main(["validate", str(out), str(tmp_path / "a.csv"), "--report", f"--out={again}"]) == 0
    assert json.loads((again / "result.json").read_text())["validation"]["calibration_slope"] > 0


@pytest.mark.parametrize(
    ("model", "outcome", "topology"),
    [(*each, x) for each, x in zip(EACH_FAMILY, ["ring", "cloud", "star"], strict=True)],
)
@pytest.mark.slow
def test_over_tls_the_result_is_that_of_the_pooled_files(tmp_path, model, outcome, topology):
    study = write(tmp_path, model, outcome, topology)
    settings = ["validation.folds=2", *["validation.by_site=true"] * (outcome == "died")]
    options = [f"--set={each}" for each in settings]
    assert main(["run", study, "--transport=tls", *options, f"--out={tmp_path / 'out'}"]) == 0
    pooled = wardsum.run(wardsum.load_scenario(study, settings), plaintext=True)
    assert (tmp_path / "out" / "model.json").read_text() == pooled.model.to_json()
    found = json.loads((tmp_path / "out" / "result.json").read_text())
    assert found["validation"] == json.loads(json.dumps(pooled.summary["validation"]))


@pytest.mark.parametrize(
    ("model", "outcome", "topology"),
    [(*each, x) for each, x in zip(EACH_FAMILY, ["star", "ring", "cloud"], strict=True)],
)
@pytest.mark.slow
def test_the_audit_is_clean(tmp_path, model, outcome, topology):
    settings = ["validation.folds=2", *["validation.by_site=true"] * (outcome == "died")]
    result = audit(Path(write(tmp_path, model, outcome, topology)), *settings, checks=QUICK)
    assert result.verdict == "none-detected"
