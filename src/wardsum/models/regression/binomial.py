"""The likelihood of logistic regression."""

from collections.abc import Sequence

import numpy as np

from wardsum.models.fits.risk import expits, logit
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.likelihood import Derivatives, Likelihood


class Binomial(Likelihood):
    """Each patient is positive with the risk expit(η)."""

    is_logit = True

    def start(self, class_counts: Sequence[int]) -> float:
        return logit(class_counts[1] / sum(class_counts))

    def derivatives(self, eta: Array, outcomes: Array) -> Derivatives:
        risks = expits(eta)
        return Derivatives(
            loss=np.logaddexp(0, eta * (1 - 2 * outcomes)),
            score=outcomes - risks,
            weight=risks * (1 - risks),
        )
