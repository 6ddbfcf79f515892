"""A score card: whole points for each value, and the risk that goes with each total.

Rounding makes the card differ a little from the model. `ScoreCard` knows by how much, at most.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from math import ceil

from attrs import frozen

from wardsum.models.description.baseline import Entry
from wardsum.models.fits.additive import Additive
from wardsum.models.fits.risk import Calibration
from wardsum.report.card_items import item_of
from wardsum.report.spans import Span

_RISKS = [*(n / 1000 for n in range(1, 10)), *(n / 100 for n in range(1, 100)), 0.999]
_MOST_FOR_COARSE_POINTS = 20
"""Features. With more, their rounding adds up, so a point is made a tenth as large."""


@frozen
class RiskLine:
    """The risk for the totals from `low` to `high`."""

    low: int
    high: int
    risk: float


class ScoreCard:
    """`line` turns a single total into a risk, if anything does."""

    def __init__(
        self,
        model: Additive,
        line: Calibration | None,
        spans: Mapping[str, Span],
        baseline: Mapping[str, Entry],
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
            item_of(each, self.scale, spans, baseline.get(each.feature.name))
            for each in model.contributions
        ]
        self.starts = [round(each * self.scale) if model.classes else 0 for each in model.starts]
        self.error = sum(each.error for each in self.items) + (0.5 if model.classes else 0)
        """In points, of any total."""
        self._at_zero = float(line.intercept) + slope * model.starts[0] if line else 0
        self.risks = list(self._risk_lines()) if line else []

    @property
    def risk_error(self) -> float:
        """The most by which a risk from the card can differ from the model's."""
        return max(
            abs(self._link.risk(self._at_zero + total / self.per_log_odds) - line.risk)
            for line in self.risks
            for total in (line.low - self.error, line.high + 1 + self.error)
        )

    @property
    def is_open_ended(self) -> bool:
        """Whether some number's points go on without end, so that any total is possible."""
        return any(item.rates for item in self.items)

    def line_at(self, total: int) -> RiskLine:
        return next((line for line in self.risks if total <= line.high), self.risks[-1])

    def _risk_lines(self) -> Iterator[RiskLine]:
        """Give each total that a patient can have the nearest round risk."""
        lowest, highest = (
            sum(end(0, *(points[0] for points in item.points)) for item in self.items)
            for end in (min, max)
        )
        first, *edges, last = (
            ceil((self._link.total((one + other) / 2) - self._at_zero) * self.per_log_odds)
            for one, other in pairwise([0, *_RISKS, 1])
        )
        if self.is_open_ended:
            lowest, highest = min(lowest, first), max(highest, last)
        for risk, (start, end) in zip(_RISKS, pairwise([lowest, *edges, highest + 1]), strict=True):
            if (low := max(start, lowest)) <= (high := min(end - 1, highest)):
                yield RiskLine(low, high, risk)
