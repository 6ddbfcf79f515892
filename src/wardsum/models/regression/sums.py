"""Exact sums over a site's patients, for Newton's method.

Each patient's part is rounded to an integer before anything is added, and every addition is exact.
So the totals are the same however the patients are split among sites, and a matrix of cross
products has no negative eigenvalue.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from math import ldexp

import numpy as np
from numpy.typing import NDArray

from wardsum.circuits.algebra import triangle_places
from wardsum.circuits.secret import Secret
from wardsum.models.questions.kinds import Array

FRACTION_BITS = 64
"""Of every sum that is made here."""

_UNIT = 2 ** (FRACTION_BITS // 2)
_PART_BITS = 36
_LOW_PART = 2**20
"""A value is split here, so that floating point holds each sum of products exactly."""
_BATCH_ROWS = 2**12
_BATCHES_IN_A_SUM = 2**8
"""As many as 64 bits can hold."""


def batches(rows: int) -> Iterator[slice]:
    """Stretches of patients that fit the processor's cache, and the bounds of these sums."""
    return (slice(first, first + _BATCH_ROWS) for first in range(0, rows, _BATCH_ROWS))


def linear_predictor(columns: Array, coefficients: Array) -> Array:
    """η for each patient. A matrix product would round a patient according to its place."""
    eta = np.zeros(columns.shape[1])
    for column, coefficient in zip(columns, coefficients, strict=True):
        eta += column * coefficient
    return eta


def with_ones(columns: Array) -> Array:
    """The same columns after one for an intercept, which `without_first` can adjust for."""
    return np.vstack([np.ones(columns.shape[1]), columns])


def weighted_sums(columns: Array, weights: Array | float) -> NDArray[np.object_]:
    """Σ w·x for each column, over one batch. Each sum is under 2²⁷ in size."""
    parts = columns * (weights * 2.0**_PART_BITS)
    sums: NDArray[np.int64] = np.rint(parts, out=parts).sum(axis=-1, dtype=np.int64)
    return np.asarray(sums.astype(object) << (FRACTION_BITS - _PART_BITS))


def exact_sum(values: Array) -> int:
    """The sum of one batch of values, which may be far larger than `weighted_sums` takes."""
    whole = np.rint(values)
    return (int(whole.sum()) << FRACTION_BITS) + int(weighted_sums((values - whole)[None], 1)[0])


class CrossProducts:
    """X'WX, as the exact sum of products of √w·x, once that is rounded to an integer."""

    def __init__(self, columns: int) -> None:
        self._size = columns
        self._sums: list[NDArray[np.int64]] = []
        self._batches = 0

    def add(self, columns: Array, weights: Array | float) -> None:
        """Add one batch."""
        parts = np.empty((2 * self._size, columns.shape[1]))
        high = parts[: self._size]
        low = parts[self._size :]
        # In place, since new arrays of this size cost more than the arithmetic does.
        np.multiply(columns, np.sqrt(weights) * (_UNIT / _LOW_PART), out=low)
        low -= np.rint(low, out=high)
        low *= _LOW_PART
        np.rint(low, out=low)
        if self._batches % _BATCHES_IN_A_SUM == 0:
            self._sums.append(np.zeros((len(parts), len(parts)), dtype=np.int64))
        self._sums[-1] += (parts @ parts.T).astype(np.int64)
        self._batches += 1

    def upper_triangle(self) -> list[int]:
        size = self._size
        rows, columns = np.triu_indices(size)
        total = np.zeros(len(rows), dtype=object)
        for sums in self._sums:
            highs, lows = (sums[rows + at, columns + at].astype(object) for at in (0, size))
            mixed = (sums[rows, columns + size] + sums[rows + size, columns]).astype(object)
            total += (highs * _LOW_PART + mixed) * _LOW_PART + lows
        return list(total)


def as_integers(*parts: Array | Sequence[float]) -> list[int]:
    """Some vectors of floats in a row, as sums are shared. This suits sums over groups of patients
    that lie within a site, since no other split of those patients need give the same."""
    return [round(ldexp(each, FRACTION_BITS)) for each in np.concatenate(parts)]


def without_first(upper_triangle: Sequence[int], size: int) -> list[int]:
    """What is left of a matrix of cross products once its first column is adjusted for.

    This is the Schur complement, H - h·h'/h₀, where h is the first row.
    """
    first = upper_triangle[:size]
    pairs = zip(combinations_with_replacement(first[1:], 2), upper_triangle[size:], strict=True)
    return [entry - x * y // (first[0] or 1) for (x, y), entry in pairs]


def symmetric(upper_triangle: Secret, size: int) -> Secret:
    """The whole matrix, from the entries that `CrossProducts` gives."""
    return upper_triangle[triangle_places(size)]
