"""The public steps of time on which events, and the patients at risk of them, are shared."""

from bisect import bisect_left
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from itertools import compress
from math import floor, isqrt

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from wardsum.models.data.arrays import measures_of
from wardsum.models.data.exact import VALUE_BOUND
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, round_step, shared
from wardsum.models.regression.likelihood import Mask
from wardsum.models.regression.response import classes_of

Integers = NDArray[np.intp]

_MOST_STEPS_TO_SPLIT = 2000
"""Past so many steps with events, even `min_cell = 1` cuts them no finer."""


def follow_up(site: Site) -> tuple[Array, Mask]:
    """Each patient's time, and whether it ended in the event."""
    return measures_of(site)[0], site.once(classes_of) != 0


def time_outcome(recipe: Recipe) -> TimeOutcome:
    outcome = recipe.dictionary.outcome
    assert isinstance(outcome, TimeOutcome)
    return outcome


@frozen(repr=False, eq=False)
class Timeline:
    """Steps up to the horizon, in *ticks*: the smallest difference between two times as read.

    The events within a step count as tied. Whoever is censored in it is at risk of them for the
    share of the step that they were followed. So a curve is exact if the times lie on the steps'
    ends, as whole days often do, and otherwise nearly unbiased.
    """

    ends: Sequence[int]
    """Rising to the horizon. Every event up to then lies at most `width` - 1 before one of them."""
    width: int
    ticks_in_a_unit: int

    @classmethod
    def even(cls, outcome: TimeOutcome, patients: int, fewest: int = 400) -> "Timeline":
        """Steps of a power of ten, of which there are from `fewest` to ten times that. A very large
        study halves them, or more, since its standard errors are smaller.

        The first few steps are cut in ten, since a hazard changes fastest at the start, as after
        an operation.
        """
        scale = outcome.measures[0].number.scale
        horizon = min(floor(outcome.horizon * scale), VALUE_BOUND)
        power_of_ten = 10 ** (len(str(horizon // fewest)) - 1)
        width = min(power_of_ten, _round_ticks(Fraction(horizon, 2 * isqrt(patients))))
        early = range(0, min(horizon, width * fewest // 40), max(1, width // 10))
        return cls(sorted({*early, *range(0, horizon, width), horizon}), width, scale)

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def times(self) -> Array:
        """The steps' ends, in the outcome's unit."""
        return self.in_units(self.ends)

    def in_units(self, ticks: Sequence[int]) -> Array:
        """These have the same bits as a site's times of so many ticks."""
        return np.asarray(np.array(ticks, dtype=float) / float(self.ticks_in_a_unit))

    def ticks(self, times: Sequence[Fraction]) -> list[int]:
        """Some times in the outcome's unit, as rising ticks after 0 and up to the horizon."""
        ticks = {min(floor(time * self.ticks_in_a_unit), self.ends[-1]) for time in times}
        return sorted(ticks - {0})

    def with_ends(self, ticks: Sequence[int]) -> "Timeline":
        """The same steps, cut so that one ends at each of these times."""
        return evolve(self, ends=sorted({*self.ends, *ticks}))

    def only_at(self, ticks: Sequence[int]) -> "Timeline":
        """Long steps that end at these rising times, in which to count events."""
        return Timeline(ticks, 1, self.ticks_in_a_unit)

    def steps(self, ticks: Sequence[int]) -> list[int]:
        """The positions of the steps that end at these times."""
        return [bisect_left(self.ends, tick) for tick in ticks]

    def events(self, times: Array, is_event: Mask) -> Integers:
        """How many of some patients have their event in each step."""
        steps = np.searchsorted(self.times, times[is_event])
        return np.bincount(steps, minlength=len(self) + 1)[:-1]

    def at_risk(self, times: Array, is_event: Mask, weights: Array | None = None) -> Array:
        """How many of them are at risk in each step, or the sum of their weights."""
        firsts = [(end - 1) // self.width * self.width + 1 for end in self.ends]
        firsts[1:] = map(max, firsts[1:], (end + 1 for end in self.ends))  # where a step was cut
        starts, ends = self.in_units(firsts), self.times
        lengths = self.in_units(
            [end - first + 1 for first, end in zip(firsts, self.ends, strict=True)]
        )
        # Those who are censored within a step miss the part of it that comes after.
        censored = np.flatnonzero(~is_event & (times < ends[-1]))
        steps = np.searchsorted(ends, times[censored])
        missed = (
            (ends[steps] - times[censored]) / lengths[steps] * (times[censored] >= starts[steps])
        )
        missed *= 1 if weights is None else weights[censored]
        return followed_until(starts, times, weights) - np.bincount(steps, missed, len(self))

    def of_event_times(self) -> Program["Timeline"]:
        """Return a step for each time of an event, which opens those times: for `min_cell = 1`.

        Each round keeps the steps that have events, and cuts them into ten.
        """
        timeline = self
        horizon = self.ends[-1]
        while True:
            counts = shared(partial(_events_and_strays, timeline), len(timeline) + 1)
            (bits,) = yield from reveal("finding the times of events", counts > 0.5)
            *has_events, has_strays = bits
            ends = sorted({*compress(timeline.ends, has_events), horizon})
            width = timeline.width if has_strays else 1
            if width == 1 or len(ends) > _MOST_STEPS_TO_SPLIT:
                return Timeline(ends, width, self.ticks_in_a_unit)
            finer = max(1, 10 ** (len(str(width - 1)) - 1))
            inner = (x for end in ends for x in range((end - 1) // width * width, end, finer)[1:])
            ends = sorted({*ends, *(x for x in inner if x > 0)})
            timeline = Timeline(ends, finer, self.ticks_in_a_unit)


def followed_until(starts: Array, times: Array, weights: Array | None = None) -> Array:
    """For each of some rising times, how many patients' time is at least that, or their weight."""
    reached = np.bincount(np.searchsorted(starts, times, "right"), weights, len(starts) + 1)
    return np.asarray(reached[:0:-1].cumsum()[::-1])


def _events_and_strays(timeline: Timeline, site: Site) -> list[int]:
    """The events in each step, and then how many of them are not at its very end."""
    times, is_event = follow_up(site)
    events = timeline.events(times, is_event)
    return [*events, events.sum() - np.isin(times[is_event], timeline.times).sum()]


def _round_ticks(most: Fraction) -> int:
    return int(Fraction(f"{round_step(max(1.0, float(most))):.0e}"))
