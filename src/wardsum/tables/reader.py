"""A site's data file as a table of integers.

Rows in memory take the same path as a file's, and so pass the same checks.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from attrs import frozen

from wardsum.models.data.columns import picked
from wardsum.models.data.dictionary import Dictionary
from wardsum.models.data.records import Records
from wardsum.tables.column_names import Wanted
from wardsum.tables.frame import Frame
from wardsum.tables.options import FileOptions
from wardsum.tables.outcome_columns import OutcomeColumns
from wardsum.tables.parsers import feature_cells, wanted_for
from wardsum.tables.plausibility import SiteCheck
from wardsum.tables.problems import Problems, RowTally, quoted, reporting
from wardsum.tables.repeats import Ids, Repeats
from wardsum.tables.rows import Block
from wardsum.tables.source import Piece, Source, gathered
from wardsum.tables.splitting import SiteCells

_BATCH_CELLS = 1_000_000


@frozen
class FileSummary:
    rows_read: int
    """Every patient's row, with or without an outcome."""
    without_outcome: Counter[int]
    """How many rows have no outcome, by the position of their site. An unsplit file is site 0."""
    missing: Mapping[str, int]
    """For each feature, how many of the rows with an outcome lack it."""
    notes: tuple[str, ...]
    """What was skipped or assumed. A note quotes no cell."""
    doubts: tuple[str, ...] = ()
    """What looks wrong, though it may be right."""

    @property
    def rows_without_outcome(self) -> int:
        return self.without_outcome.total()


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
        self._outcome = OutcomeColumns(dictionary.outcome, options)
        self._features = [feature_cells(each, options) for each in dictionary.features]
        self._sites = SiteCells(options.split, options) if options.split else None
        self._source: Source | None = None

    def __iter__(self) -> Iterator[Records]:
        for _, *columns in gathered(self._pieces(), _BATCH_CELLS):
            yield self._records(columns)

    def by_site(self) -> Iterator[dict[int, Records]]:
        """A pass over a file that is split: each batch's rows, by the position of their site."""
        for sites, *columns in gathered(self._pieces(), _BATCH_CELLS):
            members = defaultdict(list)
            for row, site in enumerate(sites):
                members[site].append(row)
            yield {site: self._records(picked(columns, rows)) for site, rows in members.items()}

    def site_values(self, most: int) -> tuple[str, ...]:
        """The values of the column that splits the file, in order. Raises DataError past `most`."""
        assert self._sites is not None
        column = f"column {quoted(self._sites.name)}"
        found: dict[str | Decimal, str] = {}
        with reporting(self._origin) as problems:
            source = self._open()
            for block in source.blocks(problems):
                cells = source.cells(block, self._sites.name) or ()
                found = self._sites.sites_among(set(cells)) | found
                if len(found) > most:
                    problems.add(f"{column}: it has more sites than the limit of {most:,}.")
                    break
            if not (found or problems):
                problems.add(f"{column}: it names no site.")
        return tuple(found[key] for key in sorted(found, key=lambda x: (isinstance(x, str), x)))

    def _records(self, columns: Piece) -> Records:
        numbers, *columns = columns
        first = len(self._outcome.parsers)
        end = first + len(self._features)
        labels, measures = self._outcome.labels_and_measures(columns[:first])
        return Records(
            labels, columns[first:end], columns[end:], measures, numbers if measures else ()
        )

    def _pieces(self) -> Iterator[Piece]:
        """Each holds the rows' sites, numbers, outcomes and features, and any cells to keep."""
        read, unlabelled = 0, RowTally()
        without_outcome = Counter[int]()
        missing = {each.name: 0 for each in self._features}
        check = SiteCheck(self._dictionary, self._options)
        with reporting(self._origin) as problems:
            source = self._source = self._source or self._open()
            repeats = Repeats(self._options, self._all_ids(source))
            for block in source.blocks(problems):
                read += len(block.rows)
                block, others = self._outcome.parted(source, block, problems)
                if others:
                    unlabelled.add(others.rows)
                    sites = self._sites_of(source, others, Problems())
                    without_outcome.update(site or 0 for site in sites)
                if ids := self._ids(source, block):
                    block = block.where(repeats.keep(ids, problems))
                sites = self._sites_of(source, block, problems)
                parsers, columns = [*self._outcome.parsers, *self._features], list[Any]()
                for parser in parsers:
                    if (cells := source.cells(block, parser.name)) is not None:
                        columns.append(parser.read(cells, block.rows, problems))
                if block.rows and not problems:
                    features = columns[len(self._outcome.parsers) :]
                    for parser, values in zip(self._features, features, strict=True):
                        missing[parser.name] += values.count(None) if parser.has_missing else 0
                    check.add(block.rows, columns[0], features)
                    kept = parsers if self.keeps_cells else []
                    cells_kept = (source.cells(block, each.name) or () for each in kept)
                    yield [sites, block.rows, *columns, *cells_kept]
            for each in source.numbers:
                each.check_rounding(problems)
            for error in () if problems else list(check.errors(missing)):
                problems.add(error)
        notes = [f"left out {unlabelled}: {self._outcome.lack}"] if unlabelled else []
        self.summary = FileSummary(
            read,
            without_outcome,
            missing,
            (*source.notes, *notes, *repeats.notes),
            tuple(check.doubts(missing)),
        )

    def _open(self) -> Source:
        parsers = [*self._outcome.parsers, *self._features]
        wanted = [wanted_for(each, strict=each is parsers[0]) for each in parsers]
        wanted += [Wanted(self._options.id)] if self._options.id else []
        if self._sites is not None and self._sites.name not in self._dictionary.by_name:
            wanted.append(Wanted(self._sites.name))
        return Source(self._origin, self._options, parsers, wanted)

    def _sites_of(self, source: Source, block: Block, problems: Problems) -> Sequence[int | None]:
        if self._sites is None or (cells := source.cells(block, self._sites.name)) is None:
            return bytes(len(block.rows))  # all zero
        return self._sites.read(cells, block.rows, problems)

    def _ids(self, source: Source, block: Block) -> Ids | None:
        if (cells := source.cells(block, self._options.id)) is None:
            return None
        sites = self._sites_of(source, block, Problems()) if self._options.split else None
        return Ids(cells, block.rows, sites)

    def _all_ids(self, source: Source) -> Iterator[Ids]:
        for block in source.blocks(Problems()):
            if ids := self._ids(source, self._outcome.parted(source, block, Problems())[0]):
                yield ids
