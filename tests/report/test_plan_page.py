"""A plan's first page, against the patients' rows and against each analysis's own result."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from page_reader import read_page
from plans import describe, lacking, linear, logistic, patients, run_plan

import wardsum
from wardsum.report import plots, sections
from wardsum.report.parts import Plot, Section
from wardsum.report.run_page import write_report
from wardsum.report.table import Table

SCENARIOS = Path(__file__).parents[2] / "scenarios"


class Written:
    """A plan's first page, and the files beside it."""

    def __init__(self, result, folder):
        result.save(folder)
        self.folder = folder
        self.analyses = result.summary["analyses"]
        self.html = write_report(folder).read_text(encoding="utf-8")
        self.page = read_page(self.html)
        self.titles = re.findall("<h2>(.*?)</h2>", self.html)
        self.methods = (folder / "report" / "methods.txt").read_text(encoding="utf-8")

    def table(self, name):
        return pd.read_csv(self.folder / "report" / f"{name}.csv")

    def has(self, file):
        return f'href="report/{file}"' in self.html


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    result = wardsum.run(SCENARIOS / "indomethacin-paper.toml", plaintext=True)
    return Written(result, tmp_path_factory.mktemp("paper"))


def test_it_has_a_papers_order_and_every_link_leads_to_a_file(paper):
    assert paper.titles[:4] == [
        "The patients",
        "The main result",
        "The models",
        "Subgroups and sensitivity analyses",
    ]
    assert paper.titles.count("Methods, for a manuscript") == 1
    parts = re.findall(r'<(?:div|figure) id="([^"]+)"', paper.html)
    assert parts[:4] == ["flow-figure", "baseline.baseline", "primary.events", "adjusted.crude"]
    assert len(parts) == len(set(parts))
    links = set(re.findall(r'href="([^#"]+)"', paper.html))
    assert links >= {f"analyses/{name}/report.html" for name in paper.analyses}
    assert all((paper.folder / each).is_file() for each in links)


def test_the_flow_and_the_events_by_arm_are_those_of_the_files(paper):
    rows = pd.concat(map(pd.read_csv, SCENARIOS.glob("data/indomethacin/*.csv")))
    women = (rows.gender == "1_female").sum()
    assert f"{len(rows)} rows in the files of 4 sites" in paper.page.text
    assert f"{women} patients They are those whose Sex is female." in paper.page.text
    assert f"Left out: {len(rows) - women} for not being in the subgroup." in paper.page.text
    arms = (rows.outcome == "1_yes").groupby(rows.rx)
    table = paper.table("primary.events")
    assert list(table.Patients) == list(arms.size())
    assert list(table["Events: n"]) == list(arms.sum())
    placebo, treated = arms.mean()
    assert table["Risk ratio"][0] == "reference"
    assert float(table["Risk ratio"][1]) == pytest.approx(treated / placebo, abs=0.005)


def test_crude_estimates_stand_beside_the_adjusted_ones(paper):
    found, table = paper.analyses["adjusted"], paper.table("adjusted.crude")
    for key, heading in [("crude", "Crude"), ("coefficients", "Adjusted")]:
        line = found[key]["pep=yes"]
        shown = table.filter(like=f"{heading} odds ratio").iloc[-1]
        assert list(shown) == pytest.approx([line["odds_ratio"], *line["interval"]])
    assert "Both are adjusted for site." in paper.page.text
    assert not paper.has("adjusted.odds-ratios.csv")


def test_one_forest_has_the_treatments_effect_in_every_analysis_but_the_prediction(paper):
    found, table = paper.analyses, paper.table("forest")
    primary, adjusted, women = (
        found[name]["coefficients"]["rx=indomethacin"] for name in ("primary", "adjusted", "women")
    )
    lines = [primary, adjusted, *found["by-risk"]["subgroups"]["rx:high_risk"], women]
    assert list(table.Ratio) == pytest.approx([np.exp(each["estimate"]) for each in lines])
    assert list(table.Subgroup[2:]) == ["lower", "higher", "Sex: female"]
    assert table.Patients[2] + table.Patients[3] == found["by-risk"]["rows"]
    assert [("risk ratio" in x, "odds ratio" in x) for x in table.Analysis[:2]] == [(1, 0), (0, 1)]
    p = found["by-risk"]["tests"]["rx:high_risk"]["p"]
    assert list(table["p for interaction"].dropna()) == pytest.approx([p])

    # Each interval is drawn where it lies, on the line of its printed figures.
    svg = (paper.folder / "report" / "forest.svg").read_text(encoding="utf-8")
    drawn = re.findall(r'd="M ([\d.]+) ([\d.]+)\s+L ([\d.]+) \2\s+"[^>]*stroke: #145c74', svg)
    lows, heights, highs = np.array(drawn, dtype=float).T
    ends = np.log([each["interval"] for each in lines]).T.ravel()
    assert np.corrcoef([*lows, *highs], ends)[0, 1] == pytest.approx(1)
    printed = re.findall(r'y="([\d.]+)"[^>]*>([\d.]+) \([\d.]+ to', svg)
    text_heights, ratios = np.array(printed, dtype=float).T
    assert list(text_heights) == pytest.approx(list(heights), abs=5)
    assert list(ratios) == pytest.approx(list(table.Ratio), abs=0.001)


