"""Logistic regression as a family."""

from collections.abc import Iterator
from fractions import Fraction

from attrs import evolve

from wardsum.models.dictionary import Category, Dictionary
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.family import Family, Fit, Model
from wardsum.models.logistic.model import Logistic, NumberFeature
from wardsum.models.questions import Program
from wardsum.models.recipe import Recipe, Regression

MAX_TERMS = 200


class LogisticFamily(Family):
    """The maximum-likelihood fit, by Newton's method on pooled sums."""

    name = "logistic"
    title = "Logistic regression"
    description = (
        "Each term multiplies a patient's odds by its odds ratio, with the other terms held fixed. "
        "A number's odds ratio is for one more of its unit."
    )
    further_sums = "the sums of a regression, which count who shares any two levels, however few"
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

    def train(self, table: PooledTable, threshold: Threshold) -> Program[Fit]:
        from wardsum.models.logistic import training  # numpy would slow every command's start

        return training.train(table, threshold)
