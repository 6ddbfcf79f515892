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
    """Each row's class, as its position in the outcome's `names`."""
    columns: Columns
    cells: Sequence[Sequence[str]] = ()
    """The cells of `Dictionary.columns` as the file has them, if they were asked for."""
    measures: Sequence[Sequence[int]] = ()
    """The outcome's own numbers, as `Outcome.measures` lists them. None of them is missing."""
    row_numbers: Sequence[int] = ()
    """Where the rows are in their file. By these, two analyses know a patient as the same."""

    @property
    def integers(self) -> Columns:
        """All that is known of the rows: the labels, the features and then the measures."""
        return [self.labels, *self.columns, *self.measures]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice) -> "Records":
        columns = [column[rows] for column in self.columns]
        cells = [column[rows] for column in self.cells]
        measures = [column[rows] for column in self.measures]
        return Records(self.labels[rows], columns, cells, measures, self.row_numbers[rows])

    def where(self, keep: Sequence[bool]) -> "Records":
        labels, *measures = kept([self.labels, *self.measures], keep)
        (numbers,) = kept([self.row_numbers], keep)
        return Records(labels, kept(self.columns, keep), kept(self.cells, keep), measures, numbers)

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
        labels, *measures = picked([self.labels, *self.measures], rows)
        return Records(labels, picked(self.columns, rows), measures=measures)

    @classmethod
    def join(cls, parts: Sequence["Records"]) -> "Records":
        if len(parts) == 1:
            return parts[0]
        return cls(
            list(chain.from_iterable(part.labels for part in parts)),
            _end_to_end(part.columns for part in parts),
            _end_to_end(part.cells for part in parts),
            _end_to_end(part.measures for part in parts),
            list(chain.from_iterable(part.row_numbers for part in parts)),
        )


def _end_to_end(parts: Iterable[Sequence[Sequence[K]]]) -> list[list[K]]:
    return [list(chain.from_iterable(column)) for column in zip(*parts, strict=True)]


Batches = Iterable[Records]
"""A site's rows. Each iteration starts again from the first, so a table need not fit in memory."""
