"""Each data holder's rows, read, checked and tallied before any message is sent.

A file is read once for the study, however many analyses that has. A site that remembers earlier
studies reads it again as each of those did, so that the new study can be compared with them.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile

from attrs import evolve, frozen

from wardsum.actors.party import Observer
from wardsum.errors import DataError, InputError
from wardsum.models.data.columns import mapped
from wardsum.models.data.dictionary import Codebook, Dictionary
from wardsum.models.data.records import Batches, Records
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import LeftOut, Reading, Site
from wardsum.models.data.weights import rows_with_bad_weights
from wardsum.models.disclosure.rounding import with_rounded_values
from wardsum.runtime.digests import Digests
from wardsum.runtime.history import PastRun, Record
from wardsum.runtime.tallies import CodebookTally, Spool, TableTally
from wardsum.scenario.agreement import digest_json, plan_settings
from wardsum.scenario.settings import DataSource, Scenario
from wardsum.tables.frame import Frame
from wardsum.tables.options import FileOptions
from wardsum.tables.reader import DataFile, FileSummary
from wardsum.text import counted, listed

_SPOOL_MEMORY = 32 * 2**20
_DEALT_BATCH_ROWS = 500
_INCOMPLETE = 'left out {} with a missing value, which {}.missing = "impute" would keep'

Histories = Mapping[str, Sequence[PastRun]]
"""The earlier runs of each party that keeps a store."""


@frozen(repr=False, eq=False, kw_only=True)
class ReadSite(Site):
    """A site as it was read from its file, with the digests by which a store knows it again."""

    digest: bytes
    """Of the dictionary and the rows, in any order, if a store or noise is to know them again."""
    digests: Mapping[Codebook, list[Digests] | None]
    """For this study and each earlier one, if it keeps a store. None if the file has no longer what
    an earlier study read."""
    cell_digests: Digests
    """Empty unless its store has a run from before format 4."""
    options: FileOptions
    doubts: Sequence[str] = ()
    """What looks wrong in its file, though it may be right."""
    unrounded: Site
    """The site before any rounding of its values for a cloud."""


def needs_rows(scenario: Scenario) -> bool:
    """If not, a file is streamed, in memory that does not grow with it."""
    uploads_them = scenario.named("owner") and (scenario.stores_rows or scenario.strata)
    cohorts = any(party.cohorts != ({},) for party in scenario.parties.values())
    reads_twice = scenario.recipe.without_public_bins or scenario.recipe.stores_moments
    return bool(uploads_them or cohorts or scenario.printed or reads_twice or scenario.has_rounds)


def data_file(scenario: Scenario, source: DataSource, origin: Path | Frame) -> DataFile:
    """A holder's file, or some rows in its place, as this study reads it."""
    return DataFile(
        origin, scenario.codebook if scenario.analyses else scenario.dictionary, source.options
    )


@contextmanager
def open_sites(
    scenario: Scenario,
    names: Sequence[str],
    observer: Observer,
    data: Mapping[str, Batches] | None = None,
    *,
    keep_rows: bool = False,
    histories: Histories | None = None,
    consents: bool = False,
) -> Iterator[dict[str, ReadSite]]:
    """The sites of those `names` that hold data. Raises DataError with every file's problems.

    `data` stands in for files, by the name of their table under `[parties]`. There are `histories`
    if the parties keep their stores.
    """
    sources = {each.entry: each for name in names if (each := scenario.parties[name].data)}
    if unknown := set(data or ()) - sources.keys():
        raise InputError(f"data was given for {', '.join(sorted(unknown))}, which holds none")
    if scenario.noise:  # a noisy result gives no patient away
        histories = None
    sites: dict[str, ReadSite] = {}
    problems = []
    with SpooledTemporaryFile(_SPOOL_MEMORY) as file:
        new_spool = partial(Spool, file, threading.Lock())
        for entry, source in sources.items():
            reader = _SourceReader(scenario, source, histories, new_spool, observer)
            try:
                rows = data[entry] if data and entry in data else _file(scenario, source)
                found = reader.read(rows, keep_rows=keep_rows or needs_rows(scenario))
            except DataError as error:
                problems.append(f"{entry}: {error}")
                continue
            sites |= {x.name: evolve(x, consents=consents) for x in found if x.name in names}
        if problems:
            raise DataError("\n".join(problems))
        yield sites


