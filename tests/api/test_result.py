"""A result's text, its HTML, its data frames and its report."""

import sys
from html import escape

import pandas as pd
import pytest
from regressions import oracle, trial
from studies import hospitals, run_rows

import wardsum
from wardsum.api.frames import frame_of
from wardsum.cli import main
from wardsum.report.table import Cell, Table
from wardsum.scenario.mappings import as_toml

MARKUP = "<script>[bold]\x1b[2J:smile:"
ROWS = trial(300).assign(rare=lambda rows: (rows.index < 2).astype(int))
STUDY = {
    "model": "logistic",
    "topology": "star",
    "outcome": {"column": "died", "classes": [0, 1], "positive": 1},
    "features": {
        "arm": {"type": "category", "levels": ["P", "T"], "label": MARKUP},
        "age": {"type": "number"},
    },
    "parties": {"site": {"role": "hospital", "data": ROWS, "count": 3}},
}
PLAN = STUDY | {
    "name": MARKUP,
    "outcomes": {"rare": {"column": "rare", "classes": [0, 1], "positive": 1}},
    "analyses": {
        "crude": {"features": ["arm"], "label": MARKUP},
        "adjusted": {"features": ["arm", "age"]},
        "harms": {"outcome": "rare"},
    },
}


@pytest.fixture(scope="module")
def plan():
    return wardsum.run(PLAN, plaintext=True)


def test_it_prints_what_the_command_does(plan, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("rows.csv", index=False)
    parties = {"site": {"role": "hospital", "data": "rows.csv", "count": 3}}
    (tmp_path / "plan.toml").write_text(as_toml(PLAN | {"parties": parties}), encoding="utf-8")
    assert main(["run", "plan.toml", "--plaintext"]) == 0
    printed = [line.rstrip() for line in capsys.readouterr().out.splitlines()]
    assert isinstance(plan, wardsum.Result)
    assert str(plan).splitlines() == printed[:-1]  # which says where the files are
    assert "No result: " in str(plan)
    assert "\x1b" not in str(plan)


def test_one_analysis_prints_only_its_own_tables(plan):
    assert "age, per" in repr(plan.analyses["adjusted"])
    assert "age, per" not in repr(plan.analyses["crude"])


def test_a_notebook_gets_tables_in_which_users_text_is_text(plan):
    html = plan._repr_html_()
    ratio = plan.summary["analyses"]["crude"]["coefficients"]["arm=T"]["odds_ratio"]
    assert f">{ratio:.3f}</td>" in html
    assert html.count(escape("<script>")) >= 4  # the title, a heading and two tables
    assert "<script" not in html
    assert "\x1b" not in html


def test_the_frames_hold_the_estimates_as_numbers(plan):
    ratios = plan.tables["adjusted/odds-ratios"]
    expected = oracle(ROWS, "logistic", "died", ["intercept", "arm=T", "age"])
    assert list(ratios["SE"]) == pytest.approx(list(expected.bse), rel=0.005)
    assert ratios["Term"][1].startswith(MARKUP)
    assert plan.analyses["adjusted"].tables["odds-ratios"].equals(ratios)
    assert pd.api.types.is_numeric_dtype(plan.tables["adjusted/score-card"]["Points"])


def test_the_report_has_a_file_for_each_frame(tmp_path):
    result = wardsum.run(STUDY, plaintext=True)
    page = result.report(str(tmp_path / "run"))
    assert page == tmp_path / "run" / "report.html"
    assert wardsum.load_model(page.parent).to_json() == result.model.to_json()
    assert {file.stem for file in page.parent.glob("report/*.csv")} == result.tables.keys()
    saved = pd.read_csv(page.parent / "report" / "odds-ratios.csv").select_dtypes("number")
    pd.testing.assert_frame_equal(saved, result.tables["odds-ratios"].select_dtypes("number"))


def test_a_plans_report(plan, tmp_path):
    assert "analyses/adjusted/report.html" in plan.report(tmp_path).read_text(encoding="utf-8")


def test_each_researchers_tables_have_their_own_names():
    second = '[parties.other]\nrole = "researcher"\nrelease = "curve"'
    result = wardsum.Result.showing(run_rows(hospitals(20), topology="cloud", extra=second))
    assert {"weights", "2/weights"} <= result.tables.keys()
    assert "For other (curve)" in str(result)


def test_words_among_numbers_get_a_column_of_their_own():
    rows = [["007", Cell("1.5", 1.5)], ["8", "not reached"], ["9", ""]]
    frame = frame_of(Table.of("medians", "", ["Level", "Median"], rows))
    assert list(frame["Level"]) == ["007", "8", "9"]
    assert list(frame["Median"].fillna(0)) == [1.5, 0, 0]
    assert list(frame["Median: note"].fillna("")) == ["", "not reached", ""]


def test_without_pandas_it_prints_and_says_what_the_frames_need(plan, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert "Odds ratio" in str(plan)
    with pytest.raises(wardsum.InputError, match="pip install pandas"):
        _ = plan.tables
