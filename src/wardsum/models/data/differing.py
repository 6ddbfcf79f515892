"""How many of a site's patients differ from its commonest value of each number.

A number's sum and sum of squares hide a patient only among those in whom it varies. If one patient
carries a flag, its mean by class gives that patient's class, however many others have a zero.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from attrs import frozen

from wardsum.models.data.columns import counted, distinct, mapped
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Batches, Records, Value

_MOST_VALUES = 200


@frozen(repr=False)
class Differing:
    """One site's differing patients: a count for each number that has moments, and each class."""

    recipe: Recipe
    commonest: Mapping[int, Value]
    """By the feature's position. It is None where no value stands out, so that all differ."""
    counts: Sequence[int]
    """Of the whole site. A count is exact up to `min_cell`, which is all that a test needs."""

    @classmethod
    def of(cls, recipe: Recipe, table: Batches) -> "Differing":
        values = ValueCounts(recipe)
        for records in table:
            values.add(records)
        return values.differing()

    @property
    def size(self) -> int:
        return len(self.counts)

    def add(self, records: Records, vector: list[int]) -> None:
        """Add some of the site's rows into `vector`, which is laid out as `counts` is."""
        for slots in self.rows(records):
            for slot in slots:
                vector[slot] += 1

    def rows(self, records: Records) -> Iterator[dict[int, int]]:
        """Each row's own vector, as the slots that it sets."""
        classes = len(self.recipe.classes)
        columns = [records.columns[at] for at in self.commonest]
        for group, *values in zip(self.recipe.group(records.labels), *columns, strict=True):
            pairs = enumerate(zip(values, self.commonest.values(), strict=True))
            yield {at * classes + group: 1 for at, (x, usual) in pairs if x not in (None, usual)}


class ValueCounts:
    """How often each number takes each value in each class, as a site's rows stream past.

    A class with very many values is set aside, so that memory does not grow with the file. Enough
    of its patients differ, whichever value is the commonest.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._most = max(_MOST_VALUES, recipe.min_cell)
        self._seen: dict[int, dict[int, Counter[int]]] = {
            at: {group: Counter() for group in range(len(recipe.classes))}
            for at, feature in enumerate(recipe.dictionary.features)
            if recipe.min_cell > 1 and not recipe.is_binned(feature)
        }
        """By the feature's position, and then by each class that has not been set aside."""

    def add(self, records: Records) -> None:
        if not any(self._seen.values()):
            return
        groups = self._recipe.group(records.labels)
        for group in set(distinct(groups)):
            numbers = [at for at, classes in self._seen.items() if group in classes]
            found = counted([records.columns[at] for at in numbers], mapped(group.__eq__, groups))
            for at, (values, people) in zip(numbers, found, strict=True):
                seen = self._seen[at][group]
                seen.update({x: n for x, n in zip(values, people, strict=True) if x is not None})
                if len(seen) > self._most:
                    del self._seen[at][group]

    def differing(self) -> Differing:
        commonest: dict[int, Value] = {}
        counts = []
        for at, classes in self._seen.items():
            pooled = sum(classes.values(), Counter[int]())
            # Sorted, so that a tie does not hang on the order of the rows.
            commonest[at] = max(sorted(pooled), key=pooled.__getitem__, default=None)
            for group in range(len(self._recipe.classes)):
                if group in classes:
                    counts.append(sum(n for x, n in classes[group].items() if x != commonest[at]))
                else:
                    counts.append(self._most)
        return Differing(self._recipe, commonest, counts)
