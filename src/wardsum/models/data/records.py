"""Patients' rows once they are read: integers only, a batch at a time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TypeVar

from attrs import frozen

from wardsum.models.data.columns import kept, mapped, picked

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
        (labels,) = kept([self.labels], keep)
        return Records(labels, kept(self.columns, keep), kept(self.cells, keep))

    def complete(self) -> "Records":
        """The rows that have every value."""
        known = [mapped(lambda x: x is not None, each) for each in self.columns if None in each]
        return self.where(list(map(all, zip(*known, strict=True)))) if known else self

    def split(self, keys: Iterable[K]) -> dict[K, "Records"]:
        """The rows by their keys, in one pass however many keys there are."""
        members: defaultdict[K, list[int]] = defaultdict(list)
        for row, key in enumerate(keys):
            members[key].append(row)
        return {key: self._pick(rows) for key, rows in members.items()}

    def _pick(self, rows: Sequence[int]) -> "Records":
        return Records(picked([self.labels], rows)[0], picked(self.columns, rows))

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
