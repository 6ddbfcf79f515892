from fractions import Fraction

import numpy as np
from hypothesis import assume, given
from scipy.integrate import trapezoid
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_auc_score
from strategies import groups
from studies import fit_alone, table

from wardsum.models.data import roc
from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import Dictionary, Level, Number
from wardsum.models.data.mad2c import merge_grid
from wardsum.models.data.outcomes import ClassOutcome
from wardsum.models.data.totals import Counts
from wardsum.models.families import FAMILIES

OUTCOME = ClassOutcome("y", (Level("0", ("0",)), Level("1", ("1",))), "1")


def fit_number(xs, ys, **settings):
    dictionary = Dictionary(OUTCOME, (Number("x", decimals=0, **settings),))
    rows = table(list(zip(ys, xs, strict=True)))
    return fit_alone(FAMILIES["rimarc"].recipe(dictionary), rows).model


def spread(cells):
    rows = [(x, y) for x, cell in enumerate(cells) for y in (0, 1) for _ in range(cell[y])]
    assume({y for _, y in rows} == {0, 1})
    return map(list, zip(*rows, strict=True))


def counts(cells):
    return Counts(Bins(Number("x"), tuple(map(Fraction, range(1, len(cells))))), tuple(cells))


@given(groups)
def test_mad2c_is_isotonic_regression_on_the_better_side(cells):
    xs, ys = spread(cells)
    sides = [
        IsotonicRegression(increasing=up).fit_transform(xs, ys).round(12) for up in (True, False)
    ]
    rising, falling = (roc_auc_score(ys, side) for side in sides)
    best = sides[0] if rising >= falling - 1e-12 else sides[1]
    (feature,) = fit_number(xs, ys).features
    ours = [list(feature.scores.values())[sum(x >= cut for cut in feature.cuts)] for x in xs]
    assert np.allclose(np.array(ours, float), best)
    assert len(feature.scores) == len(set(best))
    assert np.isclose(float(feature.weight), 2 * max(rising, falling) - 1)


@given(groups)
def test_a_fine_public_grid_gives_the_same_bins_as_the_values_themselves(cells):
    xs, ys = spread(cells)
    grid = {"range": (Fraction(-1, 2), Fraction(23, 2)), "bins": 12}
    assert fit_number(xs, ys, **grid).features == fit_number(xs, ys).features


@given(groups)
def test_the_auc_of_ranked_groups_agrees_with_scikit_learn(cells):
    xs, ys = spread(cells)
    expected = roc_auc_score(ys, [cells[x][1] / sum(cells[x]) for x in xs])
    curve = np.array(roc.points(roc.rank(cells)), float)
    assert np.isclose(float(roc.area(roc.rank(cells))), expected)
    assert np.isclose(trapezoid(curve[:, 1], curve[:, 0]), expected)


def test_shape_any_follows_a_u():
    xs, ys = [1, 2, 3, 4, 5, 6], [1, 1, 0, 0, 1, 1]
    assert fit_number(xs, ys).features[0].cuts == (Fraction(9, 2),)
    (feature,) = fit_number(xs, ys, shape="any").features
    assert (feature.cuts, feature.weight) == ((Fraction(5, 2), Fraction(9, 2)), 1)


def test_an_empty_grid_is_one_bin():
    assert merge_grid(counts([(0, 0)] * 3)).cells == ((0, 0),)
