"""Standardised differences: how far apart two classes lie, in their standard deviations.

With more than two classes it is the largest of any pair. It is None where it is not finite.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import combinations
from math import log10, sqrt
from typing import NamedTuple

import numpy as np

from wardsum.circuits.algebra import inverse_root
from wardsum.models.data.dictionary import Number
from wardsum.models.data.totals import Counts, Moments
from wardsum.models.disclosure.moments import PURPOSE, Group, hidden_moments
from wardsum.models.disclosure.numbers import class_sums_of
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.questions.kinds import Figure, Program
from wardsum.models.questions.revealing import as_decimal, reveal

DECIMALS = 2
EXACT_DECIMALS = 10

_NO_OVERLAP = 4 - 1e-9
_LEEWAY = 16
"""A true variance is within this factor of the rounded one."""
_FAR_APART = 1000
"""A larger difference is given only roughly, to keep the arithmetic on shares in its range."""


class Difference(NamedTuple):
    """A standardised difference, and the decimal places to which it is known."""

    value: float
    decimals: int


class _Pair(NamedTuple):
    """Two classes, by their columns of the table."""

    difference: float
    columns: tuple[int, int]
    deviation: float
    """The root of the mean of their two variances."""


def of_means(table: PooledTable) -> Program[dict[str, Difference]]:
    """For each number: the difference of the means, over the root of the mean of the variances.

    The opened means are too coarse to give a true second decimal. So they only choose the pair of
    classes, and the difference is worked out again on shares.
    """
    found = {name: _furthest_apart(classes) for name, classes in table.by_class.items()}
    pairs = {name: pair for name, pair in found.items() if pair}
    if Privacy.of(table.schema.recipe).is_exact:
        return {
            name: Difference(round(pair.difference, EXACT_DECIMALS), EXACT_DECIMALS)
            for name, pair in pairs.items()
        }
    rough = {name: Difference(round(pair.difference), 0) for name, pair in pairs.items()}
    near = {name: x for name, x in pairs.items() if x.deviation and x.difference < _FAR_APART}
    return rough | ((yield from _on_shares(table, near)) if near else {})


def _furthest_apart(classes: Sequence[Moments]) -> _Pair | None:
    pairs = []
    known = [at for at, each in enumerate(classes) if each.count > 1]
    for first, second in combinations(known, 2):
        gap = float(abs(classes[first].mean - classes[second].mean))
        deviation = sqrt((classes[first].variance + classes[second].variance) / 2)
        if gap and not deviation:
            return None
        pairs.append(_Pair(gap and gap / deviation, (first, second), deviation))
    return max(pairs, default=None)


def _on_shares(table: PooledTable, pairs: Mapping[str, _Pair]) -> Program[dict[str, Difference]]:
    groups: list[Group] = []
    gaps = []
    decimals = []
    features = table.schema.recipe.dictionary.by_name
    for name, pair in pairs.items():
        number = features[name]
        assert isinstance(number, Number)
        both = {column: table.by_class[name][column] for column in pair.columns}
        unit = Fraction(pair.deviation) * number.scale
        groups += (
            Group(
                class_sums_of(number, column),
                number.kept_decimals,
                own.count,
                count=None,
                centre=round(own.mean * number.scale),
                unit=unit,
            )
            for column, own in both.items()
        )
        gaps.append(float((groups[-1].centre - groups[-2].centre) / unit))
        # It may tell about as much as the coarser of the two means does, and no more.
        coarser = min(own.decimals for own in both.values() if own.decimals is not None)
        decimals.append(max(0, min(DECIMALS, round(coarser + log10(pair.deviation)))))

    means, variances, _ = hidden_moments(groups)
    scaled = (variances[::2] + variances[1::2]) / (2 * _LEEWAY)
    over_deviation = inverse_root(scaled, 1 / _LEEWAY**2) / sqrt(_LEEWAY)
    differences = (means[1::2] - means[::2] + np.array(gaps)) * over_deviation
    steps = np.array([1 / 10**places for places in decimals])
    (opened,) = yield from reveal(PURPOSE, Figure(differences, steps))
    return dict(zip(pairs, map(Difference, map(as_decimal, abs(opened)), decimals), strict=True))


def of_shares(counts: Counts) -> float | None:
    """Yang and Dalton's: Mahalanobis's distance between the shares of the patients with a value.

    With d the difference of the shares, m their mean and c = Σd²/m, its square is c / (1 - c/4).
    """
    shares = np.array([each for each in zip(*counts.cells, strict=True) if any(each)], dtype=float)
    if len(shares) < 2:
        return None
    shares /= shares.sum(axis=1, keepdims=True)
    largest = 0.0
    for own in shares:
        means = (shares + own) / 2
        sums = (np.square(shares - own) / np.where(means, means, 1)).sum(axis=1)
        largest = max(largest, float(sums.max()))
    return sqrt(largest / (1 - largest / 4)) if largest < _NO_OVERLAP else None
