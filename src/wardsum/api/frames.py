"""The report's tables as pandas data frames."""

import re
from collections.abc import Iterable, Iterator, Sequence
from json import loads
from math import nan
from typing import TYPE_CHECKING

from wardsum.errors import InputError
from wardsum.report.parts import Section
from wardsum.report.table import Entry, Table

if TYPE_CHECKING:
    from pandas import DataFrame

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def frames_of(sections: Iterable[Section]) -> dict[str, "DataFrame"]:
    """Return every table of some sections of a page, by its name."""
    parts = (part for section in sections for part in section.files)
    return {part.name: frame_of(part) for part in parts if isinstance(part, Table)}


def frame_of(table: Table) -> "DataFrame":
    """Return a table with the columns of its CSV file. An empty cell is a missing value."""
    try:
        import pandas
    except ImportError:
        raise InputError("a result's tables are data frames, so run: pip install pandas") from None

    columns = [
        pandas.Series(entries, name=heading)
        for column in table.columns()
        for heading, entries in _columns(*column)
    ]
    return pandas.concat(columns, axis=1) if columns else pandas.DataFrame()


def _columns(heading: str, cells: Sequence[Entry]) -> Iterator[tuple[str, Sequence[Entry]]]:
    """Yield a column that holds only numbers or only text.

    Words among numbers, such as "not reached", go to a second column, so that the first can be
    calculated with.
    """
    words = [str(cell) if isinstance(cell, str) and cell else None for cell in cells]
    if _are_numbers(set(filter(None, words))):  # some come as text, such as a card's points
        numbers = (loads(word) if word else cell for word, cell in zip(words, cells, strict=True))
        yield heading, [nan if number == "" else number for number in numbers]
    elif all(isinstance(cell, str) for cell in cells):
        yield heading, words
    else:
        yield heading, [nan if isinstance(cell, str) else cell for cell in cells]
        yield f"{heading}: note", words


def _are_numbers(words: set[str]) -> bool:
    """Codes such as "007" are not, and nor are "250.1" and "250.10" if both are there."""
    return all(map(_NUMBER.fullmatch, words)) and len(set(map(float, words))) == len(words)
