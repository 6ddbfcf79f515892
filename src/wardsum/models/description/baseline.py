"""The baseline table: the pooled patients by feature and class, as a paper's Table 1 has them."""

from collections.abc import Mapping, Sequence
from math import sqrt
from typing import Any

from attrs import evolve, field, frozen

from wardsum.models.data import roc
from wardsum.models.data.totals import Counts, Moments, Totals
from wardsum.models.description import standardised
from wardsum.models.description.spreads import Spread, Spreads, find_spreads
from wardsum.models.description.together import Together, open_together
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.revealing import as_decimal
from wardsum.models.questions.together import side_by_side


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
    decimals: int | None = None
    """The decimal places that those two have. It is None if they are exact."""


@frozen
class NumberSummary:
    """A number, by class. A class's figure is None if it could not be opened."""

    means: tuple[float | None, ...]
    deviations: tuple[float | None, ...]
    missing: int | None
    """None if too few patients have a value, or lack one."""
    known: tuple[int, ...] | None = None
    """How many patients of each class have a value. It is None if too few of some class have one
    or lack one, and in format 1."""
    decimals: tuple[int | None, ...] | None = None
    """The decimal places of each class's mean and deviation. It is None before format 4."""
    medians: tuple[float | None, ...] | None = None
    quartiles: tuple[tuple[float, float] | None, ...] | None = None
    """These two are None unless the sites were online to find them."""
    overall: Overall | None = None
    """None before format 3."""
    standardised_difference: float | None = None
    difference_decimals: int | None = None
    """The decimal places that it has. It is None before format 4."""

    @property
    def is_by_class(self) -> bool:
        return any(mean is not None for mean in self.means)


Entry = CountedSummary | NumberSummary


@frozen(repr=False)
class Additions:
    """What is worked out for the baseline table, besides the pooled table itself."""

    differences: Mapping[str, standardised.Difference] = field(factory=dict)
    """Each number's standardised difference."""
    together: Together = field(factory=dict)
    spreads: Mapping[str, Spreads] = field(factory=dict)
    """These two need the sites' rows."""


def find_additions(
    table: PooledTable, totals: Totals, privacy: Privacy, *, has_rows: bool
) -> Program[Additions]:
    """`totals` has the features that the baseline table is to show by class."""
    if not has_rows:
        return Additions((yield from standardised.of_means(table)))
    together = yield from open_together(table, privacy)
    shown = {**totals.features, **together}
    numbers = [name for name, each in shown.items() if not isinstance(each, Counts)]
    programs: list[Program[Any]] = [standardised.of_means(table), find_spreads(table, numbers)]
    differences, spreads = yield from side_by_side(programs)
    return Additions(differences, together, spreads)


def baseline(table: PooledTable, totals: Totals, additions: Additions) -> dict[str, Entry]:
    """The table, with its classes in the order of `totals.class_counts`."""
    sizes = totals.class_counts
    recipe = table.schema.recipe
    places = standardised.EXACT_DECIMALS if Privacy.of(recipe).is_exact else standardised.DECIMALS
    entries: dict[str, Entry] = {}
    for name, by_class in totals.features.items():
        if isinstance(by_class, Counts):
            difference = standardised.of_shares(by_class)
            entries[name] = evolve(
                _counted(by_class, sizes),
                standardised_difference=difference and round(difference, places),
            )
        else:
            entries[name] = _number(name, table, additions)
    for name, pooled in additions.together.items():
        if isinstance(pooled, Counts):
            lines = _counted(pooled, [sum(sizes)]).lines
            entries[name] = CountedSummary(tuple(evolve(line, by_class=None) for line in lines))
        else:
            entries[name] = _number(name, table, additions)
    if (outcome := recipe.dictionary.outcome.column) in table.overall:
        whole = {outcome: (table.overall[outcome],)}
        entries[outcome] = _number(outcome, evolve(table, by_class=whole), additions)
    return entries


def _number(name: str, table: PooledTable, additions: Additions) -> NumberSummary:
    whole = table.overall[name]
    spreads = additions.spreads.get(name)
    overall = None
    if of_all := _mean_and_deviation(whole):
        spread = spreads.overall if spreads else Spread()
        overall = Overall(
            spread.median,
            spread.quartiles,
            spread.ends,
            mean=of_all[0],
            deviation=of_all[1],
            decimals=whole.decimals,
        )
    unknown = (None,) * len(table.class_counts)
    missing = sum(table.class_counts) - whole.count if whole.is_counted else None
    summary = NumberSummary(unknown, unknown, missing, overall=overall)
    if not (classes := table.by_class.get(name)):
        return summary
    shown = list(map(_mean_and_deviation, classes))
    is_counted = all(each.is_counted for each in classes)
    difference = additions.differences.get(name)
    return evolve(
        summary,
        means=tuple(each[0] if each else None for each in shown),
        deviations=tuple(each[1] if each else None for each in shown),
        decimals=tuple(each.decimals for each in classes),
        known=tuple(each.count for each in classes) if is_counted else None,
        medians=tuple(each.median for each in spreads.by_class) if spreads else None,
        quartiles=tuple(each.quartiles for each in spreads.by_class) if spreads else None,
        standardised_difference=difference.value if difference else None,
        difference_decimals=difference.decimals if difference else None,
    )


def _mean_and_deviation(moments: Moments) -> tuple[float, float] | None:
    if moments.count < 2:
        return None
    deviation = sqrt(moments.variance)
    return float(moments.mean), deviation if moments.decimals is None else as_decimal(deviation)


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
