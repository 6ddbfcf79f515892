"""The pooled baseline table, in which no count is small, nor any difference of counts."""

from collections.abc import Sequence
from math import sqrt

from attrs import frozen

from wardsum.models import roc
from wardsum.models.small_cells import is_small
from wardsum.models.statistics import Counts, Moments, Totals


@frozen
class Line:
    label: str | None
    """The level or bin, if any, that the line covers."""
    missing: bool
    """Whether it covers the people with no usable value: missing, or of a level left out."""
    people: int
    by_class: tuple[int, ...] | None
    """None hides a small count, or one that would give it by subtraction."""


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


def _number(classes: Sequence[Moments], sizes: Sequence[int], min_cell: int) -> NumberSummary:
    missing = sum(sizes) - sum(each.count for each in classes)
    return NumberSummary(
        means=tuple(float(each.mean) if each.count else None for each in classes),
        deviations=tuple(sqrt(each.variance) if each.count else None for each in classes),
        missing=None if is_small(missing, min_cell) else missing,
    )


def _counted(counts: Counts, sizes: Sequence[int], min_cell: int) -> CountedSummary:
    labelled = zip(counts.bins.labels, counts.cells, strict=True)
    lines: list[tuple[str | None, bool, tuple[int, ...]]] = [
        (label, False, cell) for label, cell in labelled if any(cell)
    ]
    known = roc.pool(counts.cells)
    unknown = tuple(max(0, size - each) for size, each in zip(sizes, known, strict=True))  # noise
    if is_small(sum(unknown), min_cell):
        at = min(range(len(lines)), key=lambda at: sum(lines[at][2]))
        lines[at] = (lines[at][0], True, roc.pool([lines[at][2], unknown]))
    else:
        lines.append((None, True, unknown))

    def has_small(cell: Sequence[int]) -> bool:
        return any(is_small(count, min_cell) for count in cell)

    hidden = {at for at, (_, _, cell) in enumerate(lines) if has_small(cell)}
    pooled = roc.pool(lines[at][2] for at in hidden)
    for at in sorted(set(range(len(lines))) - hidden, key=lambda at: sum(lines[at][2])):
        cell = lines[at][2]
        if any(
            is_small(total, min_cell) and more for total, more in zip(pooled, cell, strict=False)
        ):
            hidden.add(at)
            pooled = roc.pool([pooled, cell])
    return CountedSummary(
        tuple(
            Line(label, missing, sum(cell), None if at in hidden else cell)
            for at, (label, missing, cell) in enumerate(lines)
        )
    )
