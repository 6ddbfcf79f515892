"""What each column of a file holds, for drafting a dictionary when there is none yet.

A draft is shared with every party, and a cell that few patients have can name one of them. So
`Values` gives rare cells only as row numbers, and no note or error from here quotes a cell.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import Context, Decimal
from difflib import get_close_matches
from itertools import compress
from pathlib import Path

from attrs import evolve, frozen

from wardsum.errors import DataError
from wardsum.models.columns import counted, distinct, mapped
from wardsum.models.dictionary import fold_text, is_padded, match_key
from wardsum.models.recipe import DEFAULT_MIN_CELL
from wardsum.tables.layout import Layout, Wanted, find_layout
from wardsum.tables.numbers import readings, settled_mark
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Cause, Problems, RowTally, first_few, quoted, reporting
from wardsum.tables.repeats import Repeats
from wardsum.tables.rows import Rows

FEW = DEFAULT_MIN_CELL
"""A value is rare if fewer rows than this have it."""

_COUNTED_CELLS = 1_000
_LISTED_ROWS = 20
_LONGEST_NUMERAL = 18
_THREE_DIGITS = Context(prec=3)


@frozen(repr=False)
class Values:
    """A column's values, with spellings that the reader takes for the same one counted as one."""

    shared: Mapping[str | Decimal, int]
    """Those that may be quoted, in reading order, with their counts."""
    rare_rows: Sequence[int]
    """The rows that hold any other."""
    distinct: int
    """How many values there are, of both kinds."""

    @property
    def where(self) -> str:
        """The rare values' rows, in words."""
        noun = "row" if len(self.rare_rows) == 1 else "rows"
        return f"{noun} {first_few(self.rare_rows, most=_LISTED_ROWS)}"


class Column:
    """One column's known values, in memory that does not grow with the file."""

    def __init__(self, name: str, position: int, options: FileOptions) -> None:
        self.name = name
        self.position = position
        """From 1."""
        self.known = 0
        self.empty = 0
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
        self._rows: defaultdict[str, list[int]] = defaultdict(list)
        """Where each counted cell is, for as long as it is rare."""
        self._marks = options.decimal or ".,"
        self._missing = {*map(match_key, options.missing)}
        self._spans: dict[str, tuple[Decimal, Decimal]] = {}
        self._rough: dict[str, Counter[Decimal]] = {mark: Counter() for mark in self._marks}

    @property
    def span(self) -> tuple[Decimal, Decimal]:
        """The least and the greatest of its numbers."""
        return self._spans[self.mark or "."]

    @property
    def rough(self) -> list[tuple[Decimal, int]]:
        """Its numbers to three digits, in order, with how many have each."""
        return sorted(self._rough[self.mark or "."].items())

    def is_missing(self, cell: str) -> bool:
        return match_key(cell) in self._missing

    def levels(self) -> Values:
        """All its values, as the levels of a category."""
        return self._values(self.counts)

    def strays(self) -> Values:
        """Those of its values that are not numbers."""
        return self._values(self.words)

    def _values(self, counts: Counter[str]) -> Values:
        alike = defaultdict(list)
        for cell, _ in counts.most_common():  # so that a level gets its commonest spelling
            number = self._numeral(cell)
            alike[match_key(cell) if number is None else number].append(cell)
        shared, rare_rows = {}, []
        for cells in alike.values():
            if (count := sum(counts[cell] for cell in cells)) < FEW:
                rare_rows += [row for cell in cells for row in self._rows[cell]]
            else:
                number = self._numeral(cells[0])
                shared[" ".join(cells[0].split()) if number is None else number] = count
        in_order = {level: shared[level] for level in sorted(shared, key=_reading_order)}
        return Values(in_order, sorted(rare_rows), len(alike))

    def _numeral(self, cell: str) -> Decimal | None:
        """The cell as a number, if it is one that is short enough to write as a level."""
        found = readings(cell, self._marks)
        if not (self.mark and found) or is_padded(cell):
            return None
        value = found.get(self.mark, next(iter(found.values())))
        return value if len(f"{value:f}") <= _LONGEST_NUMERAL else None

    def add(self, cells: Sequence[str], rows: Sequence[int]) -> None:
        rare = set()
        for cell, count in zip(*next(counted([cells])), strict=True):
            if self.is_missing(cell):
                self.empty += 0 if cell.strip() else count
                continue
            self.known += count
            _count(self.counts, cell, count)
            if found := readings(cell, self._marks):
                self.numeric += count
                self._add_number(cell, found, count)
            else:
                _count(self.words, cell, count)
            if 0 < (self.counts[cell] or self.words[cell]) < FEW:
                rare.add(cell)
        if rare:
            for row, cell in compress(
                zip(rows, cells, strict=True), mapped(rare.__contains__, cells)
            ):
                self._rows[cell].append(row)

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


