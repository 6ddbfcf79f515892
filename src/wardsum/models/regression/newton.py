"""Newton's method as a program: each step opens the pooled gradient, and most open the matrix.

With `min_cell` on, the matrix is guarded in three ways.

- Its weights are rounded, or an entry that covers one patient would give that patient's risk.
- Each step rounds on a shifted grid. On one grid, two close steps would differ only in the few
  patients who crossed a boundary, and the difference of the matrices would be their records.
- It is opened no more once the coefficients have settled, or once few patients carry any weight.
"""

from collections.abc import Callable, Set
from math import inf
from typing import Literal

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Program, Total
from wardsum.models.regression.algebra import dot, invert, times
from wardsum.models.regression.sums import Array, LikelihoodSums, Patients

MOST_STEPS = 60
_CONVERGED = 1e-14
"""The squared length of a last step, in standard errors."""
_NEARLY_CONVERGED = 1e-10
"""It will do if rounding keeps the steps from shrinking."""
_SETTLED = 1e-3
"""A change in a standardised coefficient that hardly changes the matrix."""
_UNBOUNDED = 1e6
"""The growth of a variance at which a coefficient is taken to have no finite estimate."""
_GRID_SHIFT = 0.618
_CONSTANT = 1e-12


@frozen(repr=False, eq=False)
class Maximum:
    """Where Newton's method ended. A term that was left out has zeros."""

    status: Literal["converged", "separated", "unsettled"]
    coefficients: Array
    covariance: Array
    left_out: Set[int]
    """The terms that are constant, or follow from those before them."""
    means: Array
    penalties: Array
    movement: Array
    """How far each standardised coefficient moved in the last step."""
    last_sums: LikelihoodSums
    information: Array
    """The last matrix that was opened, by `last_sums`."""


def maximise(
    patients: Callable[[Site], Patients],
    start: Array,
    min_cell: int,
    ridge: float = 0,
    tolerance: float = _CONVERGED,
) -> Program[Maximum]:
    """`start` is zero but for the intercept. So the first matrix gives each term's variance."""
    guarded, sums = min_cell > 1, LikelihoodSums(patients, start)
    found = sums.read((yield Total(sums)))
    at = _at_the_start(sums, found.information, ridge)
    variances, first = _variances(at.information), np.diag(at.covariance)
    best, last_size, step = inf, inf, np.zeros(len(start))
    for number in range(1, MOST_STEPS):
        coefficients = sums.coefficients
        loss = found.loss + dot(at.penalties, np.square(coefficients)) / 2
        if loss > best + 1e-6 * (1 + best):  # the last step overshot
            step /= 2
            sums = evolve(sums, coefficients=coefficients - step)
        else:
            if found.information is not None:
                penalised = found.information + np.diag(at.penalties)
                covariance, left_out = invert(penalised, at.left_out)
                few_in_doubt = guarded and 4 * found.information[0, 0] < min_cell
                unbounded = not ridge and (np.diag(covariance) > _UNBOUNDED * first).any()
                if few_in_doubt or unbounded or left_out != at.left_out:
                    return evolve(at, status="separated")
                at = evolve(
                    at, covariance=covariance, last_sums=sums, information=found.information
                )
            gradient = found.gradient - at.penalties * coefficients
            step, best = times(at.covariance, gradient), loss
            at = evolve(
                at, coefficients=coefficients + step, movement=abs(step) * np.sqrt(variances)
            )
            size = dot(step, gradient)
            if size < tolerance or last_size / 2 < size < _NEARLY_CONVERGED:
                return evolve(at, status="converged")
            settled = guarded and max(abs(step[0]), *at.movement) < _SETTLED
            sums, last_size = LikelihoodSums(patients, at.coefficients, not settled), size
        sums = evolve(sums, rounding=number * _GRID_SHIFT % 1 if guarded else None)
        found = sums.read((yield Total(sums)))
    return at


def _at_the_start(sums: LikelihoodSums, information: Array | None, ridge: float) -> Maximum:
    assert information is not None
    variances = _variances(information)
    constant = {at for at, each in enumerate(variances) if at and not each}
    penalties = ridge * variances
    covariance, left_out = invert(information + np.diag(penalties), constant)
    return Maximum(
        status="unsettled",
        coefficients=sums.coefficients,
        covariance=covariance,
        left_out=left_out,
        means=information[0] / information[0, 0],
        penalties=penalties,
        movement=np.zeros(len(variances)),
        last_sums=sums,
        information=information,
    )


def _variances(information: Array) -> Array:
    """Of each term, from a matrix in which every patient has the same weight."""
    squares, means = np.diag(information) / information[0, 0], information[0] / information[0, 0]
    variances: Array = squares - means * means
    variances[variances <= _CONSTANT * squares] = 0
    return variances
