"""The round times at which a paper would quote a curve, for a scenario that names none."""

from fractions import Fraction
from itertools import count

from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.time_units import time_unit

MOST_POINTS = 10
"""A curve's precise points, which must lie a tenth of the horizon apart or more."""

_YEAR = 365


def quoted_times(outcome: TimeOutcome, most: int) -> list[Fraction]:
    """At most so many times after 0, evenly spaced up to the horizon.

    They are whole years or months if the unit has those, and else whole numbers if there is room.
    """
    horizon = outcome.horizon
    usual = (each for each in _usual_spacings(outcome) if each * most >= horizon)
    spacing = Fraction(next(usual, 0)) or decimal_spacing(horizon, most)
    return [spacing * at for at in range(1, horizon // spacing + 1)]


def decimal_spacing(horizon: Fraction, most: int) -> Fraction:
    """The least of 1, 2 or 5 times a power of ten, of which `most` reach the horizon."""
    below = -len(str((horizon / most).denominator))
    spacings = (digit * Fraction(10) ** power for power in count(below) for digit in (1, 2, 5))
    return next(each for each in spacings if each * most >= horizon)


def _usual_spacings(outcome: TimeOutcome) -> tuple[int, ...]:
    horizon = outcome.horizon
    unit = time_unit(outcome.unit)
    years, leap_days = divmod(horizon, _YEAR)
    # A horizon such as 1,825 or 1,826 is five years, so it is in days even if no unit says so.
    is_in_days = unit == "day" or (not outcome.unit and years > 0 and leap_days <= (years + 3) // 4)
    if is_in_days and years >= 2:
        return _YEAR, 2 * _YEAR, 5 * _YEAR, 10 * _YEAR
    if is_in_days and horizon >= 90:
        return 30, 60, 90, 180
    if unit == "month" and horizon >= 12:
        return 3, 6, 12, 24, 60, 120
    return (1,) if horizon >= 2 else ()
