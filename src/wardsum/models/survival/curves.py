"""Opening curves: their precise points, outlines, numbers at risk, medians and restricted means.

`disclosure.survival.curve_times` says at which times a curve has *precise points*, with intervals.
Between those points, an *outline* gives the curve its shape. It needs no test, since it is rounded
to the change that `min_cell` events would make.
"""

from collections.abc import Sequence
from math import ceil
from typing import Any

from attrs import frozen

from wardsum.models.data.recipe import Recipe
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.survival.curve_times import (
    asked_times,
    curve_lengths,
    followed_lengths,
    later_ticks,
    precise_times,
)
from wardsum.models.fits.curves import (
    AtRisk,
    Curve,
    CurvePoint,
    OutlinePoint,
    RestrictedMean,
    never_falling,
)
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal
from wardsum.models.questions.together import side_by_side
from wardsum.models.survival.episodes import time_outcome
from wardsum.models.survival.groups import PatientGroups
from wardsum.models.survival.medians import find_median
from wardsum.models.survival.product_limit import PURPOSE, ProductLimit
from wardsum.models.survival.round_times import decimal_spacing, quoted_times
from wardsum.models.survival.timeline import Timeline
from wardsum.models.survival.weighted_curves import WeightedProductLimit

_MOST_IN_AN_OUTLINE = 20
_MOST_TIMES_AT_RISK = 8


@frozen
class _Ticks:
    """The times at which each part of one group's curve is opened."""

    points: Sequence[int]
    outline: Sequence[int]
    at_risk: Sequence[int]
    followed: Sequence[int]
    """Round times over all the follow-up, as far as enough of the group's patients are followed."""
    horizon: int


def find_curves(
    groups: PatientGroups, timeline: Timeline, recipe: Recipe, patients: int, privacy: Privacy
) -> Program[list[Curve | None]]:
    """Return each group's curve, or None if it has too few patients to be opened at any time."""
    outcome = time_outcome(recipe)
    horizon = timeline.ends[-1]
    spacing = decimal_spacing(outcome.horizon, _MOST_IN_AN_OUTLINE)
    outline = timeline.ticks([spacing * (at + 1) for at in range(ceil(outcome.horizon / spacing))])
    at_risk = [0, *timeline.ticks(quoted_times(outcome, _MOST_TIMES_AT_RISK))]
    round_ticks = [*(outline or [horizon]), *later_ticks(horizon)]
    opened_at = [*timeline.ticks(asked_times(recipe)), *outline, horizon]
    timeline = timeline.with_ends(opened_at)

    choosing: list[Program[Any]] = [
        precise_times(groups, timeline, recipe, privacy),
        curve_lengths(groups, timeline.only_at(outline), privacy),
        followed_lengths(groups, timeline.only_at(round_ticks), privacy),
    ]
    points, lengths, followed = yield from side_by_side(choosing)

    # A median may lie past the horizon, so the hidden curves go on for as long as any is followed.
    reached = round_ticks[: max(followed)]
    later = timeline.continued(max(reached, default=0), patients)
    if privacy.is_exact and later:
        later = yield from later.of_event_times()
    every_step = (timeline + later).with_ends(reached)
    kind = WeightedProductLimit if groups.weights else ProductLimit
    hidden = kind(groups, every_step, outcome, patients, privacy, [*opened_at, *reached])
    own_ticks = (
        _Ticks(points[at], outline[: lengths[at]], at_risk, round_ticks[: followed[at]], horizon)
        for at in range(groups.count)
    )
    return (yield from side_by_side([_curve(hidden, *each) for each in enumerate(own_ticks)]))


def _curve(hidden: ProductLimit, group: int, ticks: _Ticks) -> Program[Curve | None]:
    timeline, is_exact = hidden.timeline, hidden.privacy.is_exact
    if not (ticks.points or ticks.outline or is_exact):
        return None
    last = max([0, *ticks.points, *ticks.outline])
    times = timeline.in_units(ticks.points)
    shared_times = timeline.in_units([x for x in ticks.at_risk if x <= last or is_exact])
    programs: list[Program[Any]] = [
        hidden.at([group] * len(times), timeline.steps(ticks.points)),
        hidden.roughly_at(group, timeline.steps(ticks.outline)),
        _at_risk(hidden, group, times),
        _at_risk(hidden, group, shared_times),
        find_median(hidden, group, timeline.steps(ticks.followed)),
        _restricted_mean(hidden, group, ticks),
    ]
    (risks, errors), outline, at_risk, beneath, median, mean = yield from side_by_side(programs)
    values = _values(hidden, ticks.points, risks, errors)
    return Curve(
        median.time,
        tuple(map(CurvePoint.beside, values, at_risk, errors.tolist())),
        tuple(map(AtRisk, shared_times.tolist(), beneath)),
        _values(hidden, ticks.outline, *outline),
        (median.low, median.high),
        mean,
    )


def _values(
    hidden: ProductLimit, ticks: Sequence[int], risks: Array, roughness: Array
) -> tuple[OutlinePoint, ...]:
    times = hidden.timeline.in_units(ticks).tolist()
    pairs = zip(times, never_falling(risks, roughness), strict=True)
    return tuple(OutlinePoint.of(*each, is_incidence=hidden.is_incidence) for each in pairs)


def _at_risk(hidden: ProductLimit, group: int, times: Array) -> Program[list[int]]:
    """Open the numbers at risk, to the nearest `min_cell`."""
    counts = hidden.groups.shared(lambda own: own.at_risk(times), len(times))
    (found,) = yield from reveal(PURPOSE, Figure(counts[group], hidden.privacy.min_cell))
    return list(map(int, found))


def _restricted_mean(
    hidden: ProductLimit, group: int, ticks: _Ticks
) -> Program[RestrictedMean | None]:
    """There is none if too few patients outlive the horizon, as one could then decide it."""
    if not (ticks.horizon and (ticks.horizon in ticks.followed or hidden.privacy.is_exact)):
        return None
    (last,) = hidden.timeline.steps([ticks.horizon])
    return RestrictedMean.of(*(yield from hidden.area(group, last)))
