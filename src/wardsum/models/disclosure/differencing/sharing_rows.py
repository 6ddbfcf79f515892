"""Mending analyses that are too close only because a few patients lack a value.

Those patients are left out of both analyses, as is usual for nested models. The result says so.
"""

from collections.abc import Sequence
from itertools import combinations, compress

from attrs import evolve

from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.arrays import groups_of
from wardsum.models.data.dictionary import Feature, Outcome, mention
from wardsum.models.data.patients import RowCounts
from wardsum.models.data.site import Site
from wardsum.models.disclosure.differencing.alignment import Aligned
from wardsum.models.disclosure.differencing.pairs import (
    are_compared,
    differ_in_patients,
    what_is_lacked,
)
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import any_too_few
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.revealing import reveal, shared
from wardsum.models.questions.together import side_by_side
from wardsum.text import listed_labels

_PATIENTS_FOR_EACH_LOST = 20
"""No analysis loses more than 5% of its patients in this way. A larger loss could bias it, and so
is left for the user to choose."""


def share_rows(
    declared: Sequence[PlannedAnalysis], privacy: Privacy
) -> Program[list[PlannedAnalysis]]:
    """Return the same analyses, some of them on fewer patients. Others may still be too close."""
    analyses = yield from _without_the_few_in_no_subgroup(declared, privacy)
    tested: set[tuple[PlannedAnalysis, PlannedAnalysis]] = set()
    # To narrow one analysis can bring it too close to a third, so this goes on until none changes.
    while pairs := [
        (i, j)
        for (i, one), (j, other) in combinations(enumerate(analyses), 2)
        if _could_share(one, other) and (one, other) not in tested
    ]:
        tests = [differ_in_patients(analyses[i], analyses[j], privacy) for i, j in pairs]
        are_close = yield from side_by_side(tests)
        tested.update((analyses[i], analyses[j]) for i, j in pairs)
        changed: set[int] = set()
        for i, j in compress(pairs, are_close):
            if not changed.isdisjoint([i, j]):
                continue  # it is another pair now, and will be tested again
            narrower = yield from side_by_side(
                [_on_the_rows_of(analyses[x], analyses[y]) for x, y in [(i, j), (j, i)]]
            )
            # An imputed analysis is there to keep its incomplete patients.
            losing = (x for at, x in zip([i, j], narrower, strict=True) if x != analyses[at])
            if any(each.recipe.imputations for each in losing):
                continue
            if (yield from _cost_little([declared[i], declared[j]], narrower)):
                changed.update(
                    at for at, x in zip([i, j], narrower, strict=True) if x != analyses[at]
                )
                analyses[i], analyses[j] = narrower
    return analyses


def as_answered(
    declared: PlannedAnalysis, settled: PlannedAnalysis, earlier: Sequence[PlannedAnalysis]
) -> PlannedAnalysis:
    """An analysis keeps the patients with whom it was answered before, even if a new analysis
    beside it would now take a few away. Otherwise it would be too close to its own earlier run."""
    if settled in earlier:
        return settled
    for each in earlier:
        as_then = evolve(declared, sample=each.sample)
        is_this_one = each == as_then and each.sample.where == declared.sample.where
        if is_this_one and _needs(declared) <= _needs(each) <= _needs(settled):
            return as_then
    return settled


def narrowing_warning(declared: PlannedAnalysis, settled: PlannedAnalysis) -> tuple[str, ...]:
    """What an analysis's reader must be told, if `share_rows` has changed its sample."""
    lacked = [mention(x) for x in settled.required if x not in declared.required]
    lacked += (each.column for each in settled.sample.other_outcomes)
    warning = (
        f"Any patients who lack a value of {listed_labels(lacked, 20, joint='or')} were left out, "
        "so that this analysis does not differ from another by only a few patients."
    )
    return (warning,) if lacked else ()


def _without_the_few_in_no_subgroup(
    analyses: Sequence[PlannedAnalysis], privacy: Privacy
) -> Program[list[PlannedAnalysis]]:
    """Everyone minus the men and the women is the patients with no sex recorded. So if few of a
    class lack a feature that any `where` uses, they are left out of every analysis. If that would
    cost too many patients, they stay in, and `subgroups` tests whether that is safe."""
    features = dict.fromkeys(x.feature for each in analyses for x in each.sample.where)
    asked = [(x, feature) for x in analyses for feature in features if not x.is_published]

    def few_lack(analysis: PlannedAnalysis, feature: Feature) -> Program[bool]:
        def counts(site: Site) -> list[int]:
            aligned = Aligned(site, [analysis, analysis.requiring([feature])])
            own = aligned.sites[0]
            is_lost = ~aligned.members(1)[aligned.places[0]]
            return RowCounts.by_cell(own, groups_of(own), len(analysis.recipe.classes), is_lost)

        return any_too_few(len(analysis.recipe.classes), counts, privacy)

    are_few = yield from side_by_side([few_lack(*each) for each in asked])
    settled = list(analyses)
    for feature in dict.fromkeys(feature for _, feature in compress(asked, are_few)):
        narrower = [each if each.is_published else each.requiring([feature]) for each in settled]
        if (yield from _cost_little(analyses, narrower)):
            settled = narrower
    return settled


def _needs(analysis: PlannedAnalysis) -> set[Feature | Outcome]:
    """All that a patient must have a value of, to be in an analysis."""
    return {*analysis.required, *analysis.required_outcomes}


def _could_share(first: PlannedAnalysis, second: PlannedAnalysis) -> bool:
    """Whether they are of one subgroup, and differ in what their patients must have."""
    differ = _needs(first) != _needs(second)
    return differ and are_compared(first, second) and first.sample.where == second.sample.where


def _on_the_rows_of(analysis: PlannedAnalysis, other: PlannedAnalysis) -> Program[PlannedAnalysis]:
    return analysis.requiring(*(yield from what_is_lacked(analysis, other)))


def _cost_little(
    before: Sequence[PlannedAnalysis], after: Sequence[PlannedAnalysis]
) -> Program[bool]:
    """Whether no analysis loses too many of its patients. This opens one bit."""

    def spare(site: Site) -> list[int]:
        sizes = ((x.at(site).rows, y.at(site).rows) for x, y in zip(before, after, strict=True))
        return [whole - _PATIENTS_FOR_EACH_LOST * (whole - kept) for whole, kept in sizes]

    loses_too_many = shared(spare, len(before)) < -0.5
    (is_cheap,) = yield from reveal("comparing the analyses", loses_too_many.sum() < 0.5)
    return bool(is_cheap)
