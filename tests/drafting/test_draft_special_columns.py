"""What `init` makes of a site, a time, an arm and CDISC's columns, with and without being told."""

import tomllib

import cohorts
import numpy as np
import pandas as pd
import pytest
from regressions import assert_agrees, trial

import wardsum
from wardsum.cli import main


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    """Drafts study.toml for a frame. Returns its keys, and what the terminal was told."""
    monkeypatch.chdir(tmp_path)

    def draft(frame, *options, status=0):
        frame.to_csv("data.csv", index=False)
        assert main(["init", "data.csv", *options]) == status
        text, told = capsys.readouterr()
        (tmp_path / "study.toml").write_text(text, encoding="utf-8")
        return tomllib.loads(text), told

    return draft


def result():
    return wardsum.run("study.toml", plaintext=True).summary


def adtte():
    frame = cohorts.cohort(400)
    arm = frame["arm"].map({"T": "Drug 10 mg", "P": "Placebo"})
    censoring = 1 + (frame.index % 3 == 0) + 2 * (frame.index == frame["died"].idxmin())
    columns = {
        "STUDYID": "X01",
        "USUBJID": [f"X01-{at}" for at in frame.index],
        "SITEID": frame["site"].map({"a": 701, "b": 702, "c": 710, "d": 718}),
        "TRTA": arm,
        "TRT01PN": np.int8(frame["arm"] == "T"),
        "TRT01P": arm,
        "AGE": frame["age"],
        "PARAMCD": "OS",
        "AVAL": frame["time"],
        "AVALU": "DAYS",
        "CNSR": np.where(frame["died"], 0, censoring),
        "EVNTDESC": np.where(frame["died"], "Death", "Alive"),
    }
    return frame, pd.DataFrame(columns)


def test_cdisc_names_give_cox_regression_against_placebo(init):
    frame, table = adtte()
    keys, _ = init(table, "--outcome=CNSR")
    assert (keys["model"], list(keys["features"])) == ("cox", ["TRT01P", "AGE"])
    assert (keys["outcome"]["time"], keys["outcome"]["unit"]) == ("AVAL", "days")
    summary, expected = result(), cohorts.oracle(frame, ["arm=T", "age"])
    assert summary["rows"] == 400
    assert_agrees(summary["coefficients"]["TRT01P=Drug 10 mg"], *expected.loc["arm=T"], exact=False)


def test_a_cnsr_of_0_is_the_event_for_any_model(init):
    frame, table = adtte()
    keys, _ = init(table, "--outcome=CNSR", "--model=logistic")
    assert "AVAL" not in keys["features"]
    summary = result()
    assert summary["classes"][summary["positive"]] == frame["died"].sum()


def test_two_endpoints_do_not_run_as_one(init):
    _, table = adtte()
    _, told = init(pd.concat([table, table.assign(PARAMCD="PFS")]), "--outcome=CNSR")
    assert '"USUBJID" repeats, and "PARAMCD" names several endpoints' in told
    with pytest.raises(wardsum.InputError, match="would count twice"):
        result()


@pytest.mark.parametrize("centres", ["ab", "abcd"])
@pytest.mark.parametrize("visits", [1, 3])
def test_identifiers_that_start_again_in_each_centre_lose_nobody(init, centres, visits):
    frame = trial(300, sites=centres)[["site", "arm", "died"]].rename(columns={"site": "Centre"})
    frame["id"] = frame.groupby("Centre").cumcount() + 1
    init(pd.concat([frame] * visits), "--outcome=died")
    summary = result()
    assert (summary["rows"], summary["left_out"].get("repeated", 0)) == (300, 300 * (visits - 1))


def test_codes_of_hospitals_are_sites_and_no_number(init):
    frame = trial(600)[["arm", "died"]].assign(hospital=30_001 + np.arange(600) % 14 * 3)
    frame = frame.astype({"hospital": object})
    frame.loc[5, "hospital"] = "NA"
    keys, told = init(frame, "--outcome=died")
    assert (list(keys["features"]), keys["parties"]["hospital"]["split_by"]) == (
        ["arm"],
        "hospital",
    )
    assert '"hospital" looks like each patient\'s site' in told
    assert (result()["rows"], len(result()["parties"])) == (600, 15)
    assert "hospital" in init(frame, "--outcome=died", "--site", "")[0]["features"]
    keys, told = init(frame.rename(columns={"hospital": "q"}), "--outcome=died", "--site=Q")
    assert keys["parties"]["hospital"]["split_by"] == "q"
    assert "looks like" not in told


