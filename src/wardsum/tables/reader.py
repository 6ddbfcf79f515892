"""A site's data file as a table of integers.

Rows in memory take the same path as a file's, and so pass the same checks.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np
from attrs import frozen

from wardsum.models.data.columns import as_array, picked, positions
from wardsum.models.data.dictionary import Codebook, Dictionary
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.records import Records
from wardsum.models.data.site import CAUSES, LeftOut
from wardsum.tables.column_names import Wanted
from wardsum.tables.frame import Frame
from wardsum.tables.identifiers import IdentifierCells
from wardsum.tables.intervals import IntervalCheck
from wardsum.tables.options import FileOptions
from wardsum.tables.outcome_columns import OutcomeColumns
from wardsum.tables.parsers import feature_cells, wanted_for
from wardsum.tables.plausibility import SiteCheck
from wardsum.tables.problems import Problems, RowTally, quoted, reporting
from wardsum.tables.repeats import Ids, Repeats, RepeatWatch
from wardsum.tables.rows import Block
from wardsum.tables.several_outcomes import SeveralOutcomes
from wardsum.tables.source import Piece, Source, gathered
from wardsum.tables.splitting import SiteCells

_BATCH_CELLS = 1_000_000


@frozen
class FileSummary:
    rows_read: int
    """Every row below the header, but for blank ones and the header again."""
    left_out: Mapping[int, LeftOut]
    """By the position of their site. Rows whose site is not known count at the first."""
    missing: Mapping[str, int]
    """For each feature, how many of the rows with an outcome lack it."""
    notes: tuple[str, ...]
    """What was skipped or assumed. A note quotes no cell."""
    doubts: tuple[str, ...] = ()
    """What looks wrong, though it may be right."""

    @property
    def all_left_out(self) -> LeftOut:
        """Those of all the file's sites."""
        return LeftOut(*map(sum, zip(*self.left_out.values(), strict=True)))


