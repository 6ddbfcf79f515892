"""Numbers as people write them, and which of `.` and `,` is a column's decimal mark."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import filterfalse

from wardsum.models.exact import parse_decimal
from wardsum.tables.grid import StoredNumber

MAX_NUMBER_LENGTH = 200

_TYPOGRAPHY = str.maketrans("\u2212\u00a0\u202f\u2009\u2019", "-   '")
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


class DecimalMarks:
    """Settles cells such as `1,234` by the rest of their column, reading ahead if it must."""

    def __init__(
        self,
        names: Iterable[str],
        ahead: Iterator[Mapping[str, Sequence[str]]],
        *,
        doubt_points: bool,
    ) -> None:
        self.shown: dict[str, set[str]] = {name: set() for name in names}
        self._ahead = ahead
        self._doubt_points = doubt_points

    def settle(self, name: str, cell: str) -> str | None:
        """The decimal mark for a cell that would be a number with either, if it can be told."""
        shown = self.shown[name]
        while not shown and (columns := next(self._ahead, None)):
            for other, marks in self.shown.items():
                if not marks:
                    marks.update(marks_shown(set(columns[other])))
        if shown:
            return next(iter(shown)) if len(shown) == 1 else None
        # `1.234` is the plain way to write a number, so it takes a sign to the contrary to doubt it.
        elsewhere = set().union(*self.shown.values())
        if "," in cell or "," in elsewhere or (self._doubt_points and not elsewhere):
            return None
        return "."
