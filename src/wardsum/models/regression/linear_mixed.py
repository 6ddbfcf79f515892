"""A random intercept in linear regression, whose integral is exact.

The residuals' variance σ² is one more parameter, as ρ = log σ². The random intercept's variance is
γ·σ², and φ stands for that ratio γ. Let a group have n rows, whose residuals from the fixed terms
have the mean r̄. With k = n/(1 + n·γ), its loss is

    (Σ (r - r̄)² + k·r̄²) / (2σ²)  +  n·ρ/2  +  log(1 + n·γ)/2.

This is maximum likelihood, as in R's lmer(REML = FALSE).
"""

# ruff: noqa: RUF002, RUF003  # the equations' own letters

from math import exp, expm1, inf, log, pi

import numpy as np
from attrs import frozen

from wardsum.circuits.algebra import triangle_size
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.likelihood import Extra, Patients, Residuals
from wardsum.models.regression.random_intercepts import (
    OVERSHOT,
    Grouped,
    Posterior,
    RandomIntercepts,
)
from wardsum.models.regression.sums import as_integers

_STARTING_LOG_VARIANCE = -1
_LEAST_LOG_VARIANCE = -16
"""The residuals then have under 1/3,000 of the outcome's spread, and the sums run out of range."""


@frozen(kw_only=True, repr=False, eq=False)
class LinearMixed(RandomIntercepts):
    """The likelihood of a linear model with a random intercept. Its last parameters are ρ and φ."""

    @property
    def extras(self) -> tuple[Extra, ...]:
        residuals = Extra(
            "the spread of the residuals", _STARTING_LOG_VARIANCE, 1, (_LEAST_LOG_VARIANCE, inf)
        )
        return (residuals, *super().extras)

    def held_in_errors(self, *, is_robust: bool) -> int:
        """On average the coefficients are uncorrelated with the variances, so lmer ignores that."""
        return len(self.extras)

    def variances(self, coefficients: Array) -> tuple[float, float]:
        within = exp(coefficients[-2])
        return self._ratio(coefficients) * within, within

    def constant(self, site: Site) -> float:
        return -site.rows * log(2 * pi * self.unit**2) / 2

    def posterior(self, rows: Grouped, coefficients: Array) -> Posterior:
        between, within = self.variances(coefficients)
        residuals = rows.outcomes - coefficients[:-2] @ rows.columns
        variances = between / (1 + rows.sizes * between / within)
        effects = variances * rows.totals(residuals) / within
        weights = np.full(len(residuals), 1 / within)
        own = Residuals((residuals - effects[rows.group]) * weights, weights)
        return Posterior(between, own, effects, effects, np.sqrt(variances))

    def sums(self, patients: Patients, coefficients: Array) -> list[int]:
        size = len(coefficients)
        loss, gradient, hessian = 0.0, np.zeros(size), np.zeros((size, size))
        for rows in Grouped.in_batches(patients):
            own_loss, own_gradient, own_hessian = self._derivatives(rows, coefficients)
            loss += own_loss
            gradient += own_gradient
            hessian += own_hessian
        if loss >= OVERSHOT:
            return as_integers([OVERSHOT], np.zeros(size + triangle_size(size)))

        # The chain rule, from γ to φ. The first two derivatives of γ are the same.
        slope = exp(coefficients[-1]) / self.information
        hessian[-1] *= slope
        hessian[:, -1] *= slope
        gradient[-1] *= slope
        hessian[-1, -1] -= gradient[-1]
        return as_integers([loss], gradient, hessian[np.triu_indices(size)])

    def _ratio(self, coefficients: Array) -> float:
        return expm1(max(0, coefficients[-1])) / self.information

    def _derivatives(self, rows: Grouped, coefficients: Array) -> tuple[float, Array, Array]:
        """The loss, the gradient and the Hessian's upper triangle, by the coefficients, ρ and γ."""
        precision, ratio = exp(-coefficients[-2]), self._ratio(coefficients)
        count = len(rows.outcomes)
        # The residuals follow the columns, so that one matrix holds all the cross products.
        values = np.vstack([rows.columns, rows.outcomes - coefficients[:-2] @ rows.columns])
        means = rows.totals(values) / rows.sizes
        within = values - means[:, rows.group]
        k = rows.sizes / (1 + rows.sizes * ratio)
        products = precision * (within @ within.T + (means * k) @ means.T)
        squares = products[-1, -1]
        # These are how far `products` fall as γ rises, since k has the derivative -k².
        falls = precision * means @ (k * k * means[-1])

        loss = (squares + count * coefficients[-2] + np.log1p(rows.sizes * ratio).sum()) / 2
        gradient = np.append(products[-1, :-1], [(squares - count) / 2, (falls[-1] - k.sum()) / 2])
        hessian = np.zeros((len(gradient), len(gradient)))
        hessian[:-2, :-2] = products[:-1, :-1]
        # Two entries are replaced by values that are the same at the optimum, and behave better far
        # from it. That for a coefficient and ρ is 0, which keeps the matrix positive definite. That
        # for ρ is the mean of its own and its expectation, which keeps a step in ρ under 2.
        hessian[-2, -2] = (squares + count) / 4
        hessian[:-2, -1] = falls[:-1]
        hessian[-2, -1] = falls[-1] / 2
        hessian[-1, -1] = precision * k**3 @ np.square(means[-1]) - k @ k / 2
        return float(loss), gradient, hessian
