"""Opening Kaplan-Meier curves where they tell of no few patients.

A curve has *precise points*, with intervals, at the scenario's `outcome.times` or at a few round
times. The events between two of them are tested, and the times are joined until those events are
neither thin nor none. A failed test tells a large site that an interval holds a few of the others'
events. So no interval shorter than a tenth of the horizon is ever tested.

Between those points, an *outline* gives the curve its shape. It needs no test, since it is rounded
to the drop that `min_cell` events would make.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from itertools import chain
from math import ceil, sqrt
from typing import Any

import numpy as np
from attrs import evolve

from wardsum.circuits.secret import Secret
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.runs import Runs, join_runs, singly
from wardsum.models.disclosure.threshold import Count, Requirement, Threshold, failing
from wardsum.models.fits.curves import AtRisk, Curve, CurvePoint, OutlinePoint
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal, round_step, side_by_side
from wardsum.models.regression.likelihood import Mask
from wardsum.models.survival.product_limit import PURPOSE, Groups, ProductLimit
from wardsum.models.survival.round_times import MOST_POINTS, decimal_spacing, quoted_times
from wardsum.models.survival.timeline import Timeline, followed_until, time_outcome

_MOST_IN_AN_OUTLINE = 20
_MOST_TIMES_AT_RISK = 8
_STEPS_IN_A_MEDIANS_ERROR = 4
_AROUND_THE_MEDIAN = 0.1
"""How far above and below one half a curve is followed, to find its slope there."""


def far_enough_apart(times: Sequence[Fraction], horizon: Fraction) -> list[Fraction]:
    """Those of some rising times that can have a precise point.

    Each lies a tenth of the horizon after the one before. It also lies that far before the horizon,
    unless it is the horizon, since the model's risk and its validation are given there.
    """
    least = horizon / MOST_POINTS
    kept = [Fraction(0)]
    for time in times:
        if time - kept[-1] >= least and (time == horizon or horizon - time >= least):
            kept.append(time)
    return kept[1:]


def find_curves(
    groups: Groups, timeline: Timeline, recipe: Recipe, patients: int, threshold: Threshold
) -> Program[list[Curve | None]]:
    """Return each group's curve, or None if it has too few patients to be opened at any time."""
    min_cell = threshold.min_cell
    outcome = time_outcome(recipe)
    horizon = outcome.horizon
    times = list(recipe.times)
    if min_cell > 1:
        times = times or [*quoted_times(outcome, MOST_POINTS), horizon]
        times = far_enough_apart(times, horizon)
    ticks = timeline.ticks(times)
    spacing = decimal_spacing(horizon, _MOST_IN_AN_OUTLINE)
    outline_ticks = timeline.ticks([spacing * (at + 1) for at in range(ceil(horizon / spacing))])
    at_risk_ticks = [0, *timeline.ticks(quoted_times(outcome, _MOST_TIMES_AT_RISK))]
    timeline = timeline.with_ends([*ticks, *outline_ticks])

    if min_cell == 1:
        points = yield from _every_event(groups, timeline, ticks)
    else:
        points = yield from _precise_times(groups, timeline, ticks, threshold)
    lengths = yield from _lengths(groups, timeline.only_at(outline_ticks), min_cell)
    hidden = ProductLimit(groups, timeline, patients, min_cell)
    programs = [
        _curve(
            hidden, groups, at, points[at], outline_ticks[: lengths[at]], at_risk_ticks, min_cell
        )
        for at in range(groups.count)
    ]
    return (yield from side_by_side(programs))


def _every_event(
    groups: Groups, timeline: Timeline, ticks: Sequence[int]
) -> Program[list[list[int]]]:
    """Each group's times that have an event. It also has the horizon and the `ticks` that were
    asked for, as far as anyone is followed so long."""
    is_asked = np.isin(timeline.ends, [*ticks, timeline.ends[-1]])

    def tally(times: Array, is_event: Mask) -> Array:
        followed = followed_until(timeline.times, times)
        return np.asarray(timeline.events(times, is_event) + is_asked * followed)

    (bits,) = yield from reveal(PURPOSE, groups.shared(tally, len(timeline)) > 0.5)
    return [list(np.compress(row, timeline.ends).tolist()) for row in bits]


def _precise_times(
    groups: Groups, timeline: Timeline, ticks: Sequence[int], threshold: Threshold
) -> Program[list[list[int]]]:
    """Those of these `ticks` at which each group's curve may be opened precisely.

    The stretch from the last of them to the horizon is tested too, even if the horizon was not
    asked for, since the model's risk could be set against that last point.
    """
    if not ticks:
        return [[] for _ in range(groups.count)]
    coarse = timeline.only_at(sorted({*ticks, timeline.ends[-1]}))
    lengths = yield from _lengths(groups, coarse, threshold.min_cell)

    def events(site: Site) -> list[int]:
        return list(chain(*(coarse.events(*each).tolist() for each in groups.follow_ups(site))))

    def enough(group: int, run: range) -> Requirement:
        return Requirement((Count((run,)).moved(group * len(coarse)),), may_be_zero=False)

    source = partial(Site.once, work=events)
    rows: list[Runs] = [singly(range(length)) for length in lengths]
    # Forwards, so that a point stays where its events end: at two years, not two and a half.
    rows = yield from join_runs(rows, enough, source, threshold, forwards=True)
    lone = [at for at, runs in enumerate(rows) if len(runs) == 1]
    fails = yield from failing([enough(at, rows[at][0]) for at in lone], source, threshold)
    for at, has_too_few in zip(lone, fails, strict=True):
        rows[at] = [] if has_too_few else rows[at]
    ends = ([coarse.ends[run[-1]] for run in runs] for runs in rows)
    return [[tick for tick in own if tick in ticks] for own in ends]