def test_the_test_of_all_a_treatments_terms_is_told_from_that_of_its_own(paper):
    tests = paper.analyses["by-risk"]["tests"]
    shown = {row[0]: row[-1] for row in paper.page.rows}
    assert shown["Treatment: all its terms, with interactions"] == f"{tests['rx overall']['p']:.3f}"
    assert shown["Treatment: only where Clinical risk is lower"] == f"{tests['rx']['p']:.3f}"


def test_the_methods_say_what_is_shared_once_and_the_rest_of_its_own_analysis(paper):
    blocks = paper.methods.strip().split("\n\n")
    under = dict(zip(blocks[::2], blocks[1::2], strict=True))
    for words, heading in [
        ("maximum-likelihood", "Common to every regression"),
        ("intercept of its own", "Adjusted for centre and risk factors"),
        ("robust", "The effect of indomethacin"),
        ("leave-one-out", "Predicting pancreatitis"),
        ("fingerprint", "Privacy and software"),
    ]:
        assert paper.methods.count(words) == under[heading].count(words) == 1


def test_a_new_kind_of_section_needs_no_code_for_a_plan(tmp_path, monkeypatch):
    def balance(files):
        if files.run.analysis != "plain":
            table = Table.of("balance", "Balance.", ["Of", "SMD"], [[files.run.analysis, "0.1"]])
            figure = Plot("love", "Love's plot.", plots.forest([("a", 1, 0, 2)], "", 0, log=False))
            detail = Table.of("weights", "Weights.", ["Of"], [["x"]])
            blocks = [table.as_key(), detail, figure if files.run.analysis == "drawn" else None]
            yield Section("Balance", blocks, cautions=["It is poor."], methods=["We weighted."])

    monkeypatch.setattr(sections, "RESULTS", (*sections.RESULTS, balance))
    plan = {name: describe("sex") for name in ("plain", "one", "two", "drawn")}
    written = Written(run_plan(patients(200), plan), tmp_path)
    assert list(written.table("balance.stacked-1").Analysis) == ["one", "two"]
    assert written.has("drawn.balance.csv")
    assert written.has("drawn.love.svg")
    assert "Weights." not in written.page.text
    assert "For “one”, “two” and “drawn”: It is poor." in written.page.text
    assert "Common to “one”, “two” and “drawn”\n\nWe weighted.\n" in written.methods


def test_a_numbers_effects_share_one_step_and_each_outcome_has_its_own_axis(tmp_path):
    plan = {
        "weight": linear("sex", "age"),
        "old": linear("age", where={"age": {"from": 70}}),
        "died": logistic("age"),
        "logged": linear("age", outcome="logged"),
    }
    outcomes = {"logged": {"column": "weight", "type": "number", "transform": "log"}}
    written = Written(run_plan(patients(), plan, outcomes=outcomes), tmp_path)
    slopes = [written.analyses[name]["coefficients"]["age"]["estimate"] for name in plan][:2]
    assert list(written.table("forest").Difference) == pytest.approx([10 * x for x in slopes])
    assert "The effect of age (per 10) on weight" in written.page.text
    assert not written.has("forest-2.csv")
    assert written.has("died.odds-ratios.csv")
    assert written.has("logged.differences.csv")


def test_a_model_of_many_features_is_not_taken_to_be_about_the_first(tmp_path):
    plan = {"table": describe("stage", "age"), "risks": logistic("stage", "age")}
    written = Written(run_plan(patients(400), plan), tmp_path)
    assert "The main result" not in written.titles
    assert written.has("risks.odds-ratios.csv")


def test_the_flow_has_no_total_that_would_give_a_small_count_away(tmp_path):
    frame = lacking(patients(400), "bmi", [3, 4])
    plan = {"arm": describe("sex"), "weight": linear("bmi")}
    result = run_plan(frame, plan, consent=True)
    text = Written(result, tmp_path).page.text
    assert "fewer than 5 for a missing value" in text
    assert "The files of 4 sites" in text
    assert "rows in the files" not in text
