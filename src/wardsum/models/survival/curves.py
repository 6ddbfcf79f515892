"""Opening Kaplan-Meier curves where they tell of no few patients.

A curve starts from at most 40 round times. It ends at the last of them that leaves enough patients
behind, and the others are joined until the events between any two are neither thin nor none. Only
those times are tested, since a test of every step would announce the day of each event.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from wardsum.circuits.secret import Secret
from wardsum.models.data.site import Site
from wardsum.models.disclosure.runs import Runs, join_runs, singly
from wardsum.models.disclosure.threshold import Count, Requirement, Threshold, failing
from wardsum.models.fits.curves import AtRisk, Curve, CurvePoint
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal, round_step, side_by_side
from wardsum.models.regression.likelihood import Mask
from wardsum.models.survival.product_limit import PURPOSE, Groups, ProductLimit
from wardsum.models.survival.timeline import Timeline, followed_until

_MOST_TIMES = 40
_MOST_TIMES_AT_RISK = 8
_STEPS_IN_A_MEDIANS_ERROR = 4


def find_curves(
    groups: Groups, timeline: Timeline, patients: int, threshold: Threshold
) -> Program[list[Curve | None]]:
    """Return each group's curve, or None if it has too few patients to be opened at any time."""
    min_cell = threshold.min_cell
    if min_cell == 1:
        opened = yield from _every_event(groups, timeline)
    else:
        opened = yield from _round_times(groups, timeline, threshold)
    hidden = ProductLimit(groups, timeline, patients, min_cell)
    programs = [
        _curve(hidden, groups, group, steps, timeline, min_cell)
        for group, steps in enumerate(opened)
    ]
    return (yield from side_by_side(programs))


def _every_event(groups: Groups, timeline: Timeline) -> Program[list[list[int]]]:
    """Each group's steps that have an event, and the horizon if anyone is followed so long."""

    def tally(times: Array, is_event: Mask) -> Array:
        reasons = timeline.events(times, is_event)
        reasons[-1] += np.count_nonzero(times >= timeline.times[-1])
        return reasons.astype(float)

    (bits,) = yield from reveal(PURPOSE, groups.shared(tally, len(timeline)) > 0.5)
    return [np.flatnonzero(row).tolist() for row in bits]


def _round_times(
    groups: Groups, timeline: Timeline, threshold: Threshold
) -> Program[list[list[int]]]:
    """The steps at whose ends each group's curve may be opened."""
    ticks = sorted({*timeline.round_ticks(_MOST_TIMES), timeline.ends[-1]})
    coarse = Timeline(ticks, 1, timeline.ticks_in_a_unit)
    lengths = yield from _lengths(groups, coarse, threshold.min_cell)

    def events(site: Site) -> list[int]:
        return list(chain(*(coarse.events(*each).tolist() for each in groups.follow_ups(site))))

    def enough(group: int, run: range) -> Requirement:
        return Requirement((Count((run,)).moved(group * len(coarse)),), may_be_zero=False)

    source = partial(Site.once, work=events)
    rows: list[Runs] = [singly(range(length)) for length in lengths]
    rows = yield from join_runs(rows, enough, source, threshold)
    lone = [at for at, runs in enumerate(rows) if len(runs) == 1]
    fails = yield from failing([enough(at, rows[at][0]) for at in lone], source, threshold)
    for at, has_too_few in zip(lone, fails, strict=True):
        rows[at] = [] if has_too_few else rows[at]
    return [[timeline.ends.index(ticks[run[-1]]) for run in runs] for runs in rows]


def _lengths(groups: Groups, coarse: Timeline, min_cell: int) -> Program[list[int]]:
    """How many of the round times each curve reaches.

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
    steps: Sequence[int],
    timeline: Timeline,
    min_cell: int,
) -> Program[Curve | None]:
    if not steps and min_cell > 1:
        return None
    times = timeline.times[steps]
    shared_times = timeline.in_units([0, *timeline.round_ticks(_MOST_TIMES_AT_RISK)])
    if min_cell > 1:
        shared_times = shared_times[shared_times <= times[-1]]
    programs: list[Program[Any]] = [
        hidden.at([group] * len(steps), steps),
        _at_risk(groups, group, times, min_cell),
        _at_risk(groups, group, shared_times, min_cell),
    ]
    (survivals, errors), at_risk, beneath = yield from side_by_side(programs)
    # Rounding to steps of different sizes must not make a curve rise.
    survivals = np.minimum.accumulate(survivals)
    figures = zip(times.tolist(), at_risk, survivals.tolist(), errors.tolist(), strict=True)
    points = tuple(CurvePoint.of(*each) for each in figures)
    median = None
    if points and points[-1].survival <= 0.5 + points[-1].se:
        step = _median_step(points, timeline, min_cell)
        median = yield from hidden.median(group, steps[-1], step)
    return Curve(median, points, tuple(map(AtRisk, shared_times.tolist(), beneath)))


def _at_risk(groups: Groups, group: int, times: Array, min_cell: int) -> Program[list[int]]:
    """Open the numbers at risk, to the nearest `min_cell`."""
    counts = groups.shared(lambda own, _: followed_until(times, own), len(times))
    (found,) = yield from reveal(PURPOSE, Figure(counts[group], min_cell))
    return list(map(int, found))


def _median_step(points: Sequence[CurvePoint], timeline: Timeline, min_cell: int) -> float:
    """A median is the time of one patient's event, so it too is rounded. Its standard error is
    about the curve's, over the curve's slope where it passes one half."""
    width = timeline.width / timeline.ticks_in_a_unit
    if min_cell == 1:
        return max(width / 2, round_step(points[-1].time * 1e-11 or width))
    earlier = [(0.0, 1.0), *((each.time, each.survival) for each in points)]
    at = next((at for at, x in enumerate(points) if x.survival <= 0.5), len(points) - 1)
    (start, above), (end, below) = islice(earlier, at, at + 2)
    error = (end - start) * points[at].se / max(above - below, points[at].se)
    return round_step(max(width, error / _STEPS_IN_A_MEDIANS_ERROR))
