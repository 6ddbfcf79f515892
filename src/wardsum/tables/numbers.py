"""Numbers as people write them, and which of `.` and `,` is a column's decimal mark."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import filterfalse

from wardsum.models.data.exact import parse_decimal
from wardsum.tables.grid import StoredNumber

MAX_NUMBER_LENGTH = 200

_FULL_WIDTH = {ord(char) + 0xFEE0: char for char in "0123456789+-.,"}
_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '") | _FULL_WIDTH
_GROUPED = {
    # Groups of two come before the last group of three in India: 1,23,456.
    ".": re.compile(r"[+-]?[1-9](\d{0,2}([, '])\d{3}(\2\d{3})*|\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '])\d{3}(\1\d{3})*(,\d*)?"),
}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_SHOWS_NO_MARK = re.compile(r"[^.,]*|\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*")


def read_number(cell: str, mark: str) -> Decimal | None:
    """The cell's value if `mark` is the decimal mark, or None if it is then no number."""
    if isinstance(cell, StoredNumber):
        return parse_decimal(cell)
    text = cell.strip()
    if len(text) > MAX_NUMBER_LENGTH:
        return None
    if not text.isascii():
        text = text.translate(_TYPOGRAPHY)
    if mark == ".":
        value = parse_decimal(text)
    else:
        value = None if "." in text else parse_decimal(text.replace(",", "."))
    if value is None and _GROUPED[mark].fullmatch(text):
        return parse_decimal(text.translate(_TO_PLAIN[mark]))
    return value


def readings(cell: str, marks: str = ".,") -> dict[str, Decimal]:
    """The cell's value under each decimal mark that makes it a number."""
    return {mark: value for mark in marks if (value := read_number(cell, mark)) is not None}


def marks_shown(cells: Iterable[str]) -> Iterator[str]:
    """The decimal mark of each cell that can have only one: `1,5` or `1,234.5`, never `1,234`."""
    for cell in filterfalse(_SHOWS_NO_MARK.fullmatch, cells):
        if len(found := readings(cell)) == 1:
            yield from found


def settled_mark(
    cell: str, in_column: set[str], in_file: Iterable[set[str]], *, semicolons: bool
) -> str | None:
    """The decimal mark for a cell that is a number with either, given the marks shown elsewhere."""
    if in_column:
        return next(iter(in_column)) if len(in_column) == 1 else None
    # `1.234` is a plain number unless the file hints at decimal commas. Semicolons do:
    # spreadsheets write them where the comma is taken.
    elsewhere = set().union(*in_file)
    if "," in cell or "," in elsewhere or (semicolons and not elsewhere):
        return None
    return "."


class DecimalMarks:
    """Settles cells such as `1,234` by the rest of their column, reading ahead if it must."""

    def __init__(
        self,
        names: Iterable[str],
        read_file: Callable[[], Iterable[Mapping[str, Sequence[str]]]],
        *,
        semicolons: bool,
    ) -> None:
        self.shown: dict[str, set[str]] = {name: set() for name in names}
        self._read_file = read_file
        self._semicolons = semicolons
        self._surveys = 0

    def settle(self, name: str, cell: str) -> str | None:
        shown = self.shown[name]
        if not shown and self._surveys < 2:
            self._survey(shown)
        return settled_mark(cell, shown, self.shown.values(), semicolons=self._semicolons)

    def _survey(self, asked: set[str]) -> None:
        """Only the first survey may stop early, so the file is read twice more at most."""
        for columns in self._read_file():
            for name, marks in self.shown.items():
                if not marks:
                    marks.update(marks_shown(set(columns[name])))
            if asked and self._surveys == 0:
                self._surveys = 1
                return
        self._surveys = 2
