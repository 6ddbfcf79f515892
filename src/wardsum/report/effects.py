"""A regression's effects as the page states them. A number's is for a round step, not one unit."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from math import exp, floor, log10

from attrs import frozen

from wardsum.models.fits.coefficients import Coefficient, JointTest
from wardsum.models.fits.distributions import reach_95
from wardsum.report import plots
from wardsum.report.parts import Plot
from wardsum.report.run_files import RunFiles
from wardsum.report.table import Cell, Row, Table
from wardsum.report.wording import count, from_to, number, p_value

_LARGEST_LOG = 700


@frozen
class Stated:
    """One line of a table, and of its plot."""

    label: Cell
    line: Coefficient
    figures: tuple[float, float, float] | None
    """The ratio or the difference, and the ends of its interval."""
    alone: float | None = None
    """The ratio or the difference, if it has no standard error."""

    @property
    def row(self) -> Row:
        """The label, the effect, its interval and its p-value."""
        p = p_value(self.line.p)
        if self.alone is not None:
            return [self.label, Cell(f"{self.alone:#.3g}", self.alone), Cell("too few sites"), p]
        if self.figures is None:
            return [self.label, Cell("withheld" if self.line.withheld else ""), "", p]
        value, low, high = self.figures
        # Enough digits to tell the ends of a narrow interval apart.
        width = (high - low) / max(abs(low), abs(high)) if low < high else 1
        digits = min(12, max(3, 1 - floor(log10(width))))

        def text(number: float) -> str:
            if 10**digits <= abs(number) < 10**9:
                return f"{number:,.0f}"
            return f"{number:#.{digits}g}".removesuffix(".")

        return [self.label, Cell(text(value), value), from_to((low, high), text), p]


def table_of_tests(name: str, caption: str, tests: Iterable[tuple[str, JointTest]]) -> Table:
    """A line for each test, which comes with its title."""
    rows = (
        [
            title,
            Cell("withheld") if test.withheld else number(test.chi2, 2),
            count(test.df, ""),
            p_value(test.p),
        ]
        for title, test in tests
    )
    return Table.of(name, caption, ["Feature", "χ²", "df", "p"], rows, "narrow")


class Scale:
    """What one regression's effects are: ratios, or differences."""

    def __init__(self, files: RunFiles) -> None:
        self._files = files
        self.title = files.run.effect_title
        self.is_ratio = self.title.endswith("ratio")
        self.none = 1 if self.is_ratio else 0
        """The value of no effect."""
        self.headings = [self.title, "95% interval", "p"]

    def state(self, label: Cell, line: Coefficient, step: float = 1) -> Stated:
        if line.estimate is None:
            return Stated(label, line, None)
        if line.se is None:
            effect = step * line.estimate
            return Stated(
                label, line, None, exp(min(effect, _LARGEST_LOG)) if self.is_ratio else effect
            )
        if not self.is_ratio:
            low, high = line.interval or (line.estimate, line.estimate)
            return Stated(label, line, (step * line.estimate, step * low, step * high))
        errors = self._files.run.errors
        reach = line.se * reach_95(errors.degrees_of_freedom if errors else None)
        middle, low, high = (step * (line.estimate + x * reach) for x in (0, -1, 1))
        is_finite = max(-low, high) < _LARGEST_LOG
        return Stated(label, line, (exp(middle), exp(low), exp(high)) if is_finite else None)

    def per_step(self, title: str, line: Coefficient) -> Stated:
        """The effect of a number that counts in a straight line."""
        span = self._files.spans.get(line.feature or "")
        step = span.step if span else Decimal(1)
        label = Cell(f"{title}, per {step:,f}", title, per=float(step))
        return self.state(label, line, float(step))

    def forest(self, name: str, caption: str, lines: Sequence[Stated]) -> Plot | None:
        rows = [(each.label, *each.figures) for each in lines if each.figures]
        if not rows:
            return None
        drawing = plots.forest(rows, self.title, self.none, log=self.is_ratio)
        return Plot(name, caption + plots.forest_limit(len(rows)), drawing)
