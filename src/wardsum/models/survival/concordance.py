"""Counting the pairs of Harrell's C among some patients, in time n·log n."""

import numpy as np

from wardsum.models.data.arrays import Mask, places_among
from wardsum.models.questions.kinds import Array
from wardsum.models.survival.episodes import Episodes, Integers


def concordance(episodes: Episodes, scores: Array) -> tuple[Array, Array]:
    """For each patient, the concordant pairs and the comparable pairs that they are in.

    A pair is comparable if one patient is at risk at the other's event, and outlives it. It is
    concordant if that patient has the lower score, and half so if the scores are equal. A patient
    with a competing event never has the event, and so outlives them all, as in Wolbers's C.
    """
    is_event, is_late = episodes.is_event, episodes.is_late
    times = np.where(episodes.is_competing, np.inf, episodes.times)
    order = np.unique(np.append(times, episodes.entries[is_late]), return_inverse=True)[1]
    # A patient who is censored at the time of an event has outlived it.
    ends, entries = 2 * order[: len(times)] + ~is_event, 2 * order[len(times) :] + 1
    ranks = np.unique(scores, return_inverse=True)[1]
    falling = ranks.max(initial=0) - ranks

    def with_the_events(places: Integers, rows: Mask | slice) -> Array:
        """Both counts, of the pairs of an event and one of these rows that has a later place."""
        found = np.zeros((2, len(times)))
        found[:, rows] = _pairs(-ends[is_event], falling[is_event], -places, falling[rows])
        found[:, is_event] += _pairs(places, ranks[rows], ends[is_event], ranks[is_event])
        return found

    counts = with_the_events(ends, slice(None))
    if is_late.any():  # those who had not yet entered were not at risk
        counts -= with_the_events(entries, is_late)
    return counts[0], counts[1]


def _pairs(
    places: Integers, ranks: Integers, own_places: Integers, own_ranks: Integers
) -> tuple[Array, Array]:
    """For each of the `own`: how many of the others have a later place and a lower rank, with half
    for an equal one; and how many have a later place."""
    order = np.argsort(-places)
    later = len(places) - places_among(places[order[::-1]], own_places)
    lower, equal = _count_lower_and_equal(ranks[order], later, own_ranks)
    return lower + equal / 2, later.astype(float)


def _count_lower_and_equal(
    values: Integers, ends: Integers, limits: Integers
) -> tuple[Integers, Integers]:
    """How many of the values before each end are below its limit, and how many equal it.

    This is a wavelet matrix. Each turn sorts the values by one more bit, from the highest, and
    narrows each stretch to those that agree with its limit so far.
    """
    starts = np.zeros_like(ends)
    lower = np.zeros_like(ends)
    for bit in reversed(range(int(max(values.max(initial=0), limits.max(initial=0))).bit_length())):
        is_zero = (values >> bit) & 1 == 0
        zeros = np.append(0, is_zero.cumsum())
        # Where each position goes: first among the values with a 0, and then among those with a 1.
        moves = np.append(zeros, zeros[-1] + np.arange(len(zeros)) - zeros)
        has_one = (limits >> bit) & 1
        before, half = ends - starts, has_one * len(zeros)
        starts, ends = moves.take(starts + half), moves.take(ends + half)
        lower += has_one * (before - (ends - starts))  # the values with a 0 have dropped out
        values = np.append(values.compress(is_zero), values.compress(~is_zero))
    return lower, ends - starts
