"""Patients' rows once they are read: integers only, a batch at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, compress
from typing import TypeVar

from attrs import frozen

K = TypeVar("K")

Value = int | None
"""A level's position, or a number times 10^decimals. None is a missing value."""
Columns = Sequence[Sequence[Value]]


@frozen(repr=False)
class Records:
    """Some rows, by column, in the dictionary's order."""

    labels: Sequence[int]
    """Each row's class, as its position in the outcome's classes."""
    columns: Columns
    cells: Sequence[Sequence[str]] = ()
    """The outcome's and then each feature's cells as the file has them, if they were asked for."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice) -> "Records":
        columns = [column[rows] for column in self.columns]
        return Records(self.labels[rows], columns, [column[rows] for column in self.cells])

    def where(self, keep: Sequence[bool]) -> "Records":
        return Records(
            list(compress(self.labels, keep)),
            [list(compress(column, keep)) for column in self.columns],
            [list(compress(column, keep)) for column in self.cells],
        )

    def complete(self) -> "Records":
        """The rows that have every value."""
        lacking = [column for column in self.columns if None in column]
        if not lacking:
            return self
        return self.where([None not in row for row in zip(*lacking, strict=True)])

    def split(self, keys: Iterable[K]) -> dict[K, "Records"]:
        """The rows by their keys, in one pass however many keys there are."""
        members: defaultdict[K, list[int]] = defaultdict(list)
        for row, key in enumerate(keys):
            members[key].append(row)
        return {key: self._pick(rows) for key, rows in members.items()}

    def _pick(self, rows: Sequence[int]) -> "Records":
        labels = list(map(self.labels.__getitem__, rows))
        return Records(labels, [list(map(column.__getitem__, rows)) for column in self.columns])

    @classmethod
    def join(cls, parts: Sequence["Records"]) -> "Records":
        if len(parts) == 1:
            return parts[0]
        return cls(
            list(chain.from_iterable(part.labels for part in parts)),
            _end_to_end(part.columns for part in parts),
            _end_to_end(part.cells for part in parts),
        )


def _end_to_end(parts: Iterable[Sequence[Sequence[K]]]) -> list[list[K]]:
    return [list(chain.from_iterable(column)) for column in zip(*parts, strict=True)]


Table = Iterable[Records]
"""A site's rows. Each iteration starts again from the first, so a table need not fit in memory."""
