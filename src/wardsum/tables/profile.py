"""What each column of a file holds, for drafting a dictionary when there is none yet."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from decimal import Context, Decimal
from itertools import accumulate, compress
from pathlib import Path

from attrs import evolve, frozen

from wardsum.errors import DataError
from wardsum.models.dictionary import fold_text, match_key
from wardsum.tables.layout import Wanted, find_layout
from wardsum.tables.numbers import readings, settled_mark
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import RowTally, reporting
from wardsum.tables.rows import Rows

_COUNTED_CELLS = 1_000
_THREE_DIGITS = Context(prec=3)


class Column:
    """One column's known values, in memory that does not grow with the file."""

    def __init__(self, name: str, position: int, options: FileOptions) -> None:
        self.name = name
        self.position = position
        """From 1."""
        self.known = 0
        self.numeric = 0
        self.whole = True
        self.counts: Counter[str] = Counter()
        """The first thousand distinct cells."""
        self.words: Counter[str] = Counter()
        """Likewise, of those that are not numbers."""
        self.shown: set[str] = set()
        self.ambiguous: str | None = None
        self.mark: str | None = options.decimal or "."
        """The decimal mark, or None if the file does not settle it."""
        self._marks = options.decimal or ".,"
        self._missing = {*map(match_key, options.missing)}
        self._spans: dict[str, tuple[Decimal, Decimal]] = {}
        self._rough: dict[str, Counter[Decimal]] = {mark: Counter() for mark in self._marks}

    @property
    def span(self) -> tuple[Decimal, Decimal]:
        """The least and the greatest of its numbers."""
        return self._spans[self.mark or "."]

    @property
    def bulk(self) -> tuple[Decimal, Decimal]:
        """The span of the middle 95% of its numbers, to three digits."""
        values, counts = zip(*sorted(self._rough[self.mark or "."].items()), strict=True)
        up_to, tail = [*accumulate(counts)], self.numeric // 40
        return values[bisect_right(up_to, tail)], values[bisect_left(up_to, self.numeric - tail)]

    def is_missing(self, cell: str) -> bool:
        return match_key(cell) in self._missing

    def value(self, cell: str) -> Decimal | None:
        found = readings(cell, self._marks)
        return found.get(self.mark or ".", next(iter(found.values()), None))

    def add(self, cells: Sequence[str]) -> None:
        for cell, count in Counter(cells).items():
            if self.is_missing(cell):
                continue
            self.known += count
            _count(self.counts, cell, count)
            if found := readings(cell, self._marks):
                self.numeric += count
                self._add_number(cell, found, count)
            else:
                _count(self.words, cell, count)

    def _add_number(self, cell: str, found: dict[str, Decimal], count: int) -> None:
        values = [*found.values()]
        if values[0] != values[-1]:
            self.ambiguous = self.ambiguous or cell
        elif len(found) < len(self._marks):
            self.shown.update(found)
        self.whole = self.whole and all(value == value.to_integral_value() for value in values)
        for mark in self._marks:
            value = found.get(mark, values[0])
            low, high = self._spans.get(mark, (value, value))
            self._spans[mark] = min(low, value), max(high, value)
            self._rough[mark][_THREE_DIGITS.plus(value)] += count


def _count(counts: Counter[str], cell: str, count: int) -> None:
    if cell in counts or len(counts) < _COUNTED_CELLS:
        counts[cell] += count


@frozen(repr=False)
class Profile:
    outcome: Column
    others: Sequence[Column]
    options: FileOptions
    """Those given, and the sheet that was chosen."""
    notes: Sequence[str]


def profile_file(path: Path, outcome: str, options: FileOptions) -> Profile:
    """Describes the rows that have an outcome."""
    others = [name for name in options.columns or () if fold_text(name) != fold_text(outcome)]
    wanted = [Wanted(name) for name in (outcome, *others)]
    unlabelled = RowTally()
    with reporting(path) as problems:
        layout = find_layout(path, wanted, options)
        if layout is None or layout.problems:
            raise DataError("\n  ".join(layout.problems) if layout else "it is empty.")
        renamed = {fold_text(old): new for old, new in options.rename.items()}
        columns = [
            Column(renamed.get(fold_text(name), " ".join(name.split())), position, options)
            for position, name in enumerate(layout.names, 1)
        ]
        labels = columns[layout.positions[outcome]]
        rows = Rows(layout, wanted, options, problems)
        for block in rows:
            cells = block.columns[labels.position - 1]
            absent = set(filter(labels.is_missing, set(cells)))
            unlabelled.add(compress(block.rows, map(absent.__contains__, cells)))
            keep = [cell not in absent for cell in cells]
            for column, cells in zip(columns, block.columns, strict=False):
                column.add(list(compress(cells, keep)))
    shown = [column.shown for column in columns]
    for column in columns:
        if cell := column.ambiguous:
            column.mark = settled_mark(cell, column.shown, shown, semicolons=layout.has_semicolons)
    notes = [
        *layout.notes,
        *rows.notes,
        *([f"left out {unlabelled}: no outcome"] * bool(unlabelled)),
    ]
    columns.remove(labels)
    return Profile(labels, columns, evolve(options, sheet=layout.grid.sheet), notes)
