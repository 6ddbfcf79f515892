"""Each data holder's rows, read, checked and tallied before any message is sent."""

import pickle
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

from attrs import evolve, frozen

from wardsum.actors.party import Observer
from wardsum.errors import DataError, InputError
from wardsum.models.data import columns
from wardsum.models.data.differing import ValueCounts
from wardsum.models.data.records import Records, Table
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import LeftOut, Site
from wardsum.models.disclosure.rounding import with_rounded_values
from wardsum.models.model_format import converter
from wardsum.runtime.digests import ColumnDigests
from wardsum.scenario.settings import DataSource, Scenario, digest_json
from wardsum.tables.reader import DataFile, FileSummary
from wardsum.text import counted

_SPOOL_MEMORY = 32 * 2**20
_DEALT_BATCH_ROWS = 500
_INCOMPLETE = (
    'left out {} with a missing value, which {}.missing = "indicator" would keep. A study '
    "on other rows than an earlier one needs --allow-difference"
)


@frozen(repr=False, eq=False, kw_only=True)
class ReadSite(Site):
    """A site as it was read from its file, with the digests by which a store knows it again."""

    digest: bytes
    """Of the dictionary and the rows, in any order, if a store or noise is to know them again."""
    columns: Mapping[str, Mapping[str, int]]
    """Empty unless a store is to remember the run. See `ColumnDigests`."""
    doubts: Sequence[str] = ()
    """What looks wrong in its file, though it may be right."""
    unrounded: Site
    """The site before any rounding of its values for a cloud. A later run is compared with this."""


class Spool:
    """Parsed rows, kept for later passes: in memory or, past a size, in a nameless file."""

    def __init__(self, file: IO[bytes], lock: threading.Lock) -> None:
        self._file = file
        self._lock = lock
        self._places: list[tuple[int, int]] = []

    def append(self, records: Records) -> None:
        data = pickle.dumps(evolve(records, cells=()))
        with self._lock:
            self._places.append((self._file.seek(0, 2), len(data)))
            self._file.write(data)

    def __iter__(self) -> Iterator[Records]:
        for start, size in self._places:
            with self._lock:
                self._file.seek(start)
                data = self._file.read(size)
            yield pickle.loads(data)


class _NotKept:
    def __iter__(self) -> Iterator[Records]:
        raise AssertionError("this study was to need the tally alone, so no rows were kept")


class _SiteTally:
    """One party's share of a file, as it streams past."""

    def __init__(
        self,
        name: str,
        schema: Schema,
        spool: Spool | None,
        digests: ColumnDigests | None,
        *,
        summed: bool,
    ) -> None:
        self.name = name
        self.rows = self.incomplete = 0
        self._schema = schema
        self._spool = spool
        self._columns = digests
        self._vector = [0] * schema.size
        self._values = ValueCounts(schema.recipe)
        measures = schema.recipe.dictionary.outcome.measures
        self._sums = [0] * (1 + len(schema.bins) + len(measures)) if summed else None

    def take(self, records: Records) -> None:
        if self._schema.recipe.complete_cases:
            given, records = len(records), records.complete()
            self.incomplete += given - len(records)
        self.rows += len(records)
        self._schema.add(records, self._vector)
        self._values.add(records)
        if self._sums is not None:
            for at, (values, people) in enumerate(columns.counted(records.integers)):
                self._sums[at] += columns.moments(values, people)[1]
        if self._columns:
            self._columns.add(records)
        if self._spool is not None and records:
            self._spool.append(records)

    def site(self, file: FileSummary | None, position: int) -> ReadSite:
        """`position` is its place among the parties that share the file. The first gets doubts."""
        recipe, table = self._schema.recipe, self._spool or _NotKept()
        site = Site(self.name, self._schema, self._vector, table)
        if recipe.without_public_bins:
            site = Site.of(self.name, recipe, table)
        unrounded, differing = site, self._values.differing()
        if recipe.stores_moments:
            site = with_rounded_values(site)
        digest = digest_json([converter.unstructure(recipe.dictionary), self.rows, self._sums])
        digests = self._columns.sums() if self._columns else {}
        left_out = file.left_out.get(position, LeftOut()) if file else LeftOut()
        return ReadSite(
            self.name,
            site.schema,
            site.vector,
            site.table,
            left_out._replace(incomplete=self.incomplete),
            site.differing or differing,
            unrounded=unrounded,
            digest=digest,
            columns=digests,
            doubts=file.doubts if file and position == 0 else (),
        )


