"""Poisson regression."""

from math import log
from typing import Literal

import numpy as np
from attrs import frozen

from wardsum.models.data.recipe import Recipe
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal_significant, shared_reals
from wardsum.models.regression.family import RegressionFamily
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.poisson import Poisson
from wardsum.models.regression.residuals import power_of_two_above
from wardsum.models.regression.response import WITH_AN_EVENT, log_exposures, open_response

_LARGEST_ETA = 700
_EXPOSURE_BITS = 3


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

    def likelihood(self, table: PooledTable, threshold: Threshold) -> Program[Poisson]:
        recipe = table.schema.recipe
        response = yield from open_response(table, threshold)
        mean = float(response.moments.mean)
        exposure = 1.0
        if recipe.dictionary.outcome.measures[1:]:
            total = shared_reals(lambda site: [np.exp(log_exposures(site)).sum()], 1)
            average = total[0] / response.moments.count
            exposure = float((yield from reveal_significant("fitting", average, _EXPOSURE_BITS)))
        # Large counts would leave the bounds of the sums.
        dispersion = 1 / power_of_two_above(max(1, mean * mean))
        return Poisson(
            is_stratified=recipe.adjusts_for_site,
            needed=response.needed or WITH_AN_EVENT,
            start=log(mean / exposure),
            dispersion=dispersion,
            spread=power_of_two_above(float(response.moments.variance) / mean * dispersion),
        )
