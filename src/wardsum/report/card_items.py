"""One feature's part of a score card: its values, and the points for each.

A category, or a number in bins, has a line for each value. Any other number has lines at round
values, between which the reader interpolates, and a rule for the values beyond those lines.
"""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from math import ceil, floor, log10

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import Category, Number
from wardsum.models.description.baseline import CountedSummary, Entry
from wardsum.models.fits.additive import Contribution
from wardsum.report.spans import Span
from wardsum.report.wording import interval_words

_FEWEST_STEPS = 6
_MOST_STEPS = 24
_CHECKS_IN_A_STEP = 16
_MOST_ERROR = 5
"""In points. A parabola that its lines follow less closely is given by its formula instead."""
_REACH = 3
"""The card's stated error holds this far beyond a number's lines, in multiples of their range."""
_RATE_ERROR = 0.25
"""The most points that the rounding of one `Rate` can cost within that reach."""


@frozen
class Rate:
    """The points for each unit by which a number lies beyond the lines of its table."""

    label: str
    """Such as "each 1 above 75"."""
    points: Sequence[Decimal]
    """What one unit adds to each total."""
    is_squared: bool = False
    """Whether the points are multiplied by the square of the number of units."""


@frozen
class Item:
    """One feature's part of the card."""

    name: str
    values: Sequence[str]
    points: Sequence[Sequence[int]]
    """For each value, what it adds to each total."""
    error: float
    """The most by which the points that are read from it can differ from the model's."""
    typical: str
    """The commonest value, or the median."""
    typical_points: Sequence[int]
    is_smooth: bool = False
    """A value between two of its lines is read in proportion."""
    rates: Sequence[Rate] = ()


def item_of(
    part: Contribution, scale: float, spans: Mapping[str, Span], entry: Entry | None
) -> Item:
    """Make a feature's item. `scale` is the card's points for one of the model's, and `entry` is
    the feature's part of the baseline table."""
    feature = part.feature
    if isinstance(feature, Category):
        labels = Bins.public(feature).labels
        texts = labels
        values = list(range(len(feature.levels)))
    elif part.cuts is not None:
        labels = Bins(feature, part.cuts).labels
        texts = list(map(interval_words, labels))
        starts = [ceil(cut * feature.scale) for cut in part.cuts]
        values = [starts[0] - 1, *starts] if starts else [0]
    else:
        return _smooth_item(part, feature, scale, spans[feature.name])
    exact = _points(part, values, scale)
    points = [list(map(round, row)) for row in exact]
    error = max(abs(each - round(each)) for row in exact for each in row)
    lines = entry.lines if isinstance(entry, CountedSummary) else ()
    people = {line.label: line.people for line in lines}
    commonest = max(range(len(labels)), key=lambda at: people.get(labels[at], 0))
    return Item(feature.name, texts, points, error, texts[commonest], points[commonest])


def _points(part: Contribution, values: Sequence[int], scale: float) -> list[list[float]]:
    return [[each * scale for each in row] for row in zip(*part.of(values), strict=True)]


def _smooth_item(part: Contribution, number: Number, scale: float, span: Span) -> Item:
    """With the fewest lines between which it is nearly straight, if a short table can do that."""
    span = _with_every_knot(span, number)
    tried: list[Item] = []
    for step in span.steps(_FEWEST_STEPS):
        inner = range(floor(span.low / step) + 1, ceil(span.high / step))
        if tried and len(inner) >= _MOST_STEPS:
            break
        lines = [span.low, *(step * at for at in inner), span.high]
        tried.append(_with_lines(part, number, lines, span.typical, scale))
        if tried[-1].error < 2:
            break
    item = tried[-1]
    rates = _rates(part, number, scale, span, span.low, span.high)
    is_rough = item.error > _MOST_ERROR
    if is_rough and (formula := _rates(part, number, scale, span, span.typical, span.typical)):
        item, rates = _with_lines(part, number, [span.typical], span.typical, scale), formula
    return evolve(item, rates=rates, error=item.error + _RATE_ERROR * len(rates[:2]))


def _with_every_knot(span: Span, number: Number) -> Span:
    """Widen a span to a spline's outer knots, since only beyond those is the spline straight."""
    knots = [Decimal(x.numerator) / x.denominator / span.unit for x in number.knots or ()]
    low = min([span.low, *(floor(knot) * span.unit for knot in knots)])
    high = max([span.high, *(ceil(knot) * span.unit for knot in knots)])
    return evolve(span, low=low, high=high)


def _rates(
    part: Contribution, number: Number, scale: float, span: Span, low: Decimal, high: Decimal
) -> list[Rate]:
    """Find how a number's points go on below the value `low`, and above `high`.

    At d units past an end they have changed by a·d + b·d². In a regression b is 0, and in naive
    Bayes it is not. A model that follows no such rule gets no rates.
    """
    width = span.high - span.low
    unit = Decimal(1).scaleb(min(0, width.adjusted()))
    units = np.arange(_REACH + 1) * float(width / unit)
    powers = np.column_stack([units, units**2])

    def rounded(exact: Sequence[float], most_units: float) -> list[Decimal]:
        places = max(0, ceil(log10(most_units / 2 / _RATE_ERROR)))
        return [Decimal(f"{each:z.{places}f}") for each in exact]

    rates = []
    for side, end, step in [("below", low, -width), ("above", high, width)]:
        values = [int((end + at * step) * number.scale) for at in range(_REACH + 1)]
        points = np.array(_points(part, values, scale))
        changes = points - points[0]
        found = np.linalg.solve(powers[1:3], changes[1:3])
        if not np.allclose(powers @ found, changes, atol=_RATE_ERROR):
            return []
        linear, squared = map(rounded, found, powers[-1])
        label = f"each {unit:f} {side} {_text(end)}"
        rates.append(Rate(label, linear))
        if any(squared):
            rates.append(Rate(f"{label}, squared", squared, is_squared=True))
    if len(rates) == 2 and rates[0].points == [-each for each in rates[1].points]:
        return [Rate(f"each {unit:f} more", rates[1].points)]
    return rates


def _with_lines(
    part: Contribution, number: Number, lines: Sequence[Decimal], typical: Decimal, scale: float
) -> Item:
    values = [int(each * number.scale) for each in lines]
    points = [list(map(round, row)) for row in _points(part, values, scale)]

    def read(at: Sequence[int]) -> list[list[float]]:
        totals = (np.interp(at, values, each) for each in zip(*points, strict=True))
        return list(np.transpose(list(totals)).tolist())

    checked = [
        left + (right - left) * at // _CHECKS_IN_A_STEP
        for left, right in pairwise(values)
        for at in range(_CHECKS_IN_A_STEP + 1)
    ] or values
    gap = float(np.abs(np.subtract(read(checked), _points(part, checked, scale))).max())
    (typical_points,) = read([int(typical * number.scale)])
    return Item(
        name=number.name,
        values=list(map(_text, lines)),
        points=points,
        # A little for the values between those checked, and half a point for rounding what is read.
        error=1.01 * gap + 0.5,
        typical=_text(typical),
        typical_points=list(map(round, typical_points)),
        is_smooth=True,
    )


def _text(value: Decimal) -> str:
    return f"{value.normalize():zf}"
