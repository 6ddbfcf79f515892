"""Sufficient statistics: the vector that each site adds to the sum, and how to read the totals.

The vector starts with a count for each class. Then, feature by feature, comes either a count for
each bin and class, or each class's count, sum and sum of squares. Its length depends on the
dictionary alone, so it shows nothing of what a site holds.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import compress, islice
from operator import mul
from typing import Literal

from attrs import frozen

from wardsum.models.bins import Bins, Cuts
from wardsum.models.dictionary import Dictionary, Feature, Number
from wardsum.models.exact import VALUE_BOUND
from wardsum.models.records import Records, Table

ModelKind = Literal["rimarc", "naive-bayes"]


@frozen
class Recipe:
    """All that a model depends on, besides the pooled rows."""

    kind: ModelKind
    dictionary: Dictionary
    min_cell: int = 1
    counts_only: bool = False
    """Naive Bayes bins its numbers too, so that noise can protect every statistic."""

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes that are counted. RIMARC has two: all the others, then the positive one."""
        outcome = self.dictionary.outcome
        if self.kind == "naive-bayes":
            return outcome.names
        assert outcome.positive is not None
        others = [name for name in outcome.names if name != outcome.positive]
        return (others[0] if len(others) == 1 else f"not {outcome.positive}", outcome.positive)

    def group(self, labels: Sequence[int]) -> Sequence[int]:
        """Turn positions among the outcome's classes into positions among `classes`."""
        if self.kind == "naive-bayes":
            return labels
        outcome = self.dictionary.outcome
        groups = [int(name == outcome.positive) for name in outcome.names]
        return list(map(groups.__getitem__, labels))

    def is_binned(self, feature: Feature) -> bool:
        return self.kind == "rimarc" or self.counts_only or not isinstance(feature, Number)

    @property
    def without_public_bins(self) -> tuple[Number, ...]:
        """The numbers that a sole data holder must bin from its own values."""
        return tuple(
            feature
            for feature in self.dictionary.features
            if isinstance(feature, Number)
            and self.is_binned(feature)
            and feature.cuts is None
            and feature.range is None
        )


@frozen(repr=False)
class Counts:
    """People in each bin (outer) and class (inner)."""

    bins: Bins
    cells: tuple[tuple[int, ...], ...]

    @property
    def sizes(self) -> list[int]:
        return [sum(cell) for cell in self.cells]


@frozen(repr=False)
class Moments:
    """A count, sum and sum of squares, of values that were multiplied by `scale`."""

    count: int
    total: int
    squares: int
    scale: int

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.count + other.count,
            self.total + other.total,
            self.squares + other.squares,
            self.scale,
        )

    @property
    def mean(self) -> Fraction:
        return Fraction(self.total, self.count * self.scale)

    @property
    def variance(self) -> Fraction:
        spread = self.count * self.squares - self.total**2
        return Fraction(spread, self.count * (self.count - 1) * self.scale**2)


@frozen(repr=False)
class Totals:
    class_counts: tuple[int, ...]
    features: Mapping[str, Counts | tuple[Moments, ...]]
    """Counts for a binned feature; each class's moments for a Gaussian one."""


def total(vectors: Iterable[Sequence[int]]) -> list[int]:
    return [sum(slot) for slot in zip(*vectors, strict=True)]


class Schema:
    """What each slot of the vector means."""

    def __init__(self, recipe: Recipe, own_cuts: Mapping[str, Cuts] | None = None) -> None:
        self.recipe = recipe
        self.own_cuts = own_cuts or {}
        self._classes = len(recipe.classes)
        self.bins = [self._bins_of(feature) for feature in recipe.dictionary.features]
        """For each feature its bins, or None where it is Gaussian."""
        self._starts = []
        self.size = self._classes
        for bins in self.bins:
            self._starts.append(self.size)
            self.size += self._classes * (3 if bins is None else len(bins))

    def _bins_of(self, feature: Feature) -> Bins | None:
        if feature.name in self.own_cuts:
            return Bins(feature, self.own_cuts[feature.name])
        return Bins.public(feature) if self.recipe.is_binned(feature) else None

    def bounds(self, rows: int) -> list[int]:
        """The largest magnitude that each slot can reach over so many rows."""
        bounds = [rows] * self._classes
        moments = [rows, rows * VALUE_BOUND, rows * VALUE_BOUND**2]
        for bins in self.bins:
            bounds += (moments if bins is None else [rows] * len(bins)) * self._classes
        return bounds

    def tally(self, table: Table) -> list[int]:
        vector = [0] * self.size
        for records in table:
            self.add(records, vector)
        return vector

    def add(self, records: Records, vector: list[int]) -> None:
        """Add some rows into `vector`."""
        groups = self.recipe.group(records.labels)
        for group in set(groups):
            members = [each == group for each in groups]
            vector[group] += sum(members)
            for bins, start, column in zip(self.bins, self._starts, records.columns, strict=True):
                values = compress(column, members)
                if bins is None:
                    known = [value for value in values if value is not None]
                    slot = start + 3 * group
                    vector[slot] += len(known)
                    vector[slot + 1] += sum(known)
                    vector[slot + 2] += sum(map(mul, known, known))
                    continue
                for value, people in Counter(values).items():
                    if value is not None:
                        vector[start + bins.find(value) * self._classes + group] += people

    def rows(self, records: Records) -> Iterator[dict[int, int]]:
        """Each row's own vector, as the slots that it sets."""
        groups = self.recipe.group(records.labels)
        for group, *values in zip(groups, *records.columns, strict=True):
            slots = {group: 1}
            for bins, start, value in zip(self.bins, self._starts, values, strict=True):
                if value is None:
                    continue
                if bins is None:
                    slot = start + 3 * group
                    slots |= {slot: 1, slot + 1: value, slot + 2: value * value}
                else:
                    slots[start + bins.find(value) * self._classes + group] = 1
            yield slots

    def read(self, vector: Sequence[int]) -> Totals:
        slots = iter(vector)
        class_counts = tuple(islice(slots, self._classes))
        features: dict[str, Counts | tuple[Moments, ...]] = {}
        for feature, bins in zip(self.recipe.dictionary.features, self.bins, strict=True):
            if bins is None:
                assert isinstance(feature, Number)
                features[feature.name] = tuple(
                    Moments(next(slots), next(slots), next(slots), feature.scale)
                    for _ in class_counts
                )
            else:
                cells = tuple(tuple(islice(slots, self._classes)) for _ in range(len(bins)))
                features[feature.name] = Counts(bins, cells)
        return Totals(class_counts, features)
