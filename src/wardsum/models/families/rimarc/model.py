"""A fitted RIMARC model, and how it scores patients."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from math import floor
from typing import ClassVar, Literal

from attrs import frozen

from wardsum.models.data.bins import Bins, Cuts, fits
from wardsum.models.data.columns import as_array, row_sums
from wardsum.models.data.dictionary import Dictionary
from wardsum.models.data.records import Columns
from wardsum.models.fits.family import Assessment, Output

_GRID_EDGES = 80
_ROUND_STEPS = [Fraction(digit, 10**place) for place in range(7, 1, -1) for digit in (1, 2, 5)]


@frozen
class RankedFeature:
    """One feature's weight, and the score of each of its bins."""

    name: str
    weight: Fraction
    cuts: Cuts | None
    scores: Mapping[str, Fraction]
    """The share of positives in each bin or level. Joined levels each have their group's."""


@frozen(kw_only=True)
class Rimarc:
    """A score from 0 to 1: Σ w·S / Σ w, over the features that a patient has."""

    predicts_class: ClassVar[bool] = False

    model: Literal["rimarc"] = "rimarc"
    base_rate: Fraction
    features: tuple[RankedFeature, ...]
    dictionary: Dictionary

    def scores(self, size: int, columns: Columns) -> Sequence[float]:
        return self.assess(size, columns).ranks

    def outputs(self, *, explain: bool) -> list[str]:
        parts = [f"from_{feature.name}" for feature in self.features]
        return ["score", *parts, "baseline"] if explain else ["score"]

    def predict(self, size: int, columns: Columns, *, explain: bool) -> list[Output]:
        """`explain` adds each feature's part of the score, and the base rate where it is used."""
        scores = self.scores(size, columns)
        if not explain:
            return [scores]
        weights = row_sums(size, self._weights(columns))
        has_none = weights == 0
        parts = [as_array(each, float) / (weights + has_none) for each in self._parts(columns)]
        return [scores, *(each.tolist() for each in [*parts, has_none * float(self.base_rate)])]

    def assess(self, size: int, columns: Columns) -> Assessment:
        totals, weights = (row_sums(size, x(columns)) for x in (self._parts, self._weights))
        base_rate, has_none = float(self.base_rate), weights == 0
        scores = (totals + has_none * base_rate) / (weights + has_none)
        return Assessment(scores.tolist(), (totals - weights * base_rate).tolist())

    def points(self, size: int, columns: Columns) -> Sequence[float]:
        """Σ w·(S - base rate), in which a feature that is not known gives none."""
        return self.assess(size, columns).points

    def points_at(self, rank: float) -> float:
        return float(sum(each.weight for each in self.features)) * (rank - float(self.base_rate))

    def score_at(self, rank: float) -> float:
        return rank

    def grid(self) -> Sequence[float]:
        """Round steps over the scores that a complete row can have. With a rare outcome these all
        lie close to the base rate, where a fixed grid would have few edges."""
        lowest = highest = self.base_rate
        if weight := sum(each.weight for each in self.features):
            lowest = Fraction(sum(x.weight * min(x.scores.values()) for x in self.features), weight)
            highest = Fraction(
                sum(x.weight * max(x.scores.values()) for x in self.features), weight
            )
        step = next(each for each in _ROUND_STEPS if each * _GRID_EDGES >= highest - lowest)
        first = floor(lowest / step) + 1
        return [float((first + at) * step) for at in range(_GRID_EDGES)]

    def flaws(self) -> Iterator[str]:
        declared = self.dictionary.by_name
        if self.dictionary.outcome.positive is None:
            yield "positive"
        if not 0 <= self.base_rate <= 1:
            yield "base_rate"
        for each in self.features:
            known = each.name in declared and fits(declared[each.name], each.cuts, each.scores)
            if not (known and all(0 <= x <= 1 for x in [each.weight, *each.scores.values()])):
                yield each.name

    def _parts(self, columns: Columns) -> Iterator[Sequence[float]]:
        """For each feature, w·S in each row."""
        return (bins.look_up(parts, columns[at]) for at, bins, parts, _ in self._lookups)

    def _weights(self, columns: Columns) -> Iterator[Sequence[float]]:
        """For each feature, w in each row where it counts."""
        return (bins.look_up(weights, columns[at]) for at, bins, _, weights in self._lookups)

    @cached_property
    def _lookups(self) -> list[tuple[int, Bins, dict[int, float], dict[int, float]]]:
        lookups = []
        for feature in self.features:
            position = self.dictionary.position(feature.name)
            bins = Bins(self.dictionary.features[position], feature.cuts)
            parts = {
                at: float(feature.weight * feature.scores[label])
                for at, label in enumerate(bins.labels)
                if label in feature.scores
            }
            lookups.append((position, bins, parts, dict.fromkeys(parts, float(feature.weight))))
        return lookups