class _SourceReader:
    """Reads one file, for the one party that holds it or the several that share it."""

    def __init__(
        self,
        scenario: Scenario,
        source: DataSource,
        histories: Histories | None,
        new_spool: Callable[[], Spool],
        observer: Observer,
    ) -> None:
        self._scenario = scenario
        self._source = source
        self._observer = observer
        self._new_spool = new_spool
        self._is_remembered = histories is not None
        runs = [run for name in source.parties for run in (histories or {}).get(name, ())]
        self._with_cells = any(run.stored.columns for run in runs) and not scenario.analyses
        self._earlier = {x.record.codebook: x.record for x in runs if x.record and x.has_a_result}

    def read(self, rows: Batches, *, keep_rows: bool) -> list[ReadSite]:
        scenario, source = self._scenario, self._source
        file = rows if isinstance(rows, DataFile) else None
        if file:
            file.keeps_cells = self._with_cells
        # A comparison with an earlier study goes row by row.
        keep_rows = keep_rows or bool(self._earlier)
        schema, summed = Schema(scenario.recipe), self._is_remembered or bool(scenario.noise)
        tables = [
            TableTally(
                schema,
                self._new_spool() if keep_rows else None,
                summed=summed,
                with_cells=self._with_cells,
            )
            for _ in source.parties
        ]
        is_drawn_from = bool(scenario.analyses or self._earlier)
        own = self._tallies(scenario.codebook, keep_rows=is_drawn_from)
        for position, records in self._dealt(rows):
            own[position].take(list(file.by_outcome(records)) if file else [(records, Counter())])
            tables[position].take(Records(records.labels, []) if scenario.analyses else records)
            self._require_few_enough(tables[position], source.parties[position], file)

        summary = file.summary if file else None
        if summary:
            self._observer.note(source.entry, "; ".join([_describe(summary), *summary.doubts]))
        if incomplete := sum(each.incomplete for each in tables):
            note = _INCOMPLETE.format(counted(incomplete, "row"), scenario.recipe.kind)
            self._observer.note(source.entry, note)
        tallies = {
            codebook: self._read_again(file, record)
            for codebook, record in self._earlier.items()
            if codebook != scenario.codebook
        }
        tallies = {scenario.codebook: own} | tallies
        sites = [self._site(at, table, tallies, summary) for at, table in enumerate(tables)]
        self._require_sound_weights(sites)
        return sites

    def _tallies(self, codebook: Codebook, *, keep_rows: bool) -> list[CodebookTally]:
        new_spool = self._new_spool if keep_rows else None
        return [
            CodebookTally(codebook, new_spool, digested=self._is_remembered)
            for _ in self._source.parties
        ]

    def _read_again(self, file: DataFile | None, earlier: Record) -> list[CodebookTally]:
        """Read the file as an earlier study did. There are no tallies if it cannot be read so."""
        if file is None:
            return []
        columns, wanted = self._scenario.codebook.columns, earlier.codebook.columns
        options = earlier.options.beneath(self._source.options, columns, wanted)
        again = DataFile(file.origin, earlier.codebook, options)
        tallies = self._tallies(earlier.codebook, keep_rows=True)
        try:
            for position, records in self._dealt(again):
                tallies[position].take(list(again.by_outcome(records)))
        except DataError:
            return []
        return tallies

    def _dealt(self, rows: Batches) -> Iterator[tuple[int, Records]]:
        """Batches of rows, each with the position of its party."""
        source = self._source
        if isinstance(rows, DataFile) and source.options.split:
            batches = rows.by_site()
        elif source.options.identifiers and source.parties[1:]:
            batches = _by_group(rows, source.options.identifiers[0], len(source.parties))
        else:
            batches = _in_turn(rows, len(source.parties))
        dealt = 0
        for shares in batches:
            yield from shares.items()
            dealt += sum(map(len, shares.values()))
            self._observer.progress(source.entry, "reading rows", dealt, None)
        self._observer.progress(source.entry, "reading rows", dealt, dealt)

    def _require_few_enough(self, table: TableTally, name: str, file: DataFile | None) -> None:
        if table.rows > self._scenario.max_rows:
            raise DataError(
                f"{f'{self._source.path}: ' if file else ''}{name} has more rows than the public "
                f"bound max_rows = {self._scenario.max_rows}. Every party must raise it alike."
            )

    def _require_sound_weights(self, sites: Sequence[Site]) -> None:
        """Only the rows of a weighted analysis need a weight."""
        for analysis in (x for x in self._scenario.plan.analyses if x.recipe.weights):
            if rows := sorted(
                x for site in sites for x in rows_with_bad_weights(analysis.at(site))
            ):
                raise DataError(
                    f"the weight in {analysis.recipe.weights} is negative or missing in "
                    f"{'rows' if rows[1:] else 'row'} {listed(list(map(str, rows)))}. Give each "
                    "patient a weight, which may be 0 to leave them out"
                )

    def _site(
        self,
        position: int,
        table: TableTally,
        tallies: Mapping[Codebook, Sequence[CodebookTally]],
        file: FileSummary | None,
    ) -> ReadSite:
        """The site of one of the parties that share the file. The first gets the file's doubts."""
        scenario = self._scenario
        unrounded = site = table.site(self._source.parties[position])
        if scenario.recipe.stores_moments:
            site = with_rounded_values(site)
        left_out = file.left_out.get(position, LeftOut()) if file else LeftOut()
        digests = {k: each[position].digests if each else None for k, each in tallies.items()}
        readings: dict[Dictionary, Reading] = {}
        for each in filter(None, tallies.values()):
            # A sample is drawn from the first reading that suits it, which is this study's own.
            readings = {**readings, **each[position].readings(left_out), **readings}
        digest = table.digest
        if scenario.analyses:
            digest = digest_json([plan_settings(scenario), digests[scenario.codebook]])
        return ReadSite(
            site.name,
            site.schema,
            site.vector,
            site.table,
            left_out._replace(incomplete=table.incomplete, no_weight=table.no_weight),
            site.differing,
            readings,
            unrounded=evolve(unrounded, readings=readings),
            digest=digest,
            digests=digests,
            cell_digests=table.cell_digests,
            options=self._source.options,
            doubts=file.doubts if file and position == 0 else (),
        )


