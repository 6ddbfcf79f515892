"""Patients' rows once they are read: integers only, a batch at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, TypeVar

from attrs import field, frozen

from wardsum.models.data.columns import all_known, kept, picked, positions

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
    identifiers: Mapping[str, Sequence[int]] = field(factory=dict)
    """By the name of a column of patients or of groups: a number for each row's one."""

    @property
    def integers(self) -> Columns:
        """All that is known of the rows: the labels, the features and then the measures."""
        return [self.labels, *self.columns, *self.measures]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: slice) -> "Records":
        return self._with_rows(lambda columns: [column[rows] for column in columns])

    def where(self, keep: Sequence[bool]) -> "Records":
        return self._with_rows(lambda columns: kept(columns, keep))

    def pick(self, rows: Sequence[int]) -> "Records":
        """The rows at these positions, in that order."""
        return self._with_rows(lambda columns: picked(columns, rows))

    def complete(self, needed: Iterable[int]) -> "Records":
        """The rows that have a value in each of the columns at these positions."""
        with_gaps = [self.columns[at] for at in needed if None in self.columns[at]]
        return self.where(all_known(with_gaps)) if with_gaps else self

    def split(self, keys: Sequence[K]) -> dict[K, "Records"]:
        """The rows by their keys, in one pass however many keys there are."""
        return {key: self.pick(rows) for key, rows in positions(keys).items()}

    def _with_rows(
        self, select: Callable[[Sequence[Sequence[Any]]], list[Sequence[Any]]]
    ) -> "Records":
        """The same columns with some of their rows, which `select` takes from each."""
        labels, *measures = select([self.labels, *self.measures])
        numbers = select([self.row_numbers])[0] if self.row_numbers else ()
        identifiers = {name: select([codes])[0] for name, codes in self.identifiers.items()}
        return Records(
            labels, select(self.columns), select(self.cells), measures, numbers, identifiers
        )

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
            {
                name: list(chain.from_iterable(part.identifiers[name] for part in parts if part))
                for name in next((part.identifiers for part in parts if part), ())
            },
        )


def _end_to_end(parts: Iterable[Sequence[Sequence[K]]]) -> list[list[K]]:
    return [list(chain.from_iterable(column)) for column in zip(*parts, strict=True)]


Batches = Iterable[Records]
"""A site's rows. Each iteration starts again from the first, so a table need not fit in memory."""
