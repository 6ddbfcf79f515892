"""Logistic regression."""

from typing import Literal

from attrs import frozen

from wardsum.models.regression.binomial import Binomial
from wardsum.models.regression.family import RegressionFamily
from wardsum.models.regression.model import RiskModel


@frozen(kw_only=True)
class Logistic(RiskModel):
    """A model whose linear predictor is the log-odds of the positive class."""

    model: Literal["logistic"] = "logistic"


class LogisticFamily(RegressionFamily):
    """Odds ratios and risks, for the positive class against the rest."""

    name = "logistic"
    title = "Logistic regression"
    description = (
        "Each term multiplies a patient's odds by its odds ratio, with the other terms held fixed. "
        "A number's odds ratio is for one more of its unit."
    )
    likelihood = Binomial()
    model_type = Logistic
