"""`min_cell` for what is printed: no class has only a few people in any group that is shown."""

from collections.abc import Callable, Iterable, Sequence

from wardsum.models import roc
from wardsum.models.small_cells import is_small


def has_small(counts: Iterable[int], min_cell: int) -> bool:
    return any(is_small(count, min_cell) for count in counts)


def runs(
    groups: Sequence[roc.Group],
    min_cell: int,
    may_end: Callable[[int, roc.Group], bool] = lambda at, rest: True,
) -> list[slice]:
    """Join neighbours into runs in which no class count is small, unless a class's total is.

    `may_end` is asked with the position of a run's last group, and the people after it.
    """
    found, start = [], 0
    rest = before = roc.pool(groups)
    for at, group in enumerate(groups):
        rest = tuple(left - taken for left, taken in zip(rest, group, strict=True))
        inside = [earlier - left for earlier, left in zip(before, rest, strict=True)]
        apart = any(inside) and any(rest) and not has_small([*inside, *rest], min_cell)
        if apart and may_end(at, rest):
            found.append(slice(start, at + 1))
            start, before = at + 1, rest
    return [*found, slice(start, len(groups))]
