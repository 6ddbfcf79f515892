"""`wardsum validate`, against the same model's own predictions."""

import json
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from page_reader import read_page
from sklearn.metrics import brier_score_loss, roc_auc_score
from studies import COHORT, cohort, dealt, run_frames, scenario_text

import wardsum
from wardsum.cli import main

NEW = cohort(1200, seed=1, slope=0.6)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in {"all": NEW, **dealt(NEW)}.items():
        rows.to_csv(f"{name}.csv", index=False)
    turned = {
        **dict(reversed(COHORT.items())),
        "stage": COHORT["stage"].replace('"I", "II"', '"II", "I"'),
    }
    for topology in ("ring", "cloud"):
        text = scenario_text("abc", topology=topology, features=turned, classes=("0", "1"))
        (tmp_path / f"{topology}.toml").write_text(text.replace("min_cell = 1", "min_cell = 5"))


def train(model, *settings):
    run_frames(dealt(cohort(900)), COHORT, *settings, model=model, plaintext=True).save("model")
    return wardsum.load_model("model").predict(NEW)


def measured(folder):
    return json.loads(Path(folder, "result.json").read_bytes())["validation"]


def assert_within_a_fifth_of_their_errors(found, y, risks):
    low, high = found["auc_interval"]
    assert found["auc"] == pytest.approx(roc_auc_score(y, risks), abs=(high - low) / 3.92 / 5)
    assert found["brier"] == pytest.approx(
        brier_score_loss(y, risks), abs=((y - risks) ** 2).sem() / 5
    )
    assert found["observed_expected"] == pytest.approx(
        y.sum() / risks.sum(), rel=y.sem() / y.mean() / 5
    )


def test_with_min_cell_1_the_figures_of_one_file_are_exact():
    y, risks = NEW["y"], train("logistic")["risk"]
    assert (
        main(["validate", "model", "all.csv", "--set", "privacy.min_cell=1", "--out", "out"]) == 0
    )
    line = sm.Logit(y, sm.add_constant(np.log(risks / (1 - risks)))).fit(disp=0)
    expected = {
        "auc": roc_auc_score(y, risks),
        "brier": brier_score_loss(y, risks),
        "observed_expected": y.sum() / risks.sum(),
        "calibration_slope": line.params["risk"],
    }
    assert {key: measured("out")[key] for key in expected} == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("min_cell", [1, 5])
def test_one_extreme_value_does_not_overflow(min_cell):
    train("logistic")
    rows = NEW.assign(age=NEW["age"].mask(NEW.index == NEW["y"].idxmax(), 9_999_999))
    rows.to_csv("extreme.csv", index=False)
    rule = f"privacy.min_cell={min_cell}"
    assert main(["validate", "model", "extreme.csv", "--set", rule, "--out", "out"]) == 0
    with pytest.warns(UserWarning, match="age"):
        risks = wardsum.load_model("model").predict(rows)["risk"]
    assert_within_a_fifth_of_their_errors(measured("out"), rows["y"], risks)
    assert 0.2 < measured("out")["calibration_slope"] < 0.6


@pytest.mark.parametrize("patients", ["ring.toml", "cloud.toml", "all.csv"])
@pytest.mark.parametrize("model", ["rimarc", "naive-bayes", "logistic"])
def test_the_figures_are_those_of_its_predictions(model, patients):
    y, risks = NEW["y"], train(model, "validation.folds=5")["risk"]
    assert main(["validate", "model", patients, "--out", "out"]) == 0
    found = measured("out")
    line = sm.Logit(y, sm.add_constant(np.log(risks / (1 - risks)))).fit(disp=0)
    assert_within_a_fifth_of_their_errors(found, y, risks)
    assert found["calibration_slope"] == pytest.approx(
        line.params["risk"], abs=line.bse["risk"] / 5
    )
    assert wardsum.load_model("out") == wardsum.load_model("model")


def test_a_score_with_no_risk_is_only_ranked(capsys):
    scores = train("rimarc")["score"]
    assert main(["validate", "model", "ring.toml"]) == 0
    found = measured("runs/ring-validation")
    assert found["auc"] == pytest.approx(roc_auc_score(NEW["y"], scores), abs=2e-3)
    assert (found["calibration_slope"], found["net_benefit"]) == (None, [])
    assert "This model has no risk" in capsys.readouterr().out


@pytest.mark.parametrize("model", ["rimarc", "logistic"])
def test_the_page_and_the_terminal_show_each_site(model, capsys, tmp_path):
    train(model, "validation.folds=5")
    flags = ["--set", "validation.by_site=true", "--report", "--out", "out"]
    assert main(["validate", "model", "ring.toml", *flags]) == 0
    found, page = measured("out"), read_page((tmp_path / "out" / "report.html").read_text()).text
    assert f"{found['sites']['b']['auc']:.2f}" in capsys.readouterr().out
    assert f"Calibration slope {found['calibration_slope']:.2f}" in page
    assert "fitted elsewhere" in page
    assert "Held-out" not in page


def test_a_feature_that_the_baseline_cannot_show_is_not_said_to_be_left_out(capsys):
    train("logistic")
    NEW.assign(smoker=np.where(NEW.index < 3, "yes", "no")).to_csv("few.csv", index=False)
    rule = "--set=privacy.min_cell=5"
    assert main(["validate", "model", "few.csv", rule, "--report", "--out=out"]) == 0
    page = read_page(Path("out/report.html").read_text(encoding="utf-8")).text
    for text in (" ".join(capsys.readouterr().out.split()), page):
        assert "has no rows for smoker. This does not change the model." in text
    assert "on age, stage and smoker, fitted elsewhere" in page


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('features.stage.levels=["I", "II"]', "the model has the levels I, II and III"),
        ('features.age={ type = "category", levels = [1] }', "features.age: the model needs it"),
        ('outcome.positive="0"', "1 as positive"),
        ("privacy.epsilon=1", "takes no privacy.epsilon"),
    ],
)
def test_a_scenario_that_does_not_fit_the_model_is_refused(setting, cause, capsys):
    train("logistic")
    assert main(["validate", "model", "ring.toml", "--set", setting]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.slow
def test_a_cloud_does_not_answer_for_one_model_with_anothers_figures():
    for folder, settings in [("plain", []), ("shrunk", ["logistic.ridge=500"])]:
        risks = train("logistic", *settings)["risk"]
        flags = ["--state", "state", "--out", folder, "--allow-difference"]
        assert main(["validate", "model", "cloud.toml", *flags]) == 0
        assert_within_a_fifth_of_their_errors(measured(folder), NEW["y"], risks)
