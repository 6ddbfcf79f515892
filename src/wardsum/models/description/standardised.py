"""Standardised differences: how far apart two classes lie, in their standard deviations.

With more than two classes it is the largest of any pair. It is None where it is not finite.
"""

from collections.abc import Sequence
from itertools import combinations
from math import sqrt

import numpy as np

from wardsum.models.data.totals import Counts, Moments

_NO_OVERLAP = 4 - 1e-9


def of_means(classes: Sequence[Moments]) -> float | None:
    """The difference of the means, over the root of the mean of the two variances."""
    known = [(each.mean, each.variance) for each in classes if each.count > 1]
    pairs = [(abs(x - y), (u + v) / 2) for (x, u), (y, v) in combinations(known, 2)]
    if not pairs or any(gap and not variance for gap, variance in pairs):
        return None
    return max(float(gap) / sqrt(variance) if gap else 0.0 for gap, variance in pairs)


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
