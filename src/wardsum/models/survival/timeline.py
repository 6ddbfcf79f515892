"""The public steps of time on which events, and the patients at risk of them, are shared."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property, partial
from itertools import compress
from math import floor, isqrt

import numpy as np
from attrs import frozen

from wardsum.models.data.arrays import Mask
from wardsum.models.data.exact import VALUE_BOUND
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, round_step, shared
from wardsum.models.survival.episodes import Episodes, Integers, follow_up, reaching

_MOST_STEPS_TO_SPLIT = 2000
"""Past so many steps with events, even `min_cell = 1` cuts them no finer."""
_LATER_STEP = 500
"""Past the horizon, a step is at most about this part of the time that has gone by."""
_FEWEST_FOR_A_GROUP = 40


@frozen(repr=False, eq=False)
class Timeline:
    """Steps of time, in *ticks*: the smallest difference between two times as read.

    The events within a step count as tied. Whoever enters or is censored in it is at risk of them
    for the share of the step that they were followed. So a curve is exact if the times lie on the
    steps' ends, as whole days often do, and otherwise nearly unbiased.
    """

    starts: Sequence[int]
    ends: Sequence[int]
    """Each step's first and last tick, rising. There is a gap only where nobody has an event."""
    ticks_in_a_unit: int

    @classmethod
    def even(cls, outcome: TimeOutcome, patients: int, fewest: int = 400) -> "Timeline":
        """Steps of a power of ten up to the horizon, of which there are from `fewest` to ten times
        that. A very large study halves them, or more, since its standard errors are smaller.

        The first few steps are cut in ten, since a hazard changes fastest at the start, as after
        an operation.
        """
        scale = outcome.measures[0].number.scale
        horizon = min(floor(outcome.horizon * scale), VALUE_BOUND)
        power_of_ten = 10 ** (len(str(horizon // fewest)) - 1)
        width = min(power_of_ten, _round_ticks(Fraction(horizon, 2 * isqrt(patients))))
        early = range(0, min(horizon, width * fewest // 40), max(1, width // 10))
        return cls._without_gaps(0, sorted({*early, *range(0, horizon, width), horizon}), scale)

    @classmethod
    def for_groups(cls, outcome: TimeOutcome, patients: int, groups: int) -> "Timeline":
        """Fewer steps, which will do for one figure of each group, as its error is larger."""
        return cls.even(outcome, max(1, patients // groups), _FEWEST_FOR_A_GROUP)

    @classmethod
    def _without_gaps(cls, start: int, ends: Sequence[int], scale: int) -> "Timeline":
        return cls([start, *(end + 1 for end in ends)][:-1], ends, scale)

    def __len__(self) -> int:
        return len(self.ends)

    def __add__(self, later: "Timeline") -> "Timeline":
        starts, ends = [*self.starts, *later.starts], [*self.ends, *later.ends]
        return Timeline(starts, ends, self.ticks_in_a_unit)

    @cached_property
    def times(self) -> Array:
        """The steps' ends, in the outcome's unit."""
        return self.in_units(self.ends)

    @cached_property
    def first_times(self) -> Array:
        """Their starts, likewise."""
        return self.in_units(self.starts)

    @cached_property
    def lengths(self) -> Array:
        """Their lengths, likewise."""
        return self.in_units([x - y + 1 for x, y in zip(self.ends, self.starts, strict=True)])

    def in_units(self, ticks: Sequence[int]) -> Array:
        """These have the same bits as a site's times of so many ticks."""
        return np.asarray(np.array(ticks, dtype=float) / float(self.ticks_in_a_unit))

    def ticks(self, times: Sequence[Fraction]) -> list[int]:
        """Some times in the outcome's unit, as rising ticks after 0 and up to the last step."""
        ticks = {min(floor(time * self.ticks_in_a_unit), self.ends[-1]) for time in times}
        return sorted(ticks - {0})

    def with_ends(self, ticks: Iterable[int]) -> "Timeline":
        """The same steps, cut so that one ends at each of these times."""
        ends = sorted({*self.ends, *ticks})
        starts = []
        for before, end, step in zip([-1, *ends], ends, self.steps(ends), strict=False):
            start = min(self.starts[step], end) if step < len(self) else end
            starts.append(max(start, before + 1))
        return Timeline(starts, ends, self.ticks_in_a_unit)

    def only_at(self, ticks: Sequence[int]) -> "Timeline":
        """Long steps that end at these rising times, in which to count events."""
        return self._without_gaps(0, ticks, self.ticks_in_a_unit)

    def continued(self, last: int, patients: int) -> "Timeline":
        """The steps that follow these, up to the tick `last`. They widen as the time doubles.

        A step of a few units is cut to one, which keeps whole days exact for several years more.
        """
        ends: list[int] = []
        reached = self.ends[-1]
        while reached < last:
            width = _round_ticks(Fraction(2 * reached, max(_LATER_STEP, 2 * isqrt(patients))))
            width = min(width, self.ticks_in_a_unit) if width <= 5 * self.ticks_in_a_unit else width
            first = (reached // width + 1) * width
            reached = min(last, max(first, 2 * reached // width * width))
            ends += [*range(first, reached, width), reached]
        return self._without_gaps(self.ends[-1] + 1, ends, self.ticks_in_a_unit)

    def thinned(self, fewest: int, patients: int = 0) -> "Timeline":
        """The same time in fewer steps: at least so many, if there are, and under twice that.

        Very many `patients` keep more of them, as in `even`, since their errors are smaller.
        """
        joined = max(1, len(self) // max(fewest, 2 * isqrt(patients)))
        ends = sorted({*self.ends[joined - 1 :: joined], self.ends[-1]})
        return self._without_gaps(self.starts[0], ends, self.ticks_in_a_unit)

    def between(self, after: int, last: int) -> "Timeline":
        """Those of the steps that end later than one tick, and no later than another."""
        own = slice(bisect_right(self.ends, after), bisect_right(self.ends, last))
        return Timeline(self.starts[own], self.ends[own], self.ticks_in_a_unit)

    def steps(self, ticks: Sequence[int]) -> list[int]:
        """The positions of the steps that end at these times."""
        return [bisect_left(self.ends, tick) for tick in ticks]

    def count(self, times: Array, weights: Array | None = None) -> Integers:
        """How many of some times lie in each step, or the sum of their weights."""
        steps, is_inside = self._locate(times)
        return np.bincount(steps, None if weights is None else weights[is_inside], len(self))

    def events(self, episodes: Episodes) -> Integers:
        """How many of some episodes end in the event in each step."""
        return self.count(episodes.times[episodes.is_event])

    def weighted_events(self, episodes: Episodes) -> Integers:
        """The sum of the same episodes' weights."""
        return self.count(episodes.times[episodes.is_event], episodes.weights[episodes.is_event])

    def time_to_spare(self, times: Array, weights: Array | None = None) -> Array:
        """For each step, how far some times that lie in it fall short of its end, in total."""
        steps, is_inside = self._locate(times)
        spare = (self.times[steps] - times[is_inside]) * (
            1 if weights is None else weights[is_inside]
        )
        return np.asarray(np.bincount(steps, spare, len(self)), dtype=float)

    def at_risk(self, episodes: Episodes, weights: Array | None = None) -> Array:
        """How many of some episodes are at risk in each step, or the sum of their weights."""
        lengths = self.lengths

        def own(rows: Mask) -> Array | None:
            return None if weights is None else weights[rows]

        # Those who are censored within a step miss the part of it that comes after.
        is_censored, is_late = episodes.is_censored, episodes.is_late
        found = reaching(self.first_times, episodes.times, weights)
        found = found - self.time_to_spare(episodes.times[is_censored], own(is_censored)) / lengths
        if not is_late.any():
            return np.asarray(found)
        found -= self.yet_to_enter(episodes, weights)
        # But a step never has fewer at risk than it has events.
        return np.maximum(found, self.count(episodes.times[~is_censored], own(~is_censored)))

    def yet_to_enter(self, episodes: Episodes, weights: Array | None = None) -> Array:
        """How many of some episodes have not yet begun in each step, or the sum of their weights.
        One that begins within a step counts for the part of the step before that."""
        entries = episodes.entries[episodes.is_late]
        weights = None if weights is None else weights[episodes.is_late]
        after_entry = self.time_to_spare(entries, weights) / self.lengths
        return np.asarray(reaching(self.first_times, entries, weights) - after_entry)

    def of_event_times(self) -> Program["Timeline"]:
        """Return a step for each time of an event of any kind, and one at the last tick. That opens
        those times, and so is for `min_cell = 1`.

        Each round keeps the steps that have events, and cuts them into ten.
        """
        timeline = self
        while True:
            counts = shared(partial(_events_and_strays, timeline), len(timeline) + 1)
            (bits,) = yield from reveal("finding the times of events", counts > 0.5)
            *has_events, has_strays = bits
            ends = list(compress(timeline.ends, has_events))
            starts = list(compress(timeline.starts, has_events)) if has_strays else ends
            timeline = Timeline(starts, ends, self.ticks_in_a_unit)
            if not has_strays or len(ends) > _MOST_STEPS_TO_SPLIT:
                return timeline.with_ends(self.ends[-1:])
            timeline = timeline.with_ends(x for each in map(_tenths, starts, ends) for x in each)

    def _locate(self, times: Array) -> tuple[Integers, Mask]:
        """The step of each time that lies in one, and which times those are."""
        steps = np.searchsorted(self.times, times)
        is_inside = times >= np.append(self.first_times, np.inf)[steps]
        return steps[is_inside], is_inside


def _tenths(start: int, end: int) -> range:
    """The ticks that cut a step into at most ten parts, each of a power of ten."""
    width = 10 ** (len(str(end - start)) - 1)
    return range(start - 1 + width, end, width)


def _events_and_strays(timeline: Timeline, site: Site) -> list[int]:
    """The events of any kind in each step, and then how many of them are not at its very end."""
    episodes = follow_up(site)
    times = episodes.times[~episodes.is_censored]
    events = timeline.count(times)
    return [*events, events.sum() - np.isin(times, timeline.times).sum()]


def _round_ticks(most: Fraction) -> int:
    return int(Fraction(f"{round_step(max(1.0, float(most))):.0e}"))
