"""Clustered and ordinal studies as their users run them: privately, audited, and by command."""

import json

import pytest
from audits import QUICK, assert_clean, audit, learned
from plans import FEATURES as TRIAL_FEATURES
from plans import OUTCOMES as TRIAL_OUTCOMES
from plans import toml, write_plan
from visits import FEATURES, OUTCOMES, analysis, run_all, visits

import wardsum
from wardsum.cli import main
from wardsum.models.data import patients
from wardsum.models.regression import sandwich

TOPOLOGIES = ["ring", "star", "cloud"]
PLAN = {
    "table": analysis("describe", "arm", "stage", "age"),
    "by-patient": analysis("logistic", "died", "arm", "visit", validation={"folds": 2}),
    "by-site": analysis("poisson", "visits", "teaching"),
    "random": analysis("linear", "weight", "arm", site="random", validation={"by_site": True}),
    "by-ward": analysis("logistic", "died", "arm", random="ward"),
    "ordinal": analysis("ordinal", "grade", "arm", "age"),
}


def small():
    return visits(150, sites="abcdef", most=3)


def figures(result):
    """All that each analysis found, without how it was run."""
    keys = ["coefficients", "errors", "random", "aic", "profiles", "proportional_odds", "baseline"]
    return {
        name: [each.model and each.model.to_json(), *map(each.summary.document().get, keys)]
        for name, each in result.analyses.items()
    }


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_plan_of_them_all_gives_the_same_in_private(topology):
    private, clear = (
        run_all(small(), PLAN, topology=topology, patient="id", private=each)
        for each in (True, False)
    )
    assert list(figures(private)) == list(PLAN)
    assert figures(private) == figures(clear)
    assert private.comparisons == clear.comparisons
    assert private.comparisons["a/random"].profile.effect


@pytest.mark.slow
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_that_plan_audits_clean(tmp_path, topology):
    settings = {"features": FEATURES, "outcomes": OUTCOMES, "topology": topology, "patient": "id"}
    assert_clean(audit(write_plan(tmp_path, small(), PLAN, **settings), checks=QUICK))


def single_study(folder, frame, model, outcome, features, topology="star", **keys):
    """A scenario with no `[analyses]`, whose sites are those of one file."""
    frame.to_csv(folder / "rows.csv", index=False)
    holder = {"role": "owner" if topology == "cloud" else "hospital", "data": "rows.csv"}
    parties = {"site": holder | ({"split_by": "site"} if frame["site"].nunique() > 1 else {})}
    parties |= {x: {"role": x} for x in ("cloud", "researcher") if topology == "cloud"}
    tables = {
        "model": model,
        "topology": topology,
        "key_bits": 512,
        "insecure_keys": True,
        "outcome": (TRIAL_OUTCOMES | OUTCOMES)[outcome],
        "features": {name: (TRIAL_FEATURES | FEATURES)[name] for name in features},
        "parties": parties,
    }
    path = folder / "study.toml"
    path.write_text("".join(f"{key} = {toml(x)}\n" for key, x in (tables | keys).items()))
    return path


@pytest.mark.parametrize(("sites", "topology"), [("abc", "star"), ("abc", "cloud"), ("a", "cloud")])
@pytest.mark.parametrize(("model", "keys"), [("ordinal", {}), ("describe", {"patient": "id"})])
def test_a_study_by_itself_runs_and_audits_clean(tmp_path, sites, topology, model, keys):
    frame = visits(120, sites=sites, most=2)
    if model == "ordinal":  # so that a class is joined
        frame = frame.drop(frame.index[frame["grade"] == 2][3:])
    outcome = "grade" if model == "ordinal" else "died"
    path = single_study(tmp_path, frame, model, outcome, ["arm", "age"], topology, **keys)
    found = wardsum.run(path).summary
    assert found["patients"] == (120 if keys else len(frame))
    assert found["baseline"] == wardsum.run(path, plaintext=True).summary["baseline"]
    assert_clean(audit(path, checks=QUICK))


