"""The parts that a report is made of. `templates/run.html` and `word_file` draw each kind."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from attrs import frozen

from wardsum.report.canvas import Drawing
from wardsum.report.table import Table
from wardsum.runtime.summary import Summary


@frozen(repr=False)
class Plot:
    """A figure of the page. `name` is that of its file."""

    name: str
    caption: str
    drawing: Drawing
    is_key: bool = True
    """Whether a plan's first page shows it too."""

    @property
    def svg(self) -> str:
        return self.drawing.svg

    @property
    def file(self) -> str:
        return f"{self.name}.svg"

    def content(self) -> str:
        return self.svg


@frozen
class Text:
    """Words that are set apart from a plain paragraph. A finding goes with the key tables."""

    style: Literal["heading", "strong", "note", "methods", "finding"]
    text: str


@frozen
class Items:
    """A list of sentences."""

    items: Sequence[str]
    style: Literal["", "steps", "note"] = ""


@frozen
class Pair:
    """A figure and a table, side by side where there is room."""

    figure: Plot
    table: Table


@frozen
class Gallery:
    """Small figures under one caption. Each one's own caption is its heading."""

    caption: str
    figures: Sequence[Plot]


@frozen
class Links:
    """A list of other pages: the text of each link, by its address."""

    texts: Mapping[str, str]


Block = str | Text | Items | Links | Table | Plot | Pair | Gallery | None
"""Text alone is a paragraph. None and empty text are skipped."""


@frozen
class Headline:
    """One of the large figures under the title."""

    title: str
    value: str
    detail: str = ""


@frozen
class Section:
    """A numbered section, with all that it adds to the top of the page and to the methods."""

    title: str
    blocks: Sequence[Block]
    headlines: Sequence[Headline] = ()
    finding: str = ""
    """A sentence to stand under the headlines."""
    cautions: Sequence[str] = ()
    methods: Sequence[str] = ()

    @property
    def key_parts(self) -> Iterator[Table | Text]:
        """Its main results, for the terminal: its key tables and findings, in their order."""
        return (part for part in self.key_parts_and_figures if not isinstance(part, Plot))

    @property
    def key_parts_and_figures(self) -> Iterator[Table | Text | Plot]:
        """The same with its figures, for a plan's first page."""
        for block in self.blocks:
            for part in (block.figure, block.table) if isinstance(block, Pair) else (block,):
                if (isinstance(part, Table | Plot) and part.is_key) or (
                    isinstance(part, Text) and part.style == "finding"
                ):
                    yield part

    @property
    def files(self) -> Iterator[Table | Plot]:
        for block in self.blocks:
            if isinstance(block, Table | Plot):
                yield block
            elif isinstance(block, Pair):
                yield from (block.figure, block.table)
            elif isinstance(block, Gallery):
                yield from block.figures


@frozen
class Report:
    """All that a page says: that of one analysis, or the first page of a plan."""

    title: str
    lead: str
    """The line under the title."""
    cautions: Sequence[str]
    """What a reader must know before anything else."""
    results: Sequence[Section]
    methods: Sequence[Text]
    appendices: Sequence[Section]
    """The sections after the methods. The Word file leaves them out."""
    run: Summary
    """Its release, date and fingerprint are printed at the foot."""
