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
from wardsum.report.run_files import RunFiles
from wardsum.report.run_page import write_report
from wardsum.report.sections.scoring import score_card

SCENARIOS = Path(__file__).parents[2] / "scenarios"
HEADINGS = (["Value", "Points"], ["Total from", "To", "Risk"])


def between(html, start, end):
    return read_page(html[html.index(f'<div id="{start}"') : html.index(f'<div id="{end}"')])


class Card:
    def __init__(self, html):
        tiles = re.findall(r"<caption[^>]*>(.*?)</caption>(.*?)</table>", html, re.S)
        self.features = {read_page(title).text: read_page(body).rows[1:] for title, body in tiles}
        self.is_open_ended = "beyond either end" in html
        self.risks = []
        if "points-to-risk" in html:
            rows = between(html, "points-to-risk", "worked-example").rows
            self.risks = [row for row in rows if row not in HEADINGS]
            self.error = float(re.search(r"([\d.]+) percentage points", html)[1]) / 100

    def points(self, title, value):
        lines = {text: float(points) for text, points in self.features[title]}
        if value is None or isinstance(value, str):
            return lines.get(value, 0)
        if "under" in next(iter(lines)):
            fits = (x for x in lines if "under" not in x or value < float(x.split()[-1]))
            return lines[next(fits)]
        rates = {text: lines.pop(text) for text in list(lines) if text.startswith("each ")}
        values = list(map(float, lines))
        points = np.interp(value, values, list(lines.values()))
        beyond = value - np.clip(value, values[0], values[-1])
        for text, rate in rates.items():
            _, unit, side, *_ = text.split()
            distance = {"more": beyond, "above": max(beyond, 0), "below": max(-beyond, 0)}[side]
            points += rate * (distance / float(unit)) ** (2 if text.endswith("squared") else 1)
        return round(points)

    def total(self, patient):
        return sum(self.points(title, patient[title]) for title in self.features)

    def risk(self, patient):
        total = self.total(patient)
        if self.is_open_ended:
            total = np.clip(total, int(self.risks[0][0]), int(self.risks[-1][1]))
        (risk,) = (risk for low, high, risk in self.risks if int(low) <= total <= int(high))
        return float(risk.removesuffix("%")) / 100


def page_of(result, folder):
    result.save(folder)
    return write_report(folder).read_text(encoding="utf-8")


def as_a_reader_knows_them(patients, features):
    """Each patient's values by the features' titles, with levels under their names."""
    columns = {}
    for each in features:
        values = patients[each.column or each.name]
        if levels := getattr(each, "levels", ()):
            values = values.map({x: level.name for level in levels for x in level.spellings})
        else:
            values = values.astype(float)
        columns[each.label.title(each.name)] = [None if pd.isna(x) else x for x in values]
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def largest_gap(result, patients, folder):
    card = Card(page_of(result, folder))
    known = as_a_reader_knows_them(patients, result.scenario.dictionary.features)
    by_hand = list(map(card.risk, known))
    return np.abs(by_hand - result.model.predict(patients)["risk"].to_numpy()).max(), card.error


BUNDLED = [(path.stem, []) for path in sorted(SCENARIOS.glob("*.toml"))]
BUNDLED += [("indomethacin", [f"model={name}"]) for name in ("naive-bayes", "logistic")]


@pytest.mark.filterwarnings("ignore:.*far from the training data")
@pytest.mark.parametrize(("name", "overrides"), BUNDLED)
def test_the_card_agrees_with_predict_for_every_patient_of_a_bundled_study(
    tmp_path, name, overrides
):
    study = wardsum.load_scenario(SCENARIOS / f"{name}.toml", overrides)
    data = SCENARIOS / "data"
    source = name.partition("-")[0]
    files = [*data.glob(f"{source}.csv"), *data.glob(f"{source}/*.csv")]
    patients = pd.concat(pd.read_csv(each, dtype=str) for each in files)
    result = wardsum.run(study, plaintext=True)
    result.save(tmp_path)
    cards = 0
    for analysis, answer in (result.analyses or {"": result.answers[0]}).items():
        sections = list(score_card(RunFiles(answer.summary, answer.model, result.trace)))
        if not sections:
            continue
        cards += 1
        folder = tmp_path / "analyses" / analysis if analysis else tmp_path
        card = Card(write_report(folder).read_text(encoding="utf-8"))
        used = [x for x in study.codebook.features if x.label.title(x.name) in card.features]
        known = as_a_reader_knows_them(patients, used)
        predicted = answer.model.predict(patients)
        if card.risks:
            risks = predicted.get("risk", predicted.get(f"p_{answer.summary.positive}"))
            gaps = np.abs(list(map(card.risk, known)) - risks.to_numpy())
            assert gaps.max() <= min(card.error, 0.03)
        else:
            # With no folds, RIMARC's score is only a rank. The card's total is in line with it.
            totals, scores = list(map(card.total, known)), predicted["score"].to_numpy()
            line = np.polyval(np.polyfit(totals, scores, 1), totals)
            assert np.abs(line - scores).max() < 0.005
    assert cards


@pytest.mark.parametrize("model", ["rimarc", "naive-bayes", "logistic"])
def test_unknown_values_and_splines(tmp_path, model):
    features = COHORT | {"age": '{ type = "number", range = [30, 90], knots = [25, 60, 75] }'}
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
    assert patient.keys() == card.features.keys()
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
    points = {row[0]: list(map(float, row[1:])) for row in page.rows[1:] if row[1:]}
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
        values = np.array([float(value) for value, _ in card.features[name] if value[0] != "e"])
        assert frame[name].min() <= values[0] <= values[-1] <= frame[name].max()
        assert name == "balance" or (values == values.round()).all()
        assert len(values) == 1 or frame[name].between(values[0], values[-1]).mean() > 0.9
