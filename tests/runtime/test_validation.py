"""Validation through the private sums, against models that are refitted from the raw rows."""

import json
import random
import stat
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from attrs import frozen
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, confusion_matrix, roc_auc_score
from studies import FEATURES, fit_alone, hospitals, patients, run_rows, table

from wardsum.models.validation.bands import Grid
from wardsum.runtime.options import RunOptions

FOLDS = "validation.folds=5"
IN_THE_CLEAR = RunOptions(transport="plaintext")
OWN_FIGURES = ("format", "rows", "pooled_auc", "own_auc", "pooled_error_rate", "own_error_rate")
COLOUR = {"colour": FEATURES["colour"]}


@frozen
class Part:
    """Some of one site's patients, and what the model that has not seen them says."""

    site: str
    rows: list
    labels: np.ndarray
    scores: np.ndarray
    predicted: np.ndarray
    points: np.ndarray

    @property
    def weight(self):
        return self.labels.sum() * (~self.labels).sum() / len(self.labels)


def outputs(model, rows):
    """A line for each row, with the positive class last."""
    score = model.scores if model.model == "rimarc" else model.probabilities
    return np.array(score(len(rows), table(rows)[0].columns)).reshape(len(rows), -1)


def held_out(recipe, sites, positive=1):
    """Each site deals its rows in turn, class by class, into parts that each hold both classes."""
    parts = []
    for name, rows in sites.items():
        positives = sum(row[0] == positive for row in rows)
        count = min(5, positives, len(rows) - positives) or 5
        ordered = sorted(rows, key=lambda row: row[0])
        others = [row for other in sites if other != name for row in sites[other]]
        for part in range(min(count, len(rows))):
            own = ordered[part::count]
            rest = [row for at, row in enumerate(ordered) if at % count != part]
            model = fit_alone(recipe, table(others + rest)).model
            found, points = outputs(model, own), model.points(len(own), table(own)[0].columns)
            labels = np.array([row[0] == positive for row in own])
            parts.append(Part(name, own, labels, found[:, -1], found.argmax(axis=1), points))
    return parts


def within(parts, scores=lambda part: part.scores):
    mixed = [part for part in parts if part.weight]
    aucs = [roc_auc_score(part.labels, scores(part)) for part in mixed]
    return np.average(aucs, weights=[part.weight for part in mixed])


def end_to_end(parts, field):
    return np.concatenate([getattr(part, field) for part in parts])


def brier_of(result, parts):
    risks = list(map(result.model.calibration.risk, end_to_end(parts, "points")))
    return brier_score_loss(end_to_end(parts, "labels"), risks)


def assert_figures_are_those_of_refits(result, sites):
    model, validation = result.model.fitted, result.summary["validation"]
    parts = held_out(result.scenario.recipe, sites)
    labels, scores = end_to_end(parts, "labels"), end_to_end(parts, "scores")
    edges = Grid.refining(model.grid(), min(labels.sum(), (~labels).sum())).edges

    def final(part):
        return np.digitize(model.assess(len(part.rows), table(part.rows)[0].columns).ranks, edges)

    pooled = roc_auc_score(labels, np.concatenate(list(map(final, parts))))
    estimate = np.clip(pooled - (within(parts, final) - within(parts)), 0, 1)
    assert validation["auc_within_sites"] == pytest.approx(within(parts), abs=1e-9)
    assert validation["auc"] == pytest.approx(estimate, abs=1e-9)
    assert validation["brier"] == pytest.approx(brier_of(result, parts), abs=1e-5)
    assert validation["auc_interval"][0] <= validation["auc"] <= validation["auc_interval"][1]
    for row in validation["thresholds"]:
        called = scores >= row["threshold"] - 1e-12
        assert row["sensitivity"] == pytest.approx(called[labels].mean())
        assert row["specificity"] == pytest.approx(1 - called[~labels].mean())


@settings(max_examples=12)
@given(
    st.sampled_from(["rimarc", "naive-bayes"]),
    st.sampled_from([(12, 0.5), (40, 0.4), (300, 0.015), (300, 0.4)]),
    st.integers(0, 1000),
)
def test_the_figures_are_those_of_refits_from_the_raw_rows(model, size, seed):
    sites = hospitals(size[0], seed, share=size[1])
    result = run_rows(sites, FOLDS, model=model, options=IN_THE_CLEAR)
    assert_figures_are_those_of_refits(result, sites)


