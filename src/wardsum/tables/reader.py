"""A site's data file as a table of integers, and a file of patients to score.

Rows in memory take the same path as a file's, and so pass the same checks.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

from attrs import frozen

from wardsum.models.dictionary import Dictionary, Feature, Number, Outcome, fold_text
from wardsum.models.records import Records, Value
from wardsum.tables.cells import Cells, LevelCells, NumberCells, forget_excess
from wardsum.tables.frame import Frame
from wardsum.tables.layout import Layout, Wanted, find_layout, frame_layout
from wardsum.tables.numbers import DecimalMarks
from wardsum.tables.options import FileOptions
from wardsum.tables.problems import Cause, Problems, RowTally, first_few, quoted, reporting
from wardsum.tables.rows import Block, Rows
from wardsum.text import plain

_BATCH_ROWS = 4_000
_BATCH_CELLS = 1_000_000
_SCORED_CELLS = 100_000
"""Fewer, since scoring holds a float for each cell and class."""

_Columns = list[list[Any]]


@frozen
class FileSummary:
    rows_read: int
    """Every patient's row, with or without an outcome."""
    rows_without_outcome: int
    missing: Mapping[str, int]
    """For each feature, how many of the rows with an outcome lack it."""
    notes: tuple[str, ...]
    """What was skipped or assumed. A note quotes no cell."""


@frozen(repr=False)
class PredictionBatch:
    size: int
    columns: Sequence[Sequence[Value]]
    kept: Sequence[Sequence[str]]


class _Source:
    """What the passes over one file share: its layout, its parsers and its decimal marks."""

    def __init__(
        self,
        origin: Path | Frame,
        options: FileOptions,
        parsers: Sequence[Cells],
        wanted: Sequence[Wanted],
        optional: str | None = None,
    ) -> None:
        self._origin, self._options, self._parsers, self._wanted = origin, options, parsers, wanted
        self._version = _version(origin)
        if isinstance(origin, Frame):
            self.layout = frame_layout(origin, wanted, options)
        else:
            self.layout = find_layout(origin, wanted, options, optional)
        self.numbers = [each for each in parsers if isinstance(each, NumberCells)]
        self.notes: list[str] = []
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
        if commas := [quoted(name) for name, marks in self._marks.shown.items() if "," in marks]:
            self.notes.append(f"read a comma as the decimal mark in {first_few(commas)}")

    def cells(self, block: Block, name: str) -> Sequence[str] | None:
        at = self.layout.positions.get(name) if self.layout else None
        return None if at is None else block.columns[at]

    def _read_ahead(self, layout: Layout) -> Iterator[Mapping[str, Sequence[str]]]:
        for block in Rows(layout, self._wanted, self._options, Problems()):
            yield {name: block.columns[at] for name, at in layout.positions.items()}


class DataFile:
    """A site's rows, as a `Table`. A pass raises DataError at its end if anything is wrong."""

    summary: FileSummary
    """Set by each full pass."""
    keeps_cells = False
    """Whether the records are to carry their cells as text too."""

    def __init__(self, origin: Path | Frame, dictionary: Dictionary, options: FileOptions) -> None:
        self._origin = origin
        self._options = options
        self._outcome = _outcome_cells(dictionary.outcome, options)
        self._features = [_feature_cells(each, options) for each in dictionary.features]
        self._source: _Source | None = None

    def __iter__(self) -> Iterator[Records]:
        count = len(self._features)
        for labels, *columns in _gathered(self._pieces(), _BATCH_CELLS):
            yield Records(labels, columns[:count], columns[count:])

    def _pieces(self) -> Iterator[_Columns]:
        read, unlabelled = 0, RowTally()
        missing = {each.name: 0 for each in self._features}
        with reporting(self._origin) as problems:
            source = self._source = self._source or self._open()
            for block in source.blocks(problems):
                read += len(block.rows)
                labels, block = self._labelled(source, block, unlabelled, problems)
                columns = []
                for parser in self._features:
                    if (cells := source.cells(block, parser.name)) is not None:
                        columns.append(parser.read(cells, block.rows, problems))
                        missing[parser.name] += columns[-1].count(None) if parser.has_missing else 0
                if labels and not problems:
                    kept = [self._outcome, *self._features] if self.keeps_cells else []
                    yield [
                        labels,
                        *columns,
                        *(list(source.cells(block, x.name) or ()) for x in kept),
                    ]
            for each in source.numbers:
                each.check_rounding(problems)
        notes = [f"left out {unlabelled}: no outcome"] if unlabelled else []
        self.summary = FileSummary(read, unlabelled.count, missing, (*source.notes, *notes))

    def _open(self) -> _Source:
        parsers = [self._outcome, *self._features]
        wanted = [_wanted(each, strict=each is self._outcome) for each in parsers]
        return _Source(self._origin, self._options, parsers, wanted)

    def _labelled(
        self, source: _Source, block: Block, unlabelled: RowTally, problems: Problems
    ) -> tuple[list[Value], Block]:
        """The rows that have an outcome. A faulty one counts, so that its row is checked too."""
        cells = source.cells(block, self._outcome.name)
        if cells is None:
            return [], block
        labels = self._outcome.read(cells, block.rows, problems)
        if not self._outcome.has_missing or None not in labels:
            return labels, block
        absent = {cell for cell in set(cells) if self._outcome.parse(cell) is None}
        unlabelled.add(compress(block.rows, map(absent.__contains__, cells)))
        keep = [cell not in absent for cell in cells]
        columns = [list(compress(column, keep)) for column in block.columns]
        return list(compress(labels, keep)), Block(list(compress(block.rows, keep)), columns)


