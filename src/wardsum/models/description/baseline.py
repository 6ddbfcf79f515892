"""The baseline table: the pooled patients by feature and class, as a paper's Table 1 has them."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import islice
from math import fsum, sqrt

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data import roc
from wardsum.models.data.arrays import groups_of, values_of
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Counts, Moments, Totals
from wardsum.models.description.quantiles import is_central, quantiles
from wardsum.models.disclosure.moments import few_are_missing, rounded
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import side_by_side

_SHARES = (Fraction(1, 4), Fraction(1, 2), Fraction(3, 4))
_MOST_NUMBERS = 200
"""Past this, nobody reads a baseline table, and its quartiles would take minutes."""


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
    medians: tuple[float | None, ...] | None = None
    quartiles: tuple[tuple[float, float] | None, ...] | None = None
    """These two are by class. They are None unless the sites were online to find them, and a class
    has None where the value would be among its `min_cell` most extreme."""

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


@frozen
class Quartiles:
    """A number's median in one class, and its lower and upper quartiles if they may be shown."""

    median: float
    outer: tuple[float, float] | None


def quartiles_by_class(
    recipe: Recipe, totals: Totals
) -> Program[dict[str, list[Quartiles | None]]]:
    """Find the quartiles of each number whose moments were opened."""
    numbers = {k: each for k, each in totals.features.items() if not isinstance(each, Counts)}
    if len(numbers) > _MOST_NUMBERS:
        return {}
    programs = [
        _quartiles(recipe.dictionary.position(name), group, moments, recipe.min_cell)
        for name, by_class in numbers.items()
        for group, moments in enumerate(by_class)
    ]
    found = iter((yield from side_by_side(programs)))
    return {name: list(islice(found, len(by_class))) for name, by_class in numbers.items()}


def _quartiles(
    feature: int, group: int, moments: Moments, min_cell: int
) -> Program[Quartiles | None]:
    if moments.count < 2 or not is_central(_SHARES[1], moments.count, min_cell):
        return None

    def values(site: Site) -> Array:
        return np.asarray(values_of(site)[feature][groups_of(site) == group])

    low, median, high = map(float, (yield from quantiles(values, moments, _SHARES, min_cell)))
    return Quartiles(
        median, (low, high) if is_central(_SHARES[0], moments.count, min_cell) else None
    )


def baseline(
    totals: Totals, min_cell: int, spreads: Mapping[str, Sequence[Quartiles | None]]
) -> dict[str, CountedSummary | NumberSummary]:
    """The table, with its classes in the order of `totals.class_counts`."""
    return {
        name: _counted(statistics, totals.class_counts)
        if isinstance(statistics, Counts)
        else _with_spread(_number(statistics, totals.class_counts, min_cell), spreads.get(name))
        for name, statistics in totals.features.items()
    }


def _with_spread(summary: NumberSummary, found: Sequence[Quartiles | None] | None) -> NumberSummary:
    if found is None:
        return summary
    medians = tuple(each.median if each else None for each in found)
    return evolve(summary, medians=medians, quartiles=tuple(x.outer if x else None for x in found))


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
