"""How a site's file is laid out: the scenario's `[files]` keys."""

from collections.abc import Mapping
from typing import Literal

from attrs import field, frozen

from wardsum.models.dictionary import DEFAULT_MISSING


@frozen
class FileOptions:
    columns: tuple[str, ...] | None = None
    """Names for the columns of a file that has no header row."""
    missing: tuple[str, ...] = DEFAULT_MISSING
    sheet: str | None = None
    rename: Mapping[str, str] = field(factory=dict)
    """The file's name for a column, and the dictionary's."""
    encoding: str | None = None
    separator: str | None = None
    """One character. A space stands for any run of spaces."""
    decimal: Literal[".", ","] | None = None
    header_row: int | None = None
    """Counted from 1, as a spreadsheet shows it."""
    skip_rows: tuple[int, ...] = ()
    """Rows that are not patients, such as totals. Counted from 1."""
    positions: Mapping[str, int] = field(factory=dict)
    """Which column, counted from 1, holds a name that the header repeats."""
