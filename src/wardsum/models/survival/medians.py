"""A curve's median and Brookmeyer and Crowley's interval for it, on shares.

The median is the time at which the risk reaches one half. Its interval runs from the first time at
which the curve's own 95% interval reaches one half, to the first at which that lies wholly past it.

That interval is on the log-log scale. With x for the curve's value and H = -log x, it holds one
half if

    (x·H·log(H/log 2))² < z²·var x.

Shares have no logarithm, so the bracket is worked out by its Taylor series about x = 1/2.
"""

from collections.abc import Sequence
from functools import cache
from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from wardsum.circuits.secret import Secret, concatenate, stack
from wardsum.models.fits.distributions import Z_95
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import as_decimal, reveal, reveal_significant, round_step
from wardsum.models.survival.product_limit import PURPOSE, ProductLimit, Stretch

_NEARLY = 2.0**-40
"""A curve this near one half is at it."""
_DEGREE = 16
"""The series is then right to six digits from x = 1/4 to 3/4, and to three from 0.1 to 0.9."""
_ERROR_BITS = 4


class Median(NamedTuple):
    """Each is None if the curve, or its interval, ends before it gets there."""

    time: float | None = None
    low: float | None = None
    high: float | None = None


def find_median(hidden: ProductLimit, group: int, round_steps: Sequence[int]) -> Program[Median]:
    """Open one group's median, with its interval, as far as the last of some rising steps.

    Those few steps are tried first, so that the search need only go through the steps between two.
    """
    if not round_steps:
        return Median()
    is_before = _Crossings(hidden, group, round_steps).interval()
    (bits,) = yield from reveal(PURPOSE, is_before > 0.5)
    before_low, before_high = bits.sum(axis=1).astype(int).tolist()
    if before_low == len(round_steps):
        return Median()
    first = round_steps[before_low - 1] if before_low else 0
    # In shorter steps the curve differs a little, so its interval may end just after that time.
    last = min(round_steps[min(before_high, len(round_steps) - 1)] + 1, round_steps[-1])
    return (yield from _search(hidden.close_up(group, first, last), _steps_in_an_error(hidden)))


def _search(stretch: Stretch, steps_in_an_error: float) -> Program[Median]:
    """Open the three times, which lie in this stretch if they are reached at all."""
    hidden, group, first, last = stretch
    crossings = _Crossings(hidden, group, range(first, last + 1))
    is_before = concatenate([crossings.curve(), crossings.interval()]).kept()
    # Times are shares of the last, so that no product grows with the unit.
    end = float(hidden.timeline.times[last]) or 1
    times = hidden.timeline.times[: last + 1] / end
    # A time is most often in whole units. So in a longer step, it lies on average this far before
    # the step's end.
    lengths = hidden.timeline.lengths[: last + 1]
    middles = (times - (lengths - 1).clip(0) / 2 / end)[first:]
    found = is_before[:, :-1] @ np.diff(middles) + middles[0]
    reaching, leaving, low, high = (found[at] for at in range(4))
    (is_short,) = yield from reveal(PURPOSE, is_before[:, -1] > 0.5)
    never_reaches, never_leaves, has_no_low, has_no_high = is_short.tolist()

    # Each of the three is the time of one patient's event, so it is rounded to a part of the
    # median's standard error, which the interval's length tells.
    tick = 1 / hidden.timeline.ticks_in_a_unit
    step = max(tick / 2, round_step(end * 1e-11))
    if not hidden.privacy.is_exact:
        error = (high - low) / (2 * Z_95)
        if has_no_high:
            # An interval that is cut short could be of any length. With no censoring, a median's
            # error is about three times the area under the risk, over the root of the patients.
            error += hidden.risk[group, :last] @ np.diff(times) * (3 / sqrt(hidden.patients))
        opened = yield from reveal_significant(PURPOSE, error, _ERROR_BITS)
        finest = end * min(np.diff(times[first:]), default=0) / 2
        step = round_step(max(step, finest, end * float(opened) / steps_in_an_error))

    # For a curve that rests at one half, the median is the middle of that stretch, as in R.
    middle = reaching if never_leaves else (reaching + leaving) / 2
    are_reached = np.flatnonzero([not x for x in (never_reaches, has_no_low, has_no_high)]).tolist()
    in_steps = stack([middle, low, high])[are_reached] * (end / step)
    (steps,) = yield from reveal(PURPOSE, Figure(in_steps, 1))
    opened_times = dict(zip(are_reached, map(as_decimal, steps * step), strict=True))
    return Median(*map(opened_times.get, range(3)))


def _steps_in_an_error(hidden: ProductLimit) -> float:
    """Ten, as for any estimate, or as few as four for a small curve.

    With n patients, about √n/2 events lie within a standard error of time. A step that is far
    shorter than the gap between them would tell when one of them was, and gain no accuracy.
    """
    return min(10, max(4, sqrt(hidden.patients / hidden.groups.count) / 2))


class _Crossings:
    """Hidden bits for some rising steps of one curve. Each is 1 until something has happened."""

    def __init__(self, hidden: ProductLimit, group: int, steps: Sequence[int]) -> None:
        self._risk = hidden.risk[group, list(steps)]
        self._is_short = self._risk < 0.5 - _NEARLY
        value = self._risk if hidden.is_incidence else 1 - self._risk
        distance = _series() @ _powers(2 * value - 1)
        self._holds_a_half = distance * distance < Z_95 * Z_95 * hidden.variance(group, list(steps))

    def curve(self) -> Secret:
        """Until the risk reaches one half, and until it is past that."""
        return stack([self._is_short, self._risk < 0.5 + _NEARLY])

    def interval(self) -> Secret:
        """Until its interval first reaches one half, and until that first lies wholly past it."""
        has_reached = 1 - self._is_short
        happens = stack([has_reached + self._holds_a_half, has_reached * (1 - self._holds_a_half)])
        return happens.cumsum() < 0.5


def _powers(values: Secret) -> Secret:
    """A row for each power from the first. Each turn doubles their number."""
    powers = values[None]
    while len(powers) < _DEGREE:
        powers = concatenate([powers, powers * powers[-1]])
    return powers


@cache
def _series() -> Array:
    """The coefficients of x·H·log(H/log 2), for those powers of u = 2x - 1. It is 0 at u = 0."""
    log_of_1_plus = Polynomial([0, *((-1) ** (k + 1) / k for k in range(1, _DEGREE + 1))])
    hazard = log(2) - log_of_1_plus
    series = Polynomial([0.5, 0.5]) * hazard * log_of_1_plus(hazard / log(2) - 1)
    # Rounded, since every holder of shares must multiply by the very same bits.
    return np.asarray(np.rint(series.coef[1 : _DEGREE + 1] * 2**30) / 2**30)
