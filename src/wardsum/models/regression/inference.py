"""Standard errors and Wald's tests, worked out on secret shares after the fit.

The covariance is never opened. Only each variance and each χ² is, to a few significant bits.
"""

from collections.abc import Sequence
from math import fsum, sqrt

import numpy as np

from wardsum.circuits.algebra import solve
from wardsum.circuits.secret import Operand, Secret, stack
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal, reveal_significant
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.optimum import Optimum
from wardsum.models.regression.rubin import between_imputations
from wardsum.models.regression.sandwich import StandardErrors, jackknife, sandwich

_PURPOSE = "finding standard errors"
_LEAST_VARIANCE = 2.0**-44
_LARGEST_STATISTIC = 2.0**40
"""These two keep the test of a perfect fit in bounds."""
SHARE_STEP = 0.01
"""For a share of a variance that is due to imputing. Chance moves that by about a third."""


class Covariance:
    """The hidden covariance of a fit's coefficients.

    The model's own is the inverse of the Hessian H, times any `residual_variance`. H includes any
    ridge penalty. The module `sandwich` has the other kinds. To any of them, a fit to imputed
    copies adds the variance between those.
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
        self.imputations = errors.imputations
        self._within = self._scaled = scaled.kept()
        if self.imputations:
            between = between_imputations(optimum, self.imputations, errors.reweighting)
            self._between = (between / (self._loss_root * self._loss_root)).kept()
            self._scaled = self._within + self._between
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

    def shares_from_imputing(self, contrasts: Array, errors: Array) -> Program[Array]:
        """Return Rubin's λ for each row of `contrasts`, given the standard errors of those."""
        if not (self.imputations and len(contrasts)):
            return np.zeros(len(contrasts))
        rows = self._in_scales(contrasts) / errors[:, None]
        (shares,) = yield from reveal(
            _PURPOSE, Figure(_quadratic_forms(rows, self._between), SHARE_STEP)
        )
        return shares

    def increases_from_imputing(self, hypotheses: Sequence[Array]) -> Program[Array]:
        """Return for each hypothesis the mean share by which imputing has raised its variances."""
        if not (self.imputations and hypotheses):
            return np.zeros(len(hypotheses))
        increases = []
        for rows in (_orthonormal(self._in_scales(each)) for each in hypotheses):
            ratios = solve(self._variances(rows), rows @ self._between @ rows.T)
            increases.append(ratios.diagonal().sum() / len(rows))
        (found,) = yield from reveal(_PURPOSE, Figure(stack(increases), SHARE_STEP))
        return found.clip(0)

    def of_hidden_contrasts(self, contrasts: Secret) -> tuple[Secret, Secret]:
        """The variance of each row times the coefficients, and the part that imputing adds."""
        rows = contrasts * self._scales[: contrasts.shape[1]]
        between = _quadratic_forms(rows, self._between) if self.imputations else rows[:, 0] * 0
        return _quadratic_forms(rows, self._within) + between, between

    def statistics(
        self, hypotheses: Sequence[Array], *, after_a_step: bool = False
    ) -> Program[Array]:
        """Return Wald's χ² for each hypothesis: that its rows times the coefficients are 0.

        `after_a_step` tests the coefficients as one more Newton step would leave them. For terms
        that were held at 0 in the fit, that is the score test. Each χ² is the one that complete
        data would give, so it must be divided by 1 plus any of `increases_from_imputing`.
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

    def _variances(self, rows: Array) -> Secret:
        return rows @ self._within @ rows.T + _LEAST_VARIANCE * np.eye(len(rows))

    def _statistic(self, contrasts: Array, *, after_a_step: bool) -> Secret:
        """b'·V⁻¹·b. As 2·b'x - x'Vx, it has only the square of the error in x = V⁻¹·b."""
        rows = _orthonormal(self._in_scales(contrasts))
        coefficients = self.optimum.coefficients[: len(self._scales)] / self._scales
        estimates = Secret.of([fsum(row * coefficients) for row in rows])
        if after_a_step:
            estimates = estimates + rows @ self.optimum.step / self._loss_root
        variances = self._variances(rows)
        solution = solve(variances, estimates)
        return solution @ (2 * estimates - variances @ solution)


def _quadratic_forms(rows: Array | Secret, matrix: Secret) -> Secret:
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
