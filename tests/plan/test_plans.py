"""A plan gives each analysis the result that statsmodels gives on that analysis's own patients."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from plans import (
    describe,
    lacking,
    linear,
    logistic,
    patients,
    plan_text,
    rows_of,
    run_plan,
    write_plan,
)
from regressions import assert_agrees, oracle
from studies import dealt

import wardsum
from wardsum.tables.reader import DataFile

EXACT = {"min_cell": 1}
PAPER = {
    "baseline": describe("stage", "sex", "age", "bmi"),
    "primary": logistic("arm"),
    "adjusted": logistic("arm", "stage", "age", "bmi", crude=True),
    "women": logistic("arm", where={"sex": ["F"]}),
    "middle-aged": linear("arm", "age", where={"age": {"from": 55, "below": 70}}),
    "weighed": linear("arm", complete=["bmi"]),
    "visits": {"model": "poisson", "outcome": "visits", "features": ["arm", "elderly"]},
}
ELDERLY = {"elderly": {"column": "age", "type": "category", "cuts": [65], "levels": ["no", "yes"]}}


@pytest.fixture(scope="module")
def frame():
    return lacking(patients(900), "bmi", slice(0, 120))


def assert_fits(lines, frame, model, outcome, *, exact):
    expected = oracle(frame, model, outcome, list(lines))
    for name, line in lines.items():
        assert_agrees(line, expected.params[name], expected.bse[name], exact=exact)


@pytest.mark.parametrize("exact", [True, False], ids=["min_cell=1", "default"])
def test_each_analysis_is_the_pooled_fit_of_its_own_sample(frame, exact):
    result = run_plan(frame, PAPER, features=ELDERLY, privacy=EXACT if exact else {})
    found = result.summary["analyses"]
    weighed = frame.dropna(subset="bmi")
    samples = {
        "primary": (frame, "logistic", "died"),
        "adjusted": (weighed, "logistic", "died"),
        "women": (frame[frame.sex == "F"], "logistic", "died"),
        "middle-aged": (frame[(frame.age >= 55) & (frame.age < 70)], "linear", "weight"),
        "weighed": (weighed, "linear", "weight"),
        "visits": (
            frame.assign(elderly=np.where(frame.age >= 65, "yes", "no")),
            "poisson",
            "visits",
        ),
    }
    assert list(found) == list(PAPER)
    for name, (own, model, outcome) in samples.items():
        assert found[name]["rows"] == len(own)
        assert_fits(found[name]["coefficients"], own, model, outcome, exact=exact)
    assert found["baseline"]["classes"] == frame.arm.value_counts().to_dict()

    crude = found["adjusted"]["crude"]
    for terms in (["arm=T"], ["stage=II", "stage=III"], ["age"], ["bmi"]):
        alone = oracle(weighed, "logistic", "died", ["intercept", *terms])
        for term in terms:
            assert_agrees(crude[term], alone.params[term], alone.bse[term], exact=exact)


def test_the_plan_of_the_manual_runs(frame):
    page = (Path(__file__).parents[2] / "docs" / "plans.md").read_text(encoding="utf-8")
    scenario = wardsum.parse_scenario(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    names = {"P": "placebo", "T": "drug", "F": "female", "M": "male", 0: "no", 1: "yes"}
    rows = frame.assign(
        rx=frame.arm.map(names), sex=frame.sex.map(names), died=frame.died.map(names)
    )
    result = wardsum.run(scenario, data=dealt(rows, scenario.holders), plaintext=True)
    assert list(rows_of(result).values()) == [900, 900, 900, (frame.sex == "F").sum()]


def test_a_range_is_in_the_columns_own_unit_whatever_its_transform(frame):
    analyses = {"older": logistic("arm", "age", where={"age": {"from": 65.4}})}
    result = run_plan(frame, analyses, features={"age": {"type": "number", "transform": "log"}})
    assert (frame.age == 65.4).any()
    assert rows_of(result) == {"older": (frame.age >= 65.4).sum()}


def test_each_outcome_has_its_own_patients():
    frame = lacking(lacking(patients(), "died", slice(0, 100)), "weight", slice(50, 250))
    frame = frame.astype({"died": "Int64"})
    with pytest.warns(UserWarning, match="no outcome"):
        result = run_plan(frame, {"death": logistic("arm"), "weight": linear("arm")})
    assert rows_of(result) == {"death": 700, "weight": 600}
    lines = result.summary["analyses"]["weight"]["coefficients"]
    assert_fits(lines, frame.dropna(subset="weight"), "linear", "weight", exact=False)


@pytest.mark.parametrize("repeats", ["first", "last"])
def test_each_outcome_keeps_its_own_row_of_a_patient_who_repeats(repeats, tmp_path):
    visits = [patients(400, seed).assign(id=range(400), site=patients(400).site) for seed in (1, 2)]
    visits = [lacking(x, y, slice(0, 150)) for x, y in zip(visits, ["died", "weight"], strict=True)]
    frame = pd.concat(visits, ignore_index=True).astype({"died": "Int64"})
    analyses = {"died": logistic("arm"), "weight": linear("arm")}
    plan = write_plan(tmp_path, frame, analyses, files={"id": "id", "repeats": repeats})
    found = wardsum.run(plan, plaintext=True).summary["analyses"]
    for name, analysis in analyses.items():
        own = frame.dropna(subset=name).drop_duplicates("id", keep=repeats).astype({name: float})
        assert found[name]["rows"] == 400
        assert [found[name]["left_out"][x] for x in ("no_outcome", "repeated")] == [150, 250]
        assert_fits(found[name]["coefficients"], own, analysis["model"], name, exact=False)


def test_a_level_that_where_leaves_out_is_no_level_of_that_analysis(frame):
    analyses = {"late": logistic("stage", where={"stage": ["II", "III"]}), "all": logistic("stage")}
    result = run_plan(frame, analyses)
    found = result.summary["analyses"]["late"]
    assert [x["label"] for x in found["baseline"]["stage"]["lines"] if x["label"]] == ["II", "III"]
    assert (list(found["coefficients"]), found["departures"]) == (["intercept", "stage=III"], [])
    assert_fits(found["coefficients"], frame[frame.stage != "I"], "logistic", "died", exact=False)
    risks = result.analyses["late"].model.predict({"stage": ["II", "III"]})["risk"]
    assert risks == pytest.approx(list(frame.groupby("stage").died.mean()[1:]), abs=0.002)


@pytest.mark.parametrize("private", [False, True])
def test_an_analysis_of_two_sites_patients_is_withheld(frame, private):
    frame = frame.assign(sex=frame.sex.where(frame.site.isin(["a", "b"]), "M"))
    result = run_plan(frame, {x: PAPER[x] for x in ("primary", "women")}, private=private)
    assert list(result.analyses) == ["primary"]
    assert "fewer than three sites" in result.withheld["women"]


SHORT = {name: PAPER[name] for name in ("baseline", "primary", "middle-aged")}


@pytest.mark.parametrize("topology", ["ring", "star", "cloud"])
def test_every_topology_gives_the_models_of_the_clear(frame, topology):
    private, clear = (run_plan(frame, SHORT, topology=topology, private=x) for x in (True, False))
    for name, answer in clear.analyses.items():
        assert private.analyses[name].summary.baseline == answer.summary.baseline
        assert private.analyses[name].model == answer.model


def test_one_owner_can_answer_a_plan_through_a_cloud():
    frame = patients(400, sites="a")
    result = run_plan(frame, SHORT, topology="cloud", private=True)
    lines = result.summary["analyses"]["primary"]["coefficients"]
    assert_fits(lines, frame, "logistic", "died", exact=False)


def test_the_papers_own_models_run_in_a_plan(frame):
    binned = {"age": {"type": "number", "cuts": [55, 65]}}
    analyses = {x: logistic("stage", "age", model=x) for x in ("rimarc", "naive-bayes")}
    together = run_plan(frame, analyses, features=binned, private=True)
    for name, analysis in analyses.items():
        alone = run_plan(frame, {name: analysis}, features=binned)
        assert together.analyses[name].model == alone.analyses[name].model is not None


def test_analyses_share_their_rounds(frame):
    def rounds(*names):
        result = run_plan(frame, {x: PAPER[x] for x in names}, private=True)
        return result.trace.rounds()

    assert rounds("baseline", "primary", "adjusted", "women", "weighed") < 1.5 * rounds("adjusted")


def test_each_file_is_read_once(frame, monkeypatch):
    opened, start = [], DataFile.__init__
    monkeypatch.setattr(DataFile, "__init__", lambda *args: (opened.append(1), start(*args))[1])
    run_plan(frame, PAPER, features=ELDERLY)
    assert len(opened) == frame.site.nunique()


@pytest.mark.parametrize("private", [False, True])
def test_an_analysis_with_no_estimate_does_not_stop_the_others(frame, private, tmp_path):
    analyses = {
        "nobody": logistic("arm", where={"age": {"from": 200}}),
        "separated": logistic("arm", "marker", outcome="heavy"),
        "primary": logistic("arm"),
    }
    result = run_plan(
        frame.assign(heavy=(frame.bmi.fillna(20) > 27).astype(int), marker=frame.bmi.fillna(20)),
        analyses,
        outcomes={"heavy": {"column": "heavy", "classes": ["0", "1"], "positive": "1"}},
        features={"marker": {"type": "number"}},
        private=private,
    )
    result.save(tmp_path)
    found = json.loads((tmp_path / "result.json").read_text(encoding="utf-8"))["analyses"]
    assert "no finite estimate for marker" in found["separated"]["withheld"]
    assert "no patient meets its where" in found["nobody"]["withheld"]
    assert found["primary"]["rows"] == 900
    assert [x.parent.name for x in tmp_path.rglob("model.json")] == ["primary"]
    assert wardsum.load_model(tmp_path / "analyses" / "primary") == result.analyses["primary"].model


def test_a_plan_with_no_result_at_all_is_refused_with_each_reason(frame):
    nobody = {"age": {"from": 200}}
    analyses = {"one": logistic("arm", where=nobody), "two": linear("arm", where=nobody)}
    with pytest.raises(wardsum.Refused, match=r"(?s)one: .*two: "):
        run_plan(frame, analyses)


def test_the_models_own_table_gives_each_analysis_its_defaults(frame):
    analyses = {"one": logistic("arm"), "two": logistic("arm", site="ignored")}
    found = run_plan(frame, analyses, logistic={"site": "adjusted"}).summary["analyses"]
    for name, site in [("one", "adjusted"), ("two", "ignored")]:
        terms = ["arm=T"] if site == "adjusted" else ["intercept", "arm=T"]
        expected = oracle(frame, "logistic", "died", terms, site=site)
        line = found[name]["coefficients"]["arm=T"]
        assert_agrees(line, expected.params["arm=T"], expected.bse["arm=T"], exact=False)
    assert found["one"]["coefficients"]["arm=T"] != found["two"]["coefficients"]["arm=T"]


@pytest.mark.parametrize(
    ("analyses", "keys", "message"),
    [
        ({}, {}, "give from 1 to 50"),
        ({f"a{at}": logistic("arm") for at in range(51)}, {}, "give from 1 to 50"),
        ({"../up": logistic("arm")}, {}, "name is up to 63 letters"),
        ({"a": logistic("arm"), "A": logistic("age")}, {}, "in other letter case"),
        ({"a": {"outcome": "died"}}, {}, r"analyses\.a\.model.* is missing"),
        ({"a": {"model": "logistic"}}, {}, r"analyses\.a\.outcome.* is missing"),
        ({"a": logistic("arm", outcome="dead")}, {}, r"analyses\.a\.outcome.*died"),
        ({"a": logistic("amr")}, {}, r"analyses\.a\.features.*arm"),
        ({"a": logistic()}, {}, r"analyses\.a\.features"),
        ({"a": logistic("arm", "arm")}, {}, "once"),
        ({"a": describe("arm")}, {}, "a column of its own outcome"),
        ({"a": logistic("arm", curves="arm")}, {}, r"analyses\.a\.curves"),
        ({"a": logistic("arm", interactions=[["arm", "sex"]])}, {}, r"interactions.*sex"),
        ({"a": logistic("arm", where={"sex": ["X"]})}, {}, r"where.*X"),
        ({"a": logistic("arm", where={"sex": {"from": 1}})}, {}, 'a category.*"F" and "M"'),
        ({"a": logistic("arm", where={"sex": []})}, {}, "where"),
        ({"a": logistic("arm", where={"age": {}})}, {}, "where"),
        ({"a": logistic("arm", where={"age": {"to": 5}})}, {}, "below"),
        ({"a": logistic("arm", where={"age": {"from": 70, "below": 60}})}, {}, "where"),
        ({"a": logistic("arm", complete=["height"])}, {}, r"complete.*height"),
        ({"a": linear("arm", model="logistic")}, {}, r"analyses\.a"),
        ({"a": logistic("arm")}, {"privacy": {"epsilon": 1}}, "epsilon"),
        ({"a": logistic("arm")}, {"variant": "paper"}, "variant: cannot be used with"),
        ({"a": logistic("arm")}, {"privacy": {"publish": ["age"]}}, "only a category"),
    ],
)
def test_a_wrong_plan_is_refused_with_its_key(analyses, keys, message):
    with pytest.raises(wardsum.ScenarioError, match=message):
        wardsum.parse_scenario(plan_text("abc", analyses, **keys))
