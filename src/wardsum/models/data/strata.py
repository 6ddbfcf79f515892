"""The public grid of strata, and cohorts as sets of its cells."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod

from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import Dictionary
from wardsum.models.data.differing import Differing
from wardsum.models.data.records import Batches, Records
from wardsum.models.data.schema import Schema

Cohort = Mapping[str, tuple[int, ...]]
"""For each feature that it names, the positions of the levels or bins that it admits."""


class Strata:
    """Every combination of some features' public bins. Each feature also has a "missing" cell,
    or subtracting the others from the whole would isolate those patients."""

    def __init__(self, dictionary: Dictionary, features: Sequence[str]) -> None:
        self.features = tuple(features)
        self._positions = [dictionary.position(name) for name in features]
        self._bins = [Bins.public(dictionary.features[at]) for at in self._positions]
        self.levels = tuple(len(bins) for bins in self._bins)

    def __len__(self) -> int:
        return prod(count + 1 for count in self.levels)

    def locate(self, records: Records) -> list[tuple[int, ...]]:
        """Each row's level in each feature. A missing value comes after the last level."""
        found = [
            [len(bins) if x is None else bins.find(x) for x in records.columns[position]]
            for position, bins in zip(self._positions, self._bins, strict=True)
        ]
        return list(zip(*found, strict=True)) if found else [()] * len(records)

    def cells(self) -> list[tuple[int, ...]]:
        return list(product(*(range(count + 1) for count in self.levels)))

    def tally(self, schema: Schema | Differing, table: Batches) -> list[list[int]]:
        """The table of every stratum, the empty ones too, in the order of `cells`."""
        vectors = {cell: [0] * schema.size for cell in self.cells()}
        for records in table:
            for cell, members in records.split(self.locate(records)).items():
                schema.add(members, vectors[cell])
        return list(vectors.values())

    def select(self, records: Records, cohort: Cohort) -> Records:
        tests = [(self.features.index(name), set(levels)) for name, levels in cohort.items()]
        return records.where(
            [all(cell[at] in levels for at, levels in tests) for cell in self.locate(records)]
        )
