"""What all tables have in common: cells of text, in rows that are numbered from 1."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from fractions import Fraction
from typing import Protocol

from attrs import frozen

from wardsum.models.data.exact import exact_text

MAX_COLUMNS = 20_000
HEAD_ROWS = 200
"""How many filled rows are searched for the header."""
_HEAD_CELLS = 200_000
_NO_VALUES = frozenset(["None", "nan", "NaN", "<NA>", "NaT"])
"""How Python, numpy, decimal and pandas print a value that is not there."""

Row = Sequence[str]
Head = list[tuple[int, Row]]
Merged = tuple[tuple[int, int], tuple[int, int]]
"""A merged range's first and last cell, each as a row and a column from 0."""


class StoredNumber(str):
    """A number that was never text. Its point is a decimal point, whatever a typed one means."""

    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StoredNumber) and str.__eq__(self, other)


class Labelled(str):
    """A value's label in a statistical file. A study may declare either that or its `code`."""

    code: str
    labels: Mapping[str, str]
    """All the labels of its column, by their codes."""

    def __new__(cls, code: str, labels: Mapping[str, str]) -> "Labelled":
        made = super().__new__(cls, labels[code])
        made.code = code
        made.labels = labels
        return made

    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Labelled) and other.code == self.code


class Duration(str):
    """A length of time from a typed column, such as the difference between two dates."""

    seconds: Fraction

    def __new__(cls, seconds: Fraction) -> "Duration":
        made = super().__new__(cls, f"{exact_text(seconds)} seconds")
        made.seconds = seconds
        return made

    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Duration) and other.seconds == self.seconds


DATE_PREFIX = "date "
"""Comes before the number as which a statistical file stores a date, so that it is no number."""
NEVER_CALCULATED = "#NEVER CALCULATED"
"""Stands for a formula that has no result."""


class _NoValue(str):
    __slots__ = ()
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other


NO_VALUE: str = _NoValue()
"""None or NaN in memory: an empty cell that is missing, whatever an empty cell means in files."""


def cell_of(value: object) -> str:
    """A typed value, as the cell that a text file would have."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, timedelta):
        return Duration(Fraction(value // timedelta(microseconds=1), 10**6))
    text = str(value)  # For a float of any width, the shortest digits that read back as it.
    if "." in text:
        return StoredNumber(text)
    return NO_VALUE if text in _NO_VALUES else text


@frozen(repr=False)
class Even:
    """Rows of equal length, by column."""

    columns: Sequence[Sequence[str]]


class Grid(Protocol):
    """One way to see a file as a table: a sheet of a workbook, or text cut at a separator."""

    @property
    def sheet(self) -> str | None: ...

    @property
    def separator(self) -> str | None: ...

    @property
    def has_hint(self) -> bool:
        """Whether row 1 is Excel's `sep=` line."""

    def rows(self) -> Iterator[Row]:
        """Every row, one at a time."""

    def chunks(self, skip: int, width: int) -> Iterator[Even | Sequence[Row]]:
        """The rows after the first `skip`, in bulk. Only rows `width` long come as `Even`."""


class NamedColumns(ABC):
    """A table that keeps its columns' names apart from its rows, and can read just some of them."""

    names: Sequence[str]

    @abstractmethod
    def batches(self, positions: Sequence[int]) -> Iterator[Even]:
        """Every row, with the cells of the columns at those positions."""


@frozen(repr=False)
class Selection:
    """Some of a table's named columns. It has no header to skip."""

    table: NamedColumns
    positions: Sequence[int]
    sheet: None = None
    separator: None = None

    def chunks(self, skip: int, width: int) -> Iterator[Even]:
        return self.table.batches(self.positions)


def filled(row: Iterable[str]) -> list[str]:
    return [cell for cell in map(str.strip, row) if cell]


def used_width(row: Row) -> int:
    """A row's length without its empty trailing cells."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def read_head(rows: Iterable[Row], start: int, skip: frozenset[int]) -> Iterator[tuple[int, Row]]:
    """The first rows that hold anything, from row `start` on, with their numbers."""
    taken = cells = 0
    for number, row in enumerate(rows, 1):
        if number >= start and number not in skip and any(map(str.strip, row)):
            yield number, row
            taken += 1
            cells += len(row)
            if taken == HEAD_ROWS or cells > _HEAD_CELLS:
                return
