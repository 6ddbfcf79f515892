"""Reading many plain numbers at once, exactly, with numpy.

A plain number has at most a leading space, a minus sign, one decimal mark and 18 digits that count.
Whatever else a cell holds is left to `cells`, which also judges every doubtful case.
"""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from wardsum.tables.arrow import TextCells
from wardsum.tables.grid import StoredNumber

_DIGITS = 18
_WIDEST = 24
_POWERS = 10 ** np.arange(_DIGITS + 1, dtype=np.int64)
_LARGEST = np.iinfo(np.int64).max


def scale_plain(
    cells: Sequence[str], mark: str | None, factor: Decimal, decimals: int, *, settled: bool
) -> tuple[Any, Any]:
    """Each cell times `factor` and 10^decimals, rounded half-even, and whether it was plain.

    With no `mark`, typed cells are plain only if they are whole. Those such as `1.234` are plain
    only once the mark is `settled`.
    """
    digits, places, negative, plain = _split(cells, mark, settled=settled)
    _, factor_digits, exponent = factor.as_tuple()
    multiple = int(Decimal((0, factor_digits, 0)))
    if multiple > _LARGEST:
        return digits, np.zeros_like(plain)
    shift = decimals + int(exponent) - places
    up = _POWERS[shift.clip(0, _DIGITS)]
    plain &= (abs(shift) <= _DIGITS) & (digits <= _LARGEST // multiple // up)
    values = digits * multiple * up
    if (shift < 0).any():
        down = _POWERS[(-shift).clip(0, _DIGITS)]
        values, rest = np.divmod(values, down)
        values += 2 * rest + values % 2 > down
    return np.where(negative != (factor < 0), -values, values), plain


def _split(cells: Sequence[str], mark: str | None, *, settled: bool) -> tuple[Any, Any, Any, Any]:
    """Each cell's digits as one integer, its decimal places, its sign, and whether it is plain."""
    text, lengths = _characters(cells)
    is_typed, is_stored = _kinds(cells)
    is_mark = is_stored & (text == ord("."))
    if mark:
        is_mark |= is_typed & (text == ord(mark))
    is_digit = text - ord("0") < 10
    indented = text[0] == ord(" ")
    negative = np.where(indented, text[1], text[0]) == ord("-")
    figures = is_digit.sum(axis=0, dtype=np.uint8)
    marks = is_mark.sum(axis=0, dtype=np.uint8)
    plain = (is_typed | is_stored) & (figures > 0) & (marks <= 1)
    plain &= figures + marks + indented + negative == lengths

    digits = np.zeros(len(cells), np.int64)
    places = np.zeros(len(cells), np.uint8)
    is_fraction = np.zeros(len(cells), bool)
    for place, characters in enumerate(text):
        if place >= _DIGITS:
            plain &= ~is_digit[place] | (digits < _POWERS[_DIGITS - 1])
        digits *= is_digit[place] * np.uint8(9) + np.uint8(1)  # by ten at a digit, and else by one
        digits += (characters - ord("0")) * is_digit[place]
        places += is_fraction & is_digit[place]
        is_fraction |= is_mark[place]
    if not settled:
        plain &= is_stored | (places != 3) | (figures > 6)
    return digits, places.astype(np.int64), negative, plain


def _characters(cells: Sequence[str]) -> tuple[Any, Any]:
    """The cells' first characters, and their lengths. Only those of ASCII are told apart.

    There is a row for each place in the text, so that each later step works on all the cells. A
    cell has zeros past its end.
    """
    if isinstance(cells, TextCells):
        data, offsets = cells.utf8()
        lengths = np.diff(offsets)
        places = np.arange(_width(lengths))[:, None]
        return data.take(offsets[:-1] + places, mode="clip") * (places < lengths), lengths
    cells = list(cells)
    lengths = np.fromiter(map(len, cells), np.int64, len(cells))
    code_points = np.array(cells, f"U{_width(lengths)}").view(np.uint32).reshape(len(cells), -1)
    return code_points.clip(None, 255).astype(np.uint8).T.copy(), lengths


def _width(lengths: Any) -> int:
    return int(lengths.max().clip(2, _WIDEST))


def _kinds(cells: Sequence[str]) -> tuple[Any, Any]:
    """Which cells were typed, and which were stored as numbers. A label is neither."""
    if isinstance(cells, TextCells) or {*map(type, cells)} == {str}:
        return np.True_, np.False_
    kinds = np.fromiter(map(type, cells), object, len(cells))
    return np.equal(kinds, np.array(str)), np.equal(kinds, np.array(StoredNumber))
