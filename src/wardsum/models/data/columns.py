"""Columns of values, and the few things that are done to them in bulk.

A column is any sequence. A large file's columns are `Encoded`, and these functions then work on
each distinct value once, and leave the rows to numpy. Counting a small file imports no numpy.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import Any, TypeVar, overload

T = TypeVar("T")
R = TypeVar("R")


class Encoded(Sequence[T]):
    """Each row is a position in `values`, and `codes` is a numpy array of those."""

    def __init__(self, values: Sequence[T], codes: Any) -> None:
        self.values = values
        self.codes = codes

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[T]:
        return map(self.values.__getitem__, self.codes.tolist())

    @overload
    def __getitem__(self, rows: int) -> T: ...

    @overload
    def __getitem__(self, rows: slice) -> "Encoded[T]": ...

    def __getitem__(self, rows: int | slice) -> "T | Encoded[T]":
        if not isinstance(rows, slice):
            return self.values[int(self.codes[rows])]
        codes = self.codes[rows].copy()
        return Encoded(self.values, codes) if len(self.values) < len(codes) else self.take(rows)

    def __contains__(self, value: object) -> bool:
        return self.count(value) > 0

    def count(self, value: object) -> int:
        if value not in self.values:
            return 0
        places = [at for at, each in enumerate(self.values) if each == value]
        return int(self.frequencies()[places].sum())

    def frequencies(self, rows: Any = None) -> Any:
        """How many rows have each of `values`: of all, or of those at some positions."""
        import numpy as np

        return np.bincount(
            self.codes if rows is None else self.codes.take(rows), minlength=len(self.values)
        )

    def take(self, rows: Any) -> "Encoded[T]":
        """Some rows, with only the values that they have."""
        part = Encoded(self.values, self.codes[rows])
        used = part.frequencies() > 0
        if used.all():
            return part
        renumbered = (used.cumsum() - 1).astype(self.codes.dtype)
        values = list(map(self.values.__getitem__, used.nonzero()[0].tolist()))
        return Encoded(values, renumbered.take(part.codes))


def distinct(column: Sequence[T]) -> Sequence[T]:
    """Every value that it has, perhaps more than once. A slice may list some that it lacks."""
    return column.values if isinstance(column, Encoded) else column


def mapped(function: Callable[[T], R], column: Sequence[T]) -> Sequence[R]:
    values = list(map(function, distinct(column)))
    return Encoded(values, column.codes) if isinstance(column, Encoded) else values


def as_array(column: Sequence[Any], kind: type) -> Any:
    """As floats, a missing value is NaN."""
    import numpy as np

    values: Any = np.asarray(distinct(column), dtype=kind)
    return values.take(column.codes) if isinstance(column, Encoded) else values


def row_sums(size: int, columns: Iterable[Sequence[float]]) -> Any:
    """Each row's sum, as an array. The rounding errors are added back (Knuth's two-sum), so rows
    whose terms differ only in their order tie."""
    import numpy as np

    total, lost = np.zeros(size), np.zeros(size)
    for column in columns:
        terms = as_array(column, float)
        before, total = total, total + terms
        added = total - before
        lost += (before - (total - added)) + (terms - added)
    return total + lost


def kept(columns: Sequence[Sequence[T]], keep: Sequence[bool]) -> list[Sequence[T]]:
    rows = as_array(keep, bool) if _has_encoded(columns) else None
    return [x.take(rows) if isinstance(x, Encoded) else list(compress(x, keep)) for x in columns]


def picked(columns: Sequence[Sequence[T]], rows: Sequence[int]) -> list[Sequence[T]]:
    at = as_array(rows, int) if _has_encoded(columns) else None
    return [x.take(at) if isinstance(x, Encoded) else [*map(x.__getitem__, rows)] for x in columns]


def counted(
    columns: Sequence[Sequence[T]], keep: Sequence[bool] | None = None
) -> Iterator[tuple[list[T], list[int]]]:
    """For each column: the values that the kept rows have, and how many have each."""
    is_bulk = keep is not None and _has_encoded(columns)
    rows = as_array(keep or (), bool).nonzero()[0] if is_bulk else None
    for column in columns:
        if isinstance(column, Encoded):
            counts = column.frequencies(rows)
            (places,) = counts.nonzero()
            yield list(map(column.values.__getitem__, places.tolist())), counts[places].tolist()
        else:
            found = Counter(column if keep is None else compress(column, keep))
            yield list(found), list(found.values())


def _has_encoded(columns: Sequence[Sequence[T]]) -> bool:
    return any(isinstance(each, Encoded) for each in columns)