def test_each_status_gets_its_own_time_and_no_time_is_a_feature(init):
    frame = cohorts.cohort(300).rename(columns={"time": "days"})
    frame = frame.assign(days_to_relapse=frame["days"] // 2, relapsed=frame["died"])
    for outcome, time in [("died", "days"), ("relapsed", "days_to_relapse")]:
        keys, told = init(frame, f"--outcome={outcome}")
        assert keys["outcome"]["time"] == time
        assert f'"{time}" looks like the time of follow-up' in told
        assert not any(name.startswith("days") for name in keys["features"])
    keys, _ = init(frame, "--outcome=died", "--model=logistic")
    assert (keys["model"], list(keys["features"])) == (
        "logistic",
        ["arm", "stage", "age", "relapsed"],
    )


@pytest.mark.parametrize(
    "name", ["overall_survival_months", "SurvTime", "n_days_to_death", "last follow-up", "futime"]
)
def test_a_time_is_known_by_words_anywhere_in_its_name(init, name):
    keys, _ = init(cohorts.cohort(300).rename(columns={"time": name}), "--outcome=died")
    assert (keys["model"], keys["outcome"]["time"]) == ("cox", name)


def test_a_status_with_three_values_is_survival(init):
    frame = cohorts.cohort(300).rename(columns={"time": "months"})
    frame["end"] = np.where(frame.pop("died"), "death", ["lost", "transplant"] * 150)
    keys, told = init(frame, "--outcome=end")
    assert (keys["model"], keys["outcome"]["positive"]) == ("cox", "death")
    assert keys["outcome"]["competing"] == ["transplant"]
    assert "Check outcome.competing" in told
    assert result()["classes"]["death"] == (frame["end"] == "death").sum()


def test_a_column_that_starts_the_follow_up_is_pointed_out(init):
    frame = cohorts.cohort(300)
    _, told = init(frame.assign(tstart=frame["time"] // 2), "--outcome=died")
    assert '"tstart" looks like the start of each row\'s follow-up' in " ".join(told.split())


@pytest.mark.parametrize(
    ("options", "model", "outcome"),
    [
        (["--outcome=died", "--time=years"], "cox", {"time": "years"}),
        (["--outcome=visits", "--time=years"], "poisson", {"exposure": "years"}),
        (["--outcome=few", "--model=poisson"], "poisson", {"type": "number"}),
        (["--outcome=died", "--model=poisson"], "poisson", {"positive": 1}),
        (["--outcome=stage", "--model=logistic"], "logistic", {"classes": ["I", "II", "III"]}),
        (["--outcome=arm", "--model=describe"], "describe", {"classes": ["P", "T"]}),
        (["--outcome=died", "--time", ""], "logistic", {"positive": 1}),
    ],
)
def test_what_it_is_told_gives_a_draft_that_runs(init, options, model, outcome):
    frame = trial(400).assign(few=np.arange(400) % 5)
    keys, _ = init(frame, *options)
    assert keys["model"] == result()["model"] == model
    assert keys["outcome"].items() >= outcome.items()


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        (["--outcome=died", "--model=coxph"], "--model takes one of"),
        (["--outcome=died", "--model=cox"], "name it with --time"),
        (["--outcome=died", "--time=Agee"], 'no column "Agee".*did you mean "age"'),
        (["--outcome=died", "--time=arm"], "does not hold numbers"),
        (["--outcome=died", "--time=age", "--model=logistic"], "takes no --time"),
        (["--outcome=died", "--site=ward"], '--site: it has no column "ward"'),
        (["--outcome=age", "--model=logistic"], "needs an outcome with classes"),
        (["--outcome=age", "--time=weight"], "is taken for a measurement"),
    ],
)
def test_what_contradicts_the_file_is_refused(init, options, problem):
    _, told = init(trial(200).drop(columns="years"), *options, status=2)
    assert pd.Series([told]).str.contains(problem).all()
