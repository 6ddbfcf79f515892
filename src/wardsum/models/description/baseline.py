"""The baseline table: the pooled patients by feature and class, as a paper's Table 1 has them."""

from collections.abc import Mapping, Sequence
from math import sqrt

from attrs import evolve, field, frozen

from wardsum.models.data import roc
from wardsum.models.data.schema import Schema
from wardsum.models.data.totals import Counts, Moments, Totals
from wardsum.models.description import standardised
from wardsum.models.description.spreads import Spread, Spreads, find_spreads
from wardsum.models.description.together import Together, open_together
from wardsum.models.disclosure.moments import few_are_missing, rounded
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.questions.kinds import Program


@frozen
class Line:
    """One group of a feature."""

    label: str | None
    """The levels or the interval that the line covers, if any."""
    missing: bool
    """Whether it covers the patients with no value."""
    people: int
    by_class: tuple[int, ...] | None
    """None if the feature is shown only for all the patients together."""
    low: float | None = None
    high: float | None = None
    """The edges of a number's interval. None is an open end."""


@frozen
class CountedSummary:
    """A category, or a number in bins."""

    lines: tuple[Line, ...]
    standardised_difference: float | None = None

    @property
    def is_by_class(self) -> bool:
        return any(line.by_class for line in self.lines)


@frozen(kw_only=True)
class Overall(Spread):
    """A number over all the patients."""

    mean: float
    deviation: float


@frozen
class NumberSummary:
    """A number, by class. A class's figure is None if it could not be opened."""

    means: tuple[float | None, ...]
    deviations: tuple[float | None, ...]
    missing: int | None
    """None if some class lacks only a few values."""
    known: tuple[int, ...] | None = None
    """How many patients of each class have a value. It is None if `missing` is, and in format 1."""
    medians: tuple[float | None, ...] | None = None
    quartiles: tuple[tuple[float, float] | None, ...] | None = None
    """These two are None unless the sites were online to find them."""
    overall: Overall | None = None
    """None before format 3."""
    standardised_difference: float | None = None

    @property
    def is_by_class(self) -> bool:
        return any(mean is not None for mean in self.means)


Entry = CountedSummary | NumberSummary


@frozen(repr=False)
class Additions:
    """What the sites add to the table, if they are online after it has been opened."""

    together: Together = field(factory=dict)
    spreads: Mapping[str, Spreads] = field(factory=dict)


def find_additions(groups: Schema, totals: Totals, threshold: Threshold) -> Program[Additions]:
    """`groups` is the schema of the table that was opened."""
    together = yield from open_together(groups, threshold)
    numbers = {k: each for k, each in totals.features.items() if not isinstance(each, Counts)}
    numbers |= {k: (each,) for k, each in together.items() if isinstance(each, Moments)}
    return Additions(together, (yield from find_spreads(groups.recipe, numbers)))


def baseline(totals: Totals, min_cell: int, additions: Additions) -> dict[str, Entry]:
    """The table, with its classes in the order of `totals.class_counts`."""
    sizes = totals.class_counts
    entries: dict[str, Entry] = {}
    for name, by_class in totals.features.items():
        if isinstance(by_class, Counts):
            entry: Entry = _counted(by_class, sizes)
            difference = standardised.of_shares(by_class)
        else:
            entry = _number(by_class, sizes, min_cell, additions.spreads.get(name))
            difference = standardised.of_means(by_class)
        # More digits would undo the rounding of the means.
        difference = difference and round(difference, 2 if min_cell > 1 else 10)
        entries[name] = evolve(entry, standardised_difference=difference)
    for name, pooled in additions.together.items():
        if isinstance(pooled, Counts):
            lines = _counted(pooled, [sum(sizes)]).lines
            entries[name] = CountedSummary(tuple(evolve(line, by_class=None) for line in lines))
        else:
            whole = _number([pooled], [sum(sizes)], min_cell, additions.spreads.get(name))
            unknown = (None,) * len(sizes)
            entries[name] = NumberSummary(unknown, unknown, whole.missing, overall=whole.overall)
    return entries


def _number(
    classes: Sequence[Moments], sizes: Sequence[int], min_cell: int, spreads: Spreads | None
) -> NumberSummary:
    shown = [_mean_and_deviation(each, min_cell) for each in classes]
    roughly = few_are_missing(classes, sizes, min_cell)
    overall = None
    if of_all := _mean_and_deviation(sum(classes[1:], classes[0]), min_cell):
        spread = spreads.overall if spreads else Spread()
        overall = Overall(
            spread.median, spread.quartiles, spread.ends, mean=of_all[0], deviation=of_all[1]
        )
    return NumberSummary(
        means=tuple(each[0] if each else None for each in shown),
        deviations=tuple(each[1] if each else None for each in shown),
        missing=None if roughly else sum(sizes) - sum(each.count for each in classes),
        known=None if roughly else tuple(each.count for each in classes),
        medians=tuple(each.median for each in spreads.by_class) if spreads else None,
        quartiles=tuple(each.quartiles for each in spreads.by_class) if spreads else None,
        overall=overall,
    )


def _mean_and_deviation(moments: Moments, min_cell: int) -> tuple[float, float] | None:
    if moments.count < 2:
        return None
    exact = moments.mean, moments.variance
    mean, variance = rounded(*exact) if min_cell > 1 else exact
    return float(mean), sqrt(variance)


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
