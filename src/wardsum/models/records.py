"""Patients' rows once they are read: integers only, a batch at a time."""

from collections.abc import Iterable, Sequence
from itertools import compress

from attrs import frozen

Value = int | None
"""A level's position, or a number times 10^decimals. None is a missing value."""


@frozen(repr=False)
class Records:
    """Some rows, by column, in the dictionary's order."""

    labels: Sequence[int]
    """Each row's class, as its position in the outcome's classes."""
    columns: Sequence[Sequence[Value]]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice) -> "Records":
        return Records(self.labels[rows], [column[rows] for column in self.columns])

    def where(self, keep: Sequence[bool]) -> "Records":
        return Records(
            list(compress(self.labels, keep)),
            [list(compress(column, keep)) for column in self.columns],
        )


Table = Iterable[Records]
"""A site's rows. Each iteration starts again from the first, so a table need not fit in memory."""
