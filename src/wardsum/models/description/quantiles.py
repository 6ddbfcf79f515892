"""Pooled quantiles, found a decimal digit at a time by comparisons on shares.

The kth smallest value is below a threshold just if k or more patients are. So each round compares
that hidden count with k, at ten thresholds around the digits found so far. The bits give the next
digit and nothing else. The search ends at about a hundredth of the spread.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from math import ceil, floor, isqrt
from typing import NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.circuits.secret import Secret
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Moments
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal, shared

_PURPOSE = "finding quantiles"
_OFFSETS = np.arange(-5, 5) + 0.5
_STEPS_IN_THE_SPREAD = 30
_STEPS_IN_A_DEVIATION = 10**6
"""Where the search ends if the quantiles coincide, and so give no spread."""
_NEARLY_A_HALF = 0.5 - 2.0**-20
"""Rounds a rank to the nearest patient. One that lies midway then does not hang on a last bit."""

Values = Callable[[Site], Array]
"""A site's scaled values of a number, with NaN for a missing one."""


class Quantiles(NamedTuple):
    """Some quantiles, in the number's own unit."""

    values: list[Fraction]
    step: Fraction
    """The patients' values, between which they lie, were found to the nearest multiple of this."""


def are_central(
    values: Values, moments: Moments, shares: Sequence[Fraction], privacy: Privacy
) -> Program[list[bool]]:
    """Whether each quantile lies clear of the `min_cell` most extreme patients at both ends."""
    margin = privacy.extreme_patients
    needed = [1 + max(1, ceil(margin / min(share, 1 - share))) for share in shares]
    if moments.is_counted:
        return [moments.count >= each for each in needed]
    # These bits must not count a few missing values. So where those could tip the balance, the
    # answer is no whatever they are.
    is_doubtful = np.array(needed) + 2 * privacy.min_cell > moments.count
    least = np.where(is_doubtful, moments.count + 1, needed)
    (bits,) = yield from reveal(_PURPOSE, _hidden_count(values) > least - 0.5)
    return list(map(bool, bits))


def quantiles(
    values: Values, moments: Moments, shares: Sequence[Fraction], privacy: Privacy
) -> Program[Quantiles]:
    """Return the values below which these shares of the patients lie.

    They are interpolated as R and numpy do. One that is not central is moved in until it is.
    `moments` are those of the same patients, whose median must be central.
    """
    margin = privacy.extreme_patients
    count = moments.count
    if not moments.is_counted and privacy.is_exact:
        (counted,) = yield from reveal(_PURPOSE, Figure(_hidden_count(values)[0], 1))
        count = int(counted)
    elif not moments.is_counted:
        # How far a quantile lies between two values would tell the count, so the nearer is taken.
        nearest = _hidden_places(values, shares, margin)
        found, step = yield from _order_statistics(values, moments, nearest, exact=False)
        return Quantiles([Fraction(x, moments.scale) for x in found], Fraction(step, moments.scale))
    last = count - 1
    places = [min(max(share * last, Fraction(margin)), Fraction(last - margin)) for share in shares]
    ranks = sorted({rank for place in places for rank in (floor(place), ceil(place))})
    found, step = yield from _order_statistics(
        values, moments, Secret.of(ranks), exact=privacy.is_exact
    )
    at_rank = dict(zip(ranks, found, strict=True))
    between = (
        at_rank[floor(place)] * (1 - place % 1) + at_rank[ceil(place)] * (place % 1)
        for place in places
    )
    return Quantiles([each / moments.scale for each in between], Fraction(step, moments.scale))


@frozen
class _Tabulation:
    """Sorts a site's values. It is also the key under which they are cached, so that every search
    of the same `values` shares one sort."""

    values: Values

    def __call__(self, site: Site) -> tuple[Array, NDArray[np.intp]]:
        """The different values, rising, and how many patients lie before each and in all."""
        rising = np.sort(self.values(site))
        known = rising[: np.searchsorted(rising, np.nan)]  # NaN sorts last
        is_first = np.ones(len(known) + 1, dtype=bool)
        is_first[1:-1] = known[1:] != known[:-1]
        before = np.flatnonzero(is_first)
        return known[before[:-1]], before


def _patients_below(values: Values, thresholds: Array, site: Site) -> NDArray[np.intp]:
    distinct, before = site.once(_Tabulation(values))
    return before[np.searchsorted(distinct, thresholds.ravel())]


def _hidden_count(values: Values) -> Secret:
    return shared(partial(_patients_below, values, np.array([np.inf])), 1)


def _hidden_places(values: Values, shares: Sequence[Fraction], margin: int) -> Secret:
    """How many patients lie before each quantile, kept `margin` from each end."""
    last = _hidden_count(values) - 1
    places = last * np.array(shares, dtype=float)
    below, above = margin - places, places - (last - margin)
    return (places + (below > 0) * below - (above > 0) * above).kept()


def _order_statistics(
    values: Values, moments: Moments, ranks: Secret, *, exact: bool
) -> Program[tuple[list[int], int]]:
    """The scaled values that have these numbers of patients before them, and their precision."""
    deviation = isqrt(ceil(moments.variance * moments.scale**2)) + 1
    # By Cantelli's inequality, even the 1st percentile is within 10 deviations of the mean.
    step = 10 ** len(str(2 * deviation))
    found = [round(Fraction(moments.total, moments.count * step)) * step] * len(ranks)
    while True:
        thresholds = np.array(found, dtype=float)[:, None] + step * _OFFSETS
        below = shared(partial(_patients_below, values, thresholds), thresholds.size)
        is_past = below.reshape(*thresholds.shape) < ranks[:, None] + _NEARLY_A_HALF
        (bits,) = yield from reveal(_PURPOSE, is_past)
        found = [x + step * (int(row.sum()) - 5) for x, row in zip(found, bits, strict=True)]
        spread = max(found) - min(found)
        is_fine = step * _STEPS_IN_THE_SPREAD <= spread or step * _STEPS_IN_A_DEVIATION <= deviation
        if step == 1 or (is_fine and not exact):
            return found, step
        step //= 10
