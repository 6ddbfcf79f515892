"""Placing a spline's knots at pooled percentiles, when a scenario gives only their count.

The percentiles are Harrell's. Some of them coincide if many patients share one value, as those who
never smoked share 0 pack-years. That value then gets one knot, and the others are spread over the
remaining patients. At either end of the data, the knot goes to the nearest other value instead, as
in R's Hmisc, so that the spline is straight from the shared value to there.
"""

from collections.abc import Sequence
from decimal import Context
from fractions import Fraction
from itertools import pairwise
from math import inf

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.site import Site
from wardsum.models.data.totals import Moments
from wardsum.models.description.quantiles import Quantiles, Values, are_central, quantiles
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.regression.splines import knot_shares

_DIGITS = Context(prec=12)
_MEDIAN = Fraction(1, 2)
_QUARTILE = Fraction(1, 4)


def place_knots(
    values: Values, moments: Moments, count: int, privacy: Privacy
) -> Program[tuple[Fraction, ...]]:
    """Return `count` rising knots, or as many as the patients' different values allow."""
    if not all((yield from are_central(values, moments, [_MEDIAN], privacy))):
        return ()
    shares = knot_shares(count)
    found: Quantiles | None = yield from quantiles(values, moments, shares, privacy)
    rest = _Remaining(values, moments, privacy)
    placed: list[Fraction] = []
    best: tuple[Fraction, ...] = ()
    while found:
        best = max(best, _distinct([*placed, *found.values]), key=len)
        shared = next((low for low, high in pairwise(found.values) if low == high), None)
        if shared is None:
            break
        knot = shared
        if shared in (found.values[0], found.values[-1]):
            is_lowest = shared == found.values[0]
            keep = {"keep_below": not is_lowest, "keep_above": is_lowest}
            rest = rest.without(shared, found.step, **keep)
            # The ends are found together, so that neither is found more finely than their gap asks.
            if not (found := (yield from rest.quantiles([Fraction(0), Fraction(1)]))):
                break
            knot = found.values[0 if is_lowest else -1]
            rest = rest.without(knot, found.step, **keep)
        else:
            rest = rest.without(shared, found.step)
        placed.append(knot)
        found = yield from rest.quantiles(_evenly(count - len(placed), shares[0]))
    return best


@frozen(repr=False)
class _Remaining:
    """The patients among whom knots are still to be placed."""

    values: Values
    moments: Moments
    """Those of all the patients. They only guide the search for a quantile."""
    privacy: Privacy

    def without(
        self, value: Fraction, step: Fraction, *, keep_below: bool = True, keep_above: bool = True
    ) -> "_Remaining":
        """The same patients, less those at a value that is known to the nearest `step`."""
        scale = self.moments.scale
        low = float((value - step / 2) * scale) if keep_below else -inf
        high = float((value + step / 2) * scale) if keep_above else inf

        def others(site: Site) -> Array:
            own = self.values(site)
            return np.asarray(own[(own < low) | (own >= high)])

        return evolve(self, values=others)

    def quantiles(self, shares: Sequence[Fraction]) -> Program[Quantiles | None]:
        """None if the patients are too few. Their number is not opened."""
        moments = evolve(self.moments, is_counted=False)
        if not all((yield from are_central(self.values, moments, [_QUARTILE], self.privacy))):
            return None
        return (yield from quantiles(self.values, moments, shares, self.privacy))


def _evenly(count: int, outermost: Fraction) -> list[Fraction]:
    """Hmisc's shares for the knots that are left. One or two of them start at the median."""
    first = outermost if count > 2 else _MEDIAN
    return [first + (1 - outermost - first) * at / max(1, count - 1) for at in range(count)]


def _distinct(knots: Sequence[Fraction]) -> tuple[Fraction, ...]:
    rounded = (_DIGITS.divide(each.numerator, each.denominator) for each in knots)
    return tuple(sorted(set(map(Fraction, rounded))))