class DataFile:
    """A site's rows, as a `Table`. A pass raises DataError at its end if anything is wrong."""

    summary: FileSummary
    """Set by each full pass."""
    keeps_cells = False
    """Whether the records are to carry their cells as text too."""

    def __init__(
        self, origin: Path | Frame, wanted: Dictionary | Codebook, options: FileOptions
    ) -> None:
        """The rows of a `Codebook` have all its outcomes, and are for `by_outcome` to divide."""
        self.origin = origin
        self._options = options
        self._outcome: OutcomeColumns | SeveralOutcomes
        if isinstance(wanted, Codebook):
            self._outcome = SeveralOutcomes(wanted.outcomes, options)
            dictionary = wanted.dictionaries[0]
        else:
            self._outcome = OutcomeColumns(wanted.outcome, options)
            dictionary = wanted
        self._outcomes = wanted.outcomes if isinstance(wanted, Codebook) else (wanted.outcome,)
        self._dictionary = dictionary
        self._features = [feature_cells(each, options) for each in dictionary.features]
        self._identifiers = [IdentifierCells(name, options) for name in options.identifiers]
        self._sites = SiteCells(options.split, options) if options.split else None
        self._source: Source | None = None

    def __iter__(self) -> Iterator[Records]:
        for _, *columns in gathered(self._pieces(), _BATCH_CELLS):
            yield self._records(columns)

    def by_site(self) -> Iterator[dict[int, Records]]:
        """A pass over a file that is split: each batch's rows, by the position of their site."""
        for sites, *columns in gathered(self._pieces(), _BATCH_CELLS):
            members = positions(sites)
            yield {site: self._records(picked(columns, rows)) for site, rows in members.items()}

    def by_outcome(self, records: Records) -> Iterator[tuple[Records, Counter[str]]]:
        """For each outcome: the rows that have it, and how many lack it for each cause."""
        if isinstance(self._outcome, SeveralOutcomes):
            return self._outcome.by_outcome(records)
        return iter([(records, Counter())])

    def site_values(self, most: int) -> tuple[str, ...]:
        """The values of the column that splits the file, in order. Raises DataError past `most`."""
        assert self._sites is not None
        column = f"column {quoted(self._sites.name)}"
        found: dict[str | Decimal, str] = {}
        with reporting(self.origin) as problems:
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
        identifiers = {each.name: columns.pop(0) for each in self._identifiers}
        first = self._outcome.width
        end = first + len(self._features)
        labels, measures = self._outcome.labels_and_measures(columns[:first])
        return Records(labels, columns[first:end], columns[end:], measures, numbers, identifiers)

    def _pieces(self) -> Iterator[Piece]:
        """Each holds the rows' sites, numbers, identifiers, outcomes, features and kept cells."""
        read = 0
        tallies = defaultdict[str, RowTally](RowTally)
        left_out = defaultdict[int, Counter[str]](Counter)
        missing = dict.fromkeys(self._dictionary.by_name, 0)
        check = SiteCheck(self._dictionary, self._options)
        intervals = {
            at: IntervalCheck(each, self._options.patient)
            for at, each in enumerate(self._outcomes)
            if isinstance(each, TimeOutcome) and each.entry
        }
        with reporting(self.origin) as problems:
            source = self._source = self._source or self._open()
            outcomes = range(len(self._outcomes))
            repeats = [Repeats(self._options, self._all_ids(source, at)) for at in outcomes]
            watch = RepeatWatch(source.likely_id, self._options)
            for block in source.blocks(problems):
                read += len(block.rows)
                block, others = self._outcome.parted(source, block, problems)
                if ids := self._ids(source, block, source.likely_id):
                    watch.add(ids)
                if unrepeated := self._unrepeated(source, block, repeats, problems):
                    used = {row for each in unrepeated for row in each.rows}
                    is_kept = [row in used for row in block.rows]
                    others["repeated"] = block.where([not each for each in is_kept])
                    block = block.where(is_kept)
                for cause, dropped in others.items():
                    tallies[cause].add(dropped.rows)
                    for site in self._sites_of(source, dropped, Problems()):
                        left_out[site or 0][cause] += 1
                sites = self._sites_of(source, block, problems)
                if isinstance(self._outcome, SeveralOutcomes):
                    columns = self._outcome.read(source, block, problems, unrepeated)
                else:
                    columns = self._outcome.read(source, block, problems)
                for parser in self._features:
                    if (cells := source.cells(block, parser.name)) is not None:
                        columns.append(parser.read(cells, block.rows, problems))
                identifiers = [
                    parser.read(cells, block.rows, problems)
                    for parser in self._identifiers
                    if (cells := source.cells(block, parser.name)) is not None
                ]
                if block.rows and not problems:
                    features = columns[self._outcome.width :]
                    for name, parser, values in zip(missing, self._features, features, strict=True):
                        missing[name] += values.count(None) if parser.has_missing else 0
                    check.add(block.rows, columns[0], features)
                    if intervals:
                        self._add_intervals(intervals, [sites, block.rows, *identifiers, *columns])
                    kept = [*self._outcome.parsers, *self._features] if self.keeps_cells else []
                    cells_kept = (source.cells(block, each.name) or () for each in kept)
                    yield [sites, block.rows, *identifiers, *columns, *cells_kept]
            for each in source.numbers:
                each.rounding.check(problems)
            for interval_check in intervals.values():
                interval_check.report(problems)
            for error in () if problems else list(check.errors(missing)):
                problems.add(error)
        left_out[0]["skipped"] = source.skipped
        notes = (f"left out {rows}: {CAUSES[cause]}" for cause, rows in tallies.items() if rows)
        self.summary = FileSummary(
            read + source.skipped,
            {site: LeftOut(**counts) for site, counts in left_out.items()},
            missing,
            (*source.notes, *notes),
            (*watch.doubts(), *check.doubts(missing)),
        )

    def _add_intervals(self, checks: Mapping[int, IntervalCheck], piece: Piece) -> None:
        """Give some rows to the check of each outcome that has one, by that outcome's position."""
        sites, *columns = piece
        site_of_each = as_array(list(sites), int)
        for at, (records, _) in enumerate(self.by_outcome(self._records(columns))):
            if at in checks and records:
                checks[at].add(records, site_of_each[np.isin(columns[0], records.row_numbers)])

    def _open(self) -> Source:
        parsers = [*self._outcome.parsers, *self._features]
        # A column that several parsers read is looked for as the first of them would.
        wanted: dict[str, Wanted] = {}
        for each in parsers:
            wanted.setdefault(each.name, wanted_for(each, strict=each is parsers[0]))
        site_column = [] if self._sites is None else [self._sites.name]
        for name in [*self._options.id, *self._options.identifiers, *site_column]:
            wanted.setdefault(name, Wanted(name))
        parsers += self._identifiers
        return Source(self.origin, self._options, parsers, [*wanted.values()], finds_id=True)

    def _sites_of(self, source: Source, block: Block, problems: Problems) -> Sequence[int | None]:
        if self._sites is None or (cells := source.cells(block, self._sites.name)) is None:
            return bytes(len(block.rows))  # all zero
        return self._sites.read(cells, block.rows, problems)

    def _ids(self, source: Source, block: Block, names: Sequence[str]) -> Ids | None:
        columns = [cells for name in names if (cells := source.cells(block, name)) is not None]
        if not names or len(columns) < len(names):
            return None
        sites = self._sites_of(source, block, Problems()) if self._options.split else None
        return Ids(columns, block.rows, sites)

    def _with_each_outcome(self, source: Source, block: Block) -> list[Block]:
        """Of some rows that have any outcome, those that have each."""
        if isinstance(self._outcome, SeveralOutcomes):
            return self._outcome.with_each(source, block)
        return [block]

    def _unrepeated(
        self, source: Source, block: Block, repeats: Sequence[Repeats], problems: Problems
    ) -> list[Block]:
        """For each outcome, the one row that stands for each patient. It is chosen among the rows
        with that outcome, as in a study of that alone. With no `files.id`, the list is empty."""
        if not self._options.id:
            return []
        kept: list[Block] = []
        for own, seen in zip(self._with_each_outcome(source, block), repeats, strict=True):
            ids = self._ids(source, own, self._options.id)
            # One outcome's errors are enough, or each row would be named once for every outcome.
            own_problems = Problems() if problems and kept else problems
            kept.append(own.where(seen.keep(ids, own_problems)) if ids else own)
        return kept

    def _all_ids(self, source: Source, outcome: int) -> Iterator[Ids]:
        for block in source.blocks(Problems()):
            with_any, _ = self._outcome.parted(source, block, Problems())
            own = self._with_each_outcome(source, with_any)[outcome]
            if ids := self._ids(source, own, self._options.id):
                yield ids
