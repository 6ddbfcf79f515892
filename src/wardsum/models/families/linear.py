"""Linear regression."""

from typing import Literal

from attrs import frozen

from wardsum.models.data.recipe import Recipe
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.family import RegressionFamily
from wardsum.models.regression.fitting import power_of_two_above
from wardsum.models.regression.gaussian import Gaussian
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.response import Response


@frozen(kw_only=True)
class Linear(RegressionModel):
    """A model whose linear predictor is the expected value, or the positive class's risk."""

    model: Literal["linear"] = "linear"

    def mean(self, eta: Array) -> Array:
        return eta


class LinearFamily(RegressionFamily):
    """Differences in a number's mean, or in a class's risk."""

    name = "linear"
    title = "Linear regression"
    description = (
        "Each term adds its estimate to a patient's expected outcome, with the other terms held "
        "fixed."
    )
    outcomes = ("class", "number")
    model_type = Linear

    def effect_title(self, *, of_a_class: bool) -> str:
        return "Risk difference" if of_a_class else "Difference"

    def is_robust_by_default(self, recipe: Recipe) -> bool:
        return bool(recipe.dictionary.outcome.classes)

    def likelihood(self, recipe: Recipe, response: Response) -> Gaussian:
        unit = power_of_two_above(float(response.moments.variance))
        return Gaussian(
            is_stratified=recipe.adjusts_for_site,
            needed=response.needed,
            # The model's file would otherwise show the exact mean, in its intercept's last digits.
            centre=round(response.moments.mean * 16 / unit) * unit / 16,
            unit=unit,
            spread=1,
        )
