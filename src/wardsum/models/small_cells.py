"""`min_cell`: no bin or level of a released model covers only a few people."""

import heapq
from collections.abc import Iterable, Sequence
from fractions import Fraction

from wardsum.errors import Withheld
from wardsum.models import roc
from wardsum.models.bins import Bins
from wardsum.models.dictionary import Category
from wardsum.models.statistics import Counts

DEFAULT_MIN_CELL = 5


def is_small(people: int, min_cell: int) -> bool:
    return 0 < people < min_cell


def check_classes(class_counts: tuple[int, ...], min_cell: int) -> None:
    present = [count for count in class_counts if count > 0]
    if len(present) < 2:
        raise Withheld(
            "the pooled data holds fewer than two classes, so there is nothing to tell apart; "
            "check outcome.classes against the data"
        )
    if min(present) < min_cell:
        raise Withheld(
            f"a class holds fewer than privacy.min_cell = {min_cell} people in the pooled data, "
            "so no model is released; join it to another in outcome.classes"
        )


def check_curves(tables: Iterable[Sequence[roc.Group]], min_cell: int) -> None:
    """Curves come with no class totals, but the classes are at least as large as any table's."""
    check_classes(tuple(map(max, zip(*map(roc.pool, tables), strict=True))), min_cell)


def without_small_cells(counts: Counts, min_cell: int) -> Counts | None:
    """Empty the rare levels, or merge the small bins. None if too few people remain."""
    if isinstance(counts.bins.feature, Category):
        cells = [cell if sum(cell) >= min_cell else (0,) * len(cell) for cell in counts.cells]
        counts = Counts(counts.bins, tuple(cells))
    if sum(counts.sizes) < min_cell:
        return None
    return counts if counts.bins.cuts is None else _merge_small_bins(counts, min_cell)


def _merge_small_bins(counts: Counts, min_cell: int) -> Counts:
    """The smallest bin joins its smaller non-empty neighbour, until none is small. Ties go left."""
    sizes = {cell: size for cell, size in enumerate(counts.sizes) if size}
    before = dict(zip(list(sizes)[1:], sizes, strict=False))
    after = {earlier: later for later, earlier in before.items()}
    last = {cell: cell for cell in sizes}  # a merged bin goes by its first cell
    queue = sorted((size, cell) for cell, size in sizes.items())
    while queue and queue[0][0] < min_cell:
        size, cell = heapq.heappop(queue)
        if sizes.get(cell) != size:
            continue  # it has been merged since it was queued
        neighbours = [side[cell] for side in (before, after) if cell in side]
        left, right = sorted([cell, min(neighbours, key=sizes.__getitem__)])
        sizes[left] += sizes.pop(right)
        last[left] = last.pop(right)
        del after[left]
        if right in after:
            after[left] = after[right]
            before[after[right]] = left
        heapq.heappush(queue, (sizes[left], left))

    edges = counts.bins.cuts or ()
    cells, first = [], 0
    cuts: list[Fraction] = []
    while first < len(counts.cells):
        end = last.get(first, first) + 1
        cells.append(roc.pool(counts.cells[first:end]))
        cuts += edges[end - 1 : end]
        first = end
    return Counts(Bins(counts.bins.feature, tuple(cuts)), tuple(cells))
