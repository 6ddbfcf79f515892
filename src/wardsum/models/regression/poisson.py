"""The likelihood of Poisson regression."""

import numpy as np
from attrs import frozen

from wardsum.models.questions.kinds import Array
from wardsum.models.regression.glm import Derivatives, Glm
from wardsum.models.regression.likelihood import Mask

_LARGEST_ETA = 64
"""Far above the logarithm of any count. It keeps the loss finite after a step that overshoots."""


@frozen(kw_only=True, repr=False, eq=False)
class Poisson(Glm):
    """Each patient's count has the mean exp(η). Counts and means are multiplied by `loss_scale`."""

    ratio = "rate_ratio"

    def derivatives(self, eta: Array, outcomes: Array) -> Derivatives:
        eta = np.minimum(eta, _LARGEST_ETA)
        means = np.exp(eta) * self.loss_scale
        return Derivatives(means - outcomes * eta, outcomes - means, means)

    def informative(self, outcomes: Array) -> Mask:
        return np.full(len(outcomes), len(outcomes) > 1 and outcomes.any())

    def own_intercept(self, eta: Array, outcomes: Array) -> float:
        highest = eta.max()
        expected = np.exp(eta - highest).sum() * self.loss_scale
        return float(np.log(outcomes.sum() / expected) - highest)
