"""A table as Word's XML, ruled as journals rule them: above, below and under the headings.

`templates/word_table.xml` writes it, since python-docx is slow to fill a table cell by cell.
"""

from docx.oxml import parse_xml
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Emu

from wardsum.report.pages import render
from wardsum.report.table import Table

CELL_STYLE = "TableText"

_MOST_ROWS_KEPT_TOGETHER = 30
_LETTER_WIDTH = 96
_PADDING = 260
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
    """Give each column what its cells need. What is left goes to those whose text must wrap."""
    rows = [row for group in table.shown for row in group.rows]
    least, most = [], []
    for at, column in enumerate(zip(table.headings, *rows, strict=True)):
        # Headings and the rows' labels can break between their words.
        words = [word for text in (column[:1] if at else column) for word in text.split()]
        unbroken = max(map(len, [*words, *(column[1:] if at else ())]), default=0)
        least.append(min(unbroken, _LONGEST_UNBROKEN) * _LETTER_WIDTH + _PADDING)
        most.append(max(map(len, column)) * _LETTER_WIDTH + _PADDING)
    if sum(least) >= room:
        return [each * room // sum(least) for each in least]
    if sum(most) <= room:
        whole = room if table.style != "narrow" else max(sum(most), room // 2)
        return [each * whole // sum(most) for each in most]
    share = (room - sum(least)) / (sum(most) - sum(least))
    return [int(low + share * (high - low)) for low, high in zip(least, most, strict=True)]
