"""A site's data file as a table of integers, and a file of patients to score.

Rows in memory take the same path as a file's, and so pass the same checks.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

from attrs import frozen

from wardsum.models.columns import distinct, mapped
from wardsum.models.dictionary import Dictionary, Feature, Number, Outcome, fold_text
from wardsum.models.records import Records, Value
from wardsum.tables.cells import Cells, LevelCells, NumberCells, forget_excess
from wardsum.tables.frame import Frame
from wardsum.tables.layout import Layout, Wanted, find_layout, frame_layout
from wardsum.tables.numbers import DecimalMarks
from wardsum.tables.options import FileOptions
from wardsum.tables.plausibility import Outliers, SiteCheck, Spans
from wardsum.tables.problems import Cause, Problems, RowTally, first_few, quoted, reporting
from wardsum.tables.repeats import Ids, Repeats
from wardsum.tables.rows import Block, Rows
from wardsum.text import counted, plain

_BATCH_ROWS = 4_000
_BATCH_CELLS = 1_000_000
_SCORED_CELLS = 100_000
"""Fewer, since scoring holds a float for each cell and class."""

_Columns = list[Sequence[Any]]


@frozen
class FileSummary:
    rows_read: int
    """Every patient's row, with or without an outcome."""
    rows_without_outcome: int
    missing: Mapping[str, int]
    """For each feature, how many of the rows with an outcome lack it."""
    notes: tuple[str, ...]
    """What was skipped or assumed. A note quotes no cell."""
    doubts: tuple[str, ...] = ()
    """What looks wrong, though it may be right."""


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

    def cells(self, block: Block, name: str | None) -> Sequence[str] | None:
        at = self.layout.positions.get(name) if self.layout and name else None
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
        self._dictionary = dictionary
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
        check = SiteCheck(self._dictionary, self._options)
        with reporting(self._origin) as problems:
            source = self._source = self._source or self._open()
            repeats = Repeats(self._options, self._ids(source))
            for block in source.blocks(problems):
                read += len(block.rows)
                block = self._labelled(source, block, unlabelled)
                if (ids := source.cells(block, self._options.id)) is not None:
                    block = block.where(repeats.keep(ids, block.rows, problems))
                parsers, columns = [self._outcome, *self._features], list[Any]()
                for parser in parsers:
                    if (cells := source.cells(block, parser.name)) is not None:
                        columns.append(parser.read(cells, block.rows, problems))
                if block.rows and not problems:
                    for parser, values in zip(self._features, columns[1:], strict=True):
                        missing[parser.name] += values.count(None) if parser.has_missing else 0
                    check.add(columns[0], columns[1:])
                    kept = parsers if self.keeps_cells else []
                    yield [*columns, *(source.cells(block, each.name) or () for each in kept)]
            for each in source.numbers:
                each.check_rounding(problems)
            for error in () if problems else list(check.errors(missing)):
                problems.add(error)
        notes = [f"left out {unlabelled}: no outcome"] if unlabelled else []
        self.summary = FileSummary(
            read,
            unlabelled.count,
            missing,
            (*source.notes, *notes, *repeats.notes),
            tuple(check.doubts(missing)),
        )

    def _open(self) -> _Source:
        parsers = [self._outcome, *self._features]
        wanted = [_wanted(each, strict=each is self._outcome) for each in parsers]
        wanted += [Wanted(self._options.id)] if self._options.id else []
        return _Source(self._origin, self._options, parsers, wanted)

    def _ids(self, source: _Source) -> Iterator[Ids]:
        for block in source.blocks(Problems()):
            block = self._labelled(source, block, RowTally())
            if (cells := source.cells(block, self._options.id)) is not None:
                yield cells, block.rows

    def _labelled(self, source: _Source, block: Block, unlabelled: RowTally) -> Block:
        """The rows that have an outcome. A faulty one counts, so that its row is checked too."""
        cells = source.cells(block, self._outcome.name) or ()
        absent = {cell for cell in set(distinct(cells)) if self._outcome.parse(cell) is None}
        if not absent:
            return block
        unlabelled.add(compress(block.rows, mapped(absent.__contains__, cells)))
        return block.where(mapped(lambda cell: cell not in absent, cells))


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
        usual: Spans | None = None,
    ) -> None:
        self._outliers = partial(Outliers, dictionary, usual or {})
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
        for piece in _gathered(self._pieces(), _SCORED_CELLS):
            step = max(1, _SCORED_CELLS // len(piece))
            for first in range(0, len(piece[0]), step):
                columns = [list(each[first : first + step]) for each in piece]
                yield PredictionBatch(len(columns[0]), columns[:count], columns[count:])

    def _pieces(self) -> Iterator[_Columns]:
        undeclared, outliers = Problems(), self._outliers()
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
                    outliers.add(columns)
                    yield [*columns, *kept]
        far = (
            f"column {quoted(name)}: {counted(count, 'value')} far from the training data. Check "
            "the unit, since such a score cannot be trusted."
            for name, count in outliers.outside.items()
        )
        self.notes = (*source.notes, *undeclared.lines(), *far)

    def _open(self) -> _Source:
        wanted = {name: Wanted(name) for name in self._keep}
        wanted |= {each.name: _wanted(each) for each in self._features}
        return _Source(
            self._origin, self._options, self._features, [*wanted.values()], self._outcome
        )


def _gathered(pieces: Iterable[_Columns], cells: int) -> Iterator[_Columns]:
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


def _is_level(parser: Cells) -> bool:
    return isinstance(parser, LevelCells)


def _wanted(parser: Cells, *, strict: bool = False) -> Wanted:
    return Wanted(parser.name, parser.recognises, strict or not _is_level(parser))


def _own_codes(options: FileOptions, names: str) -> str | None:
    """One site's odd code says that its others may differ too, and the dictionary is everyone's."""
    if options.site is None:
        return None
    return (
        f"Correct it, or say in {options.key('recode')} what each of this site's codes means "
        f'({names}, or "" for no value).'
    )


def _feature_cells(feature: Feature, options: FileOptions, *, scoring: bool = False) -> Cells:
    if isinstance(feature, Number):
        return NumberCells(feature, options, scoring=scoring)
    key = f"features.{plain(feature.name)}"
    names = first_few([quoted(level.spellings[0]) for level in feature.levels], most=10)
    fix = f"Correct it, or add it to {key}.levels ({names}) or to {key}.missing."
    fix = _own_codes(options, names) or fix
    cause = Cause("not a declared level", "It was scored as a missing value." if scoring else fix)
    return LevelCells(feature.name, feature.levels, feature.missing, options, cause)


def _outcome_cells(outcome: Outcome, options: FileOptions) -> Cells:
    names = first_few([quoted(each.spellings[0]) for each in outcome.classes])
    fix = f"Correct it, or add it to outcome.classes ({names}) or to outcome.missing."
    fix = f"{_own_codes(options, names) or fix} A totals row belongs in files.skip_rows."
    cause = Cause("not a declared class", fix)
    return LevelCells(outcome.column, outcome.classes, outcome.missing, options, cause)


def _version(origin: Path | Frame) -> tuple[int, int] | None:
    if isinstance(origin, Frame):
        return None
    status = origin.stat()
    return status.st_size, status.st_mtime_ns
