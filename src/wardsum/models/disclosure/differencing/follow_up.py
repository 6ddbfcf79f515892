"""Comparing two analyses of a time to an event: their horizons, and who is at risk with whom.

A short interval of time is never tested. To a large site, which knows its own events, the answer
would show that another site had an event within those few days. Curves have the same limit.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.arrays import Mask
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.disclosure.differencing.alignment import Aligned, Integers, any_too_few_between
from wardsum.models.disclosure.differencing.conflicts import Test, WhyTooClose
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.survival.episodes import follow_up, time_outcome
from wardsum.models.survival.round_times import MOST_POINTS

PairTest = Callable[[PlannedAnalysis, PlannedAnalysis, Privacy], Test]


def follow_up_tests(first: PlannedAnalysis, second: PlannedAnalysis) -> list[PairTest]:
    """There are none unless both outcomes are times."""
    are_times = first.outcome.kind == second.outcome.kind == "time"
    return [_horizons, _entries, _competing_events, _strata] if are_times else []


def end_too_close(first: PlannedAnalysis, second: PlannedAnalysis) -> bool:
    """Whether they censor one column of times at two ends that lie too close to test between."""
    one, other = first.outcome, second.outcome
    if not (isinstance(one, TimeOutcome) and isinstance(other, TimeOutcome)):
        return False
    ends = sorted(filter(None, {one.censor_at, other.censor_at}))
    return one.time == other.time and len(ends) == 2 and _is_short(*ends)


def _is_short(start: Fraction, end: Fraction) -> bool:
    return (end - start) * MOST_POINTS < end


def _horizons(first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy) -> Test:
    """A model gives the risk by its horizon, so two models count the events between theirs."""
    one, other = time_outcome(first.recipe), time_outcome(second.recipe)
    earlier, later = sorted([one.horizon, other.horizon])
    if earlier == later or one.time != other.time:
        return None

    def counts(aligned: Aligned) -> Iterator[int]:
        for at, own in enumerate(map(follow_up, aligned.sites)):
            is_between = own.is_event & (float(earlier) < own.times) & (own.times <= float(later))
            yield aligned.count(aligned.spread(at, is_between, False))

    is_short = _is_short(earlier, later)
    if not (is_short or (yield from any_too_few_between(2, counts, first, second, privacy))):
        return None
    return WhyTooClose(
        "their horizons are less than a tenth apart, or have few events between them",
        "Give both one horizon",
    )


def _entries(first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy) -> Test:
    """If only one of them has late entry, they differ by the patients who enter late."""
    if bool(time_outcome(first.recipe).entry) == bool(time_outcome(second.recipe).entry):
        return None

    def counts(aligned: Aligned) -> Iterator[int]:
        for at, own in enumerate(map(follow_up, aligned.sites)):
            yield aligned.count(aligned.spread(at, own.is_late, False))

    if not (yield from any_too_few_between(2, counts, first, second, privacy)):
        return None
    return WhyTooClose("a few patients enter late in just one of them", "Give both the same entry")


def _competing_events(first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy) -> Test:
    """A competing event is censoring to Cox's model, but not to Fine and Gray's or to a curve. So
    two such results differ by the patients who have one, or who have one in just one of them."""
    competing = {time_outcome(each.recipe).competing for each in (first, second)}
    are_two_models = first.kind == second.kind and first.recipe.kind != second.recipe.kind
    if not (len(competing) > 1 or are_two_models):
        return None

    def counts(aligned: Aligned) -> Iterator[int]:
        one, other = (
            aligned.spread(at, follow_up(own).is_competing, False)
            for at, own in enumerate(aligned.sites)
        )
        in_both = aligned.members(0) & aligned.members(1)
        yield aligned.count(in_both & (one != other))
        yield aligned.count(in_both & (one | other)) if are_two_models else 0

    if not (yield from any_too_few_between(2, counts, first, second, privacy)):
        return None
    return WhyTooClose(
        "they treat the competing events of only a few patients differently",
        "Give both one model, and the same competing classes",
    )


def _strata(first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy) -> Test:
    """A stratum of one patient takes that patient out of a fit. So two fits are too close if
    moving a few patients would give them the same strata."""
    if not (first.recipe.strata or second.recipe.strata):
        return None

    def counts(aligned: Aligned) -> Iterator[int]:
        in_both = aligned.members(0) & aligned.members(1)
        one, other = (
            aligned.spread(at, follow_up(own).strata)[in_both]
            for at, own in enumerate(aligned.sites)
        )
        is_moved = np.zeros(aligned.size, dtype=bool)
        is_moved[in_both] = _is_parted(one, other) | _is_parted(other, one)
        yield aligned.count(is_moved)

    if not (yield from any_too_few_between(1, counts, first, second, privacy)):
        return None
    return WhyTooClose("their strata differ in only a few patients", "Give both the same strata")


def _is_parted(strata: Integers, others: Integers) -> Mask:
    """Which rows the `others` put apart from the largest part of their own stratum."""
    parts, part_of_each, sizes = np.unique(
        [strata, others], axis=1, return_inverse=True, return_counts=True
    )
    by_size = np.argsort(-sizes, kind="stable")
    largest = by_size[np.unique(parts[0, by_size], return_index=True)[1]]
    return np.isin(part_of_each.ravel(), largest, invert=True)
