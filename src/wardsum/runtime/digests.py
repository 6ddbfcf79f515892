"""Digests of a site's columns, by which a later run can tell that its patients have changed.

They are taken from the file's cells and not from the dictionary, so that no edit of the scenario
changes them. They ignore the order of the rows, and the ways in which a program saves a cell.
"""

import hashlib
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache, partial
from operator import eq, mul

from wardsum.models.data.columns import counted, distinct, mapped
from wardsum.models.data.dictionary import DEFAULT_MISSING, Dictionary, fold_text, match_key
from wardsum.models.data.records import Records

_MODULUS = 2**127 - 1
_NO_VALUE = {*map(match_key, DEFAULT_MISSING)}


class ColumnDigests:
    """For each column, a sum of the hashes of its cells, and one of those beside the outcome.

    The second notices two patients who swap values. The first still serves a later study that has
    another outcome.
    """

    def __init__(self, dictionary: Dictionary) -> None:
        names = [dictionary.outcome.column, *(each.name for each in dictionary.features)]
        self._names = list(map(fold_text, names))
        self._sums = [[0, 0] for _ in names]

    def add(self, records: Records) -> None:
        # Rows that were made in memory as integers have no cells but those.
        columns: Sequence[Sequence[object]] = records.cells or [records.labels, *records.columns]
        for outcome in set(distinct(columns[0])):
            found = counted(columns, mapped(partial(eq, outcome), columns[0]))
            for sums, (cells, rows) in zip(self._sums, found, strict=True):
                total = sum(map(mul, map(_hash, cells), rows))
                sums[0] += total
                sums[1] += total * _hash(outcome)

    def sums(self) -> dict[str, dict[str, int]]:
        """By column, and then by the outcome's column or, for the cells alone, by ""."""
        return {
            name: {"": alone % _MODULUS, self._names[0]: beside % _MODULUS}
            for name, (alone, beside) in zip(self._names, self._sums, strict=True)
        }


@lru_cache(maxsize=2**16, typed=True)
def _hash(cell: object) -> int:
    key = match_key(str(cell).replace(",", "."))
    text = "" if key in _NO_VALUE else str(key.normalize() + 0 if isinstance(key, Decimal) else key)
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest())
