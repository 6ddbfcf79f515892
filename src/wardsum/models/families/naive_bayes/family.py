"""Fitting naive Bayes to a pooled table, in exact fractions."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import log, sqrt
from operator import sub

from wardsum.models.data.dictionary import Feature
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Value
from wardsum.models.data.totals import Counts, Moments, Totals, pooled
from wardsum.models.families.naive_bayes.model import CountedFeature, GaussianFeature, NaiveBayes
from wardsum.models.fits.additive import Additive, Contribution
from wardsum.models.fits.family import FAR, Fit, Model, TableFamily
from wardsum.text import applicable

VARIANCE_FLOOR = Fraction(1, 10**6)
"""No class's variance is below this share of the feature's variance over all classes."""

Classes = Mapping[str, int]
"""The position in the table of every class that has patients."""


class _LeftOut(Exception):
    """A feature cannot be used. The text says why."""


class NaiveBayesFamily(TableFamily):
    """A prior for each class, times each feature's likelihood as if they were independent."""

    name = "naive-bayes"
    title = "Naive Bayes"
    description = (
        "The model starts from each class's share of the patients, and multiplies it by how likely "
        "each of a patient's values is in that class. It takes the features to be independent, so "
        "related features push its risks towards 0 and 1."
    )
    model_type = NaiveBayes
    two_classes = bins_numbers = False

    def usual_values(self, model: Model) -> dict[str, tuple[Fraction, Fraction]]:
        assert isinstance(model, NaiveBayes)
        found = super().usual_values(model)
        for each in model.features:
            if isinstance(each, GaussianFeature):
                reach = FAR * Fraction(sqrt(max(each.variances.values())))
                found[each.name] = (
                    min(each.means.values()) - reach,
                    max(each.means.values()) + reach,
                )
        return found

    def method(self, recipe: Recipe) -> str:
        numbers = "grouped in bins" if recipe.bins_numbers else "taken as normal within each class"
        sentences = {
            f"Naive Bayes treats the predictors as independent. Numbers were {numbers}, counts "
            "had Laplace's smoothing, and a missing value was skipped.": True,
            "Each site first rounded its numbers to under a tenth of their standard deviation.": (
                recipe.stores_moments
            ),
        }
        return " ".join(applicable(sentences))

    def additive(self, model: Model) -> Additive:
        """Log-odds against the first class. With two classes, the positive one's are enough."""
        assert isinstance(model, NaiveBayes)
        positive, names = model.dictionary.outcome.positive, list(model.priors)
        base, is_binary = names[0], len(names) == 2 and positive in names
        if is_binary:
            base, names = (
                next(x for x in names if x != positive),
                [x for x in names if x == positive],
            )
        declared = model.dictionary.by_name
        return Additive(
            [_contribution(each, declared[each.name], names, base) for each in model.features],
            [log(model.priors[name] / model.priors[base]) for name in names],
            () if is_binary else names,
        )

    def fit(self, recipe: Recipe, totals: Totals) -> Fit:
        sizes = totals.class_counts
        classes = {name: at for at, name in enumerate(recipe.classes) if sizes[at]}
        features: list[CountedFeature | GaussianFeature] = []
        notes = []
        for name, statistics in totals.features.items():
            try:
                if isinstance(statistics, Counts):
                    features.append(_counted(statistics, classes))
                else:
                    features.append(_gaussian(name, statistics, classes))
            except _LeftOut as why:
                notes.append(f"{name} is left out: {why}.")
        model = NaiveBayes(
            priors={name: Fraction(sizes[at], sum(sizes)) for name, at in classes.items()},
            features=tuple(features),
            dictionary=recipe.dictionary,
        )
        kept = {feature.name: totals.features[feature.name] for feature in features}
        return Fit(model, Totals(sizes, kept), tuple(notes))


def _contribution(
    fitted: CountedFeature | GaussianFeature, feature: Feature, names: Sequence[str], base: str
) -> Contribution:
    def log_odds(values: Sequence[Value]) -> list[list[float]]:
        against = fitted.log_likelihoods(feature, base, values)
        return [list(map(sub, fitted.log_likelihoods(feature, x, values), against)) for x in names]

    if isinstance(fitted, CountedFeature):
        return Contribution(feature, log_odds, fitted.cuts)
    normals = [(float(mean), sqrt(fitted.variances[x])) for x, mean in fitted.means.items()]
    return Contribution(feature, log_odds, normals=normals)


def _counted(counts: Counts, classes: Classes) -> CountedFeature:
    """With Laplace's smoothing, over the bins that hold anyone."""
    occupied = sum(map(any, counts.cells))
    if not occupied:
        raise _LeftOut("no patient has a value")
    known = {name: sum(cell[at] for cell in counts.cells) for name, at in classes.items()}
    probabilities = {
        label: {
            name: Fraction(cell[at] + 1, known[name] + occupied) for name, at in classes.items()
        }
        for label, cell in counts.by_name.items()
    }
    return CountedFeature(
        name=counts.bins.feature.name, cuts=counts.bins.cuts, probabilities=probabilities
    )


def _gaussian(name: str, moments: Sequence[Moments], classes: Classes) -> GaussianFeature:
    present = {each: moments[at] for each, at in classes.items()}
    if any(each.count < 2 for each in present.values()):
        raise _LeftOut("a class has fewer than 2 known values")
    floor = VARIANCE_FLOOR * pooled([*present.values()]).variance
    if not floor:
        raise _LeftOut("it is constant")
    means = {each: own.mean for each, own in present.items()}
    variances = {each: max(own.variance, floor) for each, own in present.items()}
    return GaussianFeature(name=name, means=means, variances=variances)
