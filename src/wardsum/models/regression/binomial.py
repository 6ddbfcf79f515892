"""The likelihood of an outcome that is 0 or 1, and its usual case, logistic regression."""

import numpy as np
from attrs import frozen

from wardsum.models.fits.risk import expits, logit
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.glm import MOST_OWN_STEPS, SETTLED, Derivatives, Glm
from wardsum.models.regression.likelihood import Mask

_MARGIN = 40
"""This far from 0, η gives a risk within rounding of its limit, under any usual link."""


@frozen(kw_only=True, repr=False, eq=False)
class Binomial(Glm):
    """Each patient is positive with a risk that rises with η. A subclass gives `derivatives`."""

    ratio = "odds_ratio"

    def informative(self, outcomes: Array) -> Mask:
        return np.full(len(outcomes), 0 < outcomes.sum() < len(outcomes))

    def own_intercept(self, eta: Array, outcomes: Array) -> float:
        """By Newton's method, with bisection wherever that would leave the known bounds."""
        low = -eta.max() - _MARGIN
        high = -eta.min() + _MARGIN
        intercept = logit(outcomes.mean()) - eta.mean()
        for _ in range(MOST_OWN_STEPS):
            score, weight = self.total_score_and_weight(eta + intercept, outcomes)
            step = score / max(weight, SETTLED)
            if abs(step) < SETTLED:
                return float(intercept + step)
            low, high = (intercept, high) if score > 0 else (low, intercept)
            intercept = intercept + step if low < intercept + step < high else (low + high) / 2
        return float(intercept)

    def total_score_and_weight(self, eta: Array, outcomes: Array) -> tuple[float, float]:
        own = self.derivatives(eta, outcomes)
        return own.score.sum(), own.weight.sum()


@frozen(kw_only=True, repr=False, eq=False)
class Logit(Binomial):
    """Each patient is positive with the risk expit(η)."""

    def derivatives(self, eta: Array, outcomes: Array) -> Derivatives:
        # log(1 + exp(±η)), in a form that cannot overflow. `np.logaddexp` is far slower.
        loss = np.log1p(np.exp(-np.abs(eta))) + np.maximum(eta * (1 - 2 * outcomes), 0)
        risks = expits(eta)
        return Derivatives(loss, score=outcomes - risks, weight=risks * (1 - risks))

    def latent_variance(self, mean: float) -> float:
        """That of the logistic distribution."""
        return np.pi**2 / 3

    def total_score_and_weight(self, eta: Array, outcomes: Array) -> tuple[float, float]:
        """This skips the loss, which takes half the time of `derivatives`."""
        risks = expits(eta)
        return outcomes.sum() - risks.sum(), float(risks @ (1 - risks))