def _file(scenario: Scenario, source: DataSource) -> DataFile:
    if source.path is None:
        raise DataError(f"parties.{source.entry}.data is missing; name this party's data file")
    return data_file(scenario, source, source.path)


def _in_turn(table: Batches, count: int) -> Iterator[dict[int, Records]]:
    """Each batch's rows, dealt like cards, by the position of their party."""
    dealt = 0
    for records in _at_least(table, _DEALT_BATCH_ROWS * count if count > 1 else 0):
        if count == 1:
            yield {0: records}
        else:
            yield {at: records[(at - dealt) % count :: count] for at in range(count)}
        dealt += len(records)


def _by_group(table: Batches, column: str, count: int) -> Iterator[dict[int, Records]]:
    """The same, but whole patients or groups are dealt in turn, since each lies at one site."""
    parties: dict[int, int] = {}
    for records in table:
        groups = records.identifiers[column]
        for group in dict.fromkeys(groups):
            parties.setdefault(group, len(parties) % count)
        # A column can list a value that none of its rows has, and which so has no party yet.
        yield records.split(mapped(lambda group: parties.get(group, 0), groups))


def _at_least(table: Batches, rows: int) -> Iterator[Records]:
    """Join batches, so that each of many parties still gets enough to be tallied quickly."""
    waiting: list[Records] = []
    for records in table:
        waiting.append(records)
        held = sum(map(len, waiting))
        if held >= rows or held * len(records.columns) >= 2_000_000:
            yield Records.join(waiting)
            waiting = []
    if waiting:
        yield Records.join(waiting)


def _describe(summary: FileSummary) -> str:
    text = f"{counted(summary.rows_read, 'row')} read, {sum(summary.all_left_out):,} left out"
    missing = [f"{name} {count:,}" for name, count in summary.missing.items() if count]
    text += f"; missing: {', '.join(missing)}" if missing else "; no value is missing"
    return "; ".join([text, *summary.notes])
