"""A fitted regression, and how it scores patients."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from math import fsum
from typing import ClassVar, Literal

import numpy as np
from attrs import frozen

from wardsum.models.data.columns import as_array, distinct, mapped, row_sums, with_values
from wardsum.models.data.dictionary import Category, Dictionary, Feature, Number
from wardsum.models.data.records import Batches, Columns, Value
from wardsum.models.fits.family import Assessment, Output
from wardsum.models.fits.risk import LOG_ODDS_GRID, expit
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.splines import spline_term

_LARGEST = 2**200
_LEAST_RISK = 1e-4
"""A linear or log-linear model can give a risk past 0 or 1, which has no log-odds."""
_LARGEST_SD = 16
_GRID_STEP = 2.0**-9
_DEVIATES = np.linspace(-10, 10, 101)
"""The points of the trapezium rule, by which a normal random intercept is averaged out."""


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
        numbers = as_array(distinct(values), float) / float(feature.scale)
        terms = (
            float(coefficient) * spline_term(numbers, knots, at)
            for at, coefficient in enumerate(self.coefficients)
        )
        found = np.where(np.isnan(numbers), float(self.missing), row_sums(len(numbers), terms))
        return with_values(values, found.tolist())

    def is_sound(self, feature: Feature) -> bool:
        return (
            isinstance(feature, Number)
            and len(self.coefficients) == feature.terms
            and _are_modest(*self.coefficients, self.missing, self.average)
        )


def _are_modest(*numbers: Fraction) -> bool:
    return all(abs(each) < _LARGEST for each in numbers)


@frozen
class Product:
    """One term of an interaction: a coefficient, times what each of two factors adds."""

    coefficient: Fraction
    first: LevelsFeature | NumberFeature
    second: LevelsFeature | NumberFeature

    @property
    def name(self) -> str:
        return f"{self.first.name}:{self.second.name}"


@frozen(kw_only=True)
class RegressionModel(ABC):
    """Its linear predictor η is the intercept, and what each feature and interaction adds.

    A family's own subclass gives `model` its name.
    """

    predicts_class: ClassVar[bool] = False
    scale: ClassVar[str] = "linear_predictor"
    """The name of η among the outputs."""

    model: str
    intercept: Fraction
    features: tuple[LevelsFeature | NumberFeature, ...]
    interactions: tuple[Product, ...] = ()
    random_sd: Fraction = Fraction(0)
    """That of any random intercept, unless the mean is linear in η."""
    dictionary: Dictionary

    @abstractmethod
    def mean(self, eta: Array) -> Array:
        """The expected outcome at each η. For a class it need not lie between 0 and 1."""

    def population_mean(self, eta: Array) -> Array:
        """The same for a new patient, whose group's random intercept is not known.

        It is the mean over all the groups. That of the average group would understate a small risk.
        """
        if not self.random_sd:
            return self.mean(eta)
        # The integral is taken on a fixed grid, so that many patients cost little more than a few.
        below = np.floor(eta / _GRID_STEP)
        grid = np.unique([below, below + 1]) * _GRID_STEP
        weights = np.exp(-np.square(_DEVIATES) / 2)
        means = (
            x * self.mean(grid + float(self.random_sd) * z)
            for x, z in zip(weights, _DEVIATES, strict=True)
        )
        return np.interp(eta, grid, sum(means) / weights.sum()) if len(eta) else eta

    def log_odds(self, eta: Array) -> Array:
        """The positive class's log-odds at each η."""
        risks = self.population_mean(eta).clip(_LEAST_RISK, 1 - _LEAST_RISK)
        return np.asarray(np.log(risks / (1 - risks)))

    def linear_predictor(self, size: int, columns: Columns) -> Array:
        parts = self._parts(columns).values()
        return np.asarray(row_sums(size, [[float(self.intercept)] * size, *parts]))

    def linear_predictors(self, table: Batches) -> Array:
        """η for each of a site's rows."""
        return np.concatenate([[], *(self.linear_predictor(len(x), x.columns) for x in table)])

    def points(self, size: int, columns: Columns) -> list[float]:
        return list(self.log_odds(self.linear_predictor(size, columns)).tolist())

    def outputs(self, *, explain: bool) -> list[str]:
        mean = "risk" if self.dictionary.outcome.classes else "expected"
        parts = [f"from_{name}" for name in (*self._averages(), *self._exposures)]
        return [mean, self.scale, *parts, "baseline"] if explain else [mean]

    def predict(self, size: int, columns: Columns, *, explain: bool) -> list[Output]:
        offsets = self._offsets(columns)
        eta = self.linear_predictor(size, columns) + sum(offsets.values())
        means = self.population_mean(eta)
        means = means.clip(0, 1) if self.dictionary.outcome.classes else means
        if not explain:
            return [means.tolist()]
        averages = self._averages()
        own = self._parts(columns).items()
        parts = [(as_array(each, float) - averages[name]).tolist() for name, each in own]
        baseline = fsum([float(self.intercept), *averages.values()])
        parts += (each.tolist() for each in offsets.values())
        return [means.tolist(), eta.tolist(), *parts, [baseline] * size]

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
        if self.dictionary.outcome.classes and self.dictionary.outcome.positive is None:
            yield "positive"
        if not _are_modest(self.intercept):
            yield "intercept"
        if not 0 <= self.random_sd <= _LARGEST_SD:
            yield "random_sd"
        yield from (x.name for x in self.interactions if not _are_modest(x.coefficient))
        factors = (each for x in self.interactions for each in (x.first, x.second))
        for each in (*self.features, *factors):
            if each.name not in declared or not each.is_sound(declared[each.name]):
                yield each.name

    @property
    def _exposures(self) -> dict[str, Number]:
        measures = self.dictionary.outcome.measures
        return {each.number.name: each.number for each in measures if each.role == "exposure"}

    def _offsets(self, columns: Columns) -> dict[str, Array]:
        """The logarithm of any exposure. A file to score has its column after the features'."""
        own = zip(self._exposures.values(), columns[len(self.dictionary.features) :], strict=True)
        return {x.name: np.log(as_array(column, float) / x.scale) for x, column in own}

    def _parts(self, columns: Columns) -> dict[str, Sequence[float]]:
        """What each feature and each interaction adds for each patient, by its name."""

        def adds(feature: LevelsFeature | NumberFeature) -> Sequence[float]:
            at = self.dictionary.position(feature.name)
            return feature.adds(self.dictionary.features[at], columns[at])

        sums: dict[str, Array] = {}
        for each in self.interactions:
            product = as_array(adds(each.first), float) * as_array(adds(each.second), float)
            sums[each.name] = sums.get(each.name, 0) + float(each.coefficient) * product
        return {x.name: adds(x) for x in self.features} | {k: x.tolist() for k, x in sums.items()}

    def _averages(self) -> dict[str, float]:
        """What each of the same adds for the average patient."""
        averages = {each.name: float(each.average) for each in self.features}
        for each in self.interactions:
            product = each.coefficient * each.first.average * each.second.average
            averages[each.name] = averages.get(each.name, 0) + float(product)
        return averages
