"""Counting the pairs of Harrell's C among some patients, in time n·log n."""

import numpy as np

from wardsum.models.questions.kinds import Array
from wardsum.models.regression.likelihood import Mask
from wardsum.models.survival.timeline import Integers


def concordance(times: Array, is_event: Mask, scores: Array) -> tuple[Array, Array]:
    """For each patient, the concordant pairs and the comparable pairs that they are in.

    A pair is comparable if one patient is known to outlive the other's event. It is concordant if
    that patient has the lower score, and half so if the scores are equal.
    """
    # A patient who is censored at the time of an event has outlived it.
    places = 2 * np.unique(times, return_inverse=True)[1] + ~is_event
    ranks = np.unique(scores, return_inverse=True)[1]
    falling = ranks.max(initial=0) - ranks
    concordant, comparable = _pairs(-places[is_event], falling[is_event], -places, falling)
    as_the_first = _pairs(places, ranks, places[is_event], ranks[is_event])
    concordant[is_event] += as_the_first[0]
    comparable[is_event] += as_the_first[1]
    return concordant, comparable


def _pairs(
    places: Integers, ranks: Integers, own_places: Integers, own_ranks: Integers
) -> tuple[Array, Array]:
    """For each of the `own`: how many of the others have a later place and a lower rank, with half
    for an equal one; and how many have a later place."""
    order = np.argsort(-places)
    later = np.searchsorted(-places[order], -own_places)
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
        has_one = (limits >> bit) & 1 == 1
        lower += has_one * (zeros[ends] - zeros[starts])
        starts, ends = (
            np.where(has_one, zeros[-1] + x - zeros[x], zeros[x]) for x in (starts, ends)
        )
        values = np.append(values[is_zero], values[~is_zero])
    return lower, ends - starts
