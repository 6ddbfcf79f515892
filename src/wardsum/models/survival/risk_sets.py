"""The risk sets of one stratum at one site: who is at risk at each time of an event.

A likelihood needs two sums of them, which are each other's transposes. `by_time` adds up a value of
the rows over each risk set, and `by_row` adds up a value of the times over each row's risk sets.

Rows stand in order of falling time, with a time's events last, and so the times fall too. Neither
sum ever subtracts, since a patient with a very high hazard would wipe out the others' digits.
"""

from typing import Protocol

import numpy as np

from wardsum.models.questions.kinds import Array
from wardsum.models.survival.episodes import Episodes, Integers


class RiskSets(Protocol):
    def by_time(self, of_rows: Array) -> Array: ...

    def by_row(self, of_times: Array) -> Array: ...


class Nested:
    """If everyone is at risk from the start, each risk set holds the later ones: a running sum."""

    def __init__(self, episodes: Episodes, times: Array) -> None:
        sizes = np.searchsorted(-episodes.times, -times, "right")
        self._added = np.diff(sizes, prepend=0)
        self._starts = sizes - self._added
        self._ever = int(sizes.max(initial=0))
        self._never = len(episodes) - self._ever

    def by_time(self, of_rows: Array) -> Array:
        return np.asarray(np.add.reduceat(of_rows[: self._ever], self._starts).cumsum())

    def by_row(self, of_times: Array) -> Array:
        return np.pad(np.repeat(_from_the_end(of_times), self._added), (0, self._never))


class WithLateEntry:
    """Each row is at risk for a run of the times. This sums over runs by a disjoint sparse table.

    Cut the times into blocks of 1, of 2, of 4 and so on. For one of those sizes, a run is the end
    of one block and the start of the next. So running sums within the blocks serve every run.
    """

    def __init__(self, episodes: Episodes, times: Array) -> None:
        self._rows, self._times = len(episodes), len(times)
        self._padded = 2 ** len(times).bit_length()
        self._firsts = np.searchsorted(-times, -episodes.times)
        self._lasts = np.searchsorted(-times, -episodes.entries) - 1
        # The size is that of the highest bit in which the two ends differ. A run of one has none.
        bits = np.frexp(self._firsts ^ self._lasts)[1]
        bits[self._firsts > self._lasts] = -1
        self._by_bit = {x: np.flatnonzero(bits == x) for x in np.unique(bits[bits >= 0]).tolist()}

    def by_time(self, of_rows: Array) -> Array:
        def placed(places: Integers, rows: Integers) -> Array:
            return np.asarray(np.bincount(places[rows], of_rows[rows], self._padded), dtype=float)

        sums = np.zeros(self._padded)
        for bit, rows in self._by_bit.items():
            sums += _within_blocks(placed(self._firsts, rows), bit)
            if bit:
                sums += _within_blocks(placed(self._lasts, rows)[::-1], bit)[::-1]
        return sums[: self._times]

    def by_row(self, of_times: Array) -> Array:
        padded = np.pad(of_times, (0, self._padded - self._times))
        sums = np.zeros(self._rows)
        for bit, rows in self._by_bit.items():
            sums[rows] = _within_blocks(padded[::-1], bit)[::-1][self._firsts[rows]]
            if bit:
                sums[rows] += _within_blocks(padded, bit)[self._lasts[rows]]
        return sums


class AfterACompetingEvent:
    """Fine and Gray's risk sets: those of `followed`, and whoever has had a competing event.

    A patient whose competing event was at T counts at time t with the weight b(t)/b(T), which is
    the chance that they would still be followed. `chances` has b at each row's own time.
    """

    def __init__(
        self, followed: RiskSets, episodes: Episodes, times: Array, chances: Array
    ) -> None:
        self._followed = followed
        self._rows = np.flatnonzero(episodes.is_competing)
        self._later_times = np.searchsorted(-times, -episodes.times[self._rows])
        self._own_chances = chances[self._rows]
        self._chances = chances[np.searchsorted(-episodes.times, -times)]

    def by_time(self, of_rows: Array) -> Array:
        scaled = of_rows[self._rows] / self._own_chances
        placed = np.bincount(self._later_times, scaled, len(self._chances) + 1)
        return self._followed.by_time(of_rows) + self._chances * _from_the_end(placed[1:])

    def by_row(self, of_times: Array) -> Array:
        sums = self._followed.by_row(of_times)
        later = np.append(0, (self._chances * of_times).cumsum())[self._later_times]
        sums[self._rows] += later / self._own_chances
        return sums


def chance_of_follow_up(episodes: Episodes, times: Array) -> Array:
    """Fine and Gray's b at some times, from the episodes of one stratum. Only its ratios matter.

    The number at risk at t is proportional to the chance of having no event before t, times the
    chance of being followed at t. So b is that number, over Kaplan and Meier's curve of any event
    just before t. Without late entry this equals their curve of censoring, as in Fine and Gray's
    paper. With it, these are Geskus's weights.
    """
    moments, events = np.unique(episodes.times[~episodes.is_censored], return_counts=True)
    at_risk = episodes.at_risk(moments)
    # Where everyone at risk has an event, one is taken to remain, so that the curve is not 0.
    survival = np.append(1, (np.maximum(at_risk - events, 1) / at_risk).cumprod())
    distinct, places = np.unique(times, return_inverse=True)
    followed = episodes.at_risk(distinct)
    last = episodes.times.max(initial=0)
    if not episodes.is_censored[episodes.times == last].any():
        followed[distinct > last] = 1  # that one, since nobody's follow-up had run out
    return np.asarray((followed / survival[np.searchsorted(moments, distinct)])[places])


def _from_the_end(values: Array | Integers) -> Array:
    return np.asarray(values[::-1].cumsum()[::-1], dtype=float)


def _within_blocks(values: Array, bit: int) -> Array:
    """Running sums that start again in each block. The blocks of bits 0 and 1 have one value."""
    return values.reshape(-1, 2 ** max(0, bit - 1)).cumsum(axis=1).ravel()
