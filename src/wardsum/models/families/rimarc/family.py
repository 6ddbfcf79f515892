"""Fitting RIMARC to a pooled table."""

from fractions import Fraction

from wardsum.models.data import roc
from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import Feature, Number
from wardsum.models.data.mad2c import merge_grid
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.totals import Counts, Totals
from wardsum.models.families.rimarc.model import RankedFeature, Rimarc
from wardsum.models.fits.additive import Additive, Contribution
from wardsum.models.fits.family import Fit, Model, TableFamily


class RimarcFamily(TableFamily):
    """Each bin scores its share of positives, and each feature weighs 2·AUC - 1."""

    name = "rimarc"
    title = "RIMARC"
    description = (
        "Each value falls in a bin, which scores its share of the positive class. A patient's "
        "score is the mean of these, weighted by how well each feature ranks alone."
    )
    model_type = Rimarc
    two_classes = bins_numbers = weighs_features = True

    def method(self, recipe: Recipe) -> str:
        return (
            "In RIMARC each group of a predictor's values scores its proportion of events, and "
            "each predictor is weighted by twice its own AUC, less one. A missing value gives no "
            "score."
        )

    def additive(self, model: Model) -> Additive:
        assert isinstance(model, Rimarc)
        declared = model.dictionary.by_name
        return Additive([_contribution(x, declared[x.name], model) for x in model.features], [0])

    def fit(self, recipe: Recipe, totals: Totals) -> Fit:
        kept, notes = {}, []
        for name, counts in totals.features.items():
            assert isinstance(counts, Counts)
            feature = counts.bins.feature
            if not any(counts.sizes):
                notes.append(f"{name} is left out: no patient has a value.")
            elif isinstance(feature, Number) and feature.range is not None:
                kept[name] = merge_grid(counts)
            else:
                kept[name] = counts
        ranks = {name: roc.FeatureRank.of(counts.cells) for name, counts in kept.items()}
        features = tuple(
            RankedFeature(
                name=name,
                weight=ranks[name].weight,
                cuts=counts.bins.cuts,
                scores={label: roc.score(cell) for label, cell in counts.by_name.items()},
            )
            for name, counts in kept.items()
        )
        base_rate = Fraction(totals.class_counts[1], sum(totals.class_counts))
        model = Rimarc(base_rate=base_rate, features=features, dictionary=recipe.dictionary)
        return Fit(model, Totals(totals.class_counts, kept), tuple(notes), ranks)


def _contribution(ranked: RankedFeature, feature: Feature, model: Rimarc) -> Contribution:
    bins = Bins(feature, ranked.cuts)
    by_bin = {
        at: float(ranked.weight * (ranked.scores.get(label, model.base_rate) - model.base_rate))
        for at, label in enumerate(bins.labels)
    }
    return Contribution(feature, lambda values: [bins.look_up(by_bin, values)], ranked.cuts)
