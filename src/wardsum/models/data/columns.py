"""Columns of values, and the few things that are done to them in bulk.

A column is any sequence. A large file's columns are `Encoded`, and these functions then work on
each distinct value once, and leave the rows to numpy. If it has very many, they are `Integers`, and
numpy has those too. Counting a list imports no numpy.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from operator import mul
from typing import Any, TypeVar, cast, overload

T = TypeVar("T")
R = TypeVar("R")


class Integers(Sequence[int | None]):
    """A list of integers and Nones, held in a numpy array of 64 bits each."""

    MISSING = -(2**63)

    def __init__(self, array: Any) -> None:
        self.array = array

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[int | None]:
        values: list[int | None] = self.array.tolist()
        for at in self.gaps.nonzero()[0].tolist():
            values[at] = None
        return iter(values)

    def __getitem__(self, at: Any) -> Any:
        found = self.array[at]
        if found.ndim:
            return Integers(found)
        return None if found == self.MISSING else int(found)

    @property
    def gaps(self) -> Any:
        return self.array == self.MISSING


class Encoded(Sequence[T]):
    """Each row is a position in `values`, and `codes` is a numpy array of those."""

    def __init__(self, values: Sequence[T], codes: Any) -> None:
        self.values = values
        self.codes = codes

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[T]:
        return map(list(self.values).__getitem__, self.codes.tolist())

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
        if value is None and isinstance(self.values, Integers):
            gaps = self.values.gaps
            return int(gaps.take(self.codes).sum()) if gaps.any() else 0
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
        return Encoded(_at(self.values, used.nonzero()[0]), renumbered.take(part.codes))


def _at(values: Sequence[T], places: Any) -> Sequence[T]:
    if isinstance(values, Integers):
        return cast("Sequence[T]", values[places])
    return list(map(values.__getitem__, places.tolist()))


def distinct(column: Sequence[T]) -> Sequence[T]:
    """Every value that it has, perhaps more than once. A slice may list some that it lacks."""
    return column.values if isinstance(column, Encoded) else column


def mapped(function: Callable[[T], R], column: Sequence[T]) -> Sequence[R]:
    values = list(map(function, distinct(column)))
    return Encoded(values, column.codes) if isinstance(column, Encoded) else values


def with_values(column: Sequence[T], values: Sequence[R]) -> Encoded[R]:
    """The column with `values` in place of its `distinct` ones."""
    import numpy as np

    codes = column.codes if isinstance(column, Encoded) else np.arange(len(column), dtype=np.int32)
    return Encoded(values, codes)


def to_multiples(column: Sequence[int | None], step: int) -> Sequence[int | None]:
    """Each value rounded to the nearest multiple of `step`, and on a tie to the even one."""
    most = (2**63 - 1) // step

    def multiples(values: Any) -> Any:
        below, rest = divmod(values, step)
        return below + (2 * rest + below % 2 > step)

    values = distinct(column)
    if isinstance(values, Integers):
        rounded = multiples(values.array).clip(-most, most) * step
        rounded[values.gaps] = Integers.MISSING
        return with_values(column, Integers(rounded))
    return mapped(lambda x: x and max(-most, min(most, multiples(x))) * step, column)


def as_array(column: Sequence[Any], kind: type) -> Any:
    """As floats, a missing value is NaN."""
    import numpy as np

    values: Any = distinct(column)
    if isinstance(values, range):
        values = np.arange(values.start, values.stop, values.step)
    elif isinstance(values, Integers):
        gaps = values.gaps
        if not gaps.any():
            values = values.array
        else:
            values = np.where(gaps, np.nan, values.array) if kind is float else list(values)
    values = np.asarray(values, dtype=kind)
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


def positions(column: Sequence[T]) -> dict[T, Sequence[int]]:
    """The rows that have each value, with the values in the order in which they first appear."""
    if not isinstance(column, Encoded):
        members: defaultdict[T, list[int]] = defaultdict(list)
        for row, value in enumerate(column):
            members[value].append(row)
        return dict(members)
    import numpy as np

    # Several codes can stand for one value, so the values are numbered afresh.
    numbers = {value: at for at, value in enumerate(dict.fromkeys(column.values))}
    # In their smallest type, since numpy sorts those without comparing them.
    codes = as_array(mapped(numbers.__getitem__, column), np.min_scalar_type(len(numbers)).type)
    runs = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum())
    in_order = sorted((rows for rows in runs if len(rows)), key=lambda rows: rows[0])
    return {column[rows[0]]: cast("Sequence[int]", Integers(rows)) for rows in in_order}


def all_known(columns: Sequence[Sequence[int | None]]) -> Sequence[bool]:
    """Which rows have a value in every one of some columns."""
    import numpy as np

    return as_flags(~np.any([np.isnan(as_array(each, float)) for each in columns], axis=0))


def as_flags(mask: Any) -> Sequence[bool]:
    """A numpy mask as a column."""
    return Encoded([False, True], mask.view("i1"))


def counted(
    columns: Sequence[Sequence[T]], keep: Sequence[bool] | None = None
) -> Iterator[tuple[Sequence[T], Sequence[int]]]:
    """For each column: the values that the kept rows have, and how many have each."""
    is_bulk = keep is not None and _has_encoded(columns)
    rows = as_array(keep or (), bool).nonzero()[0] if is_bulk else None
    for column in columns:
        if isinstance(column, Encoded):
            counts = column.frequencies(rows)
            (places,) = counts.nonzero()
            in_array = isinstance(column.values, Integers)
            people: Any = Integers(counts[places]) if in_array else counts[places].tolist()
            yield _at(column.values, places), people
        else:
            found = Counter(column if keep is None else compress(column, keep))
            yield list(found), list(found.values())


def moments(values: Sequence[int | None], people: Sequence[int]) -> tuple[int, int, int]:
    """From what `counted` gives: the exact count, sum and sum of squares of the known values."""
    if isinstance(values, Integers) and isinstance(people, Integers):
        return _array_moments(values.array, people.array * ~values.gaps)
    known = [value for value in values if value is not None]
    people = [count for value, count in zip(values, people, strict=True) if value is not None]
    weighted = list(map(mul, known, people))
    return sum(people), sum(weighted), sum(map(mul, weighted, known))


def _array_moments(values: Any, people: Any) -> tuple[int, int, int]:
    """In digits of 16 bits, whose products can be summed over 2^31 people without overflow."""
    import numpy as np

    digits = np.stack([values & 0xFFFF, values >> 16 & 0xFFFF, values >> 32 & 0xFFFF, values >> 48])
    weighted = digits * people
    places = np.array([2**0, 2**16, 2**32, 2**48], dtype=object)
    total = places @ weighted.sum(axis=1).astype(object)
    squares = places @ (weighted @ digits.T).astype(object) @ places
    return int(people.sum()), total, squares


def between(
    values: Sequence[int | None], people: Sequence[int], thresholds: Sequence[int]
) -> Iterable[tuple[int | None, int]]:
    """From what `counted` gives: how many people have reached each number of rising thresholds.

    That number is None for a missing value. It may be given more than once.
    """
    if not (isinstance(values, Integers) and isinstance(people, Integers)):
        reached = (None if each is None else bisect_right(thresholds, each) for each in values)
        return zip(reached, people, strict=True)
    import numpy as np

    # Only a missing value lies under the first edge, and no value reaches one past 64 bits.
    least = Integers.MISSING + 1
    edges = [least, *(max(each, least) for each in thresholds if each < 2**63)]
    counts = np.zeros(len(edges) + 1, np.int64)
    np.add.at(counts, np.searchsorted(edges, values.array, side="right"), people.array)
    return zip([None, *range(len(edges))], counts.tolist(), strict=True)


def _has_encoded(columns: Sequence[Sequence[T]]) -> bool:
    return any(isinstance(each, Encoded) for each in columns)
