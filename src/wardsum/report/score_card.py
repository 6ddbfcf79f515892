"""A score card: whole points for each value, and the risk that goes with each total.

Rounding makes the card differ a little from the model. `ScoreCard` knows by how much, at most.
"""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from math import ceil, floor, hypot, sqrt
from statistics import fmean
from typing import Literal

import numpy as np
from attrs import frozen

from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import Category, Number
from wardsum.models.description.baseline import CountedSummary, Entry
from wardsum.models.fits.additive import Additive, Contribution
from wardsum.models.fits.risk import Calibration
from wardsum.models.validation.metrics import Band
from wardsum.report.spans import Span
from wardsum.report.wording import interval_words

_RISKS = [*(n / 1000 for n in range(1, 10)), *(n / 100 for n in range(1, 100)), 0.999]
_MOST_FOR_COARSE_POINTS = 20
"""Features. With more, their rounding adds up, so a point is made a tenth as large."""
_FEWEST_STEPS = 6
_MOST_STEPS = 24
_CHECKS_IN_A_STEP = 16
_DEVIATIONS = 3.5
"""Of the patients' log-odds. Hardly any patient lies further out."""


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


@frozen
class RiskLine:
    """The risk for the totals from `low` to `high`."""

    low: int
    high: int
    risk: float
    bound: Literal["", "under", "over"] = ""
    """Hardly any patient has such a total, so the card says only on which side of `risk` it is."""


class ScoreCard:
    """`line` turns a single total into a risk, if anything does. `bands` are validation's."""

    def __init__(
        self,
        model: Additive,
        line: Calibration | None,
        spans: Mapping[str, Span],
        baseline: Mapping[str, Entry],
        bands: Sequence[Band],
    ) -> None:
        self.classes = model.classes
        self._link = model.link
        self.per_log_odds = 100 if len(model.contributions) <= _MOST_FOR_COARSE_POINTS else 1000
        line = None if model.classes else line
        # A total that gives no risk is a sum of shares, and so far smaller than log-odds are.
        slope = float(line.slope) if line else 1 if model.classes else 10
        self.scale = slope * self.per_log_odds
        """The card's points for one of the model's."""
        self.items = [
            _item(each, self.scale, spans, baseline.get(each.feature.name))
            for each in model.contributions
        ]
        self.starts = [round(each * self.scale) if model.classes else 0 for each in model.starts]
        self.error = sum(each.error for each in self.items) + (0.5 if model.classes else 0)
        """In points, of any total."""
        self._at_zero = float(line.intercept) + slope * model.starts[0] if line else 0
        self.risks = self._bounded(list(self._risk_lines()), bands) if line else []

    @property
    def risk_error(self) -> float:
        """The most by which a risk from the card can differ from the model's."""
        return max(
            abs(self._link.risk(self._at_zero + total / self.per_log_odds) - line.risk)
            for line in self.risks
            if not line.bound
            for total in (line.low - self.error, line.high + 1 + self.error)
        )

    def line_at(self, total: int) -> RiskLine:
        return next(line for line in self.risks if total <= line.high)

    def _risk_lines(self) -> Iterator[RiskLine]:
        """Each total has the nearest round risk."""
        lowest, highest = (
            sum(end(0, *(points[0] for points in item.points)) for item in self.items)
            for end in (min, max)
        )
        edges = [
            ceil((self._link.total((one + other) / 2) - self._at_zero) * self.per_log_odds)
            for one, other in pairwise(_RISKS)
        ]
        for risk, (start, end) in zip(_RISKS, pairwise([lowest, *edges, highest + 1]), strict=True):
            if (low := max(start, lowest)) <= (high := min(end - 1, highest)):
                yield RiskLine(low, high, risk)

    def _bounded(self, lines: list[RiskLine], bands: Sequence[Band]) -> list[RiskLine]:
        """With one line at each end for the totals that hardly any patient has."""
        low, high = self._totals_in(bands) or self._totals_by_feature()
        kept = [line for line in lines if line.high >= low and line.low <= high] or lines
        first = kept[0]
        last = kept[-1]
        if first != lines[0]:
            kept.insert(0, RiskLine(lines[0].low, first.low - 1, first.risk, "under"))
        if last != lines[-1]:
            kept.append(RiskLine(last.high + 1, lines[-1].high, last.risk, "over"))
        return kept

    def _totals_in(self, bands: Sequence[Band]) -> tuple[float, float] | None:
        """The patients' lowest and highest totals, roughly, from the spread of the bands' risks."""
        known = [(x.mean_risk, x.people) for x in bands if x.mean_risk and x.mean_risk < 1]
        if len(known) < max(len(bands), 3):
            return None
        totals = [(self._link.total(risk) - self._at_zero) * self.per_log_odds for risk, _ in known]
        people = [people for _, people in known]
        mean = fmean(totals, people)
        reach = _DEVIATIONS * sqrt(fmean([(total - mean) ** 2 for total in totals], people))
        return min(mean - reach, *totals), max(mean + reach, *totals)

    def _totals_by_feature(self) -> tuple[float, float]:
        """The same with no validation. Nobody has the worst of every value, so the ways to differ
        from a typical patient are added as independent errors are, by the root of their squares."""
        typical = sum(item.typical_points[0] for item in self.items)
        below, above = (
            hypot(*(end(x[0] for x in item.points) - item.typical_points[0] for item in self.items))
            for end in (min, max)
        )
        return typical - below, typical + above


def _item(part: Contribution, scale: float, spans: Mapping[str, Span], entry: Entry | None) -> Item:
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
    tried: list[Item] = []
    for step in span.steps(_FEWEST_STEPS):
        inner = range(floor(span.low / step) + 1, ceil(span.high / step))
        if tried and len(inner) >= _MOST_STEPS:
            break
        lines = [span.low, *(step * at for at in inner), span.high]
        tried.append(_with_lines(part, number, lines, span.typical, scale))
        if tried[-1].error < 2:
            break
    return tried[-1]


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
    ]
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
