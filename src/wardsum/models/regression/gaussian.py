"""The likelihood of linear regression."""

import numpy as np
from attrs import frozen

from wardsum.models.questions.kinds import Array
from wardsum.models.regression.glm import Derivatives, Glm
from wardsum.models.regression.likelihood import Mask


@frozen(kw_only=True, repr=False, eq=False)
class Gaussian(Glm):
    """Least squares, of an outcome that is centred and of about unit size."""

    estimates_variance = True
    has_unit_weights = True

    def derivatives(self, eta: Array, outcomes: Array) -> Derivatives:
        residuals = outcomes - eta
        return Derivatives(residuals * residuals / 2, residuals, np.ones(len(eta)))

    def informative(self, outcomes: Array) -> Mask:
        return np.full(len(outcomes), len(outcomes) > 1)

    def own_intercept(self, eta: Array, outcomes: Array) -> float:
        return float((outcomes - eta).mean())
