"""A site's patients, dealt into the parts that validation holds out in turn."""

from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count

import numpy as np
from attrs import frozen

from wardsum.models.data.columns import Encoded
from wardsum.models.data.patients import patient_codes
from wardsum.models.data.records import Batches, Records
from wardsum.models.data.site import Site


class Parts:
    """`of_each_row` gives each of the site's rows its part, from 0 to `count` - 1."""

    def __init__(self, site: Site, count: int, of_each_row: Sequence[int]) -> None:
        self._site = site
        self.count = count
        self.of_each_row = of_each_row

    @classmethod
    def deal(cls, site: Site, folds: int, *, holds_all: bool) -> "Parts":
        """Deal the rows in turn, class by class with the positives last.

        The smaller class limits the parts: a site with three events has three, so that each holds
        one. A patient's rows stay together, and the patients are then dealt whatever their classes.
        """
        sizes, recipe = site.class_counts, site.schema.recipe
        positives = 0 if recipe.positive is None else sizes[recipe.positive]
        parts = min(folds, min(positives, site.rows - positives) or folds)
        parts = max(parts, min(folds, 2) if holds_all else 1)  # or nothing is left to fit
        if (patients := patient_codes(site)) is not None:
            return cls(site, parts, (patients % parts).tolist())
        turns, dealt = {}, 0
        for column in sorted(range(len(sizes)), key=lambda column: column == recipe.positive):
            turns[column] = count(dealt)
            dealt += sizes[column]
        groups = (x for records in site.table for x in recipe.group(records.labels))
        return cls(site, parts, array("B", (next(turns[group]) % parts for group in groups)))

    def __iter__(self) -> Iterator[tuple[int, Records]]:
        first = 0
        for records in self._site.table:
            if self.count == 1:
                yield 0, records
            else:
                parts = np.asarray(self.of_each_row[first : first + len(records)], np.intp)
                yield from records.split(Encoded(range(self.count), parts)).items()
            first += len(records)

    def all_but(self, held_out: int) -> Batches:
        return _AllBut(self, held_out)

    @cached_property
    def tables(self) -> list[list[int]]:
        """Each part's own table."""
        tables = [[0] * self._site.schema.size for _ in range(self.count)]
        for part, records in self:
            self._site.schema.add(records, tables[part])
        return tables


@frozen(repr=False)
class _AllBut:
    parts: Parts
    held_out: int

    def __iter__(self) -> Iterator[Records]:
        return (records for part, records in self.parts if part != self.held_out)
