"""The values of a number that real patients have, for a score card and for a step to plot."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from math import exp
from statistics import fmean

from attrs import frozen

from wardsum.models.data.dictionary import Number
from wardsum.models.description.baseline import Overall

_DEVIATIONS = 2
_USUAL_TOPS = (1, 100)
"""Shares, percentages and many scores end at these."""
_NEARLY_A_FLAG = 0.9


@frozen
class Span:
    """Nearly all the patients lie from `low` to `high`."""

    low: Decimal
    typical: Decimal
    high: Decimal
    unit: Decimal
    """The power of ten of which all three are multiples. Anything finer may be impossible."""

    def steps(self, fewest: int) -> list[Decimal]:
        """Round steps, falling from the one that divides the span into about so many."""
        most = (self.high - self.low) / fewest
        steps = (Decimal(x).scaleb(most.adjusted() - k) for k in (0, 1) for x in (10, 5, 2))
        fitting = [step for step in steps if self.unit <= step <= most * 3 / 2]
        return fitting if most and fitting else [self.unit]

    @property
    def step(self) -> Decimal:
        """A round difference of about a standard deviation, by which to state an effect."""
        return self.steps(5)[0].normalize()


def span_of(
    number: Number, overall: Overall | None, normals: Sequence[tuple[float, float]]
) -> Span:
    """From the pooled quantiles. If the sites were not online to find them, from some means and
    standard deviations, and then it errs on the narrow side."""
    if overall is None:
        return _from_moments(number, normals)
    if overall.ends is None or overall.median is None:
        return _from_moments(number, normals or [(overall.mean, overall.deviation)])
    low, high = (Decimal(repr(end)).normalize() for end in overall.ends)
    exponent = min(0, *(int(end.as_tuple().exponent) for end in (low, high)))
    unit = Decimal(1).scaleb(exponent)
    if low == high:  # as for a flag that under a hundredth of the patients have
        low, high = (low, low + unit) if overall.mean >= low else (high - unit, high)
    return _rounded(low, overall.median, high, max(unit, _finest(high - low)))


def _from_moments(number: Number, normals: Sequence[tuple[float, float]]) -> Span:
    means = [mean for mean, _ in normals]
    deviation = max(deviation for _, deviation in normals)
    if all(0 <= mean <= 1 and _is_flag(mean, spread) for mean, spread in normals):
        return _rounded(Decimal(0), fmean(means), Decimal(1), Decimal(1))
    declared = [tuple(map(float, ends)) for ends in (number.limits, number.range) if ends]
    floors = [0, *(low for low, _ in declared)]
    tops = [*_USUAL_TOPS, *(high for _, high in declared)]
    low = min(_low_end(mean, spread) for mean, spread in normals)
    high = max(mean + _DEVIATIONS * spread for mean, spread in normals)
    low = max([low, *(floor for floor in floors if floor <= min(means))])
    high = min([high, *(top for top in tops if top >= max(means))])
    unit = Decimal(1).scaleb(max(-number.kept_decimals, Decimal(deviation).adjusted()))
    return _rounded(Decimal(repr(low)), fmean(means), Decimal(repr(high)), min(unit, Decimal(1)))


def _low_end(mean: float, deviation: float) -> float:
    """A number that stays clear of zero seldom reaches as far below its mean as above."""
    reach = _DEVIATIONS * deviation
    return mean * exp(-reach / mean) if mean > reach else mean - reach


def _is_flag(mean: float, deviation: float) -> bool:
    """No number from 0 to 1 varies more than one that takes only those two values."""
    return _NEARLY_A_FLAG * mean * (1 - mean) <= deviation**2 <= mean * (1 - mean) / _NEARLY_A_FLAG


def _finest(width: Decimal) -> Decimal:
    return min(Decimal(1), Decimal(1).scaleb(width.adjusted() - 2))


def _rounded(low: Decimal, typical: float, high: Decimal, unit: Decimal) -> Span:
    """With its ends moved inwards."""

    def multiple(value: Decimal, rounding: str | None = None) -> Decimal:
        return (value / unit).to_integral_value(rounding) * unit

    low = multiple(low, ROUND_CEILING)
    high = max(multiple(high, ROUND_FLOOR), low + unit)
    return Span(low, min(max(low, multiple(Decimal(typical))), high), high, unit)