def _reading_order(level: str | Decimal) -> tuple[bool, Decimal | str]:
    """Digits within text go by their value, so that 25-50 comes before 100-125."""
    if isinstance(level, Decimal):
        return False, level
    return True, re.sub(r"\d+", lambda digits: digits[0].zfill(_LONGEST_NUMERAL), level)


class _Unquoted(Problems):
    """Problems that name their rows and none of the cells."""

    def add_row(self, row: int, cause: Cause, column: str | None = None, cell: str = "") -> None:
        super().add_row(row, cause)


@frozen(repr=False)
class Profile:
    """A file's columns, with what the reader noted on the way."""

    outcome: Column
    others: Sequence[Column]
    options: FileOptions
    """Those given, and the sheet that was chosen."""
    notes: Sequence[str]


def profile_file(path: Path, outcome: str, options: FileOptions) -> Profile:
    """Describes the rows that have an outcome."""
    others = [name for name in options.columns or () if fold_text(name) != fold_text(outcome)]
    wanted = [Wanted(name) for name in dict.fromkeys(filter(None, (outcome, *others, options.id)))]
    unlabelled = RowTally()
    problems = _Unquoted()
    with reporting(path):
        layout = find_layout(path, wanted, options)
        if layout is None:
            raise DataError("it is empty.")
        renamed = {fold_text(old): new for old, new in options.rename.items()}
        columns = [
            Column(renamed.get(fold_text(name), " ".join(name.split())), position, options)
            for position, name in enumerate(layout.names, 1)
        ]
        if layout.problems:
            raise DataError("\n  ".join(_header_problems(layout, columns, wanted)))
        labels = columns[layout.positions[outcome]]
        rows, repeats = Rows(layout, wanted, options, problems), Repeats(options)
        for block in rows:
            cells = block.columns[labels.position - 1]
            if absent := set(filter(labels.is_missing, set(distinct(cells)))):
                unlabelled.add(compress(block.rows, mapped(absent.__contains__, cells)))
                block = block.where([cell not in absent for cell in cells])
            if options.id:
                ids = block.columns[layout.positions[options.id]]
                block = block.where(repeats.keep(ids, block.rows, problems))
            for column, cells in zip(columns, block.columns, strict=False):
                column.add(cells, block.rows)
        if problems:
            raise DataError("\n  ".join(problems.lines()))
        if layout.has_header and not options.header_row and _named_by_cells(labels, columns):
            raise DataError(
                f"row {layout.skip} looks like a patient's, not a header. Name the columns in "
                "files.columns if there is no header, or give its row in files.header_row."
            )
    shown = [column.shown for column in columns]
    for column in columns:
        if cell := column.ambiguous:
            column.mark = settled_mark(cell, column.shown, shown, semicolons=layout.has_semicolons)
    notes = [*layout.notes, *rows.notes, *repeats.notes]
    if unlabelled:
        notes.append(f"left out {unlabelled}: no outcome")
    columns.remove(labels)
    return Profile(labels, columns, evolve(options, sheet=layout.grid.sheet), notes)


def _header_problems(
    layout: Layout, columns: Sequence[Column], wanted: Sequence[Wanted]
) -> Sequence[str]:
    """The layout's own words for an absent name quote the row, which may be a patient's."""
    names = [fold_text(column.name) for column in columns]
    known = {*names, *map(fold_text, layout.names)}
    absent = [each.name for each in wanted if fold_text(each.name) not in known]
    if not (layout.has_header and absent):
        return layout.problems
    place = f"row {layout.skip}"
    if layout.grid.sheet is not None:
        place += f" of the sheet {quoted(layout.grid.sheet)} (files.sheet chooses another)"
    nearest = get_close_matches(fold_text(absent[0])[:100], names, n=1)
    hint = f"; did you mean its column {names.index(nearest[0]) + 1}?" if nearest else "."
    return [
        f"no header row names {first_few([*map(quoted, absent)])}. The likeliest is {place}{hint} "
        "Name the columns in files.columns if there is no header."
    ]


def _named_by_cells(outcome: Column, columns: Sequence[Column]) -> bool:
    """Whether the header is a patient's row, in which one cell was taken for the outcome's name."""
    like_cells = [
        column
        for column in columns
        if (column.numeric and readings(column.name))
        or fold_text(column.name) in map(fold_text, column.counts)
    ]
    # One such name is no sign: a column "died" may hold "died" and "survived".
    return outcome in like_cells and (len(like_cells) > 1 or outcome.numeric > 0)
