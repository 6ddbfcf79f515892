"""A fitted naive Bayes model: exact statistics, scored in logarithms."""

from collections.abc import Iterator, Mapping, Sequence, Set
from fractions import Fraction
from math import exp, fsum, log, tau, ulp
from typing import ClassVar, Literal

from attrs import frozen

from wardsum.models.bins import Bins, Cuts, fits
from wardsum.models.dictionary import Dictionary, Feature, Number
from wardsum.models.family import Assessment, Output
from wardsum.models.records import Columns, Value
from wardsum.models.risk import LOG_ODDS_GRID, expit

_LARGEST_LOG_ODDS = 10_000.0


@frozen(kw_only=True)
class CountedFeature:
    """A category, or a binned number."""

    name: str
    distribution: Literal["categorical"] = "categorical"
    cuts: Cuts | None
    probabilities: Mapping[str, Mapping[str, Fraction]]
    """P(level | class), by level and then class. Joined levels each have their group's."""

    def log_likelihoods(self, feature: Feature, name: str, values: Sequence[Value]) -> list[float]:
        bins = Bins(feature, self.cuts)
        logs: dict[int | None, float] = {
            at: log(self.probabilities[label][name])
            for at, label in enumerate(bins.labels)
            if label in self.probabilities
        }
        return [logs.get(found, 0.0) for found in bins.find_all(values)]

    def is_sound(self, feature: Feature, classes: Set[str]) -> bool:
        return fits(feature, self.cuts, self.probabilities) and all(
            each.keys() == classes and all(map(_is_probability, each.values()))
            for each in self.probabilities.values()
        )


@frozen(kw_only=True)
class GaussianFeature:
    """A number that is taken to be normal within each class."""

    name: str
    distribution: Literal["gaussian"] = "gaussian"
    means: Mapping[str, Fraction]
    variances: Mapping[str, Fraction]

    def log_likelihoods(self, feature: Feature, name: str, values: Sequence[Value]) -> list[float]:
        assert isinstance(feature, Number)
        mean, variance = self.means[name] * feature.scale, self.variances[name]
        peak = -log(tau * variance) / 2
        width = float(2 * variance * feature.scale**2)
        # Subtracting in integers keeps the digits of large values that lie close together.
        whole, rest = round(mean), float(mean - round(mean))
        return [0.0 if x is None else peak - (x - whole - rest) ** 2 / width for x in values]

    def is_sound(self, feature: Feature, classes: Set[str]) -> bool:
        return (
            isinstance(feature, Number)
            and self.means.keys() == self.variances.keys() == classes
            and all(abs(mean) < 2**64 for mean in self.means.values())
            and all(2.0**-400 < each < 2**130 for each in self.variances.values())
        )


