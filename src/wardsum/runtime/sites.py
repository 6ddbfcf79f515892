"""Each data holder's rows, read, checked and tallied before any message is sent."""

import marshal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

from attrs import frozen

from wardsum.actors.party import Observer
from wardsum.errors import DataError, InputError
from wardsum.models.mad2c import own_cuts
from wardsum.models.model_format import converter
from wardsum.models.records import Records, Table
from wardsum.models.statistics import Schema
from wardsum.scenario.settings import DataSource, Scenario, digest_json
from wardsum.tables.reader import DataFile, FileSummary
from wardsum.text import counted

_SPOOL_MEMORY = 32 * 2**20
_DEALT_BATCH_ROWS = 500


@frozen(repr=False)
class Site:
    name: str
    rows: int
    schema: Schema
    vector: Sequence[int]
    digest: bytes
    """Of the dictionary and the rows, in any order, whatever the rest of the scenario says."""
    table: Table
    """The rows themselves, where the study needs more than their tally."""


class Spool:
    """Parsed rows, kept for later passes: in memory or, past a size, in a nameless file."""

    def __init__(self, file: IO[bytes], lock: threading.Lock) -> None:
        self._file = file
        self._lock = lock
        self._places: list[tuple[int, int]] = []

    def append(self, records: Records) -> None:
        data = marshal.dumps((list(records.labels), [list(each) for each in records.columns]))
        with self._lock:
            self._places.append((self._file.seek(0, 2), len(data)))
            self._file.write(data)

    def __iter__(self) -> Iterator[Records]:
        for start, size in self._places:
            with self._lock:
                self._file.seek(start)
                data = self._file.read(size)
            yield Records(*marshal.loads(data))


class _NotKept:
    def __iter__(self) -> Iterator[Records]:
        raise AssertionError("this study was to need the tally alone, so no rows were kept")


class _SiteTally:
    """What one party is dealt of a file."""

    def __init__(self, name: str, scenario: Scenario, schema: Schema, spool: Spool | None) -> None:
        self.name = name
        self.rows = 0
        self._scenario = scenario
        self._schema = schema
        self._spool = spool
        self._vector = [0] * schema.size
        self._sums = [0] * (1 + len(scenario.dictionary.features))

    def take(self, records: Records) -> None:
        self.rows += len(records)
        self._schema.add(records, self._vector)
        for at, column in enumerate([records.labels, *records.columns]):
            self._sums[at] += sum(filter(None, column))
        if self._spool is not None and records:
            self._spool.append(records)

    def site(self) -> Site:
        recipe, schema, vector = self._scenario.recipe, self._schema, self._vector
        table = self._spool or _NotKept()
        if cuts := own_cuts(recipe, table):
            schema = Schema(recipe, cuts)
            vector = schema.tally(table)
        digest = digest_json([converter.unstructure(recipe.dictionary), self.rows, self._sums])
        return Site(self.name, self.rows, schema, vector, digest, table)


def needs_rows(scenario: Scenario) -> bool:
    through_cloud = scenario.topology == "cloud" and (scenario.layout == "rows" or scenario.strata)
    cohorts = any(party.cohorts != ({},) for party in scenario.parties.values())
    printed = scenario.variant != "hardened"
    own_bins = scenario.recipe.without_public_bins
    return bool(through_cloud or cohorts or printed or own_bins or scenario.folds)


@contextmanager
def open_sites(
    scenario: Scenario,
    names: Sequence[str],
    observer: Observer,
    data: Mapping[str, Table] | None = None,
    *,
    keep_rows: bool = False,
) -> Iterator[dict[str, Site]]:
    """The sites of those `names` that hold data. Raises DataError with every file's problems.

    `data` stands in for files, by the name of their table under `[parties]`.
    """
    sources = {each.entry: each for name in names if (each := scenario.parties[name].data)}
    if unknown := set(data or ()) - sources.keys():
        raise InputError(f"data was given for {', '.join(sorted(unknown))}, which holds none")
    keep_rows = keep_rows or needs_rows(scenario)
    schema, lock = Schema(scenario.recipe), threading.Lock()
    sites: dict[str, Site] = {}
    problems = []
    with SpooledTemporaryFile(_SPOOL_MEMORY) as file:
        for entry, source in sources.items():
            hands = [
                _SiteTally(name, scenario, schema, Spool(file, lock) if keep_rows else None)
                for name in source.hands
            ]
            try:
                table = data[entry] if data and entry in data else _file(scenario, source)
                _deal(scenario, source, table, hands, observer)
            except DataError as error:
                problems.append(f"{entry}: {error}")
                continue
            if isinstance(table, DataFile):
                observer.note(entry, _describe(table.summary))
            sites |= {hand.name: hand.site() for hand in hands if hand.name in names}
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
    hands: Sequence[_SiteTally],
    observer: Observer,
) -> None:
    dealt, count = 0, len(hands)
    for records in _at_least(table, _DEALT_BATCH_ROWS * count if count > 1 else 0):
        for at, hand in enumerate(hands):
            hand.take(records[(at - dealt) % count :: count] if count > 1 else records)
        dealt += len(records)
        observer.progress(source.entry, "reading rows", dealt, None)
        if hands[0].rows > scenario.max_rows:
            file = f"{source.path}: " if isinstance(table, DataFile) else ""
            raise DataError(
                f"{file}{hands[0].name} has more rows than the public bound max_rows = "
                f"{scenario.max_rows}. Every party must raise it alike."
            )
    observer.progress(source.entry, "reading rows", dealt, dealt)


def _at_least(table: Table, rows: int) -> Iterator[Records]:
    """Join batches, so that each of many hands still gets enough to be tallied quickly."""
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
    text = f"{counted(summary.rows_read, 'row')} read, {summary.rows_without_outcome:,} left out"
    missing = [f"{name} {count:,}" for name, count in summary.missing.items() if count]
    text += f"; missing: {', '.join(missing)}" if missing else "; no value is missing"
    return "; ".join([text, *summary.notes])
