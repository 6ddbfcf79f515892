"""A table of the report, which the page shows and a CSV file repeats."""

from collections.abc import Iterable, Sequence

from attrs import frozen

from wardsum.tables.writer import csv_bytes

MOST_ROWS = 1_000
"""On the page. The file has them all."""

Row = Sequence[str]


@frozen
class Group:
    """Some rows, such as one feature's."""

    title: str | None
    rows: Sequence[Row]


@frozen
class Table:
    """`name` is that of its file. The first cell of a row says what the row is about."""

    name: str
    caption: str
    headings: Row
    groups: Sequence[Group]

    @classmethod
    def of(cls, name: str, caption: str, headings: Row, rows: Iterable[Row]) -> "Table":
        return cls(name, caption, headings, [Group(None, list(rows))])

    @property
    def shown(self) -> list[Group]:
        """As much as the page has room for."""
        shown, room = [], MOST_ROWS
        for group in self.groups:
            if room > 0:
                shown.append(Group(group.title, group.rows[:room]))
            room -= len(group.rows)
        return shown

    @property
    def rows_left_out(self) -> int:
        return max(0, sum(len(group.rows) for group in self.groups) - MOST_ROWS)

    def csv(self) -> bytes:
        """With the mark by which Excel knows UTF-8."""
        titled = any(group.title for group in self.groups)
        rows = [["Feature", *self.headings]]
        rows += ([group.title or "", *row] for group in self.groups for row in group.rows)
        return "\ufeff".encode() + csv_bytes(row if titled else row[1:] for row in rows)
