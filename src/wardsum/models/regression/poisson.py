"""The likelihood of Poisson regression."""

from math import fsum, lgamma, log, log1p

import numpy as np
from attrs import frozen

from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.glm import Derivatives, Glm
from wardsum.models.regression.likelihood import Mask
from wardsum.models.regression.response import responses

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

    def constant(self, site: Site) -> float:
        """It is -Σ log y!. A site's own intercept also fits a lone patient exactly, and `sums`
        leaves that patient out."""
        counts, rows = np.unique(responses(site), return_counts=True)
        constant = -fsum(n * lgamma(count + 1) for count, n in zip(counts, rows, strict=True))
        if self.is_stratified and site.rows == 1 and counts[0]:
            constant += counts[0] * (log(counts[0]) - 1)
        return constant

    def latent_variance(self, mean: float) -> float:
        """By Nakagawa and Schielzeth's log-normal approximation."""
        return log1p(1 / mean)

    def own_intercept(self, eta: Array, outcomes: Array) -> float:
        highest = eta.max()
        expected = np.exp(eta - highest).sum() * self.loss_scale
        return float(np.log(outcomes.sum() / expected) - highest)
