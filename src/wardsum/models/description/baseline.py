"""The baseline table: the pooled patients by feature and class, as a paper's Table 1 has them."""

from collections.abc import Sequence
from math import fsum, sqrt

from attrs import frozen

from wardsum.models.data import roc
from wardsum.models.data.totals import Counts, Moments, Totals
from wardsum.models.disclosure.moments import few_are_missing, rounded


@frozen
class Line:
    """One group of a feature."""

    label: str | None
    """The levels or the interval that the line covers, if any."""
    missing: bool
    """Whether it covers the patients with no value."""
    people: int
    by_class: tuple[int, ...] | None
    """None only in a result of format 1, which hid some counts."""
    low: float | None = None
    high: float | None = None
    """The edges of a number's interval. None is an open end."""


@frozen
class CountedSummary:
    lines: tuple[Line, ...]


@frozen
class NumberSummary:
    means: tuple[float | None, ...]
    deviations: tuple[float | None, ...]
    missing: int | None
    """None if some class lacks only a few values."""
    known: tuple[int, ...] | None = None
    """How many patients of each class have a value. It is None if `missing` is, and in format 1."""

    def overall(self, sizes: Sequence[int]) -> tuple[float, float] | None:
        """The mean and standard deviation of all the classes together, if they can be told."""
        if self.missing and not self.known:
            return None
        parts = zip(self.known or sizes, self.means, self.deviations, strict=True)
        classes = [(n, mean, deviation or 0) for n, mean, deviation in parts if n]
        known = [(n, mean, deviation) for n, mean, deviation in classes if mean is not None]
        if not known or known != classes:
            return None
        people = sum(n for n, _, _ in known)
        centre = fsum(n * mean for n, mean, _ in known) / people
        squares = fsum((n - 1) * sd**2 + n * (mean - centre) ** 2 for n, mean, sd in known)
        return centre, sqrt(squares / (people - 1))


def baseline(totals: Totals, min_cell: int) -> dict[str, CountedSummary | NumberSummary]:
    """Classes are in the order of `totals.class_counts`, which may be shown beside the table."""
    return {
        name: _counted(statistics, totals.class_counts)
        if isinstance(statistics, Counts)
        else _number(statistics, totals.class_counts, min_cell)
        for name, statistics in totals.features.items()
    }


def _number(classes: Sequence[Moments], sizes: Sequence[int], min_cell: int) -> NumberSummary:
    exact = [(each.mean, each.variance) if each.count > 1 else None for each in classes]
    roughly = few_are_missing(classes, sizes, min_cell)
    shown = [rounded(*each) if each and min_cell > 1 else each for each in exact]
    return NumberSummary(
        means=tuple(float(each[0]) if each else None for each in shown),
        deviations=tuple(sqrt(each[1]) if each else None for each in shown),
        missing=None if roughly else sum(sizes) - sum(each.count for each in classes),
        known=None if roughly else tuple(each.count for each in classes),
    )


def _counted(counts: Counts, sizes: Sequence[int]) -> CountedSummary:
    bins = counts.bins
    edges = [None, *map(float, bins.cuts), None] if bins.cuts else [None] * (len(bins) + 1)
    lines = [
        Line(label, at == bins.missing_bin, sum(cell), cell, edges[at], edges[at + 1])
        for at, (label, cell) in enumerate(zip(bins.labels, counts.cells, strict=True))
        if any(cell)
    ]
    if bins.missing_bin is None:
        known = roc.pool(counts.cells)
        # Under noise, the bins can hold more than the class.
        missing = tuple(max(0, size - each) for size, each in zip(sizes, known, strict=True))
        lines.append(Line(None, True, sum(missing), missing))
    return CountedSummary(tuple(lines))
