"""Sorting a feature's values into its levels or bins."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import ceil

from wardsum.models.dictionary import Category, Feature, Number, bin_labels
from wardsum.models.records import Value

Cuts = tuple[Fraction, ...]


class Bins:
    """The levels of a category, or the bins `[cut, next cut)` of a number."""

    def __init__(self, feature: Feature, cuts: Cuts | None = None) -> None:
        self.feature = feature
        self.cuts = cuts
        self._thresholds: Sequence[int]
        if isinstance(feature, Category):
            self._thresholds = range(1, len(feature.levels))
        else:
            self._thresholds = [ceil(cut * feature.scale) for cut in cuts or ()]

    @classmethod
    def public(cls, feature: Feature) -> "Bins":
        """The bins that the dictionary itself declares."""
        return cls(feature, feature.public_cuts if isinstance(feature, Number) else None)

    def __len__(self) -> int:
        return len(self._thresholds) + 1

    @property
    def labels(self) -> list[str]:
        if isinstance(self.feature, Category):
            return [level.name for level in self.feature.levels]
        return bin_labels(self.cuts or ())

    def find(self, value: int) -> int:
        return bisect_right(self._thresholds, value)

    def find_all(self, values: Iterable[Value]) -> list[int | None]:
        thresholds = self._thresholds
        return [None if value is None else bisect_right(thresholds, value) for value in values]
