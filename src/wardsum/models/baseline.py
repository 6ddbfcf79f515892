"""The pooled baseline table, in which no count is small, nor any difference of counts."""

from collections.abc import Sequence
from math import floor, log10, sqrt

from attrs import evolve, frozen

from wardsum.models import roc
from wardsum.models.dictionary import bin_labels
from wardsum.models.small_cells import is_small
from wardsum.models.small_groups import has_small, runs
from wardsum.models.statistics import Counts, Moments, Totals


@frozen
class Line:
    label: str | None
    """The level, or the run of bins, that the line covers, if any."""
    missing: bool
    """Whether it covers the people with no usable value: missing, or of a level left out."""
    people: int
    by_class: tuple[int, ...] | None
    """None hides a small count, or one that would give it by subtraction."""
    low: float | None = None
    high: float | None = None
    """The edges of a number's run of bins. None is an open end."""


@frozen
class CountedSummary:
    lines: tuple[Line, ...]


@frozen
class NumberSummary:
    means: tuple[float | None, ...]
    deviations: tuple[float | None, ...]
    missing: int | None
    """None hides a small count."""


def baseline(totals: Totals, min_cell: int) -> dict[str, CountedSummary | NumberSummary]:
    """Classes are in the order of `totals.class_counts`, which may be shown beside the table."""
    return {
        name: _counted(statistics, totals.class_counts, min_cell)
        if isinstance(statistics, Counts)
        else _number(statistics, totals.class_counts, min_cell)
        for name, statistics in totals.features.items()
    }


def useful_places(deviations: Sequence[float | None]) -> int:
    """The decimal places that give two digits of the smallest standard deviation."""
    return 1 - floor(log10(min(filter(None, deviations), default=0.1)))


def _number(classes: Sequence[Moments], sizes: Sequence[int], min_cell: int) -> NumberSummary:
    missing = [size - each.count for size, each in zip(sizes, classes, strict=True)]
    means = [float(each.mean) if each.count else None for each in classes]
    deviations = [sqrt(each.variance) if each.count else None for each in classes]
    if has_small(missing, min_cell):  # all the digits of a mean would give its denominator
        places = useful_places(deviations)
        means = [each and round(each, places) for each in means]
        deviations = [each and round(each, places) for each in deviations]
    total = sum(missing)
    return NumberSummary(
        tuple(means), tuple(deviations), None if is_small(total, min_cell) else total
    )


def _counted(counts: Counts, sizes: Sequence[int], min_cell: int) -> CountedSummary:
    lines, cells = _known(counts, min_cell)
    known = roc.pool(cells)
    unknown = tuple(max(0, size - each) for size, each in zip(sizes, known, strict=True))  # noise
    if is_small(sum(unknown), min_cell):
        joined = [roc.pool([cell, unknown]) for cell in cells]
        at = min(
            range(len(cells)), key=lambda at: (has_small(joined[at], min_cell), sum(cells[at]))
        )
        lines[at], cells[at] = evolve(lines[at], missing=True), joined[at]
    else:
        lines.append(Line(None, True, 0, None))
        cells.append(unknown)
    hidden = _hidden(cells, min_cell)
    return CountedSummary(
        tuple(
            evolve(line, people=sum(cell), by_class=None if at in hidden else cell)
            for at, (line, cell) in enumerate(zip(lines, cells, strict=True))
        )
    )


def _known(counts: Counts, min_cell: int) -> tuple[list[Line], list[tuple[int, ...]]]:
    """Lines still without their counts, and the counts. A number's bins have neighbours to join,
    which tells a reader more than hiding them would."""
    filled = [at for at, cell in enumerate(counts.cells) if any(cell)]
    cells = [counts.cells[at] for at in filled]
    if counts.bins.cuts is None:
        labels = counts.bins.labels
        return [Line(labels[at], False, 0, None) for at in filled], cells
    edges, lines, joined = [None, *counts.bins.cuts, None], [], runs(cells, min_cell)
    for run in joined:
        ends = [edges[filled[run.start]], edges[filled[run.stop - 1] + 1]]
        label = bin_labels([end for end in ends if end is not None])[ends[0] is not None]
        low, high = (None if end is None else float(end) for end in ends)
        lines.append(Line(label, False, 0, None, low, high))
    return lines, [roc.pool(cells[run]) for run in joined]


def _hidden(cells: Sequence[tuple[int, ...]], min_cell: int) -> set[int]:
    """The lines with a small count, and enough others that no class's remainder is small."""
    hidden = {at for at, cell in enumerate(cells) if has_small(cell, min_cell)}
    if not hidden:
        return hidden
    pooled = roc.pool(cells[at] for at in hidden)
    for at in sorted(range(len(cells)), key=lambda at: sum(cells[at])):
        helped = (total for total, more in zip(pooled, cells[at], strict=True) if more)
        if at not in hidden and has_small(helped, min_cell):
            hidden.add(at)
            pooled = roc.pool([pooled, cells[at]])
    return hidden
