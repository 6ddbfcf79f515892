"""From pooled totals to a model."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from attrs import frozen

from wardsum.models.dictionary import Category, Number
from wardsum.models.mad2c import merge_grid, own_cuts
from wardsum.models.naive_bayes import CountedFeature, GaussianFeature, NaiveBayes
from wardsum.models.records import Table
from wardsum.models.rimarc import RankedFeature, Rimarc
from wardsum.models.small_cells import check_classes, without_small_cells
from wardsum.models.statistics import Counts, Recipe, Schema, Totals

Model = Rimarc | NaiveBayes


@frozen(repr=False)
class Fit:
    model: Model
    released: Totals
    """The statistics of the model's own features, after MAD2C and `min_cell`."""
    notes: tuple[str, ...]
    """What was left out, and why."""


def fit(schema: Schema, vector: Sequence[int]) -> Fit:
    """Raises Withheld if the pooled classes are too few or too small."""
    recipe = schema.recipe
    if recipe.counts_only:
        vector = [max(0, count) for count in vector]  # noise can push a count below zero
    totals = schema.read(vector)
    check_classes(totals.class_counts, recipe.min_cell)
    notes: list[str] = []
    released = dict(totals.features)
    for name, statistics in totals.features.items():
        if isinstance(statistics, Counts):
            released[name] = _releasable(recipe, statistics, notes) or ()
    totals = Totals(totals.class_counts, {name: kept for name, kept in released.items() if kept})
    model = _rimarc(recipe, totals) if recipe.kind == "rimarc" else _bayes(recipe, totals, notes)
    kept = {feature.name: totals.features[feature.name] for feature in model.features}
    return Fit(model, Totals(totals.class_counts, kept), tuple(notes))


def fit_alone(recipe: Recipe, table: Table) -> Fit:
    """The model of one table, fitted where it lies."""
    schema = Schema(recipe, own_cuts(recipe, table))
    return fit(schema, schema.tally(table))


def _releasable(recipe: Recipe, counts: Counts, notes: list[str]) -> Counts | None:
    feature, min_cell = counts.bins.feature, recipe.min_cell
    if recipe.kind == "rimarc" and isinstance(feature, Number) and feature.range is not None:
        counts = merge_grid(counts)
    kept = without_small_cells(counts, min_cell)
    if kept is None:
        notes.append(f"{feature.name} is left out: too few people have a usable value.")
    elif isinstance(feature, Category) and min_cell > 1:
        # Empty levels are listed with the rare ones, so that the note does not tell them apart.
        unused = [label for label, n in zip(kept.bins.labels, kept.sizes, strict=True) if not n]
        if unused:
            shown = ", ".join(unused[:8]) + (", ..." if unused[8:] else "")
            notes.append(f"{feature.name}: levels that are rare or absent are left out ({shown}).")
    return kept


def _rimarc(recipe: Recipe, totals: Totals) -> Rimarc:
    counted = [each for each in totals.features.values() if isinstance(each, Counts)]
    return Rimarc(
        base_rate=Fraction(totals.class_counts[1], sum(totals.class_counts)),
        features=tuple(map(RankedFeature.fit, counted)),
        dictionary=recipe.dictionary,
    )


def _bayes(recipe: Recipe, totals: Totals, notes: list[str]) -> NaiveBayes:
    counts = totals.class_counts
    classes: Mapping[str, int] = {name: at for at, name in enumerate(recipe.classes) if counts[at]}
    fewest = max(2, recipe.min_cell)
    features: list[CountedFeature | GaussianFeature] = []
    for name, statistics in totals.features.items():
        if isinstance(statistics, Counts):
            features.append(CountedFeature.fit(statistics, classes))
            continue
        moments = {each: statistics[at] for each, at in classes.items()}
        if any(each.count < fewest for each in moments.values()):
            notes.append(f"{name} is left out: a class has fewer than {fewest} known values.")
        elif gaussian := GaussianFeature.fit(name, moments):
            features.append(gaussian)
        else:
            notes.append(f"{name} is left out: it is constant.")
    return NaiveBayes(
        priors={name: Fraction(counts[at], sum(counts)) for name, at in classes.items()},
        features=tuple(features),
        dictionary=recipe.dictionary,
    )
