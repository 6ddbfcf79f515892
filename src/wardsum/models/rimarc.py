"""RIMARC: rank people by the AUC-weighted mean of the positive rates of their bins."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from math import fsum
from typing import Literal

from attrs import frozen

from wardsum.models import roc
from wardsum.models.bins import Bins, Cuts
from wardsum.models.dictionary import Dictionary
from wardsum.models.records import Value
from wardsum.models.statistics import Counts


@frozen
class RankedFeature:
    name: str
    weight: Fraction
    cuts: Cuts | None
    scores: Mapping[str, Fraction]
    """The share of positives in each bin or level that holds anyone."""

    @classmethod
    def fit(cls, counts: Counts) -> "RankedFeature":
        labelled = zip(counts.bins.labels, counts.cells, strict=True)
        return cls(
            name=counts.bins.feature.name,
            weight=2 * roc.area(roc.rank(counts.cells)) - 1,
            cuts=counts.bins.cuts,
            scores={label: roc.score(cell) for label, cell in labelled if any(cell)},
        )


@frozen(kw_only=True)
class Rimarc:
    model: Literal["rimarc"] = "rimarc"
    base_rate: Fraction
    features: tuple[RankedFeature, ...]
    dictionary: Dictionary

    def scores(self, size: int, columns: Sequence[Sequence[Value]]) -> list[float]:
        """A score from 0 to 1 for each of `size` rows, given in the dictionary's columns."""
        base_rate = float(self.base_rate)
        return [
            fsum(parts) / weight if weight else base_rate
            for parts, weight in self._weighted(size, columns)
        ]

    def contributions(self, size: int, columns: Sequence[Sequence[Value]]) -> list[list[float]]:
        """Each feature's part of each row's score. The last part is the base rate, if used."""
        return [
            [*(part / (weight or 1) for part in parts), 0.0 if weight else float(self.base_rate)]
            for parts, weight in self._weighted(size, columns)
        ]

    def _weighted(
        self, size: int, columns: Sequence[Sequence[Value]]
    ) -> Iterator[tuple[list[float], float]]:
        """For each row, w·S of each feature, and the sum of w over the features that count."""
        by_feature = [
            [terms.get(found, (0.0, 0.0)) for found in bins.find_all(columns[position])]
            for position, bins, terms in self._lookups
        ]
        for _, *terms in zip(range(size), *by_feature, strict=True):
            yield [part for part, _ in terms], fsum(weight for _, weight in terms)

    @cached_property
    def _lookups(self) -> list[tuple[int, Bins, dict[int | None, tuple[float, float]]]]:
        lookups = []
        for feature in self.features:
            position = self.dictionary.position(feature.name)
            bins = Bins(self.dictionary.features[position], feature.cuts)
            terms: dict[int | None, tuple[float, float]] = {
                at: (float(feature.weight * feature.scores[label]), float(feature.weight))
                for at, label in enumerate(bins.labels)
                if label in feature.scores
            }
            lookups.append((position, bins, terms))
        return lookups
