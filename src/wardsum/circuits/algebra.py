"""Division, roots and matrix inversion on secrets, from products and comparisons alone.

Division and inversion use the iteration of Newton and Schulz, with Pan and Schreiber's scaling. To
solve H·X = B, first scale both sides so that the eigenvalues of T = H + ε lie between ℓ = ε and 1.
Then repeat:

    α = 2/(1 + ℓ);   N = α·(2 - α·T);   T = N·T;   B = N·B;   ℓ = αℓ·(2 - αℓ).

Each turn about quadruples ℓ, the bound on the smallest eigenvalue. So T ends as the identity, and
B as the solution. The number of turns is fixed, and tells nothing of H.
"""

# ruff: noqa: RUF002  # the equations' own letters

import operator
from collections.abc import Callable, Iterator
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from wardsum.circuits.secret import Operand, Secret, concatenate, stack

EPSILON = 2.0**-36
"""The ridge that is added to a scaled matrix, so that a singular one too has an inverse."""

_POWERS_OF_FOUR = np.ldexp(1.0, 2 * np.arange(-16, 25))
_HEADROOM = 1 - 2.0**-10
"""An eigenvalue just past 1 would ruin the result."""


def solve(matrix: Secret, right: Operand) -> Secret:
    """X such that (H + ε·s)·X = B, where s is the power of four above the trace of H.

    H is symmetric, with no negative eigenvalue and a trace below 2⁴⁷. B is a vector or a matrix.
    """
    size = len(matrix)
    identity = np.eye(size)
    right = Secret.of(right)
    shrink = _one_over_power_above(matrix.diagonal().sum())
    # T and B stand side by side, so that one product serves both.
    both = shrink * concatenate([matrix, right.reshape(size, -1)], axis=1)
    both = both + EPSILON * np.eye(size, both.shape[1])
    for alpha in _scalings():
        both = (both[:, :size] * (-alpha * alpha) + 2 * alpha * identity) @ both
    return both[:, size:].reshape(*right.shape)


def inverse(matrix: Secret) -> Secret:
    """The inverse of H + ε·s, as in `solve`."""
    return solve(matrix, np.eye(len(matrix)))


def refined(matrix: Secret, rough_inverse: Secret) -> Secret:
    """X·(2 - H·X), which squares the error that ε leaves in an inverse X."""
    return rough_inverse @ (2 * np.eye(len(matrix)) - matrix @ rough_inverse)


def divide(numerator: Operand, denominator: Secret) -> Secret:
    """By element. Each denominator lies between 2⁻³² and 2⁴⁷. Zero over zero is zero."""
    shrink = _one_over_power_above(denominator)
    both = shrink * stack([denominator, Secret.of(numerator) + np.zeros(denominator.shape)])
    for alpha in _scalings(lowest=1 / 5):
        both = (2 * alpha - alpha * alpha * both[0]) * both
    return both[1]


def reciprocal(values: Secret, lowest: float) -> Secret:
    """1/x, for each x from `lowest` to 1. Known bounds save `divide`'s comparisons.

    For 0 it is some number below 2¹⁰/`lowest`.
    """
    both = stack([values, np.ones(values.shape)]) * _HEADROOM
    for alpha in _scalings(lowest * _HEADROOM):
        both = (2 * alpha - alpha * alpha * both[0]) * both
    return both[1]


def inverse_root(values: Secret, lowest: float) -> Secret:
    """1/√x, for each x from `lowest` to 1."""
    return _inverse_root(values, lowest, np.ones(values.shape), operator.mul)


def inverse_square_root(matrix: Secret, lowest: float) -> Secret:
    """The symmetric Y with Y·H·Y = I, for a symmetric H with eigenvalues from `lowest` to 1."""
    return _inverse_root(matrix, lowest, np.eye(len(matrix)), operator.matmul)


def _inverse_root(
    values: Secret,
    lowest: float,
    one: NDArray[np.float64],
    times: Callable[[Secret, Secret], Secret],
) -> Secret:
    """Newton's iteration y ← y·(3 - x·y²)/2, which takes x·y² to 1.

    As in `solve`, each turn first stretches y by a factor α, which is chosen so that both ends of
    the range land together.
    """
    products, roots = values, Secret.of(one)
    low = sqrt(lowest)
    while 1 - low > 2.0**-44:
        alpha = sqrt(3 / (1 + low + low * low))
        factors = products * (-alpha * alpha * alpha / 2) + one * (1.5 * alpha)
        products, roots = times(times(factors, products), factors), times(roots, factors)
        low = alpha * low * (3 - alpha * alpha * low * low) / 2
    return roots


def _one_over_power_above(values: Secret) -> Secret:
    """1/s, where s is the power of four above each value. Nobody learns s."""
    is_past = values[..., None] > _HEADROOM * _POWERS_OF_FOUR[:-1]
    reciprocals = 1 / _POWERS_OF_FOUR
    drops: list[float] = np.diff(reciprocals).tolist()
    return is_past @ drops + float(reciprocals[0])


def _scalings(lowest: float = EPSILON / 2) -> Iterator[float]:
    """Each turn's α. They end with a plain turn, which squares the error that is left."""
    while lowest < 1 - 2.0**-30:
        alpha = 2 / (1 + lowest)
        yield alpha
        lowest = alpha * lowest * (2 - alpha * lowest)
    yield 1.0
