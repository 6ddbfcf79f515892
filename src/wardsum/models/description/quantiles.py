"""Pooled quantiles, found a decimal digit at a time by comparisons on shares.

The kth smallest value is below a threshold just if k or more patients are. So each round compares
that hidden count with k, at ten thresholds around the digits found so far. The bits give the next
digit and nothing else. The search ends at about a hundredth of the spread.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from math import ceil, floor, isqrt

import numpy as np

from wardsum.models.data.site import Site
from wardsum.models.data.totals import Moments
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, shared

_OFFSETS = np.arange(-5, 5) + 0.5
_STEPS_IN_THE_SPREAD = 30
_STEPS_IN_A_DEVIATION = 10**6
"""Where the search ends if the quantiles coincide, and so give no spread."""

Values = Callable[[Site], Array]
"""A site's scaled values of a number, with NaN for a missing one."""


def is_central(share: Fraction, patients: int, min_cell: int) -> bool:
    """Whether a quantile lies clear of the `min_cell` most extreme patients at each end."""
    return min_cell == 1 or min_cell <= share * (patients - 1) <= patients - 1 - min_cell


def quantiles(
    values: Values, moments: Moments, shares: Sequence[Fraction], min_cell: int
) -> Program[list[Fraction]]:
    """Return the values below which these shares of the patients lie, in the number's own unit.

    They are interpolated as R and numpy do. One that is not central is moved in until it is.
    `moments` are those of the same patients, of whom there are over twice `min_cell`.
    """
    margin = min_cell if min_cell > 1 else 0
    last = moments.count - 1
    places = [min(max(share * last, Fraction(margin)), Fraction(last - margin)) for share in shares]
    ranks = sorted({rank for place in places for rank in (floor(place), ceil(place))})
    found = yield from _order_statistics(values, moments, ranks, exact=min_cell == 1)
    at_rank = dict(zip(ranks, found, strict=True))
    return [
        (at_rank[floor(place)] * (1 - place % 1) + at_rank[ceil(place)] * (place % 1))
        / moments.scale
        for place in places
    ]


def _order_statistics(
    values: Values, moments: Moments, ranks: Sequence[int], *, exact: bool
) -> Program[list[int]]:
    """The scaled values that have these numbers of patients before them."""

    def tabulated(site: Site) -> tuple[Array, Array]:
        own = values(site)
        distinct, counts = np.unique(own[~np.isnan(own)], return_counts=True)
        return distinct, np.append(0, counts.cumsum())

    def patients_below(site: Site, thresholds: Array) -> Array:
        distinct, before = site.once(tabulated)
        return before[np.searchsorted(distinct, thresholds.ravel())]

    deviation = isqrt(ceil(moments.variance * moments.scale**2)) + 1
    # By Cantelli's inequality, even the 1st percentile is within 10 deviations of the mean.
    step = 10 ** len(str(2 * deviation))
    found = [round(Fraction(moments.total, moments.count * step)) * step] * len(ranks)
    while True:
        thresholds = np.array(found, dtype=float)[:, None] + step * _OFFSETS
        below = shared(partial(patients_below, thresholds=thresholds), thresholds.size)
        is_past = below.reshape(*thresholds.shape) < np.array(ranks)[:, None] + 0.5
        (bits,) = yield from reveal("finding quantiles", is_past)
        found = [x + step * (int(row.sum()) - 5) for x, row in zip(found, bits, strict=True)]
        spread = max(found) - min(found)
        is_fine = step * _STEPS_IN_THE_SPREAD <= spread or step * _STEPS_IN_A_DEVIATION <= deviation
        if step == 1 or (is_fine and not exact):
            return found
        step //= 10
