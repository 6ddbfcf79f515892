"""A file or a frame, opened for passes over its patients' rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve

from wardsum.tables.cells import Cells, forget_excess
from wardsum.tables.column_names import Wanted
from wardsum.tables.frame import Frame
from wardsum.tables.layout import Layout, find_layout
from wardsum.tables.number_cells import NumberCells
from wardsum.tables.numbers import DecimalMarks
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Problems, first_few, quoted
from wardsum.tables.repeats import likely_id
from wardsum.tables.rows import Block, Rows

_BATCH_ROWS = 4_000

Piece = list[Sequence[Any]]
"""Some rows, by column."""


class Source:
    """What the passes over one file share: its layout, its parsers and its decimal marks."""

    def __init__(
        self,
        origin: Path | Frame,
        options: FileOptions,
        parsers: Sequence[Cells],
        wanted: Sequence[Wanted],
        optional: Sequence[str] = (),
        *,
        finds_id: bool = False,
    ) -> None:
        if isinstance(origin, Frame):
            # These keys describe a file's layout: its row numbers are not those of rows in memory.
            options = evolve(options, columns=None, header_row=None, skip_rows=(), positions={})
        self._origin, self._options, self._parsers, self._wanted = origin, options, parsers, wanted
        self._version = _version(origin)
        whole = find_layout(origin, wanted, options, optional)
        self.likely_id: tuple[str, ...] = ()
        """A column that is named like the patients' identifier, if the study names none."""
        finds_id = finds_id and not (options.id or options.patient)
        if whole and finds_id and (column := likely_id(whole, options.identifiers)):
            name, position = column
            self.likely_id = (name,)
            whole = evolve(whole, positions={**whole.positions, name: position})
        self.layout = whole and whole.narrowed()
        self.numbers = [each for each in parsers if isinstance(each, NumberCells)]
        self.notes: list[str] = []
        self.skipped = 0
        """The rows that `files.skip_rows` left out. It and the notes are set by each full pass."""
        if layout := self.layout:
            found = [each.name for each in self.numbers if each.name in layout.positions]
            self._marks = DecimalMarks(
                found, partial(self._read_ahead, layout), semicolons=layout.has_semicolons
            )
            for each in self.numbers:
                each.marks = self._marks

    def blocks(self, problems: Problems, **keep: bool) -> Iterator[Block]:
        if self.layout is None:
            self.notes = ["the file is empty"] if isinstance(self._origin, Path) else []
            return
        for problem in self.layout.problems:
            problems.add(problem)
        if not self.layout.positions:
            return
        rows = Rows(self.layout, self._wanted, self._options, problems, **keep)
        for block in rows:
            yield block
            forget_excess(self._parsers)
        if _version(self._origin) != self._version:
            problems.add("it changed while it was being read. Try again.")
        for each in self.numbers:
            each.check_marks(problems)
        self.notes = [*self.layout.notes, *rows.notes]
        self.skipped = rows.skipped.count
        if commas := [quoted(name) for name, marks in self._marks.shown.items() if "," in marks]:
            self.notes.append(f"read a comma as the decimal mark in {first_few(commas)}")

    def cells(self, block: Block, name: str | None) -> Sequence[str] | None:
        at = self.layout.positions.get(name) if self.layout and name else None
        return None if at is None else block.columns[at]

    def _read_ahead(self, layout: Layout) -> Iterator[Mapping[str, Sequence[str]]]:
        for block in Rows(layout, self._wanted, self._options, Problems()):
            yield {name: block.columns[at] for name, at in layout.positions.items()}


def gathered(pieces: Iterable[Piece], cells: int) -> Iterator[Piece]:
    """Small pieces are joined, since callers do better with more rows at once."""
    batch: list[list[Any]] = []
    for piece in pieces:
        if not batch and (len(piece[0]) >= _BATCH_ROWS or len(piece[0]) * len(piece) >= cells):
            yield piece
            continue
        batch = batch or [[] for _ in piece]
        for column, values in zip(batch, piece, strict=True):
            column += values
        if len(batch[0]) >= _BATCH_ROWS or len(batch[0]) * len(batch) >= cells:
            yield [*batch]
            batch = []
    if batch:
        yield [*batch]


def _version(origin: Path | Frame) -> tuple[int, int] | None:
    if isinstance(origin, Frame):
        return None
    status = origin.stat()
    return status.st_size, status.st_mtime_ns
