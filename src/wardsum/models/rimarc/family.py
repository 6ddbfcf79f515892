"""Fitting RIMARC to a pooled table."""

from fractions import Fraction

from wardsum.models import roc
from wardsum.models.dictionary import Number
from wardsum.models.family import Fit, TableFamily
from wardsum.models.mad2c import merge_grid
from wardsum.models.recipe import Recipe
from wardsum.models.rimarc.model import RankedFeature, Rimarc
from wardsum.models.totals import Counts, Totals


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
