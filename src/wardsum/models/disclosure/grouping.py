"""Which bins of a table are joined into groups, and the table that results."""

from bisect import bisect_right
from collections.abc import Collection, Sequence
from itertools import compress, islice, pairwise
from typing import Any

from attrs import evolve, frozen

from wardsum.errors import Malformed
from wardsum.models.data.schema import Schema
from wardsum.models.data.table_shape import FeatureShape, TableShape
from wardsum.models.disclosure.threshold import Count


@frozen
class Groups:
    """One feature's groups: runs of neighbouring bins."""

    starts: tuple[int, ...]
    """The first bin of each group. There are none if the feature is left out."""
    with_missing: bool = False
    """The patients with no value are counted in the group that holds the `home_bin`."""


LEFT_OUT = Groups(())


def home_bin(feature: FeatureShape) -> int:
    """Where patients with no value go if they are too few: the first level, or the middle bin."""
    return 0 if feature.kind == "levels" else feature.bins // 2


@frozen
class Grouping:
    """The groups of every feature of a table."""

    shape: TableShape
    features: tuple[Groups, ...]

    @classmethod
    def finest(cls, shape: TableShape) -> "Grouping":
        """Every bin apart."""
        return cls(shape, tuple(Groups(tuple(range(each.bins))) for each in shape.features))

    def without(self, features: Collection[int]) -> "Grouping":
        kept = (LEFT_OUT if at in features else each for at, each in enumerate(self.features))
        return evolve(self, features=tuple(kept))

    def replacing(self, feature: int, groups: Groups) -> "Grouping":
        before, after = self.features[:feature], self.features[feature + 1 :]
        return evolve(self, features=(*before, groups, *after))

    def counts(self, feature: int) -> list[tuple[Count, ...]]:
        """For each of a feature's groups, its patients in each class."""
        groups, bins = self.features[feature], self.shape.features[feature].bins
        home = bisect_right(groups.starts, home_bin(self.shape.features[feature])) - 1
        slots = [self.shape.counts(feature, column) for column in range(self.shape.columns)]
        return [
            self._all_but(feature, slice(first), slice(end, None))
            if groups.with_missing and at == home
            else tuple(Count((each[first:end],)) for each in slots)
            for at, (first, end) in enumerate(pairwise([*groups.starts, bins]))
        ]

    def missing(self, feature: int) -> tuple[Count, ...]:
        """The patients of each class who have no value of a feature."""
        return self._all_but(feature, slice(None))

    def _all_but(self, feature: int, *bins: slice) -> tuple[Count, ...]:
        return tuple(
            Count(
                Count.at(column).plus,
                tuple(self.shape.counts(feature, column)[each] for each in bins),
            )
            for column in range(self.shape.columns)
        )

    def join(self, vector: Sequence[Any]) -> list[Any]:
        """The table that may be opened, of integers or of ciphertexts.

        It has the same layout, so that its size shows nothing. Each group's patients stand in its
        first bin, and every other slot is zero.
        """
        shape = self.shape
        joined = [*vector[: shape.columns], *[0] * (shape.size - shape.columns)]
        for at, groups in enumerate(self.features):
            slots = shape.slots(at)
            if shape.features[at].kind == "moments":
                if groups.starts:
                    joined[slots.start : slots.stop] = vector[slots.start : slots.stop]
                continue
            for first, counts in zip(groups.starts, self.counts(at), strict=True):
                for column, count in enumerate(counts):
                    joined[shape.counts(at, column)[first]] = count.of(vector)
        return joined

    def compact(self, joined: Sequence[int]) -> list[int]:
        """What `join` gave, without its zeros: laid out as `widen` of the schema says."""
        kept = list(joined[: self.shape.columns])
        for at, groups in enumerate(self.features):
            slots = self.shape.slots(at)
            width = len(slots) // (self.shape.features[at].bins or 1)
            for first in groups.starts:
                kept += joined[slots[first * width] : slots[first * width] + width]
        return kept

    def widen(self, schema: Schema) -> Schema:
        """The schema whose bins are these groups."""
        wider, left_out = {}, set()
        features = zip(schema.recipe.dictionary.features, schema.bins, strict=True)
        for at, (feature, bins) in enumerate(features):
            groups = self.features[at]
            if not groups.starts:
                left_out.add(feature.name)
            elif bins is not None:
                home = home_bin(self.shape.features[at]) if groups.with_missing else None
                wider[feature.name] = bins.joined(groups.starts, home)
        return Schema(schema.recipe, wider, left_out)

    def flags(self) -> bytes:
        """For each feature `with_missing`, then whether each bin starts a group."""
        flags = bytearray()
        for feature, groups in zip(self.shape.features, self.features, strict=True):
            starts = set(groups.starts)
            flags += bytes([groups.with_missing, *(at in starts for at in range(feature.bins))])
        return bytes(flags)

    @classmethod
    def from_flags(cls, shape: TableShape, flags: bytes) -> "Grouping":
        """No flags mean that nothing is joined. Raises Malformed on flags that do not fit."""
        if not flags:
            return cls.finest(shape)
        if len(flags) != sum(each.bins + 1 for each in shape.features):
            raise Malformed("its groups do not fit the table")
        rest, features = iter(flags), []
        for each in shape.features:
            with_missing, *is_start = islice(rest, each.bins + 1)
            if any(is_start) and not is_start[0]:
                raise Malformed("its groups do not start at the first bin")
            features.append(Groups(tuple(compress(range(each.bins), is_start)), bool(with_missing)))
        return cls(shape, tuple(features))
