"""A site's data file as a table of integers.

Rows in memory take the same path as a file's, and so pass the same checks.
"""

from collections.abc import Iterator, Mapping
from itertools import compress
from pathlib import Path
from typing import Any

from attrs import frozen

from wardsum.models.data.columns import distinct, mapped
from wardsum.models.data.dictionary import Dictionary
from wardsum.models.data.records import Records
from wardsum.tables.column_names import Wanted
from wardsum.tables.frame import Frame
from wardsum.tables.options import FileOptions
from wardsum.tables.parsers import feature_cells, outcome_cells, wanted_for
from wardsum.tables.plausibility import SiteCheck
from wardsum.tables.problems import Problems, RowTally, reporting
from wardsum.tables.repeats import Ids, Repeats
from wardsum.tables.rows import Block
from wardsum.tables.source import Piece, Source, gathered

_BATCH_CELLS = 1_000_000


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
        self._outcome = outcome_cells(dictionary.outcome, options)
        self._features = [feature_cells(each, options) for each in dictionary.features]
        self._source: Source | None = None

    def __iter__(self) -> Iterator[Records]:
        count = len(self._features)
        for labels, *columns in gathered(self._pieces(), _BATCH_CELLS):
            yield Records(labels, columns[:count], columns[count:])

    def _pieces(self) -> Iterator[Piece]:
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

    def _open(self) -> Source:
        parsers = [self._outcome, *self._features]
        wanted = [wanted_for(each, strict=each is self._outcome) for each in parsers]
        wanted += [Wanted(self._options.id)] if self._options.id else []
        return Source(self._origin, self._options, parsers, wanted)

    def _ids(self, source: Source) -> Iterator[Ids]:
        for block in source.blocks(Problems()):
            block = self._labelled(source, block, RowTally())
            if (cells := source.cells(block, self._options.id)) is not None:
                yield cells, block.rows

    def _labelled(self, source: Source, block: Block, unlabelled: RowTally) -> Block:
        """The rows that have an outcome. A faulty one counts, so that its row is checked too."""
        cells = source.cells(block, self._outcome.name) or ()
        absent = {cell for cell in set(distinct(cells)) if self._outcome.parse(cell) is None}
        if not absent:
            return block
        unlabelled.add(compress(block.rows, mapped(absent.__contains__, cells)))
        return block.where(mapped(lambda cell: cell not in absent, cells))
