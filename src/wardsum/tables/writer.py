"""Writing CSV in which no one's text is a spreadsheet formula."""

import re
from collections.abc import Iterable, Sequence

from wardsum.models.data.columns import mapped
from wardsum.text import plain

# A spreadsheet may also cut a line at semicolons or tabs, so a cell can start after one.
_FORMULA = re.compile(
    r"(?<![^;\t\n])(?:[^\S\t\n]|[\"\ufeff])*([-+=@\uff0b\uff0d\uff1d\uff20][^;\t\n]*)"
)
_HARMLESS = re.compile(r"[-+](\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|[-+/]+", re.ASCII)
"""Signed numbers, and grades such as `-` and `++`."""
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""All control codes but tabs and line ends, which a cell may hold. The last two ranges change the
direction of the text after them, and so could make a row's figures read backwards."""
_NEEDS_QUOTES = re.compile('[,"\n]')


def inert(text: str) -> str:
    """With an apostrophe before what a spreadsheet would evaluate, and control codes escaped."""
    if "\r" in text:
        text = re.sub("\r\n?", "\n", text)
    return _FORMULA.sub(_defused, _CONTROL.sub(lambda found: plain(found[0]), text))


def _defused(found: re.Match[str]) -> str:
    return found[0] if _HARMLESS.fullmatch(found[1]) else f"'{found[0]}"


def csv_bytes(rows: Iterable[Sequence[str | float]]) -> bytes:
    """UTF-8, with the shortest digits that read back as each float."""
    return _encoded([_cell(x) if isinstance(x, str) else repr(x) for x in row] for row in rows)


def csv_lines(columns: Sequence[Sequence[str] | Sequence[float]]) -> bytes:
    """The same, from columns that each hold only text or only floats. It is much quicker."""
    texts = [mapped(_cell if isinstance(x[0], str) else repr, x) for x in columns]  # type: ignore[arg-type]
    return _encoded(zip(*texts, strict=True))


def _cell(text: str) -> str:
    text = inert(text)
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def _encoded(rows: Iterable[Iterable[str]]) -> bytes:
    lines = [line or '""' for line in map(",".join, rows)]  # a blank line would be no row
    return "\n".join([*lines, ""]).encode(errors="backslashreplace")
