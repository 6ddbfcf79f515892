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
from wardsum.models.regression.response import has_event

Integers = NDArray[np.intp]

_MOST_STEPS_TO_SPLIT = 2000
"""Past so many steps with events, even `min_cell = 1` cuts them no finer."""


def follow_up(site: Site) -> tuple[Array, Mask]:
    """Each patient's time, and whether it ended in the event."""
    return measures_of(site)[0], site.once(has_event)


def time_outcome(recipe: Recipe) -> TimeOutcome:
    outcome = recipe.dictionary.outcome
    assert isinstance(outcome, TimeOutcome)
    return outcome


@frozen(repr=False, eq=False)
class Timeline:
    """Steps up to the horizon, in *ticks*: the smallest difference between two times as read.

    The events within a step count as tied, and whoever is followed into it is at risk of them. So
    a curve is exact if the times lie on the steps' ends, as whole days do.
    """

    ends: Sequence[int]
    """Rising to the horizon. Every event up to then lies at most `width` - 1 before one of them."""
    width: int
    ticks_in_a_unit: int

    @classmethod
    def even(cls, outcome: TimeOutcome, patients: int, fewest: int = 400) -> "Timeline":
        """Steps of a power of ten, of which there are from `fewest` to ten times that. A very large
        study halves them, or more, since its standard errors are smaller."""
        scale = outcome.measures[0].number.scale
        horizon = min(floor(outcome.horizon * scale), VALUE_BOUND)
        power_of_ten = 10 ** (len(str(horizon // fewest)) - 1)
        width = min(power_of_ten, _round_ticks(Fraction(horizon, 2 * isqrt(patients))))
        return cls([*range(0, horizon, width), horizon], width, scale)

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def times(self) -> Array:
        """The steps' ends, in the outcome's unit."""
        return self.in_units(self.ends)

    def in_units(self, ticks: Sequence[int]) -> Array:
        """These have the same bits as a site's times of so many ticks."""
        return np.asarray(np.array(ticks, dtype=float) / float(self.ticks_in_a_unit))

    def round_ticks(self, most: int) -> list[int]:
        """At most so many round times after 0, evenly spaced up to the horizon."""
        horizon = self.ends[-1]
        spacing = _round_ticks(Fraction(horizon, most))
        while spacing * most < horizon:
            spacing = _round_ticks(Fraction(5 * spacing, 2))
        return list(range(spacing, horizon + 1, spacing))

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

    def at_risk(self, times: Array, weights: Array | None = None) -> Array:
        """How many of them are at risk in each step, or the sum of their weights."""
        starts = [(end - 1) // self.width * self.width + 1 for end in self.ends]
        starts[1:] = map(max, starts[1:], (end + 1 for end in self.ends))  # where a step was cut
        return followed_until(self.in_units(starts), times, weights)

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
