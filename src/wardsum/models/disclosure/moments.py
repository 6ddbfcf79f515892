"""Means and variances as they may be written down."""

from collections.abc import Sequence
from decimal import Context, Decimal
from fractions import Fraction

from wardsum.models.data.totals import Moments
from wardsum.models.disclosure.threshold import is_small

_TWO_DIGITS = Context(prec=2)
_PRECISE = Context(prec=40)


def few_are_missing(classes: Sequence[Moments], sizes: Sequence[int], min_cell: int) -> bool:
    """Whether some class lacks only a few values. An exact mean's denominator would count them."""
    return any(is_small(n - each.count, min_cell) for each, n in zip(classes, sizes, strict=True))


def rounded(mean: Fraction, variance: Fraction) -> tuple[Fraction, Fraction]:
    """With the standard deviation rounded to two digits, and the mean to the same place."""
    if not variance:
        return mean, variance
    deviation = _TWO_DIGITS.sqrt(_PRECISE.divide(Decimal(variance.numerator), variance.denominator))
    return round(mean, 1 - deviation.adjusted()), Fraction(deviation) ** 2