def test_a_site_of_one_class_is_scored_but_compares_nobody():
    sites = hospitals(40) | {"d": patients(12, 0, share=0), "e": patients(3, 0, share=1)}
    assert_figures_are_those_of_refits(run_rows(sites, FOLDS), sites)


def test_a_sole_owner_cuts_its_numbers_anew_for_each_part():
    sites, features = {"owner": patients(120, 0)}, FEATURES | {"dose": '{ type = "number" }'}
    result = run_rows(sites, FOLDS, topology="cloud", features=features)
    assert_figures_are_those_of_refits(result, sites)


@pytest.mark.parametrize("min_cell", [1, 3])
@pytest.mark.parametrize("model", ["rimarc", "naive-bayes"])
@pytest.mark.parametrize("topology", ["ring", "star", "cloud"])
def test_every_topology_validates_alike(topology, model, min_cell):
    sites, rule = hospitals(40), f"privacy.min_cell={min_cell}"
    private = run_rows(sites, FOLDS, rule, model=model, topology=topology)
    clear = run_rows(sites, FOLDS, rule, model=model, options=IN_THE_CLEAR)
    assert private.summary["validation"] == clear.summary["validation"]
    assert private.summary["validation"]["auc"] > 0.6
    assert private.model == clear.model
    assert (
        private.model.fitted
        == run_rows(sites, rule, model=model, options=IN_THE_CLEAR).model.fitted
    )
    assert private.comparisons == clear.comparisons
    assert list(private.comparisons) == list(sites)


@settings(max_examples=15)
@given(st.sampled_from(["rimarc", "naive-bayes"]), st.integers(2, 5), st.integers(0, 1000))
def test_no_two_published_boundaries_have_a_few_people_between_them(model, min_cell, seed):
    rule = f"privacy.min_cell={min_cell}"
    summary = run_rows(hospitals(60, seed), FOLDS, rule, model=model, options=IN_THE_CLEAR).summary
    found, (negatives, positives) = summary["validation"], summary["classes"].values()
    rates = [
        *found["roc"],
        *((1 - x["specificity"], x["sensitivity"]) for x in found["thresholds"]),
    ]
    above = {(round(x * negatives), round(y * positives)) for x, y in rates}
    bands = [(x["people"] - x["positives"], x["positives"]) for x in found["calibration"]]
    above |= {tuple(np.sum(bands[at:], axis=0)) for at in range(len(bands))}
    if found.get("error_rate") is not None:
        above.add(tuple(row["yes"] for row in found["confusion"].values()))
    assert len(above) > 2
    for one, other in combinations(above, 2):
        assert not any(0 < abs(a - b) < min_cell for a, b in zip(one, other, strict=True))


def test_several_classes_get_an_error_rate_and_a_confusion_matrix():
    sites = hospitals(60, classes=3, share=0.6)
    result = run_rows(sites, FOLDS, model="naive-bayes", classes=("x", "y", "z"))
    parts, validation = held_out(result.scenario.recipe, sites, 2), result.summary["validation"]
    labels, predicted = end_to_end(parts, "rows")[:, 0].astype(int), end_to_end(parts, "predicted")
    matrix = [list(row.values()) for row in validation["confusion"].values()]
    assert matrix == confusion_matrix(labels, predicted).tolist()
    assert validation["error_rate"] == pytest.approx(np.mean(labels != predicted))


def classified(matrix, min_cell):
    """A study whose held-out confusion matrix is this one, as its result gives it.

    A dose of 100·k is plainly of class k, so a patient of another class who has it is an error.
    """
    rows = [
        (y, 100 * looks + at % 7)
        for y, row in enumerate(matrix)
        for looks, people in enumerate(row)
        for at in range(people)
    ]
    result = run_rows(
        {"owner": rows},
        FOLDS,
        f"privacy.min_cell={min_cell}",
        model="naive-bayes",
        topology="cloud",
        classes=tuple("xyz"[: len(matrix)]),
        features={"dose": FEATURES["dose"]},
    )
    found = result.summary["validation"]
    shown = [list(row.values()) for row in found["confusion"].values()]
    return found["error_rate"], shown, " ".join(result.summary["notes"])


def test_a_table_with_a_small_cell_is_not_opened_and_need_not_cost_the_error_rate():
    matrix = [[90, 1, 0], [0, 90, 4], [0, 6, 90]]
    assert classified(matrix, 1)[:2] == (11 / 281, matrix)
    assert classified(matrix, 5)[:2] == (11 / 281, [[None] * 3] * 3)


