"""What the report says of imputed and weighted analyses, and of a marginal effect."""

from math import ceil

import pandas as pd
import pytest
from imputed import IMPUTE, with_gaps
from plans import describe, logistic, run_plan
from weighted import observed, propensity

ANALYSES = {
    "table": describe("age", "stage"),
    "primary": logistic("arm", "age", marginal="arm"),
    "imputed": logistic("arm", "age", "stage", "bmi", imputations=5, **IMPUTE),
    "ate": logistic("arm", propensity=propensity(), crude=True),
    "survey": logistic("arm", weights="w"),
}


@pytest.fixture(scope="module")
def result():
    return run_plan(with_gaps(observed(1500)), ANALYSES)


@pytest.fixture
def folder(result, tmp_path):
    return result.report(tmp_path).parent


def own(result, name):
    return result.summary["analyses"][name]


def test_an_imputed_ratio_has_the_interval_of_its_own_degrees_of_freedom(result):
    line = own(result, "imputed")["coefficients"]["stage=II"]
    table = result.tables["imputed/odds-ratios"].set_index("Term")
    assert line["df"]
    ends = table.loc["stage=II", ["95% interval: low", "95% interval: high"]]
    assert list(ends) == pytest.approx(line["interval"], rel=1e-12)
    missing = result.tables["imputed/missing-information"].set_index("Term")
    assert missing.loc["stage=II", "Missing information"] == line["fraction_missing"]


def test_the_marginal_table_is_in_percent_and_rounds_the_number_needed_up(result):
    effect = own(result, "primary")["marginal"]["arm=T"]
    table = result.tables["primary/marginal"].set_index("Measure")["Estimate"]
    assert table["Risk difference (%)"] == pytest.approx(100 * effect["difference"]["estimate"])
    assert table["Risk if arm is P (%)"] == pytest.approx(100 * effect["reference_mean"])
    assert table["Risk ratio"] == effect["ratio"]["estimate"]
    (row,) = (x for x in repr(result).splitlines() if "for one outcome fewer" in x)
    assert row.split("fewer")[1].split()[0] == str(ceil(-1 / effect["difference"]["estimate"]))


def test_the_balance_and_the_overlap_are_tables_and_figures(result, folder):
    files = folder / "analyses" / "ate" / "report"
    balance = pd.read_csv(files / "balance.csv", index_col="Feature")
    expected = own(result, "ate")["balance"]["age"]
    assert list(balance.loc["age"]) == [expected["before"], expected["after"]]
    counts = pd.read_csv(files / "overlap.csv")[["P", "T"]].to_numpy()
    assert counts.sum() == pytest.approx(own(result, "ate")["rows"], abs=20)
    assert ">After<" in (files / "balance.svg").read_text(encoding="utf-8")
    assert ">Propensity score<" in (files / "overlap.svg").read_text(encoding="utf-8")


def test_a_plans_forest_says_how_each_estimate_was_made(result):
    assert list(result.tables["forest"]["Analysis"]) == [
        "primary (adjusted for age)",
        "imputed (adjusted for age, stage and bmi, and pooled over 5 imputations)",
        "ate (weighted by propensity score, for the average effect in all the patients)",
        "survey (weighted by w)",
    ]


def test_each_analysis_has_only_its_own_methods(folder):
    def methods(name):
        return (folder / "analyses" / name / "report" / "methods.txt").read_text(encoding="utf-8")

    phrases = {
        "primary": "by standardisation",
        "imputed": "bmi were imputed 5 times by chained equations",
        "ate": "from a logistic regression on stage and age",
        "survey": "Each patient was weighted by w.",
    }
    for name, phrase in phrases.items():
        assert [each for each in phrases if phrase in methods(each)] == [name]
    page = (folder / "analyses" / "ate" / "report.html").read_text(encoding="utf-8")
    assert "Only the adjusted ones are weighted by propensity score" in page
