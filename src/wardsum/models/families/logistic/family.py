"""Logistic regression as a family."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from attrs import evolve

from wardsum.models.data.dictionary import Category, Dictionary, Feature, Number
from wardsum.models.data.recipe import Recipe, Regression
from wardsum.models.data.records import Value
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.families.logistic.model import LevelsFeature, Logistic, NumberFeature
from wardsum.models.fits.additive import Additive, Contribution
from wardsum.models.fits.family import FAR, Family, Fit, Model
from wardsum.models.questions.kinds import Program
from wardsum.text import applicable, listed

MAX_TERMS = 200


class LogisticFamily(Family):
    """The maximum-likelihood fit, by Newton's method on pooled sums."""

    name = "logistic"
    title = "Logistic regression"
    description = (
        "Each term multiplies a patient's odds by its odds ratio, with the other terms held fixed. "
        "A number's odds ratio is for one more of its unit."
    )
    further_sums = "the regression's sums, which count the patients who share any two values"
    further_risk = (
        "The regression's sums can count very few patients who share two values. If three or more "
        "features together set one patient apart, they can give that patient's record away. "
        "wardsum audit looks for this."
    )
    model_type = Logistic
    two_classes = can_be_validated = gives_risk = True
    bins_numbers = False

    def with_options(self, recipe: Recipe, regression: Regression) -> Recipe:
        return evolve(recipe, complete_cases=regression.missing == "drop", ridge=regression.ridge)

    def problems(self, dictionary: Dictionary) -> Iterator[str]:
        features = dictionary.features
        terms = sum(len(x.levels) - 1 if isinstance(x, Category) else x.terms for x in features)
        if terms > MAX_TERMS:
            yield f"features: they make {terms:,} terms, past a regression's limit of {MAX_TERMS}"
        names = {each.name for each in features}
        taken = {"intercept", *(name + end for name in names for end in ("'", "''", " missing"))}
        for name in sorted(names):
            if name in taken or ("=" in name and name.partition("=")[0] in names):
                yield f"features.{name}: a term could have this name too; use files.rename"

    def usual_values(self, model: Model) -> dict[str, tuple[Fraction, Fraction]]:
        assert isinstance(model, Logistic)
        numbers = (each for each in model.features if isinstance(each, NumberFeature))
        return super().usual_values(model) | {x.name: x.usual for x in numbers if x.usual}

    def method(self, recipe: Recipe) -> str:
        features = recipe.dictionary.features
        curved = [x.label.text or x.name for x in features if isinstance(x, Number) and x.knots]
        sentences = {
            "The coefficients are maximum-likelihood estimates, with Wald's 95% intervals.": True,
            f"They were shrunk by a ridge penalty of {float(recipe.ridge):g}.": recipe.ridge,
            f"Restricted cubic splines were used for {listed(curved, 20)}.": curved,
            "Patients with a missing value were left out.": recipe.complete_cases,
            "Missing values were given an indicator where they were many enough, and otherwise "
            "the mean or the first level.": not recipe.complete_cases,
        }
        return " ".join(applicable(sentences))

    def additive(self, model: Model) -> Additive:
        assert isinstance(model, Logistic)
        declared = model.dictionary.by_name
        unknown = model.intercept + sum(each.missing for each in model.features)
        return Additive(
            [_contribution(x, declared[x.name]) for x in model.features], [float(unknown)]
        )

    def train(self, table: PooledTable, threshold: Threshold) -> Program[Fit]:
        from wardsum.models.families.logistic import (
            training,  # numpy would slow every command's start
        )

        return training.train(table, threshold)


def _contribution(fitted: LevelsFeature | NumberFeature, feature: Feature) -> Contribution:
    def log_odds(values: Sequence[Value]) -> list[list[float]]:
        return [[each - float(fitted.missing) for each in fitted.log_odds(feature, values)]]

    if isinstance(fitted, LevelsFeature):
        return Contribution(feature, log_odds)
    if fitted.usual is None:  # only its being missing is in the model
        return Contribution(feature, log_odds, cuts=())
    low, high = map(float, fitted.usual)
    return Contribution(feature, log_odds, normals=[((low + high) / 2, (high - low) / 2 / FAR)])
