"""Every kind of survival analysis in one plan: in private, audited, attacked, and on the page."""

import json

import numpy as np
import pandas as pd
import pytest
from audits import QUICK, assert_clean, audit, learned
from follow_ups import FEATURES, analysis, in_intervals, outcome, registry, run_all, summary_of
from plans import write_plan

from wardsum.cli import main
from wardsum.models import study
from wardsum.models.disclosure.opening import PassedCounts
from wardsum.models.disclosure.rule import PooledTable, rows_by_class
from wardsum.models.disclosure.threshold import Count
from wardsum.models.questions.kinds import Total

TOPOLOGIES = ["ring", "star", "cloud"]
SHORT = {"horizon": 45, "unit": "weeks", "entry": "start", "decimals": 0}
OUTCOMES = {
    "relapse": outcome(**SHORT),
    "death": outcome("death", ["relapse"], **SHORT),
    # Only two patients stay past `censor_at`, and nobody else is censored.
    "stay": {"column": "left", "classes": [0, 1], "positive": 1, "time": "days", "horizon": 10}
    | {"decimals": 0, "censor_at": 30},
}
PLAN = {
    "relapses": analysis("describe", curves="arm"),
    "deaths": analysis("describe", "arm", outcome="death", curves="arm"),
    "hazards": analysis("cox", strata="stage", validation={"folds": 2}),
    "incidence": analysis("fine-gray", outcome="death"),
    "stay": analysis("cox", outcome="stay", curves="arm"),
}
WITH_INTERVALS = {"treatment": analysis("cox", "arm", "treated", curves="treated")}


def in_weeks(frame):
    return frame.assign(start=frame["start"] // 14, time=np.ceil(frame["time"] / 14))


def small():
    frame = in_weeks(registry(240, sites="abc", late=0.4))
    days = np.random.default_rng(0).geometric(1 / 6, len(frame)).clip(max=25)
    return frame.assign(days=np.where(frame.index < 2, 40, days), left=1)


def figures(result):
    keys = ["classes", "coefficients", "curves", "log_rank", "proportional_hazards", "validation"]
    return {
        name: [each.model and each.model.to_json(), *map(each.summary.document().get, keys)]
        for name, each in result.analyses.items()
    }


@pytest.mark.parametrize(
    "topology", ["star", *(pytest.param(x, marks=pytest.mark.slow) for x in ("ring", "cloud"))]
)
def test_the_plan_gives_the_same_in_private(topology):
    private, clear = (
        run_all(small(), PLAN, OUTCOMES, topology=topology, private=each) for each in (True, False)
    )
    assert list(figures(private)) == list(PLAN)
    assert figures(private) == figures(clear)
    assert private.analyses["stay"].summary.classes_are_rounded
    assert all(private.analyses[x].summary.curves for x in ("relapses", "deaths", "stay"))


@pytest.mark.slow
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_the_plan_audits_clean(tmp_path, topology):
    plan = write_plan(tmp_path, small(), PLAN, outcomes=OUTCOMES, topology=topology)
    assert_clean(audit(plan, checks=QUICK))


@pytest.mark.slow
def test_intervals_of_follow_up_audit_clean(tmp_path):
    frame = in_intervals(registry(150, sites="abc", late=0.4))
    outcomes = {"relapse": outcome(entry="start", horizon=300, decimals=0)}
    settings = {"outcomes": outcomes, "features": FEATURES, "patient": "id"}
    assert_clean(audit(write_plan(tmp_path, frame, WITH_INTERVALS, **settings), checks=QUICK))


@pytest.mark.slow
def test_the_audit_catches_the_exact_number_of_a_few_censored_patients(tmp_path, monkeypatch):
    def exactly(schema, patients, privacy):
        sizes = yield Total(PassedCounts(rows_by_class, [Count.at(0), Count.at(1)]))
        return PooledTable.of_classes(schema, sizes, patients)

    monkeypatch.setattr(study, "open_rough_classes", exactly)
    plan = write_plan(tmp_path, small(), {"stay": PLAN["stay"]}, outcomes=OUTCOMES)
    assert "fewer than 5 patients" in learned(audit(plan, checks=["Opened values"]))


def test_the_page_names_what_is_compared_and_what_competes(tmp_path, capsys):
    features = {"arm": {"type": "category", "levels": ["P", "T"], "label": "Treatment"}}
    plan = write_plan(tmp_path, small(), PLAN, outcomes=OUTCOMES, features=features)
    out = tmp_path / "out"
    assert main(["run", str(plan), "--plaintext", "--report", f"--out={out}"]) == 0
    told = " ".join(capsys.readouterr().out.split())
    assert "log-rank test of the cause-specific hazards by Treatment" in told
    assert "Subdistribution hazard ratio" in told
    assert "1: about 235" in told
    page = "".join(each.read_text() for each in out.glob("analyses/*/report.html"))
    for words in [
        "At risk, by Treatment",
        "with “death” competing",
        "Dashed lines mark the median",
    ]:
        assert words in page

    model = out / "analyses" / "hazards"
    assert json.loads((model / "model.json").read_text())["format"] == 3
    assert main(["predict", str(model), str(tmp_path / "a.csv")]) == 0
    assert 0.2 < np.array(capsys.readouterr().out.split()[1:], dtype=float).mean() < 0.5


@pytest.mark.parametrize("cause", ["relapse", "death"])
def test_a_large_site_reads_no_few_events_of_either_cause_from_the_curves(cause):
    """Nobody is lost to follow-up, so that an incidence is a count of events over the patients."""
    frame = registry(1200, sites="a" * 14 + "bc").replace({"alive": "relapse"})
    frame = pd.concat([frame, registry(40, 1, "abc").assign(end="alive", time=5000)])
    declared = outcome(cause, {"relapse", "death"} - {cause})
    curves = summary_of(frame, analysis("describe", curves="arm"), declared)["curves"]
    for level, own in frame.groupby("arm"):
        points = curves[level]["points"]
        outside = own["time"][(own["end"] == cause) & (own["site"] != "a")]
        between = np.diff([0, *((outside <= each["time"]).sum() for each in points)])
        assert len(between) > 1
        assert not set(between) & {1, 2, 3, 4}
        # An outline's values are at least five events apart, so it counts none of these.
        heights = np.unique([0, *(each["incidence"] for each in curves[level]["outline"])])
        assert np.diff(heights).min() * len(own) >= 4.99
