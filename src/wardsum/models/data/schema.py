"""A study's table with its names: how rows are tallied into the vector, and how it is read.

The vector's length depends on the dictionary alone, so it shows nothing of what a site holds.
`table_shape` gives the order of its slots.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import islice

from wardsum.models.data.bins import Bins, Cuts
from wardsum.models.data.columns import counted, distinct, mapped, moments
from wardsum.models.data.dictionary import Feature, Number
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Batches, Records
from wardsum.models.data.table_shape import FeatureShape, TableShape
from wardsum.models.data.totals import Counts, Moments, Totals


class Schema:
    """What each slot of the vector means.

    `bins` replaces the dictionary's bins, by a feature's name: a sole holder's own cuts, or bins
    that were joined. The features in `left_out` have no slots.
    """

    def __init__(
        self,
        recipe: Recipe,
        bins: Mapping[str, Bins] | None = None,
        left_out: Set[str] = frozenset(),
    ) -> None:
        self.recipe = recipe
        self.left_out = left_out
        features, given = recipe.dictionary.features, bins or {}
        self.bins = [
            given.get(each.name) or Bins.public(each) if recipe.is_binned(each) else None
            for each in features
        ]
        """For each feature its bins, or None where it has moments."""
        self.shape = TableShape(len(recipe.classes), tuple(map(self._shape, features, self.bins)))
        self.size = self.shape.size
        self._counted = [
            (at, self.bins[at], self.shape.slots(at).start)
            for at, feature in enumerate(features)
            if feature.name not in left_out
        ]

    def _shape(self, feature: Feature, bins: Bins | None) -> FeatureShape:
        kept = feature.name not in self.left_out
        if bins is None:
            return FeatureShape("moments", int(kept))
        count = len(bins) if kept else 0
        if isinstance(feature, Number):
            return FeatureShape("intervals", count)
        return FeatureShape("levels", count, feature.name in self.recipe.published)

    @property
    def own_cuts(self) -> dict[str, Cuts]:
        """The cut points of the numbers that have no public ones."""
        private = {feature.name for feature in self.recipe.without_public_bins}
        return {
            bins.feature.name: () if bins.feature.name in self.left_out else bins.cuts or ()
            for bins in self.bins
            if bins and bins.feature.name in private
        }

    def tally(self, table: Batches) -> list[int]:
        vector = [0] * self.size
        for records in table:
            self.add(records, vector)
        return vector

    def add(self, records: Records, vector: list[int]) -> None:
        """Add some rows into `vector`."""
        groups, classes = self.recipe.group(records.labels), self.shape.columns
        columns = [records.columns[at] for at, _, _ in self._counted]
        for group in set(distinct(groups)):
            members = mapped(group.__eq__, groups)
            vector[group] += members.count(True)
            found = zip(self._counted, counted(columns, members), strict=True)
            for (_, bins, start), (values, people) in found:
                if bins is None:
                    for power, total in enumerate(moments(values, people)):
                        vector[start + 3 * group + power] += total
                    continue
                for at, count in bins.count(values, people):
                    if at is not None:
                        vector[start + at * classes + group] += count

    def rows(self, records: Records) -> Iterator[dict[int, int]]:
        """Each row's own vector, as the slots that it sets."""
        groups, classes = self.recipe.group(records.labels), self.shape.columns
        for group, *values in zip(groups, *records.columns, strict=True):
            slots = {group: 1}
            for at, bins, start in self._counted:
                value = values[at]
                if bins is not None:
                    found = bins.missing_bin if value is None else bins.find(value)
                    if found is not None:
                        slots[start + found * classes + group] = 1
                elif value is not None:
                    slot = start + 3 * group
                    slots |= {slot: 1, slot + 1: value, slot + 2: value * value}
            yield slots

    def read(self, vector: Sequence[int]) -> Totals:
        slots, classes = iter(vector), self.shape.columns
        class_counts = tuple(islice(slots, classes))
        features: dict[str, Counts | tuple[Moments, ...]] = {}
        for at, bins, _ in self._counted:
            feature = self.recipe.dictionary.features[at]
            if bins is None:
                assert isinstance(feature, Number)
                features[feature.name] = tuple(
                    Moments(next(slots), next(slots), next(slots), feature.scale)
                    for _ in class_counts
                )
            else:
                cells = tuple(tuple(islice(slots, classes)) for _ in range(len(bins)))
                features[feature.name] = Counts(bins, cells)
        return Totals(class_counts, features)
