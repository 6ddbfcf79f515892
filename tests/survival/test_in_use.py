"""A survival study from its files: the commands, each topology, TLS and the auditor."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from audits import QUICK, audit
from cohorts import EXACT, cohort, fit, write_study

import wardsum
from wardsum.cli import main
from wardsum.models.disclosure.opening import PassedCounts
from wardsum.models.disclosure.threshold import Count
from wardsum.models.questions.kinds import Total
from wardsum.models.survival import comparing, curves
from wardsum.models.survival.episodes import follow_up
from wardsum.report.run_files import RunFiles

PROSTATE = Path(__file__).parents[2] / "scenarios" / "prostate.toml"
OWN = ("coefficients", "curves", "log_rank", "proportional_hazards", "validation")


def small_study(folder, topology="star"):
    frame = cohort(150, sites="abc", unit=1 / 30)
    return write_study(folder, frame, topology=topology, horizon=20, curves="arm")


def test_run_report_predict_and_validate(tmp_path, capsys):
    out = tmp_path / "out"
    data = str(PROSTATE.parent / "data" / "prostate" / "prostate.csv")
    assert main(["run", str(PROSTATE), "--plaintext", "--report", f"--out={out}"]) == 0
    for text in (capsys.readouterr().out, (out / "report.html").read_text()):
        assert all(x in text for x in ("Hazard ratio", "not reached", "og-rank", "C within sites"))

    assert main(["predict", str(out), data]) == 0
    assert capsys.readouterr().out.split()[0] == "risk"
    again = [str(out), str(PROSTATE), "--plaintext", "--report", f"--out={tmp_path / 'again'}"]
    assert main(["validate", *again]) == 0
    found = json.loads((tmp_path / "again" / "result.json").read_text())["validation"]
    assert found["calibration_slope"] == pytest.approx(1, abs=0.15)


def test_the_score_card_gives_the_risk_by_the_horizon(tmp_path):
    features = {"stage": '{ type = "category", levels = ["I", "II", "III"] }'}
    result = fit(cohort(200), EXACT, features=features)
    result.save(tmp_path)
    card = RunFiles.read(tmp_path).card
    (item,) = card.items
    risks = result.model.predict(pd.DataFrame({"stage": item.values}))["risk"]
    read = [card.line_at(points).risk for (points,) in item.points]
    assert np.abs(read - risks).max() <= card.risk_error < 0.015


@pytest.mark.parametrize(
    ("topology", "transport"),
    [
        ("star", "memory"),
        pytest.param("star", "tls", marks=pytest.mark.slow),
        pytest.param("ring", "tls", marks=pytest.mark.slow),
        pytest.param("cloud", "tls", marks=pytest.mark.slow),
    ],
)
def test_the_result_is_that_of_the_pooled_files(tmp_path, topology, transport):
    study = small_study(tmp_path, topology)
    options = [f"--transport={transport}", "--set=validation.folds=2", f"--out={tmp_path / 'out'}"]
    assert main(["run", str(study), *options]) == 0
    pooled = wardsum.run(wardsum.load_scenario(study, ["validation.folds=2"]), plaintext=True)
    assert (tmp_path / "out" / "model.json").read_text() == pooled.model.to_json()
    found = json.loads((tmp_path / "out" / "result.json").read_text())
    assert [found[x] for x in OWN] == json.loads(json.dumps([pooled.summary[x] for x in OWN]))


def test_a_sole_owner_opens_no_curves_that_differ_from_earlier_ones_by_a_few_events(tmp_path):
    path = write_study(tmp_path, cohort(150, sites="a"), topology="cloud", horizon=300)
    state = tmp_path / "state"
    assert wardsum.run(path, state=state).summary["curves"]
    by_arm = wardsum.run(wardsum.load_scenario(path, ["cox.curves=arm"]), state=state).summary
    assert by_arm["curves"] == {}
    assert any(each.startswith("There are no curves, since") for each in by_arm["warnings"])


@pytest.mark.slow
@pytest.mark.parametrize("topology", ["star", "ring", "cloud"])
def test_the_audit_is_clean(tmp_path, topology):
    result = audit(small_study(tmp_path, topology), "validation.folds=2", checks=QUICK)
    assert result.verdict == "none-detected"


@pytest.mark.slow
def test_the_audit_catches_the_counts_at_each_time(tmp_path, monkeypatch):
    def in_the_plain_way(groups, timeline, *others):
        def events(site):
            return timeline.events(follow_up(site)).tolist()

        yield Total(PassedCounts(events, list(map(Count.at, range(len(timeline))))))
        return (yield from curves.find_curves(groups, timeline, *others))

    monkeypatch.setattr(comparing, "find_curves", in_the_plain_way)
    assert audit(small_study(tmp_path), checks=["Opened values"]).leaks


@pytest.mark.parametrize("change", ["outcome.times=[301]", "outcome.unit=cycles"])
def test_curves_at_other_times_need_consent_since_two_would_give_a_short_interval(tmp_path, change):
    path, state = write_study(tmp_path, cohort(300, sites="abc")), tmp_path / "state"
    first = wardsum.run(path, state=state).summary
    moved = wardsum.load_scenario(path, [change])
    second = wardsum.run(moved, state=state).summary
    assert (second["curves"], second["coefficients"]) == ({}, first["coefficients"])
    allowed = wardsum.run(moved, state=state, allow_difference=True).summary["curves"]
    assert allowed
    assert wardsum.run(moved, state=state).summary["curves"] == allowed


def test_a_horizon_a_day_later_is_too_close(tmp_path):
    path, state = write_study(tmp_path, cohort(300, sites="abc"), horizon=300), tmp_path / "state"
    wardsum.run(path, state=state)
    with pytest.raises(wardsum.Refused, match="their horizons are less than a tenth apart"):
        wardsum.run(wardsum.load_scenario(path, ["outcome.horizon=301"]), state=state)
