"""Finding, before the first step, the terms that cannot be fitted and the fits that are not safe.

Both tests invert X'X on shares, and open one bit for each term.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress

import numpy as np

from wardsum.circuits.algebra import inverse
from wardsum.circuits.secret import Secret
from wardsum.errors import Withheld
from wardsum.models.data.site import Site
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.questions.kinds import Array, BlindTest, Check, Program
from wardsum.models.questions.revealing import reveal, shared
from wardsum.models.regression.sums import (
    FRACTION_BITS,
    CrossProducts,
    batches,
    symmetric,
    triangle_size,
)

Columns = Callable[[Site], Array]

_PARTS = 5
_DEALS = 2
"""Two patients who decide a term fall in one part by chance, but seldom twice."""
_GROWTH = 100
_UNRESOLVED = 1 / 32
"""The share of a variance that may be due to the ridge ε, and not to the data."""


class Screening:
    """The tests on one set of columns. `scales` bring X'X to about a unit diagonal."""

    def __init__(self, columns: Columns, scales: Array) -> None:
        self._columns = columns
        self._scaling = np.outer(scales, scales)
        self._size = len(scales)
        self._parts = self._dealt(0)
        self._matrix = sum(self._parts[1:], self._parts[0])
        self._inverse = inverse(self._matrix).kept()

    def last_dependent(self) -> Program[int | None]:
        """Return the last column that follows from the others, if any does.

        For X = (H + ε)⁻¹, the part of a variance that is due to ε is the diagonal of X - X·H·X.
        """
        variances = self._inverse.diagonal()
        from_the_data = (self._inverse * (self._matrix @ self._inverse).T).sum(axis=1)
        is_dependent = variances - from_the_data > _UNRESOLVED * variances
        (bits,) = yield from reveal("checking the terms", is_dependent)
        return max(np.flatnonzero(bits).tolist(), default=None)

    def decided_by_one_patient(self) -> Program[list[int]]:
        """Return the columns whose variance grows a hundredfold without some fifth of the patients,
        in each of two deals. Their estimates would be one patient's outcome."""
        suspects = np.ones(self._size, dtype=bool)
        for deal in range(_DEALS):
            parts = self._dealt(deal) if deal else self._parts
            # The sum over the parts hides which of them it was.
            without = sum(inverse(self._matrix - part).diagonal() for part in parts)
            has_grown = (_GROWTH + _PARTS) * self._inverse.diagonal() < without
            (bits,) = yield from reveal("looking for a lone patient", has_grown)
            suspects &= bits.astype(bool)
            if not suspects.any():
                break
        return list(compress(range(self._size), suspects))

    def _dealt(self, deal: int) -> list[Secret]:
        """X'X of each fifth of the patients."""
        entries = triangle_size(self._size)
        sums = shared(partial(self._tally, deal=deal), _PARTS * entries, FRACTION_BITS)
        return [
            symmetric(sums[part * entries : (part + 1) * entries], self._size) * self._scaling
            for part in range(_PARTS)
        ]

    def _tally(self, site: Site, deal: int) -> list[int]:
        columns = self._columns(site)
        matrices = [CrossProducts(self._size) for _ in range(_PARTS)]
        part_of_each = _deal(columns, deal)
        for batch in batches(columns.shape[1]):
            for part, matrix in enumerate(matrices):
                matrix.add(columns[:, batch][:, part_of_each[batch] == part], 1)
        return [entry for matrix in matrices for entry in matrix.upper_triangle()]


def _deal(columns: Array, deal: int) -> Array:
    """Each patient's part. They are dealt in turn by a hash, which keeps equal rows apart."""
    hashes = np.full(columns.shape[1], deal, dtype=np.uint64)
    for column in columns:
        hashes ^= column.view(np.uint64)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    parts = np.empty(len(hashes))
    first = int(hashes.sum()) % _PARTS  # or every small site would start with the same part
    parts[np.argsort(hashes)] = (first + np.arange(len(hashes))) % _PARTS
    return parts


class _LeavesTooFew:
    """The statistic that is 1 at a site outside which there are too few patients."""

    def __init__(self, patients: int, needed: int) -> None:
        self._most_at_one_site = patients - needed

    def tally(self, site: Site) -> Sequence[int]:
        return [int(site.rows > self._most_at_one_site)]


def require_enough(patients: int, coefficients: int, threshold: Threshold) -> Program[None]:
    """Raises Withheld unless there are `min_cell` patients for each coefficient, outside any one
    site. With fewer, the estimates could be solved for their records."""
    needed = threshold.min_cell * coefficients
    if threshold.min_cell == 1:
        return
    too_few = patients < needed
    if threshold.insiders and not too_few:
        any_site = Check(1, range(1, threshold.insiders + 1))
        (hit,) = yield BlindTest(_LeavesTooFew(patients, needed), [any_site])
        too_few = bool(hit)
    if too_few:
        where = " outside any one site" if threshold.insiders else ""
        raise Withheld(
            f"{coefficients} coefficients need {needed} patients{where}, at privacy.min_cell = "
            f"{threshold.min_cell}, or the estimates could give their records away. Use fewer "
            "features, levels or knots, or add sites"
        )
