"""A table as Word's XML, ruled as journals rule them: above, below and under the headings.

`templates/word_table.xml` writes it, since python-docx is slow to fill a table cell by cell.
"""

from collections.abc import Iterable
from itertools import pairwise

from docx.oxml import parse_xml
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Emu

from wardsum.report.pages import render
from wardsum.report.table import Table

CELL_STYLE = "TableText"

_MOST_ROWS_KEPT_TOGETHER = 30
_LETTER_WIDTH = 108
_PADDING = 340
"""These two are in twentieths of a point, which is Word's unit."""
_LONGEST_UNBROKEN = 26
"""In letters. A cell of figures is kept on one line if there is room, but longer text is not."""


def word_table(table: Table, room: int) -> BaseOxmlElement:
    """Return the table's element. `room` is the width of the text, in python-docx's unit."""
    xml = render(
        "word_table.xml",
        table=table,
        style=CELL_STYLE,
        widths=_widths(table, Emu(room).twips),
        is_kept_whole=table.length <= _MOST_ROWS_KEPT_TOGETHER,
    )
    return parse_xml(xml)


def _widths(table: Table, room: int) -> list[int]:
    """Share the room among the columns. First each gets enough for its longest word. Then each
    cell of figures gets enough to stay on one line, and last the headings and labels do."""
    rows = [row for group in table.shown for row in group.rows]
    needs = []
    for at, column in enumerate(zip(table.headings, *rows, strict=True)):
        word = _width(word for text in column for word in text.split())
        figures = max(word, _width(column[1:])) if at else word
        needs.append((0, word, figures, max(figures, _width(column, most=None))))
    for less, more in pairwise(zip(*needs, strict=True)):
        if sum(more) > room:
            share = (room - sum(less)) / (sum(more) - sum(less))
            return [int(low + share * (high - low)) for low, high in zip(less, more, strict=True)]
    whole = room if table.style != "narrow" else max(sum(more), room // 2)
    return [each * whole // sum(more) for each in more]


def _width(texts: Iterable[str], most: int | None = _LONGEST_UNBROKEN) -> int:
    """That of a column in which the first `most` letters of each text fit on one line."""
    return max((len(each[:most]) for each in texts), default=0) * _LETTER_WIDTH + _PADDING
