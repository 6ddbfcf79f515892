"""Linear algebra that gives the same bits on every machine.

Every party solves each step for itself, and all must end with the same model. A linear algebra
library may add in any order, so these use only single operations and correctly rounded sums.
"""

from collections.abc import Collection
from math import fsum

import numpy as np

from wardsum.models.regression.sums import Array

_COLLINEAR = 1e-9
"""The share of a column that the earlier ones must leave unexplained."""


def invert(matrix: Array, skip: Collection[int] = ()) -> tuple[Array, set[int]]:
    """The inverse of a symmetric matrix by sweeping, and the columns that were left out of it.

    Those are the ones in `skip`, and any that follows from the columns before it. They are zero.
    """
    swept, left_out = matrix.copy(), set()
    for at in range(len(matrix)):
        row, pivot = swept[at].copy(), swept[at, at]
        if at in skip or not pivot > _COLLINEAR * matrix[at, at]:
            left_out.add(at)
            swept[at, :] = swept[:, at] = 0
            continue
        swept -= np.outer(row, row) / pivot
        swept[at, :] = swept[:, at] = row / pivot
        swept[at, at] = -1 / pivot
    return -swept, left_out


def dot(one: Array, other: Array) -> float:
    return fsum((one * other).tolist())


def times(matrix: Array, vector: Array) -> Array:
    return np.array([dot(row, vector) for row in matrix])
