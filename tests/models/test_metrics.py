from itertools import pairwise
from math import exp, log, sqrt
from random import Random
from statistics import NormalDist, mean, variance

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import precision_score, recall_score, roc_auc_score, roc_curve

from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.running import run_alone
from wardsum.models.validation.figures import Banded, Figures
from wardsum.models.validation.metrics import Step, rank, tenths, without_gaps
from wardsum.models.validation.scores import Scores

COUNTS = st.sampled_from([0, 0, 1, 2, 3, 4, 6])
HISTOGRAMS = st.lists(st.tuples(COUNTS, COUNTS), min_size=1, max_size=25)


def steps_of(histogram):
    """Everyone's score is the low edge of its step."""
    edges = pairwise(at / len(histogram) for at in range(len(histogram) + 1))
    steps = zip(edges, histogram, strict=True)
    return without_gaps([Step(range(at, at + 1), *x, y) for at, (x, y) in enumerate(steps)])


def ranked(steps):
    """The figures of one site whose bands are these steps, as the circuits find them."""
    labels, scores = map(np.array, people_of(steps))
    own = Scores(np.zeros(len(labels), int), labels, labels == 1, scores, scores, np.zeros(0, int))
    lows = [step.low for step in steps]
    banded = Banded(lambda _: own, lambda _: np.searchsorted(lows, scores), len(steps))
    figures = Figures(len(labels) - int(labels.sum()), int(labels.sum()), privacy=Privacy(1))
    bands = tenths(steps)
    band_of_each = np.searchsorted([band.low for band in bands], scores, "right") - 1
    means = run_alone(figures.means(lambda _: scores, lambda _: band_of_each, bands), None)
    return rank(steps, means, 0, run_alone(figures.auc(banded, banded, banded.scores), None))


def people_of(steps):
    """Everyone's class, and everyone's score."""
    people = [(y, step.low) for step in steps for y in (0, 1) for _ in range(step.people[y])]
    return [y for y, _ in people], [score for _, score in people]


def totals(histogram):
    return tuple(map(sum, zip(*histogram, strict=True)))


@given(HISTOGRAMS)
def test_the_curve_is_that_of_the_scores_and_its_resolution_counts_the_ties(histogram):
    assume(min(totals(histogram)))
    labels, scores = people_of(steps := steps_of(histogram))
    found, (negatives, positives) = ranked(steps), totals(histogram)
    false_rates, true_rates, _ = roc_curve(labels, scores, drop_intermediate=False)
    assert np.array(found.roc) == pytest.approx(np.column_stack([false_rates, true_rates]))
    people = list(zip(labels, scores, strict=True))
    ties = sum(y > z and score == other for y, score in people for z, other in people)
    assert found.auc_resolution == pytest.approx(ties / 2 / positives / negatives)


@given(HISTOGRAMS)
def test_the_interval_is_delongs_with_a_random_order_inside_each_step(histogram):
    assume(min(totals(histogram)) >= 2)
    labels, scores = people_of(steps := steps_of(histogram))
    auc = roc_auc_score(labels, scores)
    assume(1e-9 < auc < 1 - 1e-9)
    negatives, positives = (
        [score for score, label in zip(scores, labels, strict=True) if label == y] for y in (0, 1)
    )
    wins = [[(p > n) + (p == n) / 2 for n in negatives] for p in positives]
    spread = 0
    for rows in (wins, list(zip(*wins, strict=True))):
        # A patient's place among those it ties with is uniform, with a variance of width² / 12.
        inside = sum((row.count(0.5) / len(row)) ** 2 / 12 for row in rows) / (len(rows) - 1)
        spread += (variance(map(mean, rows)) + inside) / len(rows)
    margin = 1.959964 * sqrt(spread) / (auc * (1 - auc))
    ends = [1 / (1 + exp(-log(auc / (1 - auc)) - side * margin)) for side in (-1, 1)]
    assert ranked(steps).auc_interval == pytest.approx(ends, rel=1e-5)


def test_the_interval_covers_a_known_auc_19_times_in_20():
    random, truth, covered = Random(1), NormalDist().cdf(1.5 / sqrt(2)), 0
    for _ in range(300):
        people = [(random.gauss(0, 1), (1, 0)) for _ in range(60)]
        people += [(random.gauss(1.5, 1), (0, 1)) for _ in range(30)]
        low, high = ranked(steps_of([who for _, who in sorted(people)])).auc_interval
        covered += low <= truth <= high
    assert 0.92 <= covered / 300 <= 0.98


def test_perfect_separation_still_has_an_interval():
    found = ranked(steps_of([(30, 0), (0, 10)]))
    assert found.auc_interval == pytest.approx((0.6915, 1), abs=1e-4)  # Clopper-Pearson, 10 of 10


@given(HISTOGRAMS)
def test_thresholds_and_bands_describe_the_people(histogram):
    assume(min(totals(histogram)))
    labels, scores = people_of(steps := steps_of(histogram))
    found = ranked(steps)
    for band in found.calibration:
        inside = [y for y, x in zip(labels, scores, strict=True) if band.low <= x < band.high]
        assert (band.people, band.positives) == (len(inside), sum(inside))
        average = mean(score for score in scores if band.low <= score < band.high)
        assert band.mean_score == pytest.approx(average, rel=0.005)
    assert sum(band.people for band in found.calibration) == len(labels)
    for each in found.thresholds[::3]:
        calls = [int(score >= each.threshold) for score in scores]
        recalls = [each.specificity, each.sensitivity]
        precisions = [each.negative_predictive_value, each.positive_predictive_value]
        assert recalls == pytest.approx(recall_score(labels, calls, average=None))
        assert precisions == pytest.approx(precision_score(labels, calls, average=None))


def test_twenty_equal_steps_make_ten_bands():
    found = ranked(steps_of([(95, 3)] * 20))
    assert [band.positives for band in found.calibration] == [6] * 10
    assert [each.threshold for each in found.thresholds] == [at / 10 for at in range(1, 10)]


def test_with_no_estimate_there_is_a_curve_but_no_auc():
    found = rank(steps_of([(3, 1), (1, 3)]), [0, 0.5], 0.2, None)
    assert (found.auc, found.auc_interval, found.auc_within_sites) == (None, None, None)
    assert found.roc == ((0, 0), (0.25, 0.75), (1, 1))