def test_the_auditor_finds_a_level_of_two_patients_that_was_counted_by_rows(tmp_path, monkeypatch):
    frame = visits(120, sites="abc", most=2).assign(rare=0)
    frame.loc[:23, ["site", "id", "rare"]] = [["a", 900, 1], ["b", 900, 1]] * 12
    frame.loc[:23, "died"] = [0] * 12 + [1] * 12
    path = single_study(tmp_path, frame, "logistic", "died", ["rare", "age"], patient="id")
    assert_clean(audit(path, checks=["Opened values"]))
    monkeypatch.setattr(
        patients.RowCounts, "patients_in", lambda rows, x: sum(rows[at] for at in x)
    )
    found = learned(audit(path, checks=["Opened values"]))
    assert "keeps apart the 2 patients with 1 for rare" in found


def test_the_auditor_finds_a_jackknife_that_opens_one_sites_own_move(tmp_path, monkeypatch):
    path = single_study(tmp_path, small(), "logistic", "died", ["teaching"])
    assert_clean(audit(path, checks=["Opened values"]))
    stack = sandwich.stack
    monkeypatch.setattr(sandwich, "stack", lambda parts: stack(parts[:2]))
    assert "depends on that site's name" in learned(audit(path, checks=["Opened values"]))


def test_a_full_trace_has_no_identifier_or_hash_of_one(tmp_path):
    frame = visits(60, sites="abc", most=2).assign(id=lambda x: x["id"] + 73_500_000)
    path = single_study(tmp_path, frame, "describe", "died", ["arm"], patient="id")
    held = wardsum.run(path, full_trace=True).trace.held
    codes = [x for each in held if each.label == "identifiers" for x in each.value["id"]]
    assert len(codes) == len(frame)
    assert max(codes) < 60


def told_by(capsys, *arguments):
    assert not main(list(map(str, arguments)))
    printed = capsys.readouterr()
    return " ".join((printed.out + printed.err).split())


@pytest.mark.parametrize("keys", [{}, {"logistic": {"cluster": "id"}}])
def test_check_and_init_name_the_key_when_an_identifier_repeats(tmp_path, capsys, keys):
    path = single_study(tmp_path, small(), "logistic", "died", ["arm"], **keys)
    assert 'set patient = "id" to analyse all their rows' in told_by(capsys, "check", path)
    checked = told_by(capsys, "check", path, "--set", "patient=id")
    assert "repeats" not in checked
    assert "with errors clustered by id" in checked
    arguments = [tmp_path / "rows.csv", "--outcome", "died"]
    assert 'patient = "id"' in told_by(capsys, "init", *arguments)


def test_init_drafts_an_ordinal_study_that_keeps_a_small_class(tmp_path, capsys):
    frame = visits(200, most=1, sites="abc")[["site", "arm", "grade"]]
    frame = frame.drop(frame.index[frame["grade"] == 2][6:])
    frame.to_csv(tmp_path / "rows.csv", index=False)
    assert not main(["init", str(tmp_path / "rows.csv"), "--outcome=grade", "--model=ordinal"])
    found = wardsum.run(wardsum.parse_scenario(capsys.readouterr().out), plaintext=True).summary
    assert (found["rows"], list(found["classes"])) == (len(frame), ["0", "1 or 2", "3"])


def test_the_terminal_and_the_page_show_an_estimate_that_has_no_error(tmp_path, capsys):
    frame = visits(300, sites="abcd")
    path = single_study(tmp_path, frame, "logistic", "died", ["teaching", "arm"], patient="id")
    printed = told_by(capsys, "run", path, "--plaintext", "--report", "--out", tmp_path / "out")
    lines = json.loads((tmp_path / "out" / "result.json").read_text())["coefficients"]
    page = (tmp_path / "out" / "report.html").read_text()
    for text in (printed, page):
        assert f"{len(frame)} rows of 300 patients" in text
        assert f"{lines['teaching=1']['odds_ratio']:#.3g}" in text
        assert "too few sites" in text
        assert "{:#.3g} to {:#.3g}".format(*lines["arm=T"]["interval"]) in text
