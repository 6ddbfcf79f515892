"""Comparing the survival curves of two analyses.

A curve's precise points count the events between them. So two curves of overlapping groups give
away an interval's events that are in just one of them, and two curves with different points give
away the events between those points.
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise

import numpy as np

from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.arrays import values_of
from wardsum.models.data.dictionary import Category, column_of, fold_text
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.site import Site
from wardsum.models.disclosure.differencing.alignment import (
    ABSENT,
    Aligned,
    Integers,
    any_too_few_between,
)
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.survival.curve_times import are_published, asked_times
from wardsum.models.questions.kinds import Program
from wardsum.models.survival.episodes import follow_up, is_first_event, time_outcome
from wardsum.models.survival.round_times import MOST_POINTS


def curves_too_close(
    first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy
) -> Program[bool]:
    """Whether two analyses' curves differ by a few events in some interval of time."""
    analyses = (first, second)
    recipes = [each.recipe for each in analyses]
    if not first.shares_an_outcome(second) or any(map(are_published, recipes)):
        return False
    outcomes = list(map(time_outcome, recipes))
    if _are_of_two_causes(*outcomes):
        return False
    horizons = [each.horizon for each in outcomes]
    own_times = [{*asked_times(x), end} for x, end in zip(recipes, horizons, strict=True)]
    times = sorted({Fraction(0), *own_times[0], *own_times[1]})
    if any((end - start) * MOST_POINTS < min(horizons) for start, end in pairwise(times)):
        return True  # even a test of so short an interval would tell when its events were

    categories = list(map(_category, analyses))
    sizes = [1 if each is None else len(each.levels) + 1 for each in categories]
    columns = {fold_text(column_of(each)) for each in categories if each}
    # Which curves of one can be subtracted from which of the other. Those of two different
    # categories hold no group in common, and neither do two levels of one category.
    overlap = np.full(sizes, len(columns) < 2)
    if categories[0] == categories[1]:
        overlap = np.eye(sizes[0], dtype=bool)
    has_new_intervals = own_times[0] != own_times[1]

    def events(aligned: Aligned, start: float, end: float) -> Iterator[Integers]:
        """For each analysis, the group of each patient who has an event in an interval."""
        for at, own in enumerate(aligned.sites):
            when, is_event = follow_up(own).times, is_first_event(own)
            is_inside = is_event & (when <= end) & ((start < when) | (start == 0))
            yield aligned.spread(at, np.where(is_inside, _groups(own, categories[at]), ABSENT))

    def counts(aligned: Aligned) -> list[int]:
        found = []
        for start, end in pairwise(map(float, times)):
            one, other = events(aligned, start, end)
            found += aligned.in_just_one(one, other, (sizes[0], sizes[1]))[overlap].tolist()
            if has_new_intervals:
                found += [int((each != ABSENT).sum()) for each in (one, other)]
        return found

    size = (len(times) - 1) * (int(overlap.sum()) + 2 * has_new_intervals)
    return (yield from any_too_few_between(size, counts, first, second, privacy))


def _are_of_two_causes(one: TimeOutcome, other: TimeOutcome) -> bool:
    """Whether each one's event competes with the other's, so that they have no event in common."""
    has_one_status = (one.column, one.classes) == (other.column, other.classes)
    return has_one_status and one.positive in other.competing and other.positive in one.competing


def _category(analysis: PlannedAnalysis) -> Category | None:
    """The one whose levels have curves, or None if there is one curve of everyone."""
    feature = analysis.recipe.dictionary.by_name.get(analysis.recipe.curves or "")
    return feature if isinstance(feature, Category) else None


def _groups(site: Site, category: Category | None) -> Integers:
    if category is None:
        return np.zeros(site.rows, dtype=np.intp)
    levels = values_of(site)[site.schema.recipe.dictionary.position(category.name)]
    return np.asarray(np.nan_to_num(levels, nan=len(category.levels)), dtype=np.intp)
