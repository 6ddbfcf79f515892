"""No false alarms from any family, of which the auditor knows none."""

import json

import cohorts
import numpy as np
import pytest
from audits import QUICK, assert_clean, audit, cohort_study, learned
from studies import cohort, dealt

import wardsum
from wardsum.audit.findings import READER
from wardsum.cli import main
from wardsum.models.validation import figures

NUMBER = 'outcome={column="y", type="number"}'
BY_SITE = "validation={folds=2, by_site=true}"


def patients(model):
    frame = cohort(240)
    frame.loc[:7, "stage"] = ""
    source = np.random.default_rng(1)
    if model == "linear":
        frame["y"] = source.normal(frame["age"] / 10 + frame["y"]).round(2)
    if model == "poisson":
        frame["y"] = source.poisson(1 + frame["y"])
    return frame


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("model", "topology", "names", "overrides"),
    [
        slow("logistic", "cloud", "abc", []),
        slow("logistic", "star", "abcd", [BY_SITE]),
        slow("logistic", "cloud", "a", ["validation.folds=2"]),
        slow("logistic", "ring", "abc", ["logistic.site=adjusted", "logistic.se=robust"]),
        slow("logistic", "ring", "abc", ["privacy.min_cell=1", "validation.folds=2"]),
        ("linear", "ring", "abc", [NUMBER, "linear.site=adjusted"]),
        slow("linear", "star", "abc", [NUMBER, 'features.age={type="number", knots=4}']),
        slow("linear", "ring", "abc", [NUMBER, "validation.folds=2"]),
        slow("poisson", "cloud", "abc", [NUMBER, "validation.folds=2"]),
        slow("poisson", "star", "abc", [NUMBER, 'poisson.interactions=[["age", "smoker"]]']),
        ("describe", "cloud", "abc", []),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else value,
)
def test_a_family_is_clean(tmp_path, model, topology, names, overrides):
    path = cohort_study(tmp_path, patients(model), names, model=model, topology=topology)
    result = audit(path, *overrides, checks=QUICK)
    assert_clean(result)
    assert not any("no model" in note for note in result.notes)


def test_a_refit_without_a_site_tells_nothing_of_a_term_that_it_holds_fixed(tmp_path):
    """Four patients outside site a have no stage."""
    frame = cohort(180)
    frame.loc[[0, 3, 6, 1, 2, 4, 5], "stage"] = ""
    path = cohort_study(tmp_path, frame, model="linear")
    assert_clean(audit(path, "linear.missing=indicator", BY_SITE, checks=["Opened values"]))


def test_a_site_of_one_patient_is_counted_among_the_intercepts(tmp_path):
    frame = patients("linear")
    path = cohort_study(tmp_path, dealt(frame[1:]) | {"d": frame[:1]}, model="linear")
    overrides = [NUMBER, "linear.site=adjusted", "linear.missing=indicator"]
    assert_clean(audit(path, *overrides, checks=["Opened values"]))


@pytest.mark.slow
@pytest.mark.parametrize("topology", ["star", "cloud"])
def test_a_time_to_an_event_is_clean(tmp_path, topology):
    frame = cohorts.cohort(240, sites="abc")
    path = cohorts.write_study(tmp_path, frame, topology=topology, curves="arm")
    result = audit(path, "validation.folds=2", checks=QUICK)
    assert_clean(result)
    assert not any("no model" in note for note in result.notes)


@pytest.mark.slow
def test_every_check_is_silent_on_an_outcome_that_is_a_number(tmp_path):
    path = cohort_study(tmp_path, patients("linear"), model="linear", topology="cloud")
    assert_clean(audit(path, NUMBER))


@pytest.mark.slow
def test_validating_a_finished_model(monkeypatch, tmp_path):
    fitting = cohort_study(tmp_path / "old", cohort(240, seed=1))
    model = wardsum.run(fitting, plaintext=True).model
    path = cohort_study(tmp_path, cohort(150))
    result = audit(path, checks=QUICK, model=model)
    assert_clean(result)
    assert "rounded figures" in result.declared["a",]

    monkeypatch.setattr(figures, "round_step", lambda most: 1e-9)
    assert "validating on too fine" in learned(audit(path, checks=["Opened values"], model=model))


@pytest.mark.slow
def test_a_reader_has_the_files_in_a_runs_folder(tmp_path, capsys):
    path = cohort_study(tmp_path, cohort(150), model="naive-bayes")
    wardsum.run(path, full_trace=True).save(tmp_path / "run")
    result = audit(tmp_path / "run", checks=QUICK)
    assert_clean(result)
    assert [each for each in result.declared if READER in each] == [
        (READER,),
        *((READER, name) for name in "abc"),
    ]

    file = tmp_path / "run" / "model.json"
    model = json.loads(file.read_text())
    model["features"][0]["mean"] = cohort(150)["age"].mean()
    file.write_text(json.dumps(model))
    assert main(["audit", str(tmp_path / "run"), "--coalition", "reader"]) == 1
    assert "Leak to (reader): The exact mean of age" in capsys.readouterr().out
