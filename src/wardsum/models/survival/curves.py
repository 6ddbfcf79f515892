"""Opening Kaplan-Meier curves: their precise points, outlines, numbers at risk and medians.

`disclosure.survival.curve_times` says at which times a curve has *precise points*, with intervals.
Between those points, an *outline* gives the curve its shape. It needs no test, since it is rounded
to the drop that `min_cell` events would make.
"""

from collections.abc import Sequence
from math import ceil, sqrt
from typing import Any

import numpy as np
from attrs import evolve

from wardsum.models.data.recipe import Recipe
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.survival.curve_times import asked_times, curve_lengths, precise_times
from wardsum.models.fits.curves import AtRisk, Curve, CurvePoint, OutlinePoint
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal, round_step
from wardsum.models.questions.together import side_by_side
from wardsum.models.survival.product_limit import PURPOSE, PatientGroups, ProductLimit
from wardsum.models.survival.round_times import decimal_spacing, quoted_times
from wardsum.models.survival.timeline import Timeline, followed_until, time_outcome

_MOST_IN_AN_OUTLINE = 20
_MOST_TIMES_AT_RISK = 8
_STEPS_IN_A_MEDIANS_ERROR = 4
_AROUND_THE_MEDIAN = 0.1
"""How far above and below one half a curve is followed, to find its slope there."""


def find_curves(
    groups: PatientGroups, timeline: Timeline, recipe: Recipe, patients: int, privacy: Privacy
) -> Program[list[Curve | None]]:
    """Return each group's curve, or None if it has too few patients to be opened at any time."""
    outcome = time_outcome(recipe)
    horizon = outcome.horizon
    ticks = timeline.ticks(asked_times(recipe))
    spacing = decimal_spacing(horizon, _MOST_IN_AN_OUTLINE)
    outline_ticks = timeline.ticks([spacing * (at + 1) for at in range(ceil(horizon / spacing))])
    at_risk_ticks = [0, *timeline.ticks(quoted_times(outcome, _MOST_TIMES_AT_RISK))]
    timeline = timeline.with_ends([*ticks, *outline_ticks])

    points = yield from precise_times(groups, timeline, recipe, privacy)
    lengths = yield from curve_lengths(groups, timeline.only_at(outline_ticks), privacy)
    hidden = ProductLimit(groups, timeline, patients, privacy)
    programs = [
        _curve(hidden, groups, at, points[at], outline_ticks[: lengths[at]], at_risk_ticks, privacy)
        for at in range(groups.count)
    ]
    return (yield from side_by_side(programs))


def _curve(
    hidden: ProductLimit,
    groups: PatientGroups,
    group: int,
    ticks: Sequence[int],
    outline_ticks: Sequence[int],
    at_risk_ticks: Sequence[int],
    privacy: Privacy,
) -> Program[Curve | None]:
    """One group's curve, with its precise points at `ticks`."""
    timeline = hidden.timeline
    if not (ticks or outline_ticks or privacy.is_exact):
        return None
    last = max([0, *ticks, *outline_ticks])
    times = timeline.in_units(ticks)
    shared_times = timeline.in_units([x for x in at_risk_ticks if x <= last or privacy.is_exact])
    programs: list[Program[Any]] = [
        hidden.at([group] * len(ticks), timeline.steps(ticks)),
        hidden.roughly_at(group, timeline.steps(outline_ticks)),
        _at_risk(groups, group, times, privacy),
        _at_risk(groups, group, shared_times, privacy),
    ]
    (survivals, errors), rough, at_risk, beneath = yield from side_by_side(programs)
    # Rounding to steps of different sizes must not make a curve rise.
    survivals, rough = (np.minimum.accumulate(each).tolist() for each in (survivals, rough))
    points = tuple(map(CurvePoint.of, times.tolist(), at_risk, survivals, errors.tolist()))
    outline = tuple(map(OutlinePoint, timeline.in_units(outline_ticks).tolist(), rough))
    curve = Curve(None, points, tuple(map(AtRisk, shared_times.tolist(), beneath)), outline)
    step = _median_step(curve, timeline, privacy)
    if step is None:
        return curve
    (end,) = timeline.steps([last])
    return evolve(curve, median=(yield from hidden.median(group, end, step)))


def _at_risk(
    groups: PatientGroups, group: int, times: Array, privacy: Privacy
) -> Program[list[int]]:
    """Open the numbers at risk, to the nearest `min_cell`."""
    counts = groups.shared(lambda own, _: followed_until(times, own), len(times))
    (found,) = yield from reveal(PURPOSE, Figure(counts[group], privacy.min_cell))
    return list(map(int, found))


def _median_step(curve: Curve, timeline: Timeline, privacy: Privacy) -> float | None:
    """The step in which to open a curve's median, or None if the curve ends well above one half.

    A median is the time of one patient's event, so it too is rounded. Its standard error is about
    the curve's, over the curve's slope where it passes one half.
    """
    shape = curve.shape
    if shape[-1].survival > 0.5 + _AROUND_THE_MEDIAN:
        return None
    width = timeline.width / timeline.ticks_in_a_unit
    if privacy.is_exact:
        return max(width / 2, round_step(shape[-1].time * 1e-11 or width))
    start = [each for each in shape if each.survival > 0.5 + _AROUND_THE_MEDIAN][-1]
    end = next((each for each in shape if each.survival < 0.5 - _AROUND_THE_MEDIAN), shape[-1])
    # A precise point may lie far from the median. With no censoring, the error there is the first.
    errors = [0.5 / sqrt(max(privacy.min_cell, curve.numbers_at_risk[0].at_risk))]
    errors += (each.se for each in curve.points if each.time <= end.time)
    error = (end.time - start.time) * max(errors) / max(start.survival - end.survival, *errors)
    return round_step(max(width, error / _STEPS_IN_A_MEDIANS_ERROR))
