"""Standard errors and Wald's tests, worked out on secret shares after the fit.

The covariance is never opened. Only each variance and each χ² is, to a few significant bits.
"""

from collections.abc import Sequence
from math import fsum, sqrt

import numpy as np

from wardsum.circuits.algebra import inverse, refined, solve
from wardsum.circuits.secret import Operand, Secret, stack
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal_significant, shared
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.newton import Progress
from wardsum.models.regression.objective import Objective
from wardsum.models.regression.sums import FRACTION_BITS, symmetric, triangle_size

_PURPOSE = "finding standard errors"
_LEAST_VARIANCE = 2.0**-44
_LARGEST_STATISTIC = 2.0**40
"""These two keep the test of a perfect fit in bounds."""


class Covariance:
    """The hidden covariance of a fit's coefficients.

    It is the inverse of the Hessian H, times any `residual_variance`. H includes any ridge penalty.
    A `robust` one is the Huber-White sandwich, H⁻¹·(Σ u·u')·H⁻¹, where u is each patient's
    gradient. It has no correction for small samples (HC0).
    """

    def __init__(
        self,
        objective: Objective,
        progress: Progress,
        rounding: Rounding,
        *,
        robust: bool = False,
        residual_variance: Operand = 1,
    ) -> None:
        self._bits = rounding.variance_bits
        scaling = np.outer(progress.sizes.scales, progress.sizes.scales)
        hessian = objective.at(progress.coefficients).hessian * scaling
        # Two of Newton's corrections take the solver's own ridge out of the inverse.
        bread = refined(hessian, refined(hessian, inverse(hessian)))
        if robust:
            scaled = bread @ (_score_products(objective, progress.coefficients) * scaling) @ bread
        else:
            scaled = bread * residual_variance
        self._scaled = scaled.kept()
        # H carries the likelihood's `loss_scale`. In the sandwich that factor cancels.
        self._scales = progress.sizes.scales * (
            1 if robust else sqrt(objective.likelihood.loss_scale)
        )
        self._coefficients = progress.coefficients / self._scales

    def errors(self, contrasts: Array) -> Program[Array]:
        """Return the standard error of each row of `contrasts` times the coefficients."""
        if not len(contrasts):
            return np.zeros(0)
        rows = contrasts * self._scales
        # A term's own unit can be of any size, and fixed point cannot hold them all.
        lengths = np.abs(rows).max(axis=1)
        rows = rows / lengths[:, None]
        variances = ((rows @ self._scaled) * rows).sum(axis=1)
        found = yield from reveal_significant(_PURPOSE, variances, self._bits)
        return np.asarray(np.sqrt(found) * lengths)

    def statistics(self, hypotheses: Sequence[Array]) -> Program[Array]:
        """Return Wald's χ² for each hypothesis: that its rows times the coefficients are 0."""
        if not hypotheses:
            return np.zeros(0)
        hidden = stack([self._statistic(each) for each in hypotheses])
        found = yield from reveal_significant(_PURPOSE, hidden, self._bits)
        return np.asarray(found.clip(0, _LARGEST_STATISTIC))

    def _statistic(self, contrasts: Array) -> Secret:
        """b'·V⁻¹·b. As 2·b'x - x'Vx, it has only the square of the error in x = V⁻¹·b."""
        rows = _orthonormal(contrasts * self._scales)
        estimates = np.array([fsum(row * self._coefficients) for row in rows])
        variances = rows @ self._scaled @ rows.T + _LEAST_VARIANCE * np.eye(len(rows))
        solution = solve(variances, estimates)
        return solution @ (Secret.of(2 * estimates) - variances @ solution)


def _score_products(objective: Objective, coefficients: Array) -> Secret:
    def tally(site: Site) -> list[int]:
        return objective.likelihood.score_products(objective.patients(site), coefficients)

    size = len(coefficients)
    return symmetric(shared(tally, triangle_size(size), FRACTION_BITS), size)


def _orthonormal(rows: Array) -> Array:
    """Rows that state the same hypothesis, and are well conditioned, by Gram-Schmidt."""
    found: list[Array] = []
    for row in rows:
        for earlier in found:
            row = row - fsum(row * earlier) * earlier
        found.append(row / sqrt(fsum(row * row)))
    return np.array(found)