class PredictionFile:
    """Patients to score: one entry for every data row, in order, whatever its outcome."""

    notes: tuple[str, ...] = ()
    """Set by each full pass. Unlike a `FileSummary`'s notes, these may quote cells."""

    def __init__(
        self,
        origin: Path | Frame,
        dictionary: Dictionary,
        options: FileOptions,
        keep: Sequence[str] = (),
    ) -> None:
        self._origin = origin
        self._options = options
        self._outcome = dictionary.outcome.column
        features = {fold_text(each.name): each.name for each in dictionary.features}
        self._keep = [features.get(fold_text(name), name) for name in keep]
        self._features = [
            _feature_cells(each, options, scoring=True) for each in dictionary.features
        ]
        self._source: _Source | None = None

    def __iter__(self) -> Iterator[PredictionBatch]:
        count = len(self._features)
        for columns in _gathered(self._pieces(), _SCORED_CELLS):
            yield PredictionBatch(len(columns[0]), columns[:count], columns[count:])

    def _pieces(self) -> Iterator[_Columns]:
        undeclared = Problems()
        with reporting(self._origin) as problems:
            source = self._source = self._source or self._open()
            # A patient's row can be all blank only if the file holds nothing but features.
            bare = bool(source.layout and len(source.layout.names) == len(self._features))
            in_memory = isinstance(self._origin, Frame)
            for block in source.blocks(problems, keep_blank=bare, keep_all=in_memory):
                columns: _Columns = [
                    each.read(cells, block.rows, undeclared if _is_level(each) else problems)
                    for each in self._features
                    if (cells := source.cells(block, each.name)) is not None
                ]
                if not problems:
                    kept = [
                        [*map(str.strip, source.cells(block, name) or ())] for name in self._keep
                    ]
                    yield columns + kept
        self.notes = (*source.notes, *undeclared.lines())

    def _open(self) -> _Source:
        wanted = {name: Wanted(name) for name in self._keep}
        wanted |= {each.name: _wanted(each) for each in self._features}
        return _Source(
            self._origin, self._options, self._features, [*wanted.values()], self._outcome
        )


def _gathered(pieces: Iterable[_Columns], cells: int) -> Iterator[_Columns]:
    """A file is parsed in pieces that fit the processor's cache; callers do better with more."""
    batch: _Columns = []
    for piece in pieces:
        batch = batch or [[] for _ in piece]
        for column, values in zip(batch, piece, strict=True):
            column += values
        if len(batch[0]) >= _BATCH_ROWS or len(batch[0]) * len(batch) >= cells:
            yield batch
            batch = []
    if batch:
        yield batch


def _is_level(parser: Cells) -> bool:
    return isinstance(parser, LevelCells)


def _wanted(parser: Cells, *, strict: bool = False) -> Wanted:
    return Wanted(parser.name, parser.recognises, strict or not _is_level(parser))


def _feature_cells(feature: Feature, options: FileOptions, *, scoring: bool = False) -> Cells:
    if isinstance(feature, Number):
        return NumberCells(feature, options, scoring=scoring)
    key = f"features.{plain(feature.name)}"
    names = first_few([quoted(level.name) for level in feature.levels], most=10)
    fix = f"Correct it, or add it to {key}.levels ({names}) or to {key}.missing."
    cause = Cause("not a declared level", "It was scored as a missing value." if scoring else fix)
    return LevelCells(feature.name, feature.levels, feature.missing, options, cause)


def _outcome_cells(outcome: Outcome, options: FileOptions) -> Cells:
    cause = Cause(
        "not a declared class",
        f"Correct it, or add it to outcome.classes ({first_few([*map(quoted, outcome.names)])}) or "
        "to outcome.missing. A totals row belongs in files.skip_rows.",
    )
    return LevelCells(outcome.column, outcome.classes, outcome.missing, options, cause)


def _version(origin: Path | Frame) -> tuple[int, int] | None:
    if isinstance(origin, Frame):
        return None
    status = origin.stat()
    return status.st_size, status.st_mtime_ns
