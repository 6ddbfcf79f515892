"""The layout of a table of counts and sums as one vector, with no names in it.

The vector starts with a count for each class, which are its columns. Then, feature by feature,
comes either a count for each bin and class, or each class's count, sum and sum of squares. Patients
with a missing value have no slot: they are the class total less the feature's bins.

The vector that blind tests are made on is longer. After the table it has, for each number with
moments and each class, the patients who differ from their site's commonest value.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import Literal

from attrs import frozen

from wardsum.models.data.exact import VALUE_BOUND

Kind = Literal["levels", "intervals", "moments"]


@frozen
class FeatureShape:
    """One feature's part of the table."""

    kind: Kind
    bins: int
    """Moments count as one bin. A feature that is left out has none."""
    is_published: bool = False
    """Its counts by class may be opened, however small they are."""

    @property
    def slots_per_column(self) -> int:
        return 3 * self.bins if self.kind == "moments" else self.bins


@frozen
class TableShape:
    """How many classes and bins a table has. This is all that a cloud knows of it."""

    columns: int
    features: tuple[FeatureShape, ...]

    @cached_property
    def _edges(self) -> list[int]:
        widths = (self.columns * each.slots_per_column for each in self.features)
        return list(accumulate(widths, initial=self.columns))

    @property
    def size(self) -> int:
        return self._edges[-1]

    @cached_property
    def numbers(self) -> list[int]:
        """The positions of the features that have moments, or had until they were left out."""
        return [at for at, each in enumerate(self.features) if each.kind == "moments"]

    @property
    def tested_size(self) -> int:
        return self.size + self.columns * len(self.numbers)

    def differing(self, feature: int) -> range:
        """The tested slots that count each class's differing patients, for one number."""
        first = self.size + self.columns * self.numbers.index(feature)
        return range(first, first + self.columns)

    def slots(self, feature: int) -> range:
        return range(self._edges[feature], self._edges[feature + 1])

    def counts(self, feature: int, column: int) -> range:
        """The slots that count one class's patients in each bin of a feature."""
        slots = self.slots(feature)
        if self.features[feature].kind == "moments":
            return slots[3 * column : 3 * column + 1]
        return slots[column :: self.columns]

    def bounds(self, rows: int) -> list[int]:
        """The largest magnitude that each slot can reach over so many rows."""
        bounds = [rows] * self.columns
        moments = [rows, rows * VALUE_BOUND, rows * VALUE_BOUND**2]
        for each in self.features:
            bounds += (moments if each.kind == "moments" else [rows]) * each.bins * self.columns
        return bounds

    @property
    def signed_slots(self) -> Iterable[int]:
        """Those that can be negative: each sum of values, which its sum of squares follows."""
        for at, each in enumerate(self.features):
            if each.kind == "moments":
                yield from self.slots(at)[1::3]
