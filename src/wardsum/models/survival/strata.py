"""The risks of a stratified model, in which each stratum has a baseline of its own.

The fit has no term for a category of `strata`. So the model gets one afterwards, which adds the
logarithm of each level's own baseline, over the pooled one. A second such category is measured in
the same way against the model that has the first, as if their baselines multiplied.
"""

from fractions import Fraction
from functools import partial

from attrs import evolve

from wardsum.models.data.dictionary import Category, mention
from wardsum.models.data.site import Site
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.survival.curve_groups import choose_curve_groups
from wardsum.models.fits.family import Fit
from wardsum.models.fits.risk import as_written
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.regression.model import LevelsFeature, RegressionModel
from wardsum.models.survival.baseline import Baseline


def with_each_stratums_baseline(fit: Fit, table: PooledTable, baseline: Baseline) -> Program[Fit]:
    """Return the fit with a model that knows its strata. A level with too few events by the horizon
    shares its neighbour's baseline, just as it would share a curve."""
    dictionary = table.schema.recipe.dictionary
    for name in table.schema.recipe.strata:
        model, category = fit.model, dictionary.by_name[name]
        assert isinstance(model, RegressionModel)
        assert isinstance(category, Category)
        grouped = yield from choose_curve_groups(table, name, baseline.privacy)
        found = yield from baseline.log_hazards(partial(_eta, model), grouped.groups)
        adds = {x: as_written(y) for own, y in zip(grouped.cells, found, strict=True) for x in own}
        feature = LevelsFeature(
            name=name,
            levels={x.name: adds[at] for at, x in enumerate(category.levels) if at in adds},
            missing=adds.get(len(category.levels), Fraction(0)),
            average=Fraction(0),
        )
        features = sorted([*model.features, feature], key=lambda x: dictionary.position(x.name))
        notes = (
            f"{mention(category)}: {levels} are strata apart, but share one baseline in the risks, "
            "as a level had too few events by the horizon."
            for levels in grouped.joined
        )
        fit = evolve(fit, model=evolve(model, features=tuple(features)), notes=(*fit.notes, *notes))
    return fit


def _eta(model: RegressionModel, site: Site) -> Array:
    return model.linear_predictors(site.table)
