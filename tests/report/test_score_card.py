"""Scoring patients from the page alone, as a reader would, beside `predict`."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from page_reader import read_page
from studies import COHORT, cohort, dealt, hospitals, run_frames, run_rows

import wardsum
from wardsum.report.run_page import write_report

SCENARIOS = Path(__file__).parents[2] / "scenarios"
HEADINGS = (["Value", "Points"], ["Total from", "To", "Risk"])


def between(html, start, end):
    return read_page(html[html.index(f'<div id="{start}"') : html.index(f'<div id="{end}"')])


class Card:
    def __init__(self, html):
        tiles = re.findall(r"<caption[^>]*>(.*?)</caption>(.*?)</table>", html, re.S)
        self.features = {read_page(title).text: read_page(body).rows[1:] for title, body in tiles}
        rows = between(html, "points-to-risk", "worked-example").rows
        self.risks = [row for row in rows if row not in HEADINGS]
        self.error = float(re.search(r"([\d.]+) percentage points", html)[1]) / 100

    def points(self, title, value):
        lines = {text: int(points) for text, points in self.features[title]}
        if value is None or isinstance(value, str):
            return lines.get(value, 0)
        if "under" not in next(iter(lines)):
            values = list(map(float, lines))
            return np.round(np.interp(value, values, list(lines.values()), np.nan, np.nan))
        fits = (text for text in lines if "under" not in text or value < float(text.split()[-1]))
        return lines[next(fits)]

    def risk(self, patient):
        """NaN where the card does not apply, or gives only a bound."""
        total = sum(self.points(title, patient[title]) for title in self.features)
        if np.isnan(total):
            return total
        (risk,) = (risk for low, high, risk in self.risks if int(low) <= total <= int(high))
        return float(risk.removesuffix("%")) / 100 if risk[0].isdigit() else np.nan


def page_of(result, folder):
    result.save(folder)
    return write_report(folder).read_text(encoding="utf-8")


def as_a_reader_knows_them(patients, dictionary):
    """Each patient's values by the features' titles, with levels under their names."""
    columns = {}
    for each in dictionary.features:
        names = {x: level.name for level in getattr(each, "levels", ()) for x in level.spellings}
        values = patients[each.name].map(names) if names else patients[each.name]
        columns[each.label.title(each.name)] = [None if pd.isna(x) else x for x in values]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def largest_gap(result, patients, folder):
    card = Card(page_of(result, folder))
    by_hand = list(map(card.risk, as_a_reader_knows_them(patients, result.scenario.dictionary)))
    assert np.isnan(by_hand).mean() < 0.04
    return np.abs(by_hand - result.model.predict(patients)["risk"]).max(), card.error


@pytest.mark.parametrize("model", ["rimarc", "naive-bayes", "logistic"])
def test_the_card_agrees_with_predict_for_the_patients_of_the_trial(tmp_path, model):
    study = wardsum.load_scenario(SCENARIOS / "indomethacin.toml", [f"model={model}"])
    patients = pd.concat(map(pd.read_csv, SCENARIOS.glob("data/indomethacin/*.csv")))
    assert len(patients) == 602
    gap, promised = largest_gap(wardsum.run(study, plaintext=True), patients, tmp_path)
    assert gap <= promised <= 0.03


@pytest.mark.parametrize("model", ["rimarc", "naive-bayes", "logistic"])
def test_unknown_values_and_splines(tmp_path, model):
    features = COHORT | {"age": '{ type = "number", range = [30, 90], knots = [45, 60, 75] }'}
    patients = cohort(900, slope=2)
    patients.loc[::5, "age"] = patients.loc[::7, "stage"] = None
    overrides = "validation.folds=3", "logistic.missing=indicator"
    result = run_frames(dealt(patients), features, *overrides, model=model, plaintext=True)
    gap, promised = largest_gap(result, patients, tmp_path)
    assert gap <= promised <= 0.03


def test_the_made_up_patient_follows_the_card_and_no_total_lacks_a_risk(tmp_path):
    html = page_of(run_frames(dealt(cohort(600)), COHORT, plaintext=True), tmp_path)
    card = Card(html)
    example = read_page(html[html.index('<div id="worked-example"') :].partition("</table>")[0])
    _, *lines, (_, _, total) = example.rows
    patient = {title: float(x) if title == "age" else x for title, x, _ in lines}
    assert patient["smoker"] == "no"
    assert patient["age"] == pytest.approx(60, abs=1)
    assert [card.points(*each) for each in patient.items()] == [int(x) for _, _, x in lines]
    assert f"total of {total} is a risk of {card.risk(patient):.0%}" in example.text
    assert all(int(a[1]) + 1 == int(b[0]) for a, b in pairwise(card.risks))


def test_a_ranking_with_no_folds_is_given_no_risk(tmp_path):
    html = page_of(run_rows(hospitals(40)), tmp_path)
    assert "this run cannot say what risk" in html
    assert "points-to-risk" not in html


def test_with_several_classes_the_totals_give_their_odds(tmp_path):
    sites = hospitals(90, classes=3, share=0.7)
    result = run_rows(sites, model="naive-bayes", classes=("p", "q", "r"))
    page = between(page_of(result, tmp_path), "score-card", "worked-example")
    points = {row[0]: list(map(int, row[1:])) for row in page.rows[1:] if row[1:]}
    totals = np.sum([points[value] for value in ("Start with", "green", "4")], axis=0)
    (found,) = result.model.predict([{"colour": "green", "dose": 4}])
    log_odds = np.log([found[f"p_{name}"] / found["p_p"] for name in "pqr"])
    assert totals == pytest.approx(100 * log_odds, abs=1.5)


@pytest.mark.parametrize(
    ("model", "folds"), [("logistic", 0), ("naive-bayes", 3), ("naive-bayes", 0)]
)
def test_the_card_has_only_possible_patients(tmp_path, model, folds):
    source = np.random.default_rng(1)
    frame = cohort(600)[["y"]]
    frame["nodes"] = source.negative_binomial(1, 0.25, 600)
    frame["mother"] = 14 + source.gamma(4, 2.6, 600).round()
    frame["saturation"] = 100 - source.poisson(source.exponential(3, 600))
    frame["smokes"] = source.integers(0, 2, 600)
    frame["balance"] = source.normal(0, 0.05, 600).round(3)
    features = dict.fromkeys(frame.columns[1:], '{ type = "number" }')
    overrides = "privacy.min_cell=5", f"validation.folds={folds}"
    result = run_frames(dealt(frame), features, *overrides, model=model, plaintext=True)
    card = Card(page_of(result, tmp_path))
    for name in features:
        values = np.array([float(value) for value, _ in card.features[name]])
        assert frame[name].min() <= values[0] < values[-1] <= frame[name].max()
        assert name == "balance" or (values == values.round()).all()
        assert frame[name].between(values[0], values[-1]).mean() > 0.9


@pytest.mark.parametrize("model", ["rimarc", "logistic"])
def test_the_cards_risks_end_near_the_highest_that_a_patient_has(tmp_path, model):
    study = wardsum.load_scenario(SCENARIOS / "indomethacin.toml", [f"model={model}"])
    patients = pd.concat(map(pd.read_csv, SCENARIOS.glob("data/indomethacin/*.csv")))
    result = wardsum.run(study, plaintext=True)
    _, _, last = Card(page_of(result, tmp_path)).risks[-1]
    highest = result.model.predict(patients)["risk"].max()
    assert int(re.fullmatch(r"over (\d+)%", last)[1]) / 100 == pytest.approx(highest, abs=0.1)
