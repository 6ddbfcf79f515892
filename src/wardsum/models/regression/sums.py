"""The sums of one step of Newton's method: the deviance, its gradient and the information matrix.

Each patient's part is rounded to an integer before anything is added, and every addition is exact.
So the totals are the same however the patients are split among sites.
"""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.models.site import Site

Array = NDArray[np.float64]

_UNIT = 2**32
_FINE_UNIT = 2**36
_LOW_PART = 2**20
"""A value is split here, so that floating point holds each sum of products exactly."""
_BATCH_ROWS = 2**13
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
        sums = np.zeros(len(self.bounds(1)), dtype=object)
        for first in range(0, len(patients.outcomes), _BATCH_ROWS):
            batch = slice(first, first + _BATCH_ROWS)
            sums += self._of_a_batch(patients.columns[:, batch], patients.outcomes[batch])
        return list(sums)

    def read(self, sums: Sequence[int]) -> Likelihood:
        terms, information = len(self.coefficients), None
        loss, *gradient = (each / _FINE_UNIT for each in sums[: 1 + terms])
        if self.with_information:
            information, upper = np.zeros((terms, terms)), np.triu_indices(terms)
            information[upper] = information.T[upper] = [x / _UNIT**2 for x in sums[1 + terms :]]
        return Likelihood(loss, np.array(gradient), information)

    def _of_a_batch(self, columns: Array, outcomes: Array) -> NDArray[np.object_]:
        # A matrix product would round a row differently according to its place in the batch.
        log_odds = np.zeros(len(outcomes))
        for column, coefficient in zip(columns, self.coefficients, strict=True):
            log_odds += column * coefficient
        risks = expit(log_odds)
        losses = np.minimum(np.logaddexp(0, log_odds * (1 - 2 * outcomes)), _LARGEST_LOSS)
        parts = np.rint(np.vstack([losses, columns * (outcomes - risks)]) * _FINE_UNIT)
        sums = [parts.astype(np.int64).sum(axis=1).astype(object)]
        if self.with_information:
            weights = risks * expit(-log_odds)
            if self.rounding is not None:
                weights = coarse(weights, 4, self.rounding)
            sums.append(_cross_products(np.rint(columns * (np.sqrt(weights) * _UNIT))))
        return np.concatenate(sums)


def expit(log_odds: Array) -> Array:
    risks: Array = 1 / (1 + np.exp(np.minimum(-log_odds, 700)))
    return risks


def coarse(values: Array, bits: int, shift: float = 0.5) -> Array:
    """Each value at the middle of its step, on a grid of so many significant bits."""
    fractions, exponents = np.frexp(values)
    steps = np.floor(np.abs(fractions) * 2**bits + shift) - shift + 0.5
    rounded: Array = np.ldexp(np.sign(fractions) * steps, exponents - bits)
    return rounded


def _cross_products(integers: Array) -> NDArray[np.object_]:
    """The upper triangle of integers · integers', exactly."""
    terms, high = len(integers), np.rint(integers / _LOW_PART)
    parts = np.vstack([high, integers - high * _LOW_PART])
    products, (rows, columns) = (parts @ parts.T).astype(np.int64), np.triu_indices(terms)
    highs, lows = (products[rows + at, columns + at].astype(object) for at in (0, terms))
    mixed = (products[rows, columns + terms] + products[rows + terms, columns]).astype(object)
    total: NDArray[np.object_] = (highs * _LOW_PART + mixed) * _LOW_PART + lows
    return total
