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
from collections.abc import Callable, Iterable, Iterator
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from wardsum.circuits.fixed_point import Fixed, integers, matmul
from wardsum.circuits.secret import Operand, Secret, concatenate, product, stack

EPSILON = 2.0**-36
"""The ridge that is added to a scaled matrix, so that a singular one too has an inverse."""

_POWERS_OF_FOUR = np.ldexp(1.0, 2 * np.arange(-16, 25))
_HEADROOM = 1 - 2.0**-10
"""An eigenvalue just past 1 would ruin the result."""


def solve(matrix: Secret, right: Operand) -> Secret:
    """X such that (H + ε·s)·X = B, where s is the power of four above the trace of H.

    H is symmetric, with no negative eigenvalue and a trace below 2⁴⁷. B is a vector or a matrix.
    """
    return _solved(matrix, Secret.of(right), _scalings(EPSILON / 2))[0]


def short_solve(matrix: Secret, right: Operand) -> tuple[Secret, Secret]:
    """`solve` in under half the turns, which are enough unless H is ill conditioned.

    Returns X, and a bound on its relative error in any direction. That is the trace of I - T. It
    is under a millionth for each row of H, if no eigenvalue is below a 65,536th of s.
    """
    solution, near_identity = _solved(matrix, Secret.of(right), _scalings(2.0**-16, 2.0**-20))
    return solution, len(matrix) - near_identity.diagonal().sum()


def _solved(matrix: Secret, right: Secret, scalings: Iterable[float]) -> tuple[Secret, Secret]:
    """Return B and T after the turns."""
    size = len(matrix)
    upper = np.triu_indices(size)
    places = triangle_places(size)
    split = triangle_size(size)

    def t_times(one: Fixed, other: Fixed) -> Fixed:
        both = matmul(one[places], np.hstack([other[places], other[split:].reshape(size, -1)]))
        return np.concatenate([both[upper], both[:, size:].ravel()])

    both = _turned(_scaled(matrix, right.reshape(-1)), t_times, scalings)
    return both[split:].reshape(*right.shape), both[places]


def inverse(matrix: Secret) -> Secret:
    """The inverse of H + ε·s, as in `solve`. Here B too is symmetric, and is held as a triangle."""
    size = len(matrix)
    upper = np.triu_indices(size)
    places = triangle_places(size)
    split = triangle_size(size)

    def twice_t_times(one: Fixed, other: Fixed) -> Fixed:
        both = matmul(one[places], np.hstack([other[places], other[split + places]]))
        return np.concatenate([_plus_its_transpose(each) for each in np.hsplit(both, 2)])

    both = _scaled(matrix, Secret.of(np.eye(size)[upper]))
    return _turned(both, twice_t_times, _scalings(EPSILON / 2), factor=1 / 2)[split + places]


def _plus_its_transpose(matrix: Fixed) -> Fixed:
    """The upper triangle of M + M', for a product M that is symmetric but for truncation.

    To copy one triangle of M over the other would spread that error into every direction, where
    adding the transpose only cancels it.
    """
    return integers(matrix + matrix.T)[np.triu_indices(len(matrix))]


def _scaled(matrix: Secret, right: Secret) -> Secret:
    """One vector of T's upper triangle, which is all of it that need be sent, and then of B."""
    upper = np.triu_indices(len(matrix))
    shrink = _one_over_power_above(matrix.diagonal().sum())
    ridge = np.append(EPSILON * np.eye(len(matrix))[upper], np.zeros(len(right)))
    return shrink * concatenate([matrix[upper], right]) + ridge


def _turned(
    both: Secret,
    t_times: Callable[[Fixed, Fixed], Fixed],
    scalings: Iterable[float],
    factor: float = 1,
) -> Secret:
    """T and B after the turns. `factor` times `t_times(x, y)` is the T of x times all of y.

    N is never formed, since N·(T, B) is 2α·(T, B) - α²·T·(T, B). That is a product of one secret
    with itself, for which each element is sent only once.
    """
    for alpha in scalings:
        both = 2 * alpha * both - factor * alpha * alpha * product(t_times, both.shape, both, both)
    return both


def triangle_size(size: int) -> int:
    """How many entries a symmetric matrix has on and above its diagonal."""
    return size * (size + 1) // 2


def triangle_places(size: int) -> NDArray[np.intp]:
    """For each entry of a symmetric matrix, its place in the upper triangle, taken row by row."""
    places = np.zeros((size, size), dtype=np.intp)
    upper = np.triu_indices(size)
    places[upper] = places.T[upper] = range(triangle_size(size))
    return places


def refined(matrix: Secret, rough_inverse: Secret) -> Secret:
    """X·(2 - H·X), which squares the error that ε leaves in an inverse X."""
    return rough_inverse @ (2 * np.eye(len(matrix)) - matrix @ rough_inverse)


def divide(numerator: Operand, denominator: Secret) -> Secret:
    """By element. Each denominator lies between 2⁻³² and 2⁴⁷. Zero over zero is zero."""
    shrink = _one_over_power_above(denominator)
    zeros = np.zeros(np.broadcast_shapes(Secret.of(numerator).shape, denominator.shape))
    both = shrink * stack([denominator + zeros, Secret.of(numerator) + zeros])
    return _turned(both, _first_times, _scalings(1 / 5))[1]


def reciprocal(values: Secret, lowest: float) -> Secret:
    """1/x, for each x from `lowest` to 1. Known bounds save `divide`'s comparisons.

    For 0 it is some number below 2¹⁰/`lowest`.
    """
    both = stack([values, np.ones(values.shape)]) * _HEADROOM
    return _turned(both, _first_times, _scalings(lowest * _HEADROOM))[1]


def _first_times(one: Fixed, other: Fixed) -> Fixed:
    return one[:1] * other


def inverse_root(values: Secret, lowest: float) -> Secret:
    """1/√x, for each x from `lowest` to 1."""
    return _inverse_root(values, lowest, np.ones(values.shape), operator.mul)


def inverse_square_root(matrix: Secret, lowest: float) -> Secret:
    """The symmetric Y with Y·H·Y = I, for a symmetric H with eigenvalues from `lowest` to 1."""
    size = len(matrix)
    upper = np.triu_indices(size)
    places = triangle_places(size)

    def twice_the_product(one: Fixed, other: Fixed) -> Fixed:
        return _plus_its_transpose(matmul(one[places], other[places]))

    def times(one: Secret, other: Secret) -> Secret:
        return product(twice_the_product, one.shape, one, other) / 2

    return _inverse_root(matrix[upper], lowest, np.eye(size)[upper], times)[places]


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


def _scalings(lowest: float, error: float = 2.0**-60) -> Iterator[float]:
    """Each turn's α, to bring eigenvalues from `lowest` to 1 within `error` of 1. They end with a
    plain turn, which squares the error that is left."""
    while lowest < 1 - sqrt(error):
        alpha = 2 / (1 + lowest)
        yield alpha
        lowest = alpha * lowest * (2 - alpha * lowest)
    yield 1.0
