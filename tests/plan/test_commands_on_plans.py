"""`check`, `run`, `report`, `predict` and `audit` on a plan."""

import json
from pathlib import Path

import pytest
from audits import QUICK, assert_clean, audit, learned
from page_reader import read_page
from plans import describe, lacking, linear, logistic, patients, write_plan

import wardsum
from wardsum.cli import main
from wardsum.models.disclosure.differencing.review import Review

PLAN = {
    "baseline": describe("stage", "age"),
    "primary": logistic("arm", label="The <b>main</b> result"),
    "adjusted": logistic("arm", "age", "bmi", crude=True),
    "women": linear("arm", where={"sex": ["F"]}),
}
TOO_CLOSE = {"all": logistic("arm"), "most": logistic("arm", where={"age": {"from": 38}})}


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    """Runs wardsum in the test's folder. Gives its status, and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        status = main(list(map(str, arguments)))
        return status, " ".join("".join(capsys.readouterr()).split())

    return command


@pytest.fixture
def frame():
    """Two patients lack a body mass index, and just one is under 38."""
    frame = lacking(patients(450, sites="abc"), "bmi", [3, 4])
    youngest = frame.index == frame.index[frame.site == "b"][5]
    return frame.assign(age=frame.age.clip(lower=40).mask(youngest, 37))


def test_check_gives_each_analysis_in_a_sentence_with_what_it_releases(command, frame, tmp_path):
    status, said = command("check", write_plan(tmp_path, frame, PLAN, privacy={"publish": ["arm"]}))
    assert status == 0
    for sentence in [
        "Baseline table of stage and age, by arm.",
        "Logistic regression of died on arm, age and bmi, and on each feature alone.",
        "Linear regression of weight on arm, in the patients whose sex is F.",
        "The sites publish the results by arm in full",
    ]:
        assert sentence in said
    assert said.count("It releases:") == 4
    assert said.count("the events in each level of arm, however few") == 3


def test_check_with_every_file_says_what_the_run_will_do(command, frame, tmp_path):
    _, said = command("check", write_plan(tmp_path, frame, PLAN))
    assert "primary will say: Any patients who lack a value of bmi were left out" in said
    _, said = command("check", write_plan(tmp_path, frame, TOO_CLOSE))
    assert "the run will stop" in said
    assert "site: all and most: they differ by a few patients" in said


def test_check_at_one_site_says_what_that_site_can_know(command, frame, tmp_path):
    plan = write_plan(tmp_path, frame, TOO_CLOSE)
    assert "At b alone, all and most are too close" in command("check", plan, "--party", "b")[1]
    assert "too close" not in command("check", plan, "--party", "a")[1]


def test_check_at_one_site_compares_with_its_earlier_studies(command, frame, tmp_path):
    def check(frame, analyses):
        plan = write_plan(tmp_path, frame, analyses)
        return command("check", plan, "--party", "b", "--state", "state")[1]

    first = {"all": TOO_CLOSE["all"]}
    assert command("run", write_plan(tmp_path, frame, first), "--state", "state")[0] == 0
    assert "too close" not in check(frame, first)
    assert "all in the earlier study" in check(frame, {"most": TOO_CLOSE["most"]})
    assert "the run will stop" in command("check", "plan.toml", "--state", "state")[1]
    assert "b's data has changed" in check(frame.assign(died=1 - frame.died), first)


def test_a_plan_that_is_too_close_exits_2_until_the_sites_consent(command, frame, tmp_path):
    plan = write_plan(tmp_path, frame, TOO_CLOSE)
    status, said = command("run", plan, "--out", "out")
    assert (status, Path("out/result.json").exists()) == (2, False)
    assert "--allow-difference" in said
    assert command("run", plan, "--out", "out", "--allow-difference")[0] == 0


def test_a_plans_files_report_and_models(command, frame, tmp_path):
    plan = write_plan(
        tmp_path, frame, PLAN | {"nobody": linear("arm", where={"age": {"from": 200}})}
    )
    status, said = command("run", plan, "--out", "out", "--plaintext", "--report")
    assert status == 0
    found = json.loads(Path("out/result.json").read_text(encoding="utf-8"))["analyses"]
    assert found["nobody"]["withheld"] in said
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "The <b>main</b> result" in read_page(page).text
    Path("out/report.html").unlink()
    assert command("report", "out")[0] == 0
    assert Path("out/report.html").read_text(encoding="utf-8") == page
    assert command("predict", "out/analyses/adjusted", "a.csv")[0] == 0
    status, said = command("predict", "out", "a.csv")
    assert status == 2
    assert "adjusted" in said

    # A later run in the same folder leaves nothing of the analyses that it does not have.
    later = write_plan(tmp_path, frame, {"primary": PLAN["primary"]})
    assert command("run", later, "--out", "out", "--plaintext")[0] == 0
    assert [each.name for each in Path("out/analyses").iterdir()] == ["primary"]


@pytest.mark.slow
@pytest.mark.parametrize("topology", ["star", "cloud"])
def test_a_process_for_each_party_gives_the_same_models(command, frame, tmp_path, topology):
    plan = write_plan(tmp_path, frame, PLAN, topology=topology)
    assert command("run", plan, "--out", "tls", "--transport", "tls")[0] == 0
    assert command("run", plan, "--out", "clear", "--plaintext")[0] == 0
    over_tls, clear = (
        {path.parent.name: path.read_bytes() for path in Path(run).glob("analyses/*/model.json")}
        for run in ("tls", "clear")
    )
    assert over_tls == clear
    assert clear.keys() == {"primary", "adjusted", "women"}


@pytest.mark.slow
@pytest.mark.parametrize("topology", ["ring", "star", "cloud"])
def test_a_plan_audits_clean(frame, tmp_path, topology):
    assert_clean(audit(write_plan(tmp_path, frame, PLAN, topology=topology), checks=QUICK))


def test_a_second_study_audits_clean_from_its_trace(frame, tmp_path):
    for name in ("primary", "women"):
        scenario = wardsum.load_scenario(write_plan(tmp_path, frame, {name: PLAN[name]}))
        wardsum.run(scenario, state=tmp_path / "state", full_trace=True).save(tmp_path / "out")
    assert_clean(audit(tmp_path / "out", checks=QUICK))


def test_the_auditor_finds_two_analyses_that_were_not_compared(frame, tmp_path, monkeypatch):
    def no_conflicts(self, analyses):
        yield from ()
        return []

    monkeypatch.setattr(Review, "_conflicts", no_conflicts)
    assert "all and most" in learned(audit(write_plan(tmp_path, frame, TOO_CLOSE), checks=QUICK))
