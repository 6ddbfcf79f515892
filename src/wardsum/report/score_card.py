"""A score card: whole points for each value, and the risk that goes with each total.

Rounding makes the card differ a little from the model. `ScoreCard` knows by how much, at most.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import pairwise
from math import ceil, floor

from attrs import frozen

from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import Category, Number
from wardsum.models.fits.additive import Additive, Contribution
from wardsum.models.fits.risk import Calibration, expit, logit
from wardsum.report.wording import interval_words

_RISKS = [*(n / 1000 for n in range(1, 10)), *(n / 100 for n in range(1, 100)), 0.999]
_MOST_FOR_COARSE_POINTS = 20
"""Features. With more, their rounding adds up, so a point is made a tenth as large."""
_DEVIATIONS = 4
_FEWEST_STEPS, _MOST_STEPS = 6, 24
_CHECKS_IN_A_STEP = 16


@frozen
class Item:
    """One feature's part of the card."""

    name: str
    values: Sequence[str]
    points: Sequence[Sequence[int]]
    """For each value, what it adds to each total."""
    error: float
    """The most by which the points that are read from it can differ from the model's."""
    is_smooth: bool = False
    """A value between two of its lines is read in proportion."""


@frozen
class RiskLine:
    """The risk for the totals from `low` to `high`."""

    low: int
    high: int
    risk: float


class ScoreCard:
    """`line` turns a single total into a risk, if anything does."""

    def __init__(self, model: Additive, line: Calibration | None) -> None:
        self.classes = model.classes
        self.per_log_odds = 100 if len(model.contributions) <= _MOST_FOR_COARSE_POINTS else 1000
        line = None if model.classes else line
        # A total that gives no risk is a sum of shares, and so far smaller than log-odds are.
        slope = float(line.slope) if line else 1 if model.classes else 10
        scale = slope * self.per_log_odds
        self.items = [_item(each, scale) for each in model.contributions]
        self.starts = [round(each * scale) if model.classes else 0 for each in model.starts]
        self.error = sum(each.error for each in self.items) + (0.5 if model.classes else 0)
        """In points, of any total."""
        self._at_zero = float(line.intercept) + slope * model.starts[0] if line else 0
        self.risks = list(self._risk_lines()) if line else []

    @property
    def risk_error(self) -> float:
        """The most by which a risk from the card can differ from the model's."""
        return max(
            abs(expit(self._at_zero + total / self.per_log_odds) - line.risk)
            for line in self.risks
            for total in (line.low - self.error, line.high + 1 + self.error)
        )

    def risk_at(self, total: int) -> float:
        return next(line.risk for line in self.risks if total <= line.high)

    def _risk_lines(self) -> Iterator[RiskLine]:
        """Each total has the nearest round risk."""
        lowest, highest = (
            sum(end(0, *(points[0] for points in item.points)) for item in self.items)
            for end in (min, max)
        )
        edges = [
            ceil((logit((one + other) / 2) - self._at_zero) * self.per_log_odds)
            for one, other in pairwise(_RISKS)
        ]
        for risk, (start, end) in zip(_RISKS, pairwise([lowest, *edges, highest + 1]), strict=True):
            if (low := max(start, lowest)) <= (high := min(end - 1, highest)):
                yield RiskLine(low, high, risk)


def _item(part: Contribution, scale: float) -> Item:
    feature = part.feature
    if isinstance(feature, Category):
        texts, values = Bins.public(feature).labels, list(range(len(feature.levels)))
    elif part.cuts is not None:
        texts = list(map(interval_words, Bins(feature, part.cuts).labels))
        starts = [ceil(cut * feature.scale) for cut in part.cuts]
        values = [starts[0] - 1, *starts] if starts else [0]
    else:
        return _smooth_item(part, feature, scale)
    exact = _points(part, values, scale)
    error = max(abs(each - round(each)) for row in exact for each in row)
    return Item(feature.name, texts, [list(map(round, row)) for row in exact], error)


def _points(part: Contribution, values: Sequence[int], scale: float) -> list[list[float]]:
    return [[each * scale for each in row] for row in zip(*part.of(values), strict=True)]


def _smooth_item(part: Contribution, number: Number, scale: float) -> Item:
    """With the fewest lines between which it is nearly straight, if a short table can do that."""
    low, high = _span(part, number)
    tried: list[Item] = []
    for step in _round_steps((high - low) / _FEWEST_STEPS):
        step = max(step, Decimal(1).scaleb(-number.decimals))
        lines = [step * at for at in range(floor(low / step), ceil(high / step) + 1)]
        if tried and len(lines) > _MOST_STEPS + 1:
            break
        tried.append(_with_lines(part, number, lines, scale))
        if tried[-1].error < 2:
            break
    return tried[-1]


def _span(part: Contribution, number: Number) -> tuple[Decimal, Decimal]:
    """Nearly every patient's value lies between these."""
    low = min(mean - _DEVIATIONS * deviation for mean, deviation in part.normals)
    high = max(mean + _DEVIATIONS * deviation for mean, deviation in part.normals)
    if all(
        mean > deviation for mean, deviation in part.normals
    ):  # such a number is seldom negative
        low = max(low, 0)
    if number.limits:
        low, high = max(low, float(number.limits[0])), min(high, float(number.limits[1]))
    return Decimal(low), max(Decimal(high), Decimal(low) + Decimal(1).scaleb(-number.decimals))


def _round_steps(most: Decimal) -> list[Decimal]:
    """5, 2 and 1 times powers of ten, falling from about `most`."""
    steps = (Decimal(x).scaleb(most.adjusted() - k) for k in (0, 1) for x in (10, 5, 2))
    return [step for step in steps if step <= most * 3 / 2]


def _with_lines(part: Contribution, number: Number, lines: Sequence[Decimal], scale: float) -> Item:
    values = [int(each * number.scale) for each in lines]
    points = [list(map(round, row)) for row in _points(part, values, scale)]
    gaps = [0.0]
    for (left, right), (before, after) in zip(pairwise(values), pairwise(points), strict=True):
        between = [
            left + (right - left) * at // _CHECKS_IN_A_STEP for at in range(_CHECKS_IN_A_STEP + 1)
        ]
        for value, exact in zip(between, _points(part, between, scale), strict=True):
            share = (value - left) / (right - left)
            read = (x + share * (y - x) for x, y in zip(before, after, strict=True))
            gaps += (abs(x - y) for x, y in zip(read, exact, strict=True))
    # A little for the values between those checked, and half a point for rounding what is read.
    error = 1.01 * max(gaps) + 0.5
    return Item(number.name, [f"{x.normalize():f}" for x in lines], points, error, is_smooth=True)
