"""Naive Bayes over categories and Gaussian numbers: exact statistics, scored in logarithms."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import exp, fsum, log, tau
from typing import Literal

from attrs import frozen

from wardsum.models.bins import Bins, Cuts
from wardsum.models.dictionary import Dictionary, Feature, Number
from wardsum.models.records import Value
from wardsum.models.statistics import Counts, Moments

VARIANCE_FLOOR = Fraction(1, 10**6)
"""No class's variance is below this share of the feature's variance over all classes."""


@frozen(kw_only=True)
class CountedFeature:
    name: str
    distribution: Literal["categorical"] = "categorical"
    cuts: Cuts | None
    probabilities: Mapping[str, Mapping[str, Fraction]]
    """P(level | class), by level and then class, for the levels that hold anyone."""

    @classmethod
    def fit(cls, counts: Counts, classes: Mapping[str, int]) -> "CountedFeature":
        """`classes` gives the position in each cell of every class that has rows."""
        labelled = zip(counts.bins.labels, counts.cells, strict=True)
        cells = {label: cell for label, cell in labelled if any(cell)}
        known = {name: sum(cell[at] for cell in cells.values()) for name, at in classes.items()}
        probabilities = {
            label: {
                name: Fraction(cell[at] + 1, known[name] + len(cells))
                for name, at in classes.items()
            }
            for label, cell in cells.items()
        }
        return cls(
            name=counts.bins.feature.name, cuts=counts.bins.cuts, probabilities=probabilities
        )

    def log_likelihoods(self, feature: Feature, name: str, values: Sequence[Value]) -> list[float]:
        bins = Bins(feature, self.cuts)
        logs: dict[int | None, float] = {
            at: log(self.probabilities[label][name])
            for at, label in enumerate(bins.labels)
            if label in self.probabilities
        }
        return [logs.get(found, 0.0) for found in bins.find_all(values)]


@frozen(kw_only=True)
class GaussianFeature:
    name: str
    distribution: Literal["gaussian"] = "gaussian"
    means: Mapping[str, Fraction]
    variances: Mapping[str, Fraction]

    @classmethod
    def fit(cls, name: str, classes: Mapping[str, Moments]) -> "GaussianFeature | None":
        """None if the number is constant."""
        first, *others = classes.values()
        floor = VARIANCE_FLOOR * sum(others, first).variance
        if not floor:
            return None
        return cls(
            name=name,
            means={each: moments.mean for each, moments in classes.items()},
            variances={each: max(moments.variance, floor) for each, moments in classes.items()},
        )

    def log_likelihoods(self, feature: Feature, name: str, values: Sequence[Value]) -> list[float]:
        assert isinstance(feature, Number)
        mean, variance = self.means[name] * feature.scale, self.variances[name]
        peak = -log(tau * variance) / 2
        width = float(2 * variance * feature.scale**2)
        # Subtracting in integers keeps the digits of large values that lie close together.
        whole, rest = round(mean), float(mean - round(mean))
        return [0.0 if x is None else peak - (x - whole - rest) ** 2 / width for x in values]


@frozen(kw_only=True)
class NaiveBayes:
    model: Literal["naive-bayes"] = "naive-bayes"
    priors: Mapping[str, Fraction]
    """Only the classes that have rows."""
    features: tuple[CountedFeature | GaussianFeature, ...]
    dictionary: Dictionary

    def log_terms(
        self, name: str, size: int, columns: Sequence[Sequence[Value]]
    ) -> list[list[float]]:
        """Columns that add up to log P(class, row): each feature's term, then the prior's."""
        terms = []
        for feature in self.features:
            at = self.dictionary.position(feature.name)
            terms.append(feature.log_likelihoods(self.dictionary.features[at], name, columns[at]))
        return [*terms, [log(self.priors[name])] * size]

    def log_joint(self, size: int, columns: Sequence[Sequence[Value]]) -> list[tuple[float, ...]]:
        """For each row, log P(class, row) for each declared class: -inf for one with no rows."""
        by_class = [
            map(fsum, zip(*self.log_terms(name, size, columns), strict=True))
            if name in self.priors
            else [float("-inf")] * size
            for name in self.dictionary.outcome.names
        ]
        return list(zip(*by_class, strict=True))

    def probabilities(self, size: int, columns: Sequence[Sequence[Value]]) -> list[list[float]]:
        """For each of `size` rows, the probability of each declared class."""
        return [normalise(logs) for logs in self.log_joint(size, columns)]


def normalise(logs: Sequence[float]) -> list[float]:
    largest = max(logs)
    odds = [exp(each - largest) for each in logs]
    total = fsum(odds)
    return [each / total for each in odds]
