"""A report as a Word file, which is the form that journals take.

Its tables are Word's own, so an author can edit them. Its figures are PNG images, which every word
processor can show.
"""

from datetime import UTC, datetime
from io import BytesIO
from itertools import count
from typing import Any, assert_never

from attrs import evolve
from docx import Document
from docx.enum.section import WD_SECTION
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Emu, Mm, Pt
from docx.text.paragraph import Paragraph

from wardsum.report.pages import showable
from wardsum.report.parts import Block, Gallery, Items, Links, Pair, Plot, Report, Section, Text
from wardsum.report.table import Table
from wardsum.report.word_table import CELL_STYLE, word_table
from wardsum.text import counted

_PAGE_WIDTH, _PAGE_HEIGHT, _MARGIN = Mm(210), Mm(297), Mm(22)
_TEXT_WIDTH = _PAGE_WIDTH - 2 * _MARGIN
_TALLEST_FIGURE = Mm(215)
_FIGURE_SCALE = 0.85
"""It makes a figure's text about as large as a table's."""
_COLUMN_GAP = Mm(8)
_LONGEST_PROPERTY = 255
_FONT = "Calibri"
_STYLES = {
    # The size of the text, and the space before and after a paragraph, in points.
    "Normal": (11, 0, 8),
    "Title": (20, 0, 6),
    "Subtitle": (12, 0, 12),
    "Heading 1": (14, 18, 6),
    "Heading 2": (11, 10, 3),
    "Caption": (9.5, 10, 6),
    CELL_STYLE: (9.5, 1.5, 1.5),
}


def word_file(report: Report) -> bytes:
    """Return the results and the methods of a report as a .docx file."""
    writer = _Writer(report.title)
    writer.paragraph(report.title, "Title")
    writer.paragraph(report.lead, "Subtitle")
    for caution in report.cautions:
        writer.add(Text("strong", caution))
    for section in [*report.results, Section("Methods", report.methods)]:
        writer.paragraph(section.title, "Heading 1")
        for at, block in enumerate(filter(None, section.blocks)):
            writer.add(block)
            if not at and isinstance(block, str):  # an introduction stays with what follows it
                writer.keep_with_next()
    return writer.content()


class _Writer:
    """An A4 document, to whose end blocks are added."""

    def __init__(self, title: str) -> None:
        self._document = Document()
        self._numbers = {"Table": count(1), "Figure": count(1)}
        self._set_styles()
        properties = self._document.core_properties
        properties.title = showable(title)[:_LONGEST_PROPERTY]
        properties.author = "wardsum"
        properties.comments = ""
        properties.created = properties.modified = datetime.now(UTC)
        page = self._document.sections[0]
        page.page_width, page.page_height = _PAGE_WIDTH, _PAGE_HEIGHT
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = _MARGIN
        footer = page.footer.paragraphs[0]
        footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
        _add_field(footer, "PAGE", "1")

    def content(self) -> bytes:
        file = BytesIO()
        self._document.save(file)
        return file.getvalue()

    def paragraph(self, text: str, style: str | None = None) -> Paragraph:
        return self._document.add_paragraph(showable(text), style)

    def keep_with_next(self) -> None:
        """Let no page end after the last paragraph."""
        self._document.paragraphs[-1].paragraph_format.keep_with_next = True

    def add(self, block: Block) -> None:
        match block:
            case None | "" | Links():
                pass
            case str():
                self.paragraph(block)
            case Text(style="heading"):
                self.paragraph(block.text, "Heading 2")
            case Text():
                self.paragraph("").add_run(showable(block.text)).bold = block.style == "strong"
            case Items():
                for item in block.items:
                    self.paragraph(item, "List Number" if block.style == "steps" else "List Bullet")
            case Table():
                self._table(block)
            case Plot():
                self._picture(block)
                self._caption("Figure", block.caption)
            case Pair():
                self.add(block.figure)
                self.add(block.table)
            case Gallery():
                self._caption("Figure", block.caption)
                self._start_columns(3)
                for each in block.figures:
                    self.paragraph(each.caption, CELL_STYLE).paragraph_format.keep_with_next = True
                    self._picture(each).paragraph_format.keep_with_next = False
                self._start_columns(1)
            case _:
                assert_never(block)

    def _table(self, table: Table) -> None:
        """A tiled table is long and narrow, so it runs down several columns of the page."""
        self._caption("Table", table.caption).paragraph_format.keep_with_next = True
        columns = 1 if not table.tiled else 3 if table.style == "even" else 2
        width = (_TEXT_WIDTH - _COLUMN_GAP * (columns - 1)) // columns
        if table.tiled:
            self._start_columns(columns)
        # The paragraph that follows a table keeps it apart from whatever comes next.
        for part in _tiles(table):
            self.paragraph("", CELL_STYLE)._p.addprevious(word_table(part, width))
        if table.tiled:
            self._start_columns(1)
        if table.rows_left_out:
            rows = counted(table.rows_left_out, "row")
            self.paragraph(f"The last {rows} did not fit here. {table.file} has them all.")

    def _picture(self, plot: Plot) -> Paragraph:
        paragraph = self.paragraph("")
        paragraph.paragraph_format.keep_with_next = True
        if image := plot.drawing.png:
            shape = paragraph.add_run().add_picture(BytesIO(image))
            scale = min(_FIGURE_SCALE, _TEXT_WIDTH / shape.width, _TALLEST_FIGURE / shape.height)
            shape.width, shape.height = (Emu(int(x * scale)) for x in (shape.width, shape.height))
            shape._inline.docPr.set("descr", showable(plot.caption))
        return paragraph

    def _caption(self, kind: str, text: str) -> Paragraph:
        """Its number is a field, so Word can number it again when an author deletes another."""
        paragraph = self.paragraph("", "Caption")
        paragraph.add_run(f"{kind} ").bold = True
        _add_field(paragraph, f"SEQ {kind} \\* ARABIC", str(next(self._numbers[kind])), bold=True)
        paragraph.add_run(". ").bold = True
        paragraph.add_run(showable(text))
        return paragraph

    def _start_columns(self, columns: int) -> None:
        layout = self._document.add_section(WD_SECTION.CONTINUOUS)._sectPr.find(qn("w:cols"))
        layout.set(qn("w:num"), str(columns))
        layout.set(qn("w:space"), str(_COLUMN_GAP.twips))

    def _set_styles(self) -> None:
        """Plain black text in one font, in place of the colours of python-docx's template."""
        styles = self._document.styles
        styles.add_style(CELL_STYLE, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
        for name, (size, before, after) in _STYLES.items():
            style: Any = styles[name]
            for own in style.element.xpath("w:rPr | w:pPr/w:pBdr"):
                own.getparent().remove(own)
            style.font.name, style.font.size = _FONT, Pt(size)
            style.font.bold = name.startswith(("Title", "Heading"))
            layout = style.paragraph_format
            layout.space_before, layout.space_after, layout.line_spacing = Pt(before), Pt(after), 1


def _tiles(table: Table) -> list[Table]:
    """Make a table of each titled tile, so that the end of a column does not cut one in two."""
    if table.tiled and all(group.title for group in table.groups):
        return [evolve(table, groups=[group]) for group in table.shown]
    return [table]


def _add_field(paragraph: Paragraph, instruction: str, text: str, *, bold: bool = False) -> None:
    """Add text that the word processor works out, such as a page's number."""
    run = paragraph.add_run(text)
    run.bold = bold
    field = OxmlElement("w:fldSimple", {qn("w:instr"): instruction})
    run.element.addprevious(field)
    field.append(run.element)
