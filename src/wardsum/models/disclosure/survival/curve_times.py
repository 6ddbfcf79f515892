"""The times at which a survival curve may be opened.

A curve has *precise points*, with intervals, at the scenario's `outcome.times` or at a few round
times. The events between two of them are tested, and the times are joined until those events are
neither thin nor none. A failed test tells a large site that an interval holds a few of the others'
events. So no interval shorter than a tenth of the horizon is ever tested.

The curves of a published category have all the points that were asked for, as far as enough
patients outlive them.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from itertools import chain

import numpy as np

from wardsum.circuits.secret import Secret
from wardsum.models.data.exact import VALUE_BOUND
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.runs import Runs, join_runs, singly
from wardsum.models.disclosure.threshold import Count, Requirement, failing
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal
from wardsum.models.survival.episodes import Episodes, reaching, time_outcome
from wardsum.models.survival.groups import PatientGroups
from wardsum.models.survival.product_limit import PURPOSE
from wardsum.models.survival.round_times import MOST_POINTS, quoted_times
from wardsum.models.survival.timeline import Timeline

MOST_PUBLISHED_POINTS = 40
_LATER_TIMES = 120
"""Each is a sixteenth after the last, so that they reach over a thousand times the horizon."""


def are_published(recipe: Recipe) -> bool:
    """Whether the sites have agreed to release this study's curves in full."""
    return recipe.curves in recipe.published


def asked_times(recipe: Recipe) -> list[Fraction]:
    """The times at which a study's curves have precise points, if they have enough events."""
    outcome = time_outcome(recipe)
    if Privacy.of(recipe).is_exact:
        return list(recipe.times)
    times = list(recipe.times) or sorted({*quoted_times(outcome, MOST_POINTS), outcome.horizon})
    return times if are_published(recipe) else _far_enough_apart(times, outcome.horizon)


def precise_times(
    groups: PatientGroups, timeline: Timeline, recipe: Recipe, privacy: Privacy
) -> Program[list[list[int]]]:
    """For each group, the times at which its curve is opened precisely, in the timeline's ticks."""
    ticks = timeline.ticks(asked_times(recipe))
    if privacy.is_exact:
        return (yield from _every_event(groups, timeline, ticks))
    if not ticks:
        return [[] for _ in range(groups.count)]
    if are_published(recipe):
        lengths = yield from followed_lengths(groups, timeline.only_at(ticks), privacy)
        return [ticks[:length] for length in lengths]
    return (yield from _with_enough_events(groups, timeline, ticks, privacy))


def later_ticks(horizon: int) -> list[int]:
    """The times after the horizon at which a curve may end, in the search for its median."""
    ticks = [horizon]
    while len(ticks) <= _LATER_TIMES and ticks[-1] <= VALUE_BOUND:
        ticks.append(ticks[-1] + ticks[-1] // 16 + 1)
    return ticks[1:]


def _far_enough_apart(times: Sequence[Fraction], horizon: Fraction) -> list[Fraction]:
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


def _every_event(
    groups: PatientGroups, timeline: Timeline, ticks: Sequence[int]
) -> Program[list[list[int]]]:
    """Each group's times that have an event. It also has the horizon and the `ticks` that were
    asked for, as far as anyone is followed so long."""
    is_asked = np.isin(timeline.ends, [*ticks, timeline.ends[-1]])

    def tally(own: Episodes) -> Array:
        return np.asarray(timeline.events(own) + is_asked * reaching(timeline.times, own.times))

    (bits,) = yield from reveal(PURPOSE, groups.shared(tally, len(timeline)) > 0.5)
    return [list(np.compress(row, timeline.ends).tolist()) for row in bits]


def _with_enough_events(
    groups: PatientGroups, timeline: Timeline, ticks: Sequence[int], privacy: Privacy
) -> Program[list[list[int]]]:
    """Those of these `ticks` at which each group's curve may be opened precisely.

    The stretch from the last of them to the horizon is tested too, even if the horizon was not
    asked for, since the model's risk could be set against that last point.
    """
    coarse = timeline.only_at(sorted({*ticks, timeline.ends[-1]}))
    lengths = yield from curve_lengths(groups, coarse, privacy)

    def events(site: Site) -> list[int]:
        return list(chain(*(coarse.events(each).tolist() for each in groups.follow_ups(site))))

    def enough(group: int, run: range) -> Requirement:
        return Requirement((Count((run,)).moved(group * len(coarse)),), may_be_zero=False)

    source = partial(Site.once, work=events)
    rows: list[Runs] = [singly(range(length)) for length in lengths]
    # Forwards, so that a point stays where its events end: at two years, not two and a half.
    rows = yield from join_runs(rows, enough, source, privacy, forwards=True)
    lone = [at for at, runs in enumerate(rows) if len(runs) == 1]
    fails = yield from failing([enough(at, rows[at][0]) for at in lone], source, privacy)
    for at, has_too_few in zip(lone, fails, strict=True):
        rows[at] = [] if has_too_few else rows[at]
    ends = ([coarse.ends[run[-1]] for run in runs] for runs in rows)
    return [[tick for tick in own if tick in ticks] for own in ends]


def curve_lengths(groups: PatientGroups, coarse: Timeline, privacy: Privacy) -> Program[list[int]]:
    """How many of some times each curve reaches.

    A curve's last value counts the patients who outlive it, so they must be enough. If hardly
    anyone was censored before, it also counts its events, and so those that come later.
    """

    def tally(own: Episodes) -> Array:
        later = own.is_event.sum() - coarse.events(own).cumsum()
        censored = own.is_censored.sum() - reaching(coarse.times, own.times[own.is_censored])
        return np.concatenate([own.outliving(coarse.times), later, censored])

    def is_enough(counts: Secret) -> Secret:
        return counts > privacy.min_cell - 0.5

    counts = groups.shared(tally, 3 * len(coarse)).reshape(groups.count, 3, len(coarse))
    outliving, later, censored = (counts[:, at] for at in range(3))
    counts_few = ((later > 0.5) - is_enough(later)) * (1 - is_enough(censored))
    return _lengths(is_enough(outliving) * (1 - counts_few))


def followed_lengths(
    groups: PatientGroups, coarse: Timeline, privacy: Privacy
) -> Program[list[int]]:
    """How many of some times each group is followed for, as a median or a published point needs.

    That is up to the last time that `min_cell` patients outlive, since any later event would be one
    of a few patients'. With nothing to hide, it is up to the first time that nobody is followed to.
    """
    if privacy.is_exact:
        followed = groups.shared(lambda own: reaching(coarse.first_times, own.times), len(coarse))
    else:
        followed = groups.shared(lambda own: own.outliving(coarse.times), len(coarse))
    return _lengths(followed > privacy.min_cell - 0.5)


def _lengths(may_end: Secret) -> Program[list[int]]:
    """Open how far it is to the last 1 in each row of some hidden bits."""
    (is_reached,) = yield from reveal(PURPOSE, may_end[:, ::-1].cumsum() > 0.5)
    return list(is_reached.sum(axis=1).astype(int).tolist())
