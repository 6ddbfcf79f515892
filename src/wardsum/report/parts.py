"""The parts that a run's page is made of. `templates/run.html` sets each kind."""

from collections.abc import Iterator, Sequence
from typing import Literal

from attrs import frozen

from wardsum.report.canvas import Drawing
from wardsum.report.table import Table


@frozen(repr=False)
class Plot:
    """A figure of the page. `name` is that of its file."""

    name: str
    caption: str
    drawing: Drawing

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


Block = str | Text | Items | Table | Plot | Pair | Gallery | None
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
        """Its main results, in their order."""
        for block in self.blocks:
            part = block.table if isinstance(block, Pair) else block
            if (isinstance(part, Table) and part.is_key) or (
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
