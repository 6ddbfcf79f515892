"""Comparing two analyses of one outcome that weight, or impute, their patients differently.

Two such fits can have the very same patients and terms. Their difference is then a sum over just
those patients whom they treat differently, who must not be few.
"""

from collections.abc import Iterator

import numpy as np

from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.arrays import groups_of, values_of
from wardsum.models.data.dictionary import Feature
from wardsum.models.data.site import Site
from wardsum.models.data.weights import column_weights
from wardsum.models.disclosure.differencing.alignment import Aligned, any_too_few_between
from wardsum.models.disclosure.differencing.conflicts import Test, WhyTooClose
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.kinds import Array

_TOLERANCES = (1e-9, 0.01)
"""Weights can be the same to the last digit, or the same but for the rounding in a file."""


def weights_too_close(first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy) -> Test:
    """Two columns of weights, or one and none, that are in proportion for all but a few patients.

    That is usual when the largest weights are trimmed. Propensity weights come from a fit, and so
    differ for every patient if they differ at all.
    """
    recipes = (first.recipe, second.recipe)
    if any(x.propensity for x in recipes) or not any(x.weights for x in recipes):
        return None

    def counts(aligned: Aligned) -> Iterator[int]:
        one, other = (aligned.spread(at, _weights(x), np.nan) for at, x in enumerate(aligned.sites))
        ratios = np.log(one / other)
        known = np.sort(ratios[~np.isnan(ratios)])
        usual = known[len(known) // 2] if len(known) else 0
        # At a site of one or two patients, the usual ratio could be the odd one.
        for centre in (usual, 0):
            yield from (aligned.count(np.abs(ratios - centre) > each) for each in _TOLERANCES)

    if not (yield from any_too_few_between(2 * len(_TOLERANCES), counts, first, second, privacy)):
        return None
    return WhyTooClose("their weights differ in only a few patients", "Give both the same weights")


def _weights(site: Site) -> Array:
    return column_weights(site) if site.schema.recipe.weights else np.ones(site.rows)


def imputations_too_close(
    first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy
) -> Test:
    """Two fits of the same features that fill in a few patients' missing values differently."""
    one, other = first.recipe, second.recipe
    if not (one.imputations or other.imputations):
        return None
    # The first copies of the two are nearly the same, so the difference is the fit of the rest.
    counts_differ = len({one.imputations, other.imputations} - {0}) == 2
    if counts_differ and set(first.features) == set(second.features):
        return WhyTooClose(
            "they impute the same values a different number of times",
            "Give both the same imputations",
        )
    features = _with_terms(first)
    is_alike = (one.imputations, set(first.features)) == (other.imputations, set(second.features))
    if is_alike or features != _with_terms(second):
        return None
    classes = first.counted_classes

    def counts(aligned: Aligned) -> Iterator[int]:
        own = aligned.sites[0]
        values = values_of(own)[[own.schema.recipe.dictionary.position(x.name) for x in features]]
        is_incomplete = (aligned.spread(0, np.isnan(values).sum(axis=0)) > 0) & aligned.members(1)
        groups = aligned.spread(0, groups_of(own))
        return (aligned.count(is_incomplete & (groups == each)) for each in classes)

    if not (yield from any_too_few_between(len(classes), counts, first, second, privacy)):
        return None
    return WhyTooClose(
        "they differ only in how they fill in the missing values of a few patients of a class",
        "Give both the same missing and auxiliary",
    )


def _with_terms(analysis: PlannedAnalysis) -> set[Feature]:
    return {each for each in analysis.features if each.name not in analysis.recipe.without_terms}
