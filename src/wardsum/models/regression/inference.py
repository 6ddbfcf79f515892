"""Standard errors and Wald's tests, worked out on secret shares after the fit.

The covariance is never opened. Only each variance and each χ² is, to a few significant bits.
"""

from collections.abc import Sequence
from math import fsum, sqrt

import numpy as np

from wardsum.circuits.algebra import solve
from wardsum.circuits.secret import Operand, Secret, stack
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, reveal_significant
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.optimum import Optimum
from wardsum.models.regression.sandwich import StandardErrors, jackknife, sandwich

_PURPOSE = "finding standard errors"
_LEAST_VARIANCE = 2.0**-44
_LARGEST_STATISTIC = 2.0**40
"""These two keep the test of a perfect fit in bounds."""


class Covariance:
    """The hidden covariance of a fit's coefficients.

    The model's own is the inverse of the Hessian H, times any `residual_variance`. H includes any
    ridge penalty. The module `sandwich` has the other kinds.
    """

    def __init__(
        self,
        optimum: Optimum,
        rounding: Rounding,
        errors: StandardErrors,
        residual_variance: Operand = 1,
    ) -> None:
        self.optimum = optimum
        self._bits = rounding.variance_bits
        self._of_one_site: Secret | None = None
        # H carries the likelihood's `loss_scale`. In a sandwich that factor cancels.
        self._loss_root = 1.0
        if errors.method == "jackknife":
            scaled, self._of_one_site = jackknife(optimum, errors)
        elif errors.method == "model":
            scaled = optimum.inverse * residual_variance
            self._loss_root = sqrt(optimum.objective.likelihood.loss_scale)
        else:
            scaled = sandwich(optimum, errors)
        self._scaled = scaled.kept()
        self._scales = optimum.scales * self._loss_root

    def errors(self, contrasts: Array) -> Program[Array]:
        """Return the standard error of each row of `contrasts` times the coefficients.

        It is NaN if the errors are by site, and the contrast rests on one site alone.
        """
        if not len(contrasts):
            return np.zeros(0)
        rows = self._in_scales(contrasts)
        # A term's own unit can be of any size, and fixed point cannot hold them all.
        lengths = np.abs(rows).max(axis=1)
        rows = rows / lengths[:, None]
        has_one = np.ones(len(rows), dtype=bool)
        if self._of_one_site is not None:
            (bits,) = yield from reveal(_PURPOSE, _quadratic_forms(rows, self._of_one_site) < 1)
            has_one = bits > 0
        variances = _quadratic_forms(rows[has_one], self._scaled)
        found = np.full(len(rows), np.nan)
        found[has_one] = yield from reveal_significant(_PURPOSE, variances, self._bits)
        return np.asarray(np.sqrt(found) * lengths)

    def statistics(
        self, hypotheses: Sequence[Array], *, after_a_step: bool = False
    ) -> Program[Array]:
        """Return Wald's χ² for each hypothesis: that its rows times the coefficients are 0.

        `after_a_step` tests the coefficients as one more Newton step would leave them. For terms
        that were held at 0 in the fit, that is the score test.
        """
        if not hypotheses:
            return np.zeros(0)
        hidden = stack([self._statistic(x, after_a_step=after_a_step) for x in hypotheses])
        found = yield from reveal_significant(_PURPOSE, hidden, self._bits)
        return np.asarray(found.clip(0, _LARGEST_STATISTIC))

    def _in_scales(self, contrasts: Array) -> Array:
        """A contrast may stop short of the likelihood's extra parameters, which then weigh 0."""
        padding = len(self._scales) - contrasts.shape[1]
        return np.asarray(np.pad(contrasts, [(0, 0), (0, padding)]) * self._scales)

    def _statistic(self, contrasts: Array, *, after_a_step: bool) -> Secret:
        """b'·V⁻¹·b. As 2·b'x - x'Vx, it has only the square of the error in x = V⁻¹·b."""
        rows = _orthonormal(self._in_scales(contrasts))
        coefficients = self.optimum.coefficients[: len(self._scales)] / self._scales
        estimates = Secret.of([fsum(row * coefficients) for row in rows])
        if after_a_step:
            estimates = estimates + rows @ self.optimum.step / self._loss_root
        variances = rows @ self._scaled @ rows.T + _LEAST_VARIANCE * np.eye(len(rows))
        solution = solve(variances, estimates)
        return solution @ (2 * estimates - variances @ solution)


def _quadratic_forms(rows: Array, matrix: Secret) -> Secret:
    """r'·M·r for each row r."""
    return ((rows @ matrix) * rows).sum(axis=1)


def _orthonormal(rows: Array) -> Array:
    """Rows that state the same hypothesis, and are well conditioned, by Gram-Schmidt."""
    found: list[Array] = []
    for row in rows:
        for earlier in found:
            row = row - fsum(row * earlier) * earlier
        found.append(row / sqrt(fsum(row * row)))
    return np.array(found)
