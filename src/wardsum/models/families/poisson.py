"""Poisson regression."""

from math import log
from typing import Literal

import numpy as np
from attrs import frozen

from wardsum.models.data.recipe import Recipe
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.family import RegressionFamily
from wardsum.models.regression.fitting import power_of_two_above
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.poisson import Poisson
from wardsum.models.regression.response import WITH_AN_EVENT, Response

_LARGEST_ETA = 700


@frozen(kw_only=True)
class LogLinear(RegressionModel):
    """A model whose linear predictor is the logarithm of a rate, or of a class's risk."""

    model: Literal["poisson"] = "poisson"

    def mean(self, eta: Array) -> Array:
        return np.asarray(np.exp(np.minimum(eta, _LARGEST_ETA)))


class PoissonFamily(RegressionFamily):
    """Rate ratios for a count, or risk ratios for a class."""

    name = "poisson"
    title = "Poisson regression"
    description = (
        "Each term multiplies a patient's rate or risk by its ratio, with the other terms held "
        "fixed."
    )
    outcomes = ("class", "number")
    takes_counts = True
    model_type = LogLinear

    def effect_title(self, *, of_a_class: bool) -> str:
        return "Risk ratio" if of_a_class else "Rate ratio"

    def is_robust_by_default(self, recipe: Recipe) -> bool:
        return True

    def likelihood(self, recipe: Recipe, response: Response) -> Poisson:
        mean = float(response.moments.mean)
        # Large counts would leave the bounds of the sums.
        loss_scale = 1 / power_of_two_above(max(1, mean * mean))
        return Poisson(
            is_stratified=recipe.adjusts_for_site,
            needed=response.needed or WITH_AN_EVENT,
            start=log(mean / response.exposure),
            loss_scale=loss_scale,
            spread=power_of_two_above(float(response.moments.variance) / mean * loss_scale),
        )