def test_there_is_no_error_rate_if_it_would_count_few_patients():
    rate, shown, notes = classified([[90, 1, 0], [0, 90, 0], [0, 2, 90]], 5)
    assert (rate, shown) == (None, [[None] * 3] * 3)
    assert "There is no error rate" in notes


def test_of_two_classes_both_rows_are_opened_or_neither():
    assert classified([[90, 1], [6, 90]], 5)[:2] == (None, [[None, None], [None, None]])
    assert classified([[90, 5], [6, 90]], 5)[:2] == (11 / 191, [[90, 5], [6, 90]])


def test_each_site_alone_sees_how_the_pooled_model_does_on_its_rows(tmp_path):
    sites = hospitals(50) | {"c": [(0, 0, 1)] * 3}
    result = run_rows(sites, FOLDS, model="naive-bayes")
    result.save(tmp_path)
    pooled = [part for part in held_out(result.scenario.recipe, sites) if part.site == "a"]
    own = held_out(result.scenario.recipe, {"a": sites["a"]})

    def error_rate(parts):
        return np.mean(end_to_end(parts, "labels") != end_to_end(parts, "predicted"))

    path = tmp_path / "sites" / "a" / "comparison.json"
    found = {k: x for k, x in json.loads(path.read_text()).items() if k in OWN_FIGURES}
    assert found == pytest.approx(
        {
            "format": 2,
            "rows": 50,
            "pooled_auc": within(pooled),
            "own_auc": within(own),
            "pooled_error_rate": error_rate(pooled),
            "own_error_rate": error_rate(own),
        }
    )
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "own_auc" not in (tmp_path / "result.json").read_text()
    one_class = result.comparisons["c"]
    assert (one_class.pooled_auc, one_class.own_auc, one_class.own_error_rate) == (None,) * 3


def test_pure_noise_is_near_a_half_held_out_though_mad2c_overfits_it():
    source = random.Random(3)
    rows = [(at % 2, *(source.randrange(10**9) for _ in range(20))) for at in range(300)]
    features = {f"x{at}": '{ type = "number" }' for at in range(20)}
    result = run_rows({"owner": rows}, FOLDS, topology="cloud", features=features)
    (records,) = table(rows)
    training = roc_auc_score(records.labels, result.model.fitted.scores(300, records.columns))
    assert training > 0.72
    assert result.summary["validation"]["auc"] == pytest.approx(0.5, abs=0.08)
    assert all(Fraction(rank["auc"]) > 0.5 for rank in result.summary["features"].values())


@pytest.mark.parametrize(
    ("min_cell", "levels"),
    [
        (1, 3),
        pytest.param(1, 10, marks=pytest.mark.slow),
        pytest.param(5, 2, marks=pytest.mark.slow),
        (5, 3),
        pytest.param(5, 10, marks=pytest.mark.slow),
    ],
)
def test_pure_noise_with_18_events_averages_near_a_half(min_cell, levels):
    features = dict.fromkeys("pqrst", f'{{ type = "category", levels = {list(range(levels))} }}')

    def auc(seed):
        source = random.Random(seed)
        rows = [(int(at < 18), *source.choices(range(levels), k=5)) for at in range(360)]
        source.shuffle(rows)
        sites = {name: rows[at::3] for at, name in enumerate("abc")}
        rule = f"privacy.min_cell={min_cell}"
        result = run_rows(sites, FOLDS, rule, features=features, options=IN_THE_CLEAR)
        return result.summary["validation"]["auc"]

    # One study's estimate has a standard deviation near 0.1, so this is three standard errors.
    assert np.mean(list(map(auc, range(40)))) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("topology", ["ring", "cloud"])
def test_there_is_no_auc_if_no_site_has_both_classes(topology):
    sites = hospitals(20, names="ab", share=0) | {"c": patients(20, 0, share=1)}
    result = run_rows(sites, FOLDS, topology=topology)
    found, parts = result.summary["validation"], held_out(result.scenario.recipe, sites)
    assert [found[key] for key in ("auc", "auc_interval", "auc_within_sites")] == [None] * 3
    assert found["brier"] == pytest.approx(brier_of(result, parts), abs=1e-5)
    assert any("no site has patients of both classes" in note for note in result.summary["notes"])


def test_a_class_of_just_min_cell_patients_can_be_validated():
    rows = [(0, 0)] * 20 + [(1, 1)] * 5
    result = run_rows({"a": rows}, FOLDS, "privacy.min_cell=5", topology="cloud", features=COLOUR)
    assert result.summary["classes"] == {"no": 20, "yes": 5}
    assert result.summary["validation"]["folds"] == 5
