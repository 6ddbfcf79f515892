"""Comparing two analyses of one outcome that weight, or impute, their patients differently.

Two such fits can have the very same patients and terms. Their difference is then a sum over just
those patients whom they treat differently, who must not be few.
"""

from collections.abc import Callable, Iterator
from functools import partial
from math import ldexp

import numpy as np

from wardsum.circuits.fixed_point import FRACTION_BITS
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.arrays import groups_of, values_of
from wardsum.models.data.dictionary import Feature
from wardsum.models.data.patients import sums_by
from wardsum.models.data.site import Site
from wardsum.models.data.weights import column_weights
from wardsum.models.disclosure.differencing.alignment import Aligned, any_too_few_between
from wardsum.models.disclosure.differencing.conflicts import Test, WhyTooClose
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import Powers, reveal, shared
from wardsum.models.questions.together import side_by_side

_PURPOSE = "comparing the weights"
_TOTALS = Powers(range(-50, 100))
_LARGEST_SHARE = 1 / 5
"""Of the power of two above the total, so from a fifth to two fifths of the total itself."""
_TOLERANCES = (1e-9, 0.01)
"""Weights can be the same to the last digit, or the same but for the rounding in a file."""


def weights_too_close(first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy) -> Test:
    """Two columns of weights, or one and none, whose difference lies in only a few patients.

    That is usual when the largest weights are trimmed. Propensity weights are not known yet, and
    differ for every patient if they differ at all.
    """
    recipes = (first.recipe, second.recipe)
    if any(x.propensity for x in recipes) or not any(x.weights for x in recipes):
        return None

    def counts(aligned: Aligned) -> Iterator[int]:
        _, ratios, usual = _log_ratios(aligned)
        # At a site of one or two patients, the usual ratio could be the odd one.
        for centre in (usual, 0):
            yield from (aligned.count(np.abs(ratios - centre) > each) for each in _TOLERANCES)

    tests = [
        any_too_few_between(2 * len(_TOLERANCES), counts, first, second, privacy),
        _one_patient_dominates(partial(Site.once, work=partial(_squared_changes, first, second))),
    ]
    if not any((yield from side_by_side(tests))):
        return None
    return WhyTooClose(
        "their weights differ mostly or wholly in only a few patients",
        "Give both the same weights",
    )


def _one_patient_dominates(squares: Callable[[Site], Array]) -> Program[bool]:
    """Whether one patient has much of some squares' sum. Counting misses that if all the other
    weights have changed a little too, as when trimmed weights are calibrated again."""
    total = shared(lambda x: [round(ldexp(squares(x).sum(), FRACTION_BITS))], 1, FRACTION_BITS)
    (below,) = yield from reveal(_PURPOSE, _TOTALS.below(total[0]))
    most = _LARGEST_SHARE * float(_TOTALS.next_above(below))
    sites = shared(lambda site: [squares(site).max(initial=0) > most], 1)[0]
    (has_one,) = yield from reveal(_PURPOSE, sites > 0.5)
    return bool(has_one)


def _squared_changes(first: PlannedAnalysis, second: PlannedAnalysis, site: Site) -> Array:
    """The square of how far each patient's weights differ, once the two are on one scale."""
    aligned = Aligned(site, [first, second])
    weights, ratios, usual = _log_ratios(aligned)
    differs = np.abs(ratios - usual) > min(_TOLERANCES)
    changes = np.where(differs, np.abs(weights * np.expm1(usual - ratios)), 0)
    return np.square(changes if aligned.patients is None else sums_by(aligned.patients, changes))


def _log_ratios(aligned: Aligned) -> tuple[Array, Array, float]:
    """Return each row's first weight, the logarithm of that over its second, and the median of
    those logarithms. A row that is not in both analyses has NaN."""
    one, other = (aligned.spread(at, _weights(x), np.nan) for at, x in enumerate(aligned.sites))
    ratios = np.log(one / other)
    known = np.sort(ratios[~np.isnan(ratios)])
    return one, ratios, known[len(known) // 2] if len(known) else 0


def _weights(site: Site) -> Array:
    return column_weights(site) if site.schema.recipe.weights else np.ones(site.rows)


def imputations_too_close(
    first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy
) -> Test:
    """Two fits of the same features that fill in a few patients' missing values differently."""
    one, other = first.recipe, second.recipe
    if not ((one.imputations or other.imputations) and first.kind == second.kind):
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
