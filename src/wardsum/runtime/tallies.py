"""What is kept of one party's rows as a file streams past: its table, its digests and its rows."""

import pickle
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO

from attrs import evolve

from wardsum.models.data import columns
from wardsum.models.data.dictionary import Codebook, Dictionary
from wardsum.models.data.differing import ValueCounts
from wardsum.models.data.records import Records
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import LeftOut, Reading, Site
from wardsum.models.data.weights import without_zero_weights
from wardsum.models.model_format import converter
from wardsum.runtime.digests import ColumnDigests, Digests
from wardsum.scenario.agreement import digest_json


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


class TableTally:
    """A site's own table, under its scenario's recipe."""

    def __init__(
        self, schema: Schema, spool: Spool | None, *, summed: bool, with_cells: bool
    ) -> None:
        """`summed` asks for `digest`, and `with_cells` for `cell_digests`."""
        dictionary = schema.recipe.dictionary
        self.rows = self.incomplete = self.no_weight = 0
        self._schema = schema
        self._spool = spool
        self._cells = ColumnDigests(dictionary) if with_cells else None
        self._vector = [0] * schema.size
        self._values = ValueCounts(schema.recipe)
        self._sums = (
            [0] * (1 + len(schema.bins) + len(dictionary.outcome.measures)) if summed else None
        )

    def take(self, records: Records) -> None:
        recipe = self._schema.recipe
        needed = (recipe.dictionary.position(each.name) for each in recipe.needed_features)
        complete = records.complete(needed)
        self.incomplete += len(records) - len(complete)
        records = without_zero_weights(recipe, complete)
        self.no_weight += len(complete) - len(records)
        self.rows += len(records)
        self._schema.add(records, self._vector)
        self._values.add(records)
        if self._sums is not None:
            for at, (values, people) in enumerate(columns.counted(records.integers)):
                self._sums[at] += columns.moments(values, people)[1]
        if self._cells:
            self._cells.add(records)
        if self._spool is not None and records:
            self._spool.append(records)

    @property
    def digest(self) -> bytes:
        dictionary = converter.unstructure(self._schema.recipe.dictionary)
        return digest_json([dictionary, self.rows, self._sums])

    @property
    def cell_digests(self) -> Digests:
        return self._cells.sums() if self._cells else {}

    def site(self, name: str) -> Site:
        recipe, records = self._schema.recipe, self._spool or _NotKept()
        if recipe.without_public_bins:
            return Site.of(name, recipe, records)
        return Site(name, self._schema, self._vector, records, differing=self._values.differing())


class CodebookTally:
    """A site's rows under one codebook, by outcome: their digests and, if wanted, the rows."""

    def __init__(
        self, codebook: Codebook, new_spool: Callable[[], Spool] | None, *, digested: bool
    ) -> None:
        dictionaries = codebook.dictionaries
        self._digests = list(map(ColumnDigests, dictionaries)) if digested else []
        self._spools = {each: new_spool() for each in dictionaries} if new_spool else {}
        self._lacking = {each: Counter[str]() for each in dictionaries}

    def take(self, by_outcome: Sequence[tuple[Records, Counter[str]]]) -> None:
        for at, (dictionary, (records, lacking)) in enumerate(
            zip(self._lacking, by_outcome, strict=True)
        ):
            self._lacking[dictionary] += lacking
            if self._digests and records:
                self._digests[at].add(evolve(records, cells=()))
            if self._spools and records:
                self._spools[dictionary].append(records)

    @property
    def digests(self) -> list[Digests] | None:
        return [each.sums() for each in self._digests] or None

    def readings(self, left_out: LeftOut) -> Mapping[Dictionary, Reading]:
        """`left_out` has the rows that were left out for every outcome."""
        return {
            each: Reading(spool, LeftOut(**Counter(left_out._asdict()) + self._lacking[each]))
            for each, spool in self._spools.items()
        }
