"""What one column of a file holds, for drafting a dictionary when there is none yet.

A draft is shared with every party, and a cell that few patients have can name one of them. So
`Values` gives rare cells only as row numbers, for the terminal,
and no note or error from here quotes a cell.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import Context, Decimal
from functools import lru_cache
from heapq import nlargest, nsmallest
from itertools import compress

from attrs import frozen

from wardsum.models.data.columns import counted, mapped
from wardsum.models.data.dictionary import is_padded, match_key
from wardsum.models.data.recipe import DEFAULT_MIN_CELL
from wardsum.tables.numbers import readings
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import first_few

FEW = DEFAULT_MIN_CELL
"""A value is rare if fewer rows than this have it."""

_COUNTED_CELLS = 1_000
_FIRST_CELLS = 20
"""So many show whether a column is a fine measurement."""
_END_VALUES = 25
_LISTED_ROWS = 20
_LONGEST_NUMERAL = 18
_THREE_DIGITS = Context(prec=3)
_shared_decimal = lru_cache(maxsize=2**14)(Decimal)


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
        self.missing: set[str] = set()
        """The spellings of "no value" that it holds."""
        self.numeric = 0
        self.whole = True
        self.counts: Counter[str] = Counter()
        """The first thousand distinct cells, less most of a fine measurement's."""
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
        self._ends: dict[str, Counter[Decimal]] = {mark: Counter() for mark in self._marks}
        self._rough: dict[str, Counter[Decimal]] = {mark: Counter() for mark in self._marks}

    @property
    def span(self) -> tuple[Decimal, Decimal]:
        """The least and the greatest of its numbers."""
        ends = self.ends
        return ends[0][0], ends[-1][0]

    @property
    def ends(self) -> list[tuple[Decimal, int]]:
        """Its lowest few numbers and its highest few, exactly, with how many have each."""
        return _outermost(self._ends[self.mark or "."])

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
        counts = dict(zip(*next(counted([cells])), strict=True))
        rare = self._add_cells({cell: counts.pop(cell) for cell in list(counts)[:_FIRST_CELLS]})
        self._take_plain_numbers(counts)
        if rare := rare | self._add_cells(counts):
            is_rare = mapped(rare.__contains__, cells)
            for row, cell in compress(zip(rows, cells, strict=True), is_rare):
                self._rows[cell].append(row)

    def _add_cells(self, counts: Mapping[str, int]) -> set[str]:
        """Returns those that are still rare."""
        rare = set()
        for cell, count in counts.items():
            if self.is_missing(cell):
                self.empty += 0 if cell.strip() else count
                self.missing.add(cell.strip())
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
        return rare

    def _plain_pattern(self) -> str | None:
        """That of the numbers which have one reading, and need not be counted as levels."""
        is_given = len(self._marks) == 1
        has_points = self._marks == "." if is_given else self.shown == {"."}
        decimals = r"\.\d+" if is_given or self.ambiguous else r"\.(\d\d?|\d{4,})"
        if len(self.counts) == _COUNTED_CELLS:
            return rf"\d+({decimals})?" if has_points else r"\d+"
        is_measured = has_points and not self.whole and 2 * self.numeric > self.known
        return rf"\d+{decimals}" if is_measured else None

    def _take_plain_numbers(self, counts: dict[str, int]) -> None:
        """Add those in bulk, and remove them. A fine measurement has very many."""
        if not (counts and (pattern := self._plain_pattern())):
            return
        is_plain = re.compile(rf"(?!.{{16}}) ?-?{pattern}", re.ASCII).fullmatch
        missing = {float(each) for each in self._missing if isinstance(each, Decimal)}
        plain = {x: float(x) for x in filter(is_plain, counts) if x not in self.counts}
        # A code such as -999.0 is told by how often it comes.
        is_full = len(self.counts) == _COUNTED_CELLS
        plain = {k: x for k, x in plain.items() if x not in missing and (is_full or x % 1)}
        if not plain:
            return
        ends: Counter[Decimal] = Counter()
        different = set(plain.values())
        outermost = {*nsmallest(_END_VALUES, different), *nlargest(_END_VALUES, different)}
        for cell in compress(plain, map(outermost.__contains__, plain.values())):
            ends[Decimal(cell)] += counts[cell]
        rough: Counter[Decimal] = Counter()
        for cell, value in plain.items():
            rough[_shared_decimal(f"{value:.3g}")] += counts.pop(cell)
        self.known += rough.total()
        self.numeric += rough.total()
        self.whole = self.whole and all(map(float.is_integer, plain.values()))
        for mark in self._marks:
            self._add_ends(mark, ends)
            self._rough[mark].update(rough)

    def _add_ends(self, mark: str, counts: Mapping[Decimal, int]) -> None:
        ends = self._ends[mark]
        ends.update(counts)
        if len(ends) > 4 * _END_VALUES:
            self._ends[mark] = Counter(dict(_outermost(ends)))

    def _add_number(self, cell: str, found: dict[str, Decimal], count: int) -> None:
        values = [*found.values()]
        if values[0] != values[-1]:
            self.ambiguous = self.ambiguous or cell
        elif len(found) < len(self._marks):
            self.shown.update(found)
        self.whole = self.whole and all(value == value.to_integral_value() for value in values)
        for mark in self._marks:
            value = found.get(mark, values[0])
            self._add_ends(mark, {value: count})
            self._rough[mark][_THREE_DIGITS.plus(value)] += count


def _outermost(counts: Mapping[Decimal, int]) -> list[tuple[Decimal, int]]:
    in_order = sorted(counts.items())
    del in_order[_END_VALUES:-_END_VALUES]
    return in_order


def _count(counts: Counter[str], cell: str, count: int) -> None:
    if cell in counts or len(counts) < _COUNTED_CELLS:
        counts[cell] += count


def _reading_order(level: str | Decimal) -> tuple[bool, Decimal | str]:
    """Digits within text go by their value, so that 25-50 comes before 100-125."""
    if isinstance(level, Decimal):
        return False, level
    return True, re.sub(r"\d+", lambda digits: digits[0].zfill(_LONGEST_NUMERAL), level)
