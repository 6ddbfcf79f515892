"""The options of a regression that cannot hold together. Each message names the keys."""

from collections.abc import Iterator
from itertools import chain

from wardsum.models.data.dictionary import Category, Number
from wardsum.models.data.options import RegressionOptions
from wardsum.models.data.recipe import SITES, Recipe
from wardsum.text import applicable


def contradictions(recipe: Recipe) -> Iterator[str]:
    options = recipe.options
    if not isinstance(options, RegressionOptions):  # a finished model is only validated
        return
    for find in (_of_clusters, _of_imputation, _of_weights, _of_features):
        yield from (f"{recipe.kind}.{each}" for each in applicable(find(recipe, options)))


def _of_clusters(recipe: Recipe, options: RegressionOptions) -> dict[str, object]:
    site = f'site = "{options.site}"'
    return {
        f"cluster: {site} already clusters the errors; choose one": (
            options.cluster and options.site == "clustered"
        ),
        f"random: {site} already gives a random intercept, and a model has only one": (
            options.random and options.site == "random"
        ),
        f"random: cannot be fitted with {site}; make the site's column a feature instead": (
            options.random and options.site == "adjusted"
        ),
        "cluster: cannot be used with a random intercept. To cluster the errors by the same "
        'groups, set se = "robust"': options.cluster and recipe.random,
        'se: "model" ignores clusters, and other keys ask for them; remove one': (
            options.se == "model" and recipe.cluster
        ),
    }


def _of_imputation(recipe: Recipe, options: RegressionOptions) -> dict[str, object]:
    grouping = {"patient": recipe.patient, "cluster": options.cluster, "random": options.random}
    return {
        'imputations: needs missing = "impute"': options.imputations and not recipe.imputations,
        'auxiliary: needs missing = "impute"': options.auxiliary and not recipe.imputations,
        **{
            f'missing: "impute" cannot be combined with {key}, since it takes the rows of a site '
            'as independent. Use "drop" or "indicator"': column and recipe.imputations
            for key, column in grouping.items()
        },
    }


def _of_weights(recipe: Recipe, options: RegressionOptions) -> dict[str, object]:
    key = "weights" if options.weights else "propensity"
    random = 'site = "random"' if recipe.random == SITES else "random"
    found: dict[str, object] = {
        "propensity: cannot be combined with weights; choose one": (
            options.weights and options.propensity
        ),
        f"{key}: cannot be combined with {random}; cluster the errors instead": recipe.random,
        f"{key}: cannot be combined with ridge, whose strength would depend on the weights' "
        "size": recipe.ridge,
        f'{key}: cannot be combined with se = "model", as weights need robust errors': (
            options.se == "model"
        ),
    }
    return found if recipe.is_weighted else {}


def _of_features(recipe: Recipe, options: RegressionOptions) -> dict[str, object]:
    """What each option needs of the features that it names."""
    features = recipe.dictionary.by_name
    found: dict[str, object] = {}
    if recipe.weights:
        weights = features[recipe.weights]
        is_plain = isinstance(weights, Number) and not weights.transform
        found[f"weights: {weights.name} must be a number, with no transform"] = not is_plain
    if recipe.propensity:
        treatment = features[recipe.propensity.treatment]
        found[
            f"propensity: the treatment {treatment.name} must be a category of two levels. To "
            "compare two of its levels, name them in an analysis's where"
        ] = not (isinstance(treatment, Category) and len(treatment.levels) == 2)
    if name := recipe.marginal:
        found[f"marginal: {name} must be a category"] = not isinstance(features[name], Category)
        found["marginal: cannot be combined with a random intercept; use clustered errors"] = (
            recipe.random
        )
    need_terms: dict[str, list[str | None]] = {
        "interactions": list(chain(*recipe.interactions)),
        "marginal": [recipe.marginal],
        "propensity": [recipe.propensity.treatment if recipe.propensity else None],
    }
    for key, names in need_terms.items():
        for name in (each for each in recipe.without_terms if each in names):
            found[
                f"{key}: {name} has no term in the model, since it serves to impute or to weight. "
                "To give it one, list it among the features of an analysis in [analyses]"
            ] = True
    found["auxiliary: leaves no feature with a term in the model"] = options.auxiliary and len(
        recipe.without_terms
    ) == len(features)
    return found
