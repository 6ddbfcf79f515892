"""Digests of a site's columns, by which a later run can tell that its patients have changed.

They ignore the order of the rows. They are of the values as the study reads them or, to compare
with a store from before format 4, of the file's own cells.
"""

import hashlib
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache, partial
from operator import eq, mul

from wardsum.models.data.columns import counted, distinct, mapped
from wardsum.models.data.dictionary import (
    DEFAULT_MISSING,
    MAX_CLASSES,
    Dictionary,
    fold_text,
    match_key,
)
from wardsum.models.data.records import Records

_Columns = Sequence[Sequence[object]]

_MODULUS = 2**127 - 1
_NO_VALUE = {*map(match_key, DEFAULT_MISSING)}

ALONE = ""

Digests = dict[str, dict[str, int]]
"""By column, and then by an outcome's column or, for the column by itself, by `ALONE`."""


class ColumnDigests:
    """For each column, a sum of the hashes of its cells, and one beside each outcome column.

    The second notices two patients who swap values.
    """

    def __init__(self, dictionary: Dictionary) -> None:
        self._outcome = dictionary.outcome
        self._names = list(map(fold_text, dictionary.names))
        self._beside = self._names[: len(self._outcome.columns)]
        self._sums = [dict.fromkeys([ALONE, *self._beside], 0) for _ in self._names]

    def add(self, records: Records) -> None:
        labels = [records.labels] if self._outcome.classes else []
        columns: _Columns = records.cells or [*labels, *records.measures, *records.columns]
        for name, outcomes in zip(self._beside, columns, strict=False):
            for sums, (alone, beside) in zip(self._sums, _totals(columns, outcomes), strict=True):
                sums[ALONE] += alone if name == self._beside[0] else 0
                sums[name] += beside

    def sums(self) -> Digests:
        return {
            name: {beside: total % _MODULUS for beside, total in sums.items()}
            for name, sums in zip(self._names, self._sums, strict=True)
        }


def _totals(columns: _Columns, outcomes: Sequence[object]) -> list[list[int]]:
    """For each column, the sum of its cells' hashes, and of each times its row's outcome's."""
    classes = set(distinct(outcomes))
    if len(classes) > MAX_CLASSES:  # a pass for each value of a measurement would be quadratic
        weights = list(mapped(_hash, outcomes))
        hashed = (list(mapped(_hash, column)) for column in columns)
        return [[sum(hashes), sum(map(mul, hashes, weights))] for hashes in hashed]
    totals = [[0, 0] for _ in columns]
    for outcome in classes:
        found = counted(columns, mapped(partial(eq, outcome), outcomes))
        for sums, (cells, rows) in zip(totals, found, strict=True):
            total = sum(map(mul, map(_hash, cells), rows))
            sums[0] += total
            sums[1] += total * _hash(outcome)
    return totals


@lru_cache(maxsize=2**16, typed=True)
def _hash(cell: object) -> int:
    text = str(cell)
    if isinstance(cell, str):  # the ways in which a program saves a cell must not count
        key = match_key(text.replace(",", "."))
        text = (
            ""
            if key in _NO_VALUE
            else str(key.normalize() + 0 if isinstance(key, Decimal) else key)
        )
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest())
