"""What Newton's method minimises: a pooled loss and its penalty, all on secret shares."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from attrs import field, frozen

from wardsum.circuits.algebra import solve, triangle_size
from wardsum.circuits.secret import Secret, stack
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import Powers, reveal, shared, shared_reals
from wardsum.models.regression.likelihood import Likelihood, PatientsOf
from wardsum.models.regression.sums import FRACTION_BITS, symmetric

POWERS_OF_FOUR = Powers(range(-24, 49, 2))
"""From 2⁻²⁴ to 2⁴⁸, which covers any entry on H's diagonal. Their roots are powers of two."""
_LONGEST_VARIANCE_MOVE = 1.5
_LEAST_CURVATURE = 2.0**-16
"""In scales. It outweighs the solver's errors, so that the raised Hessian is positive definite."""


class HiddenSums(NamedTuple):
    """The objective near some coefficients."""

    loss: Secret
    gradient: Secret
    """Of the log-likelihood, and so downhill for the loss."""
    hessian: Secret


@frozen(repr=False, eq=False)
class Objective:
    """Minus the log-likelihood of all the sites' `patients`, plus β'·`penalty`·β/2."""

    likelihood: Likelihood
    patients: PatientsOf
    penalty: Secret | None = None
    """A matrix, with a row and a column for each coefficient of a column."""
    free: Secret | None = None
    """1 for each coefficient that may move, and 0 for one that is held. By default all may move. A
    refit without a site holds each term that few patients have, at that site or outside it."""
    held_sizes: Array | float = 1
    """What stands on H's diagonal for a held coefficient. The diagonal's sizes are revealed, and
    the true entry would show how few patients have that term."""
    _latest: WeakKeyDictionary[Site, tuple[Array, list[int]]] = field(
        factory=WeakKeyDictionary, init=False
    )
    """The coefficients at which each site last made its sums, and those sums."""

    def columns(self, site: Site) -> Array:
        return self.patients(site).columns

    def own_sums(self, site: Site, coefficients: Array) -> list[int]:
        """One site's `sums` of the likelihood. A fit's errors and tests ask for them again at its
        last coefficients, so the latest are kept to save a pass over the patients."""
        latest = self._latest.get(site)
        if latest is None or not np.array_equal(latest[0], coefficients):
            sums = self.likelihood.sums(self.patients(site), coefficients)
            latest = self._latest[site] = coefficients.copy(), sums
        return latest[1]

    def at(self, coefficients: Array) -> HiddenSums:
        """The loss and its derivatives at some coefficients. Each site tallies its own part."""
        size = len(coefficients)
        penalty = self._penalty(size)
        tally = partial(self.own_sums, coefficients=coefficients)
        sums = shared(tally, 1 + size + triangle_size(size), FRACTION_BITS)
        pull = penalty @ coefficients
        gradient = sums[1 : 1 + size] - pull
        hessian = symmetric(sums[1 + size :], size) + penalty
        if self.free is not None:
            # A held coefficient gets no gradient, and no part in H but its diagonal entry. Newton's
            # step then leaves it where it is.
            gradient = gradient * self.free
            held = (1 - self.free) * (self.held_sizes * np.eye(size))
            hessian = hessian * (self.free[:, None] * self.free) + held
        return HiddenSums(sums[0] + pull @ coefficients / 2, gradient, hessian)

    def for_a_step(self, coefficients: Array, scales: Array) -> HiddenSums:
        """The same, but with a Hessian from which Newton's method can safely take a step."""
        sums = self.at(coefficients)
        if not self.likelihood.ends_in_a_variance:
            return sums
        return _with_a_bounded_variance(sums, coefficients[-1], scales)

    def penalty_at(self, coefficients: Array) -> Secret:
        return self._penalty(len(coefficients)) @ coefficients @ coefficients / 2

    def _penalty(self, size: int) -> Secret:
        """The matrix, with zeros for the likelihood's extra parameters."""
        if self.penalty is None:
            return Secret.of(np.zeros((size, size)))
        placing = np.eye(size, len(self.penalty), dtype=int)
        return self.penalty if size == len(self.penalty) else placing @ self.penalty @ placing.T


def _with_a_bounded_variance(sums: HiddenSums, variance: float, scales: Array) -> HiddenSums:
    """Change the last entry of H, so that the last parameter moves downhill and stays above 0.

    Once the other parameters have been solved for, that one has some gradient g and curvature s
    left, and would move by g/s. Far from the fit s can be tiny or negative. So it is raised, if
    need be, until the move is no longer than allowed. Near the fit, g is tiny and nothing changes.
    At 0, with g still pointing down, the parameter is held.
    """
    scale = scales[-1]
    gradient, hessian = sums.gradient * scales, sums.hessian * np.outer(scales, scales)
    explained = hessian[-1, :-1] @ solve(
        hessian[:-1, :-1], stack([gradient[:-1], hessian[-1, :-1]]).T
    )
    slope, curvature = gradient[-1] - explained[0], hessian[-1, -1] - explained[1]
    rises = slope > 0
    longest_fall = variance if 0 < variance < _LONGEST_VARIANCE_MOVE else _LONGEST_VARIANCE_MOVE
    least = slope * np.array([scale / _LONGEST_VARIANCE_MOVE, -scale / longest_fall])
    shortfalls = least + _LEAST_CURVATURE - curvature
    added = (stack([rises, 1 - rises]) * shortfalls) @ (shortfalls > 0)

    is_last = np.eye(len(scales), dtype=int)[-1]
    corner = np.diag(is_last)
    raised = sums.hessian + added / (scale * scale) * corner
    if variance > 0:
        return HiddenSums(sums.loss, sums.gradient, raised)
    free = 1 - (1 - rises) * is_last
    held = raised * (free[:, None] * free) + (1 - rises) * corner
    return HiddenSums(sums.loss, sums.gradient * free, held)


@frozen(repr=False, eq=False)
class Sizes:
    """How large each coefficient's natural steps are. Both are powers of two."""

    units: Array
    """About the change that moves η by 1, for the patients whom the column concerns."""
    scales: Array
    """About one over the root of the column's sum of squares."""


def find_sizes(columns: Callable[[Site], Array], count: int) -> Program[Sizes]:
    """Open the size of each column's Σx² and Σx⁴, to a power of four.

    Their ratio is the square of a typical entry that is not zero, however rare those are.
    """

    def tally(site: Site) -> Array:
        squares = (row * row for row in columns(site))
        return np.array([(each.sum(), each @ each) for each in squares]).T.ravel()

    sums = shared_reals(tally, 2 * count).reshape(2, count)
    (below,) = yield from reveal("sizing the terms", POWERS_OF_FOUR.below(sums))
    squares, fourth_powers = POWERS_OF_FOUR.next_above(below)
    return Sizes(units=np.sqrt(squares / fourth_powers), scales=1 / np.sqrt(squares))
