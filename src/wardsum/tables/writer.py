"""Writing CSV in which no one's text is a spreadsheet formula."""

import csv
import re
from collections.abc import Iterable, Sequence
from io import StringIO

# A spreadsheet may also cut a line at semicolons or tabs, so a cell can start after one.
_FORMULA = re.compile(
    r"(?<![^;\t\n])(?:[^\S\t\n]|[\"\ufeff])*([-+=@\uff0b\uff0d\uff1d\uff20][^;\t\n]*)"
)
_HARMLESS = re.compile(r"[-+](\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?|[-+/]+", re.ASCII)
"""Signed numbers, and grades such as `-` and `++`."""


def inert(text: str) -> str:
    """With an apostrophe before whatever a spreadsheet would evaluate."""
    if "\r" in text:  # the csv module would not quote it
        text = re.sub("\r\n?", "\n", text)
    return _FORMULA.sub(_defused, text)


def _defused(found: re.Match[str]) -> str:
    return found[0] if _HARMLESS.fullmatch(found[1]) else f"'{found[0]}"


def csv_bytes(rows: Iterable[Sequence[str | float]]) -> bytes:
    """UTF-8, with the shortest digits that read back as each float."""
    text = StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode(errors="backslashreplace")
