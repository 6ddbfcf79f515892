"""A table of the report: text for the page, and numbers for its CSV file."""

from collections.abc import Iterable, Sequence
from typing import Literal, Self

from attrs import evolve, frozen

from wardsum.tables.writer import csv_bytes

MOST_ROWS = 1_000
"""On the page. The file has them all."""

Entry = str | float | None
Style = Literal["", "narrow", "words", "prose", "even"]
"""A narrow table is no wider than it need be. One of words, or of whole sentences of prose, is
aligned to the left. In an even one, the first column is of figures like the rest."""


class Cell(str):
    """A cell's text, with what the file has in its place: one entry, or some that are named.

    If it has no entry, the file has its text. So words such as "not reached" are never lost.
    """

    __slots__ = ("entries",)
    entries: dict[str, Entry]

    def __new__(cls, text: str, entry: Entry = None, **named: Entry) -> Self:
        cell = super().__new__(cls, text)
        if entry is None and not named:
            entry = text or None
        cell.entries = named if entry is None else {"": entry, **named}
        return cell


Row = Sequence[str]
"""Its first cell says what the row is about. The file has plain text as it stands."""


@frozen
class Group:
    """Some rows, such as one feature's."""

    title: str | None
    rows: Sequence[Row]


@frozen
class Table:
    """`name` is that of its file."""

    name: str
    caption: str
    headings: Row
    groups: Sequence[Group]
    style: Style = ""
    tiled: bool = False
    """Each group is set as a small table of its own, side by side."""
    is_key: bool = False
    """It holds a main result. The terminal shows it too, and so does a plan's first page."""
    group_heading: str = "Feature"
    """In the file, the heading of the column that has the groups' titles."""

    def as_key(self) -> "Table":
        return evolve(self, is_key=True)

    @classmethod
    def of(
        cls,
        name: str,
        caption: str,
        headings: Row,
        rows: Iterable[Row],
        style: Style = "",
    ) -> "Table":
        return cls(name, caption, headings, [Group(None, list(rows))], style)

    @property
    def file(self) -> str:
        return f"{self.name}.csv"

    @property
    def length(self) -> int:
        return sum(len(group.rows) for group in self.groups)

    @property
    def shown(self) -> list[Group]:
        """As much as the page has room for."""
        shown = []
        room = MOST_ROWS
        for group in self.groups:
            if room > 0:
                shown.append(Group(group.title, group.rows[:room]))
            room -= len(group.rows)
        return shown

    @property
    def rows_left_out(self) -> int:
        return max(0, self.length - MOST_ROWS)

    def columns(self) -> list[tuple[str, list[str | float]]]:
        """The table as its file has it: a heading and a column for each entry of its cells."""
        records = [_record(group.title, row) for group in self.groups for row in group.rows]
        seen = dict.fromkeys(column for record in records for column in record)
        headings = [self.group_heading, *self.headings]
        return [
            (
                f"{headings[at]}: {name}" if name else str(headings[at]),
                [record.get((at, name), "") for record in records],
            )
            for at, name in sorted(seen, key=lambda column: column[0])
        ]

    def content(self) -> bytes:
        """CSV, with the mark by which Excel knows UTF-8."""
        lines = zip(*([heading, *entries] for heading, entries in self.columns()), strict=True)
        return "\ufeff".encode() + csv_bytes(lines)


def _record(title: str | None, row: Row) -> dict[tuple[int, str], str | float]:
    """A row's entries, by the position of their cell and their name. The title comes first."""
    record: dict[tuple[int, str], str | float] = {(0, ""): title} if title else {}
    for at, cell in enumerate(row, 1):
        entries = cell.entries if isinstance(cell, Cell) else {"": cell} if cell else {}
        record |= {(at, name): "" if entry is None else entry for name, entry in entries.items()}
    return record
