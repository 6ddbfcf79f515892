"""A regression's effects as the page states them. A number's is for a round step, not one unit."""

from collections.abc import Iterable, Sequence
from math import exp, floor, log10

from attrs import frozen

from wardsum.models.fits.coefficients import Coefficient, JointTest
from wardsum.models.fits.distributions import reach_95
from wardsum.report import plots
from wardsum.report.parts import Headline, Plot
from wardsum.report.run_files import RunFiles
from wardsum.report.table import Cell, Row, Table
from wardsum.report.wording import ESTIMANDS, count, from_to, number, p_value
from wardsum.runtime.summary import Summary
from wardsum.text import listed_labels

_LARGEST_LOG = 700
_MOST_HEADLINES = 2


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

    @property
    def with_interval(self) -> Cell:
        """The effect and its interval in one cell, such as "0.541 (0.349 to 0.836)"."""
        _, effect, interval, _ = self.row
        text = f"{effect} ({interval})" if interval else effect
        if self.figures is None:
            return Cell(text)
        value, low, high = self.figures
        return Cell(text, value, low=low, high=high)


def allowance_for_site(run: Summary) -> str:
    """How a regression's estimates allow for the sites, to follow "They are". It may be empty."""
    if run.follow_up:
        return stratification(run)
    # A result says only in its method that each site had an intercept.
    ways = ["adjusted for site"] if "intercept of its own" in run.method else []
    if run.random:
        ways.append(f"adjusted for {run.random.column or 'site'} by a random intercept")
    return " and ".join(ways)


def weighting_in_words(run: Summary) -> str:
    """How an analysis weights its patients, to follow "They are". It may be empty."""
    if not (weighting := run.weighting):
        return ""
    if weighting.estimand:
        return f"weighted by propensity score, for {ESTIMANDS[weighting.estimand]}"
    return f"weighted by {run.title(weighting.column or '')}"


def how_fitted(run: Summary) -> str:
    """All that bears on a regression's estimates besides its features, to follow "They are"."""
    imputed = f"pooled over {run.imputation.copies} imputations" if run.imputation else ""
    return ", and ".join(filter(None, [allowance_for_site(run), weighting_in_words(run), imputed]))


def stratification(run: Summary) -> str:
    """The groups within which a study of a time to an event compares its patients."""
    strata = run.follow_up.strata if run.follow_up else ()
    return f"stratified by {listed_labels(['site', *map(run.title, strata)], 20)}"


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
        self.file_name = f"{self.title}s".lower().replace(" ", "-")
        """That of the table of terms, and of its plot."""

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
        # A result of format 3 or earlier has only the degrees of freedom of its clusters.
        errors = self._files.run.errors
        reach = line.se * reach_95(line.df or (errors.degrees_of_freedom if errors else None))
        middle, low, high = (step * (line.estimate + x * reach) for x in (0, -1, 1))
        is_finite = max(-low, high) < _LARGEST_LOG
        return Stated(label, line, (exp(middle), exp(low), exp(high)) if is_finite else None)

    def per_step(self, title: str, line: Coefficient) -> Stated:
        """The effect of a number that counts in a straight line."""
        step = self._files.step(line.feature or "")
        label = Cell(f"{title}, per {step:,f}", title, per=float(step))
        return self.state(label, line, float(step))

    def of_feature(self, feature: str) -> list[Stated]:
        """A feature's effect in all the patients: that of each level, or of a round step.

        A spline, or a feature in an interaction, has no such effect.
        """
        run = self._files.run
        if feature in self._files.crossed or feature in run.splines:
            return []
        lines = {name: x for name, x in run.coefficients.items() if x.feature == feature}
        return [
            self.state(Cell(f"{line.level} against {run.reference(name)}"), line)
            if line.reference
            else self.per_step(run.title(feature), line)
            for name, line in lines.items()
            if line.reference or not line.level  # and not the indicator of a missing number
        ]

    def headlines(self, feature: str) -> list[Headline]:
        """A feature's effects for the top of a page, unless they are too many."""
        effects = [each for each in self.of_feature(feature) if each.figures]
        return [
            Headline(self.title, x.row[1], f"{x.label}; 95% interval {x.row[2]}")
            for x in (effects if len(effects) <= _MOST_HEADLINES else ())
        ]

    def forest(self, name: str, caption: str, lines: Sequence[Stated]) -> Plot | None:
        rows = [(each.label, *each.figures) for each in lines if each.figures]
        if not rows:
            return None
        drawing = plots.forest(rows, self.title, self.none, log=self.is_ratio)
        return Plot(name, caption + plots.forest_limit(len(rows)), drawing)
