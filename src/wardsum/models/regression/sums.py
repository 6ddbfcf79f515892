"""The sums of one step of Newton's method: the deviance, its gradient and the information matrix.

Each patient's part is rounded to an integer before anything is added, and every addition is exact.
So the totals are the same however the patients are split among sites.
"""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.models.data.site import Site

Array = NDArray[np.float64]

_UNIT = 2**32
_FINE_UNIT = 2**36
_LOW_PART = 2**20
"""A value is split here, so that floating point holds each sum of products exactly."""
_BATCH_ROWS = 2**12
_BATCHES_IN_A_SUM = 2**8
"""As many as 64 bits can hold."""
_LARGEST_LOSS = 2**10
_LARGEST_PART = 2**14
"""A bound on any sum before it is scaled, for each row that a site may have."""


@frozen(repr=False, eq=False)
class Patients:
    """A site's patients as a regression sees them."""

    columns: Array
    """A row for each term, of which the first is all ones. Each has a mean square of about 1."""
    outcomes: Array
    """1 for a positive patient, and 0 for any other."""


@frozen(repr=False, eq=False)
class Likelihood:
    """The sums, once they are open."""

    loss: float
    """Minus the log-likelihood."""
    gradient: Array
    information: Array | None
    """X'WX, if it was asked for."""


@frozen(repr=False, eq=False)
class LikelihoodSums:
    """The statistic of one step."""

    patients: Callable[[Site], Patients]
    coefficients: Array
    with_information: bool = True
    rounding: float | None = None
    """If set, the weights in the matrix are rounded to four bits, on a grid shifted by this."""

    def bounds(self, max_rows: int) -> Sequence[int]:
        terms, largest = len(self.coefficients), max_rows * _LARGEST_PART
        entries = terms * (terms + 1) // 2 if self.with_information else 0
        return [largest * _FINE_UNIT] * (1 + terms) + [largest * _UNIT**2] * entries

    def tally(self, site: Site) -> Sequence[int]:
        return self._add_up(self.patients(site))

    def of(self, patients: Patients) -> Likelihood:
        """For some patients who are at hand."""
        return self.read(self._add_up(patients))

    def _add_up(self, patients: Patients) -> list[int]:
        terms, rows = patients.columns.shape
        sums = np.zeros(1 + terms, dtype=object)
        products = _CrossProducts(terms if self.with_information else 0)
        for first in range(0, rows, _BATCH_ROWS):
            batch = slice(first, first + _BATCH_ROWS)
            columns, outcomes = patients.columns[:, batch], patients.outcomes[batch]
            # A matrix product would round a row differently according to its place in the batch.
            log_odds = np.zeros(len(outcomes))
            for column, coefficient in zip(columns, self.coefficients, strict=True):
                log_odds += column * coefficient
            sums += _loss_and_gradient(columns, outcomes, log_odds).astype(object)
            if self.with_information:
                products.add(columns, self._weights(log_odds))
        return [*sums, *products.upper_triangle()]

    def _weights(self, log_odds: Array) -> Array:
        weights = expit(log_odds) * expit(-log_odds)
        return weights if self.rounding is None else coarse(weights, 4, self.rounding)

    def read(self, sums: Sequence[int]) -> Likelihood:
        terms, information = len(self.coefficients), None
        loss, *gradient = (each / _FINE_UNIT for each in sums[: 1 + terms])
        if self.with_information:
            information, upper = np.zeros((terms, terms)), np.triu_indices(terms)
            information[upper] = information.T[upper] = [x / _UNIT**2 for x in sums[1 + terms :]]
        return Likelihood(loss, np.array(gradient), information)


def _loss_and_gradient(columns: Array, outcomes: Array, log_odds: Array) -> NDArray[np.int64]:
    losses = np.minimum(np.logaddexp(0, log_odds * (1 - 2 * outcomes)), _LARGEST_LOSS)
    parts = np.empty((1 + len(columns), len(outcomes)))
    parts[0] = losses * _FINE_UNIT
    np.multiply(columns, (outcomes - expit(log_odds)) * _FINE_UNIT, out=parts[1:])
    sums: NDArray[np.int64] = np.rint(parts, out=parts).sum(axis=1, dtype=np.int64)
    return sums


def expit(log_odds: Array) -> Array:
    risks: Array = 1 / (1 + np.exp(np.minimum(-log_odds, 700)))
    return risks


def coarse(values: Array, bits: int, shift: float = 0.5) -> Array:
    """Each value at the middle of its step, on a grid of so many significant bits."""
    fractions, exponents = np.frexp(values)
    steps = np.floor(np.abs(fractions) * 2**bits + shift) - shift + 0.5
    rounded: Array = np.ldexp(np.sign(fractions) * steps, exponents - bits)
    return rounded


class _CrossProducts:
    """X'WX, as the exact sum of products of √w·x, once that is rounded to an integer."""

    def __init__(self, terms: int) -> None:
        self._terms = terms
        self._parts = np.empty((2 * terms, _BATCH_ROWS))
        self._sums: list[NDArray[np.int64]] = []
        self._batches = 0

    def add(self, columns: Array, weights: Array) -> None:
        parts = self._parts[:, : len(weights)]
        high, low = parts[: self._terms], parts[self._terms :]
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
        terms, (rows, columns) = self._terms, np.triu_indices(self._terms)
        total = np.zeros(len(rows), dtype=object)
        for sums in self._sums:
            highs, lows = (sums[rows + at, columns + at].astype(object) for at in (0, terms))
            mixed = (sums[rows, columns + terms] + sums[rows + terms, columns]).astype(object)
            total += (highs * _LOW_PART + mixed) * _LOW_PART + lows
        return list(total)
