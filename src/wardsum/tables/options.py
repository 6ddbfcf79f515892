"""How a site's file is laid out: the scenario's `[files]` keys."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Literal

from attrs import field, frozen

from wardsum.models.data.dictionary import DEFAULT_MISSING


@frozen
class Split:
    """How the rows of one file fall into several sites."""

    entry: str
    """The name of the file's table under `[parties]`."""
    column: str
    values: tuple[str, ...] = ()
    """Each site's value in that column."""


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
    recode: Mapping[str, Mapping[str, str]] = field(factory=dict)
    """By the dictionary's name for a column: what to read in place of a cell."""
    scale: Mapping[str, Fraction] = field(factory=dict)
    labelled: Mapping[str, str] = field(factory=dict)
    """By the dictionary's name for a column: whether to read its "labels" or its "codes"."""
    id: tuple[str, ...] = ()
    """The columns that together identify a patient."""
    repeats: Literal["first", "last"] | None = None
    patient: str | None = None
    """The study's column of that name. It is one of `identifiers`."""
    identifiers: tuple[str, ...] = ()
    """The columns that name each row's patient or group. Those of groups come first."""
    other_classes: Literal["refuse", "skip"] = "refuse"
    """What becomes of a row whose outcome is not a declared class."""
    without_time: Literal["refuse", "skip"] = "refuse"
    """What becomes of a row that says how its follow-up ended, but not when."""
    split: Split | None = None
    site: str | None = None
    """Whose file it is, if the study has several. Advice then names that party's own keys."""

    def key(self, name: str) -> str:
        return f"parties.{self.site}.{name}" if self.site else f"files.{name}"
