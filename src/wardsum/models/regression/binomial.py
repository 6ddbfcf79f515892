"""The likelihood of logistic regression."""

import numpy as np
from attrs import frozen

from wardsum.models.fits.risk import expits, logit
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.glm import Derivatives, Glm
from wardsum.models.regression.likelihood import Mask

_MOST_STEPS = 100
_SETTLED = 1e-7
"""A Newton step this short leaves an error of about its square."""


@frozen(kw_only=True, repr=False, eq=False)
class Binomial(Glm):
    """Each patient is positive with the risk expit(η)."""

    ratio = "odds_ratio"

    def derivatives(self, eta: Array, outcomes: Array) -> Derivatives:
        risks = expits(eta)
        return Derivatives(
            loss=np.logaddexp(0, eta * (1 - 2 * outcomes)),
            score=outcomes - risks,
            weight=risks * (1 - risks),
        )

    def compared(self, outcomes: Array) -> Mask:
        return np.full(len(outcomes), 0 < outcomes.sum() < len(outcomes))

    def own_intercept(self, eta: Array, outcomes: Array) -> float:
        """By Newton's method, with bisection wherever that would leave the known bounds."""
        events = outcomes.sum()
        log_odds = logit(events / len(outcomes))
        low = log_odds - eta.max()
        high = log_odds - eta.min()
        intercept = log_odds - eta.mean()
        for _ in range(_MOST_STEPS):
            risks = expits(eta + intercept)
            shortfall = events - risks.sum()
            step = shortfall / max(risks @ (1 - risks), _SETTLED)
            if abs(step) < _SETTLED:
                return float(intercept + step)
            low, high = (intercept, high) if shortfall > 0 else (low, intercept)
            intercept = intercept + step if low < intercept + step < high else (low + high) / 2
        return float(intercept)