def _lengths(groups: Groups, coarse: Timeline, min_cell: int) -> Program[list[int]]:
    """How many of some times each curve reaches.

    A curve's last value counts the patients who outlive it, so they must be enough. If hardly
    anyone was censored before, it also counts its events, and so those that come later.
    """

    def tally(times: Array, is_event: Mask) -> Array:
        later = is_event.sum() - coarse.events(times, is_event).cumsum()
        censored_later = followed_until(coarse.times, times[~is_event])
        censored = np.count_nonzero(~is_event) - censored_later
        return np.concatenate([later + censored_later, later, censored])

    def is_enough(counts: Secret) -> Secret:
        return counts > min_cell - 0.5

    counts = groups.shared(tally, 3 * len(coarse)).reshape(groups.count, 3, len(coarse))
    outliving, later, censored = (counts[:, at] for at in range(3))
    counts_few = ((later > 0.5) - is_enough(later)) * (1 - is_enough(censored))
    may_end = is_enough(outliving) * (1 - counts_few)
    (is_reached,) = yield from reveal(PURPOSE, may_end[:, ::-1].cumsum() > 0.5)
    return list(is_reached.sum(axis=1).astype(int).tolist())


def _curve(
    hidden: ProductLimit,
    groups: Groups,
    group: int,
    ticks: Sequence[int],
    outline_ticks: Sequence[int],
    at_risk_ticks: Sequence[int],
    min_cell: int,
) -> Program[Curve | None]:
    """One group's curve, with its precise points at `ticks`."""
    timeline = hidden.timeline
    if not (ticks or outline_ticks or min_cell == 1):
        return None
    last = max([0, *ticks, *outline_ticks])
    times = timeline.in_units(ticks)
    shared_times = timeline.in_units([x for x in at_risk_ticks if x <= last or min_cell == 1])
    programs: list[Program[Any]] = [
        hidden.at([group] * len(ticks), timeline.steps(ticks)),
        hidden.roughly_at(group, timeline.steps(outline_ticks)),
        _at_risk(groups, group, times, min_cell),
        _at_risk(groups, group, shared_times, min_cell),
    ]
    (survivals, errors), rough, at_risk, beneath = yield from side_by_side(programs)
    # Rounding to steps of different sizes must not make a curve rise.
    survivals, rough = (np.minimum.accumulate(each).tolist() for each in (survivals, rough))
    points = tuple(map(CurvePoint.of, times.tolist(), at_risk, survivals, errors.tolist()))
    outline = tuple(map(OutlinePoint, timeline.in_units(outline_ticks).tolist(), rough))
    curve = Curve(None, points, tuple(map(AtRisk, shared_times.tolist(), beneath)), outline)
    step = _median_step(curve, timeline, min_cell)
    if step is None:
        return curve
    (end,) = timeline.steps([last])
    return evolve(curve, median=(yield from hidden.median(group, end, step)))


def _at_risk(groups: Groups, group: int, times: Array, min_cell: int) -> Program[list[int]]:
    """Open the numbers at risk, to the nearest `min_cell`."""
    counts = groups.shared(lambda own, _: followed_until(times, own), len(times))
    (found,) = yield from reveal(PURPOSE, Figure(counts[group], min_cell))
    return list(map(int, found))


def _median_step(curve: Curve, timeline: Timeline, min_cell: int) -> float | None:
    """The step in which to open a curve's median, or None if the curve ends well above one half.

    A median is the time of one patient's event, so it too is rounded. Its standard error is about
    the curve's, over the curve's slope where it passes one half.
    """
    shape = curve.shape
    if shape[-1].survival > 0.5 + _AROUND_THE_MEDIAN:
        return None
    width = timeline.width / timeline.ticks_in_a_unit
    if min_cell == 1:
        return max(width / 2, round_step(shape[-1].time * 1e-11 or width))
    start = [each for each in shape if each.survival > 0.5 + _AROUND_THE_MEDIAN][-1]
    end = next((each for each in shape if each.survival < 0.5 - _AROUND_THE_MEDIAN), shape[-1])
    # A precise point may lie far from the median. With no censoring, the error there is the first.
    errors = [0.5 / sqrt(max(min_cell, curve.numbers_at_risk[0].at_risk))]
    errors += (each.se for each in curve.points if each.time <= end.time)
    error = (end.time - start.time) * max(errors) / max(start.survival - end.survival, *errors)
    return round_step(max(width, error / _STEPS_IN_A_MEDIANS_ERROR))
