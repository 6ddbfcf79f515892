"""What a page says of its own figures, and the words that its files must keep."""

import json

import cohorts
import pandas as pd
import pytest
from page_reader import read_page
from regressions import fit, trial
from studies import COHORT, cohort, dealt, hospitals, run_frames, run_rows

from wardsum.report.run_files import RunFiles
from wardsum.report.run_page import write_report
from wardsum.report.sections import key_parts
from wardsum.report.sections.methods import closing_sentences

GUARDED = "privacy.min_cell=5"


def page_of(result, folder):
    result.save(folder)
    return read_page(write_report(folder).read_text(encoding="utf-8"))


def tables_of(result):
    (answer,) = result.answers
    parts = key_parts(RunFiles(answer.summary, answer.model, result.trace))
    return [part for part in parts if hasattr(part, "caption")]


def test_the_methods_credit_shares_exactly_where_the_trace_has_them():
    sites = dealt(cohort(150))
    for model in ("logistic", "rimarc", "naive-bayes"):
        result = run_frames(sites, {"age": COHORT["age"]}, GUARDED, model=model)
        methods = " ".join(closing_sentences([result.answers[0].summary]))
        has_shares = any(each.type == "MaskedSums" for each in result.trace.entries)
        assert has_shares == (model != "rimarc")
        assert ("secret shares among three of the sites" in methods) == has_shares
        assert ("The regression was fitted, and" in methods) == (model == "logistic")
        assert "Paillier" in methods


def test_a_sole_sites_fit_is_credited_to_neither_shares_nor_keys():
    result = run_frames({"a": cohort(100)}, {"age": COHORT["age"]}, topology="cloud")
    methods = " ".join(closing_sentences([result.answers[0].summary]))
    assert "analysed its own records" in methods
    assert "Paillier" not in methods
    assert "shares" not in methods


@pytest.mark.parametrize(
    ("site", "words"),
    [("adjusted", "adjusted for site."), ("random", "adjusted for site by a random intercept.")],
)
def test_a_table_says_how_it_allows_for_the_sites(site, words):
    frame = trial(300, sites="abcdefghijkl")
    assert tables_of(fit(frame, "linear", "weight", f"linear.site={site}"))[0].caption.count(words)
    assert "site" not in tables_of(fit(frame, "linear", "weight"))[0].caption


def test_a_trials_effect_is_the_headline_and_has_no_section_on_performance(tmp_path):
    result = run_frames(dealt(cohort(300)), {"smoker": COHORT["smoker"]}, plaintext=True)
    text = page_of(result, tmp_path).text
    ratio = result.summary["coefficients"]["smoker=yes"]["odds_ratio"]
    assert f"Odds ratio {ratio:#.3g} yes against no" in text
    assert "Performance" not in text
    assert "flatter" not in text
    assert "Performance" in page_of(run_rows(hospitals(40)), tmp_path).text


def test_a_result_with_no_overall_test_still_names_its_own_test_truly(tmp_path):
    crossed = 'logistic.interactions=[["smoker", "age"]]'
    result = run_frames(dealt(cohort(400)), COHORT, crossed, plaintext=True)
    result.save(tmp_path)
    earlier = result.summary
    del earlier["tests"]["smoker overall"], earlier["tests"]["age overall"]
    (tmp_path / "result.json").write_text(json.dumps(earlier), encoding="utf-8")
    text = read_page(write_report(tmp_path).read_text(encoding="utf-8")).text
    assert "smoker: only where age is 0" in text
    assert "age: only where smoker is no" in text
    assert "all its terms" not in text


def test_a_label_with_a_comma_is_one_item_of_a_list(tmp_path):
    label = 'features.age.label="Age, at entry"'
    text = page_of(run_frames(dealt(cohort(400)), COHORT, label, plaintext=True), tmp_path).text
    assert "fitted on “Age, at entry”, stage and smoker." in text
    assert "What matters most is “Age, at entry”" in text


def test_a_label_with_a_comma_is_quoted_in_the_methods(tmp_path):
    settings = [
        'features.age.label="Age, at entry"',
        "features.age.knots=[55, 64, 73]",
        'logistic.interactions=[["smoker", "stage"], ["smoker", "age"]]',
    ]
    text = page_of(run_frames(dealt(cohort(900)), COHORT, *settings, plaintext=True), tmp_path).text
    assert "splines were used for “Age, at entry”." in text
    assert "included for smoker by stage and “smoker by Age, at entry”." in text


def test_quartiles_share_their_decimals(tmp_path):
    frame = cohort(400)
    frame["score"] = [1 + at % 5 / 2 for at in range(400)]
    result = run_frames(dealt(frame), {"score": '{ type = "number" }'}, model="describe")
    (row,) = (row for row in page_of(result, tmp_path).rows if row[0] == "Median (IQR)")
    assert row[1] == "2.0 (1.5 to 2.5)"


def test_the_files_of_a_survival_study_keep_their_words(tmp_path):
    frame = cohorts.cohort(300)
    frame["time"] = (frame["time"] / 300).round(2)
    frame.loc[(frame.arm == "T") & (frame.index % 2 == 0), "died"] = 0
    frame.loc[0, "age"] = None
    overrides = "outcome.unit=years", "outcome.horizon=1", "validation.folds=3"
    result = cohorts.fit(frame, *overrides, "outcome.censor_at=2", curves="arm")
    text = page_of(result, tmp_path).text
    medians = pd.read_csv(tmp_path / "report" / "medians.csv", index_col=0)
    assert result.summary["curves"]["T"]["median"] is None
    assert medians.loc["T", "Median (years)"] == "not reached"
    assert medians.loc["T", "95% interval: high"] == "not reached"
    flow = pd.read_csv(tmp_path / "report" / "patients.csv", index_col=0)
    assert flow.Number["Left out for a missing value"] == "fewer than 5"
    differences = pd.read_csv(tmp_path / "report" / "curve-differences.csv")
    assert "Survival at 1 year (%)" in list(differences.Measure)
    assert "1 years" not in text
    assert "size is rounded to the nearest 5" in text
    assert "They are stratified by site." in text
