"""Sorting a feature's values into its levels or bins."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from math import ceil

from wardsum.models.data.columns import between, mapped
from wardsum.models.data.dictionary import Category, Feature, Number, bin_labels
from wardsum.models.data.records import Value
from wardsum.text import listed

Cuts = tuple[Fraction, ...]


class Bins:
    """The intervals `[cut, next cut)` of a number, or runs of a category's levels.

    Each level is a bin of its own, unless `min_cell` has joined it to its neighbours.
    """

    def __init__(
        self, feature: Feature, cuts: Cuts | None = None, missing_bin: int | None = None
    ) -> None:
        self.feature = feature
        self.cuts = cuts
        self.missing_bin = missing_bin
        """The bin in which patients with no value were counted, if they were too few."""
        self.thresholds: Sequence[int]
        """The least value, or the first level, of each bin after the first."""
        if isinstance(feature, Category):
            self.thresholds = range(1, len(feature.levels))
        else:
            self.thresholds = [ceil(cut * feature.scale) for cut in cuts or ()]

    @classmethod
    def public(cls, feature: Feature) -> "Bins":
        """The bins that the dictionary itself declares."""
        return cls(feature, feature.public_cuts if isinstance(feature, Number) else None)

    def __len__(self) -> int:
        return len(self.thresholds) + 1

    @property
    def members(self) -> list[list[str]]:
        """For each bin, the names of its levels, or the name of its interval."""
        if isinstance(self.feature, Number):
            return [[label] for label in bin_labels(self.cuts or ())]
        names = [level.name for level in self.feature.levels]
        return [names[first:end] for first, end in pairwise([0, *self.thresholds, len(names)])]

    @property
    def labels(self) -> list[str]:
        return [listed(names, joint="or") for names in self.members]

    def with_missing_placed(self, column: Sequence[Value]) -> Sequence[Value]:
        """The column with each missing value changed to one in `missing_bin`, if there is that."""
        if self.missing_bin is None or not self.thresholds:
            return column
        place = [self.thresholds[0] - 1, *self.thresholds][self.missing_bin]
        return mapped(lambda value: place if value is None else value, column)

    def find(self, value: int) -> int:
        return bisect_right(self.thresholds, value)

    def count(
        self, values: Sequence[Value], people: Sequence[int]
    ) -> Iterator[tuple[int | None, int]]:
        """Bins, with people to add to each. A missing value's bin is None, unless it has one."""
        for at, count in between(values, people, self.thresholds):
            yield self.missing_bin if at is None else at, count

    def look_up(self, by_bin: Mapping[int, float], column: Sequence[Value]) -> Sequence[float]:
        """The entry for each value's bin. A missing value, or a bin with no entry, gives 0."""
        return mapped(lambda x: 0.0 if x is None else by_bin.get(self.find(x), 0.0), column)

    def joined(self, starts: Sequence[int], missing_bin: int | None = None) -> "Bins":
        """Wider bins, which start at these of the present ones. The first starts at 0."""
        cuts = None if self.cuts is None else tuple(self.cuts[at - 1] for at in starts[1:])
        held = self.missing_bin if missing_bin is None else missing_bin
        wider = Bins(self.feature, cuts, None if held is None else bisect_right(starts, held) - 1)
        wider.thresholds = [self.thresholds[at - 1] for at in starts[1:]]
        return wider


def fits(feature: Feature, cuts: Cuts | None, labels: Iterable[str]) -> bool:
    """Whether the cuts and the bins' names in a model's file belong to this feature."""
    return (
        isinstance(feature, Number) == (cuts is not None)
        and all(low < high for low, high in pairwise(cuts or ()))
        and set(labels) <= set(Bins(feature, cuts).labels)
    )