@frozen(kw_only=True)
class NaiveBayes:
    """A prior for each class that has patients, and each feature's distribution within them."""

    predicts_class: ClassVar[bool] = True

    model: Literal["naive-bayes"] = "naive-bayes"
    priors: Mapping[str, Fraction]
    features: tuple[CountedFeature | GaussianFeature, ...]
    dictionary: Dictionary

    def log_terms(self, name: str, size: int, columns: Columns) -> list[list[float]]:
        """Columns that add up to log P(class, row): each feature's term, then the prior's."""
        terms = []
        for feature in self.features:
            at = self.dictionary.position(feature.name)
            terms.append(feature.log_likelihoods(self.dictionary.features[at], name, columns[at]))
        return [*terms, [log(self.priors[name])] * size]

    def log_joint(self, size: int, columns: Columns) -> list[tuple[float, ...]]:
        """For each row, log P(class, row) for each declared class: -inf for one with no rows."""
        by_class = [
            map(fsum, zip(*self.log_terms(name, size, columns), strict=True))
            if name in self.priors
            else [float("-inf")] * size
            for name in self.dictionary.outcome.names
        ]
        return list(zip(*by_class, strict=True))

    def probabilities(self, size: int, columns: Columns) -> list[list[float]]:
        """For each of `size` rows, the probability of each declared class."""
        return [_normalise(logs) for logs in self.log_joint(size, columns)]

    def outputs(self, *, explain: bool) -> list[str]:
        names = ["predicted", *(f"p_{name}" for name in self.dictionary.outcome.names)]
        if explain:
            parts = [f"from_{feature.name}" for feature in self.features]
            names += ["odds_of", "odds_against", "log_odds", *parts, "baseline"]
        return names

    def predict(self, size: int, columns: Columns, *, explain: bool) -> list[Output]:
        classes = self.dictionary.outcome.names
        rows: list[Output] = [
            [classes[row.index(max(row))], *row] for row in self.probabilities(size, columns)
        ]
        return list(map(list.__add__, rows, self._reasons(size, columns))) if explain else rows

    def _reasons(self, size: int, columns: Columns) -> Iterator[Output]:
        """The parts of the log-odds of the positive class against the other. With more than two
        classes, of the likeliest against the next."""
        outcome = self.dictionary.outcome
        names = [name for name in outcome.names if name in self.priors]
        by_class = [zip(*self.log_terms(name, size, columns), strict=True) for name in names]
        positive = names.index(outcome.positive) if outcome.positive in names else len(names) - 1
        for terms in zip(*by_class, strict=True):
            if len(names) > 2:
                first, second, *_ = sorted(range(len(names)), key=lambda at: -fsum(terms[at]))
            else:
                first, second = positive, positive - 1
            parts = [x - y for x, y in zip(terms[first], terms[second], strict=True)]
            yield [names[first], names[second], fsum(parts), *parts]

    def assess(self, size: int, columns: Columns) -> Assessment:
        """Ranks are log-odds, which keep apart the many probabilities that round to 0 or 1."""
        outcome, log_joint = self.dictionary.outcome, self.log_joint(size, columns)
        predicted = [logs.index(max(logs)) for logs in log_joint]
        if outcome.positive is None:
            return Assessment((), (), predicted)
        positive = outcome.names.index(outcome.positive)
        # Even odds lie on the side of the class that is predicted for them.
        ranks = [
            _log_odds(logs, positive) or (0.0 if chosen == positive else -ulp(0))
            for logs, chosen in zip(log_joint, predicted, strict=True)
        ]
        return Assessment(ranks, ranks, predicted)

    def score_at(self, rank: float) -> float:
        return expit(rank)

    def points(self, size: int, columns: Columns) -> Sequence[float]:
        return self.assess(size, columns).points

    def points_at(self, rank: float) -> float:
        return rank

    def grid(self) -> Sequence[float]:
        return LOG_ODDS_GRID

    def flaws(self) -> Iterator[str]:
        classes, declared = self.priors.keys(), self.dictionary.by_name
        known = classes and classes <= set(self.dictionary.outcome.names)
        if not (known and all(map(_is_probability, self.priors.values()))):
            yield "priors"
        for each in self.features:
            if each.name not in declared or not each.is_sound(declared[each.name], classes):
                yield each.name


def _normalise(logs: Sequence[float]) -> list[float]:
    largest = max(logs)
    odds = [exp(each - largest) for each in logs]
    total = fsum(odds)
    return [each / total for each in odds]


def _log_odds(log_joint: Sequence[float], positive: int) -> float:
    others = [each for at, each in enumerate(log_joint) if at != positive]
    largest = max(others)
    if log_joint[positive] - largest > _LARGEST_LOG_ODDS:  # also if no other class has patients
        return _LARGEST_LOG_ODDS
    odds = log_joint[positive] - largest - log(fsum(exp(each - largest) for each in others))
    return max(-_LARGEST_LOG_ODDS, odds)


def _is_probability(value: Fraction) -> bool:
    return 2.0**-400 < value <= 1
