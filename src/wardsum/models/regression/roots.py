"""Opening a rough square root Z of an inverse Hessian, so that Z·Z' can stand for H⁻¹.

An exact H⁻¹ encodes the patients, and H⁻¹ with its entries rounded is useless if the features are
correlated. But rounding Z, even in very coarse steps, changes each variance by only a small share
of itself, whatever the correlations. A patient changes Z by half their leverage, which is far less
than the rounding does, unless that patient nearly decides an estimate.

Z must not come from random numbers that a hash of a site's rows decides. Another site could then
guess the table of a model with few flags, and check its guess against Z.
"""

from math import isqrt

import numpy as np

from wardsum.circuits.algebra import inverse_square_root
from wardsum.circuits.secret import Secret
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal, reveal_significant
from wardsum.models.questions.rounding import EXACT_BITS, Rounding

_DIAGONAL_BITS = 4
_LEAST_DIAGONAL = 2.0**-30
"""Below this an entry is only rounding error, which must not be magnified."""
_RIDGE = 2.0**-20
"""Added to a diagonal of ones. It bounds Z, and so the digits that are opened of it."""


def root_step(size: int, rounding: Rounding) -> float:
    """The step for a Z of so many rows, in the units in which the diagonal of H is 1.

    The errors of a row of Z add up, so a larger one needs a finer step. With this one they add at
    most a fiftieth to a variance, on average.
    """
    return 2.0**-EXACT_BITS if rounding.is_exact else 1 / (2 * (isqrt(size) + 3))


def open_root(purpose: str, hessian: Secret, step: float) -> Program[Array]:
    """Return Z."""
    size = len(hessian)
    units = yield from open_units(purpose, hessian.diagonal())
    correlations = hessian * np.outer(units, units) + _RIDGE * np.eye(size)
    # No eigenvalue is above the trace, which is `size` but for the rounding of the units.
    most = 2 * size
    root = inverse_square_root(correlations / most, _RIDGE / most) / np.sqrt(most)
    (opened,) = yield from reveal(purpose, Figure(root, step))
    return np.asarray(opened * units[:, None])


def open_units(purpose: str, diagonal: Secret) -> Program[Array]:
    """Return about one over the root of each entry. The standard errors tell more than this."""
    opened = yield from reveal_significant(purpose, diagonal, _DIAGONAL_BITS)
    return np.asarray(1 / np.sqrt(np.maximum(opened, _LEAST_DIAGONAL)))