def needs_rows(scenario: Scenario) -> bool:
    """If not, a file is streamed, in memory that does not grow with it."""
    uploads_them = scenario.named("owner") and (scenario.stores_rows or scenario.strata)
    cohorts = any(party.cohorts != ({},) for party in scenario.parties.values())
    reads_twice = scenario.recipe.without_public_bins or scenario.recipe.stores_moments
    return bool(uploads_them or cohorts or scenario.printed or reads_twice or scenario.has_rounds)


@contextmanager
def open_sites(
    scenario: Scenario,
    names: Sequence[str],
    observer: Observer,
    data: Mapping[str, Table] | None = None,
    *,
    keep_rows: bool = False,
    remembered: bool = False,
) -> Iterator[dict[str, ReadSite]]:
    """The sites of those `names` that hold data. Raises DataError with every file's problems.

    `data` stands in for files, by the name of their table under `[parties]`. A run is
    `remembered` if its parties keep their stores.
    """
    sources = {each.entry: each for name in names if (each := scenario.parties[name].data)}
    if unknown := set(data or ()) - sources.keys():
        raise InputError(f"data was given for {', '.join(sorted(unknown))}, which holds none")
    keep_rows = keep_rows or needs_rows(scenario)
    schema, lock = Schema(scenario.recipe), threading.Lock()
    digested = remembered and not scenario.noise  # a noisy result gives no patient away
    sites: dict[str, ReadSite] = {}
    problems = []
    with SpooledTemporaryFile(_SPOOL_MEMORY) as file:
        for entry, source in sources.items():
            tallies = [
                _SiteTally(
                    name,
                    schema,
                    Spool(file, lock) if keep_rows else None,
                    ColumnDigests(scenario.dictionary) if digested else None,
                    summed=digested or bool(scenario.noise),
                )
                for name in source.parties
            ]
            try:
                table = data[entry] if data and entry in data else _file(scenario, source)
                if isinstance(table, DataFile):
                    table.keeps_cells = digested
                _deal(scenario, source, table, tallies, observer)
            except DataError as error:
                problems.append(f"{entry}: {error}")
                continue
            if summary := table.summary if isinstance(table, DataFile) else None:
                observer.note(entry, "; ".join([_describe(summary), *summary.doubts]))
            if incomplete := sum(each.incomplete for each in tallies):
                observer.note(
                    entry, _INCOMPLETE.format(counted(incomplete, "row"), scenario.recipe.kind)
                )
            for position, tally in enumerate(tallies):
                if tally.name in names:
                    sites[tally.name] = tally.site(summary, position)
        if problems:
            raise DataError("\n".join(problems))
        yield sites


def _file(scenario: Scenario, source: DataSource) -> DataFile:
    if source.path is None:
        raise DataError(f"parties.{source.entry}.data is missing; name this party's data file")
    return DataFile(source.path, scenario.dictionary, source.options)


def _deal(
    scenario: Scenario,
    source: DataSource,
    table: Table,
    tallies: Sequence[_SiteTally],
    observer: Observer,
) -> None:
    if isinstance(table, DataFile) and source.options.split:
        batches = table.by_site()
    else:
        batches = _in_turn(table, len(tallies))
    dealt = 0
    for shares in batches:
        for position, records in shares.items():
            tallies[position].take(records)
            dealt += len(records)
        observer.progress(source.entry, "reading rows", dealt, None)
        largest = max(tallies, key=lambda each: each.rows)
        if largest.rows > scenario.max_rows:
            file = f"{source.path}: " if isinstance(table, DataFile) else ""
            raise DataError(
                f"{file}{largest.name} has more rows than the public bound max_rows = "
                f"{scenario.max_rows}. Every party must raise it alike."
            )
    observer.progress(source.entry, "reading rows", dealt, dealt)


def _in_turn(table: Table, count: int) -> Iterator[dict[int, Records]]:
    """Each batch's rows, dealt like cards, by the position of their party."""
    dealt = 0
    for records in _at_least(table, _DEALT_BATCH_ROWS * count if count > 1 else 0):
        if count == 1:
            yield {0: records}
        else:
            yield {at: records[(at - dealt) % count :: count] for at in range(count)}
        dealt += len(records)


def _at_least(table: Table, rows: int) -> Iterator[Records]:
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
