from itertools import combinations, pairwise, product
from math import exp, log, sqrt
from random import Random
from statistics import NormalDist, mean, variance

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from wardsum.models.validation import scale
from wardsum.models.validation.metrics import Cell, called_positive, classify, rank

COUNTS = st.sampled_from([0, 0, 1, 2, 3, 4, 6])
HISTOGRAMS = st.lists(st.tuples(COUNTS, COUNTS), min_size=1, max_size=25)


def cells_of(histogram, kind="rimarc"):
    lowest, highest = scale.extent(kind)
    edges = [lowest, *scale.round_edges(kind)[5::8][: len(histogram) - 1], highest]
    return [Cell(*ends, people) for ends, people in zip(pairwise(edges), histogram, strict=True)]


def people_of(cells):
    """Everyone's class, and everyone's rank."""
    people = [(y, cell.low) for cell in cells for y in (0, 1) for _ in range(cell.people[y])]
    return [y for y, _ in people], [score for _, score in people]


def totals(histogram):
    return tuple(map(sum, zip(*histogram, strict=True)))


@given(HISTOGRAMS, st.integers(1, 2))
def test_the_auc_and_its_interval_are_those_of_all_pairs(histogram, min_cell):
    assume(min(totals(histogram)) >= 2)
    labels, scores = people_of(cells := cells_of(histogram))
    found, auc = rank(cells, "rimarc", 0, min_cell), roc_auc_score(labels, scores)
    assert found.auc == pytest.approx(auc)
    assume(0 < found.auc < 1)

    negatives, positives = (
        [score for score, label in zip(scores, labels, strict=True) if label == y] for y in (0, 1)
    )
    wins = [[(p > n) + (p == n) / 2 for n in negatives] for p in positives]
    spread = variance(map(mean, wins)) / len(positives)
    spread += variance(map(mean, zip(*wins, strict=True))) / len(negatives)
    margin = 1.959964 * sqrt(spread) / (auc * (1 - auc))
    ends = [1 / (1 + exp(-log(auc / (1 - auc)) - side * margin)) for side in (-1, 1)]
    assert found.auc_interval == pytest.approx(ends)
    ties = sum(row.count(0.5) for row in wins)
    assert found.auc_resolution == pytest.approx(ties / 2 / len(positives) / len(negatives))


def test_the_interval_covers_a_known_auc_19_times_in_20():
    random, truth, covered = Random(1), NormalDist().cdf(1.5 / sqrt(2)), 0
    for _ in range(600):
        people = [(random.gauss(0, 1), (1, 0)) for _ in range(60)]
        people += [(random.gauss(1.5, 1), (0, 1)) for _ in range(30)]
        cells = [Cell(score, score, who) for score, who in sorted(people)]
        low, high = rank(cells, "naive-bayes", 0, 1).auc_interval
        covered += low <= truth <= high
    assert 0.93 <= covered / 600 <= 0.975


def test_perfect_separation_still_has_an_interval():
    found = rank(cells_of([(30, 0), (0, 10)]), "rimarc", 0, 1)
    assert found.auc_interval == pytest.approx((0.6915, 1), abs=1e-4)  # Clopper-Pearson, 10 of 10


@given(HISTOGRAMS, st.integers(1, 4))
def test_thresholds_and_bands_describe_the_people(histogram, min_cell):
    assume(min(totals(histogram)) >= min_cell)
    labels, scores = people_of(cells := cells_of(histogram))
    found = rank(cells, "rimarc", 0, min_cell)
    for band in found.calibration:
        inside = [y for y, x in zip(labels, scores, strict=True) if band.low <= x < band.high]
        assert (band.people, band.positives) == (len(inside), sum(inside))
    assert sum(band.people for band in found.calibration) == len(labels)
    for each in found.thresholds[::3]:
        calls = [int(score >= each.threshold) for score in scores]
        recalls = [each.specificity, each.sensitivity]
        precisions = [each.negative_predictive_value, each.positive_predictive_value]
        assert recalls == pytest.approx(recall_score(labels, calls, average=None))
        assert precisions == pytest.approx(precision_score(labels, calls, average=None))


@settings(max_examples=200)
@given(HISTOGRAMS, st.integers(2, 5), st.sampled_from(["rimarc", "naive-bayes"]), st.data())
def test_no_two_published_boundaries_have_a_few_people_between_them(
    histogram, min_cell, kind, data
):
    negatives, positives = totals(histogram)
    assume(min(negatives, positives) >= min_cell)
    called = totals([(0, 0), *histogram[data.draw(st.integers(0, len(histogram))) :]])
    found = rank(cells_of(histogram, kind), kind, 0, min_cell, called)
    rates = [*found.roc, *((1 - each.specificity, each.sensitivity) for each in found.thresholds)]
    above = {(round(x * negatives), round(y * positives)) for x, y in rates}
    for at in range(len(found.calibration)):
        bands = found.calibration[at:]
        above.add(totals([(band.people - band.positives, band.positives) for band in bands]))
    inner = above - {(0, 0), (negatives, positives)}  # `classify` guards a matrix's own margins
    for one, other in [*combinations(above, 2), *product(inner, [called])]:
        assert not any(0 < abs(a - b) < min_cell for a, b in zip(one, other, strict=True))


def test_scores_that_crowd_between_two_round_ones_still_make_ten_bands():
    edges = [0.01, *(0.0101 + step / 10**4 for step in range(19)), 0.015]
    found = rank([Cell(*ends, (95, 3)) for ends in pairwise(edges)], "rimarc", 0, 5)
    assert [band.positives for band in found.calibration] == [6] * 10
    assert [each.threshold for each in found.thresholds] == edges[2:-1:2]


def test_called_positive_is_a_column_of_the_matrix():
    assert called_positive([1, 2, 3, 4, 5, 6, 7, 8, 9], 3, 1) == (10, 5)


def classified(rows, min_cell):
    found = classify([count for row in rows for count in row], "abc"[: len(rows)], min_cell)
    return found.error_rate, [list(row.values()) for row in found.confusion.values()]


@st.composite
def matrices(draw):
    size = draw(st.integers(2, 3))
    return draw(st.tuples(*[st.tuples(*[COUNTS] * size)] * size))


@settings(max_examples=250)
@given(matrices(), st.integers(2, 4))
def test_a_reader_can_confine_no_cell_of_the_matrix_to_a_few_people(rows, min_cell):
    people = sum(map(sum, rows))
    assume(people and not any(0 < sum(row) < min_cell for row in rows))
    error_rate, shown = classified(rows, min_cell)

    def guesses(row, total):
        choices = [range(total + 1) if count is None else [count] for count in row]
        return [guess for guess in product(*choices) if sum(guess) == total]

    possible = [
        sum(matrix, ())
        for matrix in product(*map(guesses, shown, map(sum, rows)))
        if error_rate is None
        or people - sum(row[at] for at, row in enumerate(matrix)) == round(error_rate * people)
    ]
    assert sum(rows, ()) in possible
    assert not any(0 < max(values) < min_cell for values in zip(*possible, strict=True))


def test_one_small_cell_does_not_cost_the_error_rate():
    error_rate, shown = classified([(50, 1, 9), (7, 40, 0), (8, 20, 65)], 5)
    assert error_rate == 45 / 200
    assert shown == [[None, None, 9], [None, None, 0], [8, 20, 65]]


def test_a_few_errors_in_all_are_not_given_as_a_rate():
    assert classified([(500, 1), (0, 499)], 5) == (None, [[None, None], [0, 499]])
    assert classified([(500, 1), (0, 499)], 1) == (0.001, [[500, 1], [0, 499]])
