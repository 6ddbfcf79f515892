"""A fitted naive Bayes model: exact statistics, scored in logarithms."""

from collections.abc import Iterator, Mapping, Sequence, Set
from fractions import Fraction
from math import inf, log, tau, ulp
from typing import Any, ClassVar, Literal

from attrs import frozen

from wardsum.models.data.bins import Bins, Cuts, fits
from wardsum.models.data.columns import Encoded, as_array, mapped, row_sums
from wardsum.models.data.dictionary import Dictionary, Feature, Number
from wardsum.models.data.records import Columns, Value
from wardsum.models.fits.family import Assessment, Output
from wardsum.models.fits.risk import LOG_ODDS_GRID, expit

Logs = Sequence[float]

_LARGEST_LOG_ODDS = 10_000.0


@frozen(kw_only=True)
class CountedFeature:
    """A category, or a binned number."""

    name: str
    distribution: Literal["categorical"] = "categorical"
    cuts: Cuts | None
    probabilities: Mapping[str, Mapping[str, Fraction]]
    """P(level | class), by level and then class. Joined levels each have their group's."""

    def log_likelihoods(self, feature: Feature, name: str, values: Sequence[Value]) -> Logs:
        bins = Bins(feature, self.cuts)
        logs = {
            at: log(self.probabilities[label][name])
            for at, label in enumerate(bins.labels)
            if label in self.probabilities
        }
        return bins.look_up(logs, values)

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

    def log_likelihoods(self, feature: Feature, name: str, values: Sequence[Value]) -> Logs:
        assert isinstance(feature, Number)
        mean, variance = self.means[name] * feature.scale, self.variances[name]
        peak = -log(tau * variance) / 2
        width = float(2 * variance * feature.scale**2)
        # Subtracting in integers keeps the digits of large values that lie close together.
        whole, rest = round(mean), float(mean - round(mean))
        return mapped(lambda x: 0 if x is None else peak - (x - whole - rest) ** 2 / width, values)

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

    def log_terms(self, name: str, size: int, columns: Columns) -> list[Logs]:
        """Columns that add up to log P(class, row): each feature's term, then the prior's."""
        terms = []
        for feature in self.features:
            at = self.dictionary.position(feature.name)
            terms.append(feature.log_likelihoods(self.dictionary.features[at], name, columns[at]))
        return [*terms, [log(self.priors[name])] * size]

    def log_joint(self, size: int, columns: Columns) -> Any:
        """An array of log P(class, row), by row and then declared class. A class that had no
        patients has -inf."""
        import numpy as np

        logs = np.full((len(self.dictionary.outcome.names), size), -inf)
        for at, name in enumerate(self.dictionary.outcome.names):
            if name in self.priors:
                logs[at] = row_sums(size, self.log_terms(name, size, columns))
        return logs.T

    def probabilities(self, size: int, columns: Columns) -> Any:
        """An array of probabilities, by row and then declared class."""
        import numpy as np

        logs = self.log_joint(size, columns).T
        odds = np.exp(logs - logs.max(axis=0))
        return (odds / row_sums(size, odds)).T

    def outputs(self, *, explain: bool) -> list[str]:
        names = ["predicted", *(f"p_{name}" for name in self.dictionary.outcome.names)]
        if explain:
            parts = [f"from_{feature.name}" for feature in self.features]
            names += ["odds_of", "odds_against", "log_odds", *parts, "baseline"]
        return names

    def predict(self, size: int, columns: Columns, *, explain: bool) -> list[Output]:
        shares = self.probabilities(size, columns).T
        likeliest = Encoded(self.dictionary.outcome.names, shares.argmax(axis=0))
        return [likeliest, *shares.tolist(), *(self._reasons(size, columns) if explain else ())]

    def _reasons(self, size: int, columns: Columns) -> list[Output]:
        """The parts of the log-odds of the positive class against the other. With more than two
        classes, of the likeliest against the next."""
        import numpy as np

        outcome, rows = self.dictionary.outcome, np.arange(size)
        names = [name for name in outcome.names if name in self.priors]
        terms = np.array(
            [[as_array(x, float) for x in self.log_terms(name, size, columns)] for name in names]
        )
        if len(names) > 2:
            first, second, *_ = np.argsort([-row_sums(size, x) for x in terms], 0, kind="stable")
        else:
            at = names.index(outcome.positive) if outcome.positive in names else len(names) - 1
            first, second = np.full(size, at), np.full(size, (at - 1) % len(names))
        parts = (terms[first, :, rows] - terms[second, :, rows]).T
        total = row_sums(size, parts).tolist()
        return [Encoded(names, first), Encoded(names, second), total, *parts.tolist()]

    def assess(self, size: int, columns: Columns) -> Assessment:
        """Ranks are log-odds, which keep apart the many probabilities that round to 0 or 1."""
        import numpy as np

        outcome, logs = self.dictionary.outcome, self.log_joint(size, columns).T
        predicted = logs.argmax(axis=0)
        if outcome.positive is None:
            return Assessment((), (), predicted.tolist())
        positive = outcome.names.index(outcome.positive)
        odds = logs[positive] - np.logaddexp.reduce(np.delete(logs, positive, axis=0))
        # Even odds lie on the side of the class that is predicted for them.
        odds[(odds == 0) & (predicted != positive)] = -ulp(0)
        ranks = odds.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS).tolist()
        return Assessment(ranks, ranks, predicted.tolist())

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


def _is_probability(value: Fraction) -> bool:
    return 2.0**-400 < value <= 1
