"""Standard errors, worked out on shares once the fit has converged.

The covariance is never opened. Each variance is, to nine significant bits.
"""

import numpy as np

from wardsum.circuits.algebra import inverse, refined
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import EXACT_BITS, reveal_significant
from wardsum.models.regression.newton import Progress
from wardsum.models.regression.objective import Objective

_VARIANCE_BITS = 9


class Covariance:
    """The hidden covariance of a fit's coefficients: the inverse of its matrix."""

    def __init__(self, objective: Objective, fit: Progress, min_cell: int) -> None:
        self._scales = fit.sizes.scales
        self._bits = _VARIANCE_BITS if min_cell > 1 else EXACT_BITS
        matrix = objective.at(fit.coefficients).matrix * np.outer(self._scales, self._scales)
        self._scaled = refined(matrix, refined(matrix, inverse(matrix))).kept()

    def errors(self, contrasts: Array) -> Program[Array]:
        """Return the standard error of each row of `contrasts` times the coefficients."""
        rows = contrasts * self._scales
        # A term's own unit can be of any size, and fixed point cannot hold them all.
        lengths = np.abs(rows).max(axis=1)
        rows = rows / lengths[:, None]
        variances = ((rows @ self._scaled) * rows).sum(axis=1)
        found = yield from reveal_significant("finding standard errors", variances, self._bits)
        return np.asarray(np.sqrt(found) * lengths)
