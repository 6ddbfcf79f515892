"""A fitted regression, and how it scores patients."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from math import fsum
from typing import ClassVar, Literal

from attrs import frozen

from wardsum.models.data.columns import as_array, distinct, mapped, row_sums
from wardsum.models.data.dictionary import Category, Dictionary, Feature, Number
from wardsum.models.data.records import Columns, Value
from wardsum.models.fits.family import Assessment, Output
from wardsum.models.fits.risk import LOG_ODDS_GRID, expit
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.splines import spline_term

_LARGEST = 2**200


@frozen(kw_only=True)
class LevelsFeature:
    """What a category adds to the linear predictor."""

    name: str
    type: Literal["category"] = "category"
    levels: Mapping[str, Fraction]
    """The reference adds 0. A level that no patient had is not listed, and counts as missing."""
    missing: Fraction
    average: Fraction
    """What it adds for the training patients, on average."""

    def adds(self, feature: Feature, values: Sequence[Value]) -> Sequence[float]:
        assert isinstance(feature, Category)
        found: dict[Value, float] = {
            at: float(self.levels.get(level.name, self.missing))
            for at, level in enumerate(feature.levels)
        }
        return mapped((found | {None: float(self.missing)}).__getitem__, values)

    def is_sound(self, feature: Feature) -> bool:
        return (
            isinstance(feature, Category)
            and self.levels.keys() <= {level.name for level in feature.levels}
            and _are_modest(*self.levels.values(), self.missing, self.average)
        )


@frozen(kw_only=True)
class NumberFeature:
    """What a number adds to the linear predictor."""

    name: str
    type: Literal["number"] = "number"
    coefficients: tuple[Fraction, ...]
    """Of the value, and then of each term of its spline."""
    missing: Fraction
    average: Fraction
    """What it adds at its mean."""
    usual: tuple[Fraction, Fraction] | None
    """Past these ends a value is far from the training data."""

    def adds(self, feature: Feature, values: Sequence[Value]) -> Sequence[float]:
        assert isinstance(feature, Number)
        knots = list(map(float, feature.knots or ()))
        scale = feature.scale
        terms = list(enumerate(map(float, self.coefficients)))
        found: dict[Value, float] = {
            value: fsum(each * spline_term(value / scale, knots, at) for at, each in terms)
            for value in set(distinct(values))
            if value is not None
        }
        return mapped((found | {None: float(self.missing)}).__getitem__, values)

    def is_sound(self, feature: Feature) -> bool:
        return (
            isinstance(feature, Number)
            and len(self.coefficients) == feature.terms
            and _are_modest(*self.coefficients, self.missing, self.average)
        )


def _are_modest(*numbers: Fraction) -> bool:
    return all(abs(each) < _LARGEST for each in numbers)


@frozen(kw_only=True)
class RiskModel:
    """A regression for a class. Its linear predictor is the intercept, and what each feature adds.

    A family's own subclass gives `model` its name.
    """

    predicts_class: ClassVar[bool] = False

    model: str
    intercept: Fraction
    features: tuple[LevelsFeature | NumberFeature, ...]
    dictionary: Dictionary

    def log_odds(self, eta: Array) -> Array:
        """The positive class's log-odds at each linear predictor. Another link overrides this."""
        return eta

    def points(self, size: int, columns: Columns) -> list[float]:
        intercepts = [float(self.intercept)] * size
        return list(self.log_odds(row_sums(size, [intercepts, *self._parts(columns)])).tolist())

    def outputs(self, *, explain: bool) -> list[str]:
        parts = [f"from_{feature.name}" for feature in self.features]
        return ["risk", "log_odds", *parts, "baseline"] if explain else ["risk"]

    def predict(self, size: int, columns: Columns, *, explain: bool) -> list[Output]:
        log_odds = self.points(size, columns)
        risks = list(map(expit, log_odds))
        if not explain:
            return [risks]
        averages = [float(feature.average) for feature in self.features]
        pairs = zip(self._parts(columns), averages, strict=True)
        parts = [(as_array(each, float) - average).tolist() for each, average in pairs]
        return [risks, log_odds, *parts, [fsum([float(self.intercept), *averages])] * size]

    def assess(self, size: int, columns: Columns) -> Assessment:
        log_odds = self.points(size, columns)
        return Assessment(log_odds, log_odds)

    def score_at(self, rank: float) -> float:
        return expit(rank)

    def points_at(self, rank: float) -> float:
        return rank

    def grid(self) -> Sequence[float]:
        return LOG_ODDS_GRID

    def flaws(self) -> Iterator[str]:
        declared = self.dictionary.by_name
        if self.dictionary.outcome.positive is None:
            yield "positive"
        if not _are_modest(self.intercept):
            yield "intercept"
        for each in self.features:
            if each.name not in declared or not each.is_sound(declared[each.name]):
                yield each.name

    def _parts(self, columns: Columns) -> Iterator[Sequence[float]]:
        for feature in self.features:
            at = self.dictionary.position(feature.name)
            yield feature.adds(self.dictionary.features[at], columns[at])
