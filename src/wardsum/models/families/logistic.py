"""Logistic regression."""

from typing import Literal

import numpy as np
from attrs import frozen

from wardsum.models.data.recipe import Recipe
from wardsum.models.fits.risk import expit, logit
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.binomial import Logit
from wardsum.models.regression.family import RegressionFamily
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.response import Response


@frozen(kw_only=True)
class Logistic(RegressionModel):
    """A model whose linear predictor is the log-odds of the positive class."""

    scale = "log_odds"

    model: Literal["logistic"] = "logistic"

    def mean(self, eta: Array) -> Array:
        return np.array(list(map(expit, eta.tolist())))

    def log_odds(self, eta: Array) -> Array:
        return super().log_odds(eta) if self.random_sd else eta


class LogisticFamily(RegressionFamily):
    """Odds ratios and risks, for the positive class against the rest."""

    name = "logistic"
    title = "Logistic regression"
    description = (
        "Each term multiplies a patient's odds by its odds ratio, with the other terms held fixed."
    )
    model_type = Logistic

    def effect_title(self, *, of_a_class: bool) -> str:
        return "Odds ratio"

    def likelihood(self, recipe: Recipe, response: Response) -> Logit:
        return Logit(
            is_stratified=recipe.adjusts_for_site,
            needed=response.needed,
            start=logit(float(response.moments.mean)),
        )
