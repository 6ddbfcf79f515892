"""From fitted columns to the data's own scale: the model, and its table of coefficients."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from math import fsum, sqrt

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.dictionary import Category, Feature, Number
from wardsum.models.data.totals import Counts, Totals
from wardsum.models.families.logistic.model import LevelsFeature, Logistic, NumberFeature
from wardsum.models.families.logistic.terms import (
    INTERCEPT,
    Design,
    LevelTerm,
    MissingTerm,
    NumberTerm,
    Term,
)
from wardsum.models.fits.coefficients import Coefficient
from wardsum.models.fits.family import FAR
from wardsum.models.fits.risk import as_written
from wardsum.models.regression.algebra import dot, times
from wardsum.models.regression.newton import Maximum
from wardsum.models.regression.sums import Array


@frozen(repr=False, eq=False)
class Estimates:
    """A regression that has converged."""

    design: Design
    totals: Totals
    maximum: Maximum

    def table(self) -> dict[str, Coefficient]:
        """By term, with Wald's intervals."""
        found, covariance = {}, self.maximum.covariance
        for at, name, weights in self._own_scale():
            estimate = dot(weights, self.maximum.coefficients)
            own = Coefficient.of(estimate, sqrt(dot(weights, times(covariance, weights))))
            found[name] = self._described(own, self.design.terms[at - 1]) if at else own
        return found

    def _described(self, coefficient: Coefficient, term: Term) -> Coefficient:
        feature = self.design.recipe.dictionary.features[term.feature].name
        if isinstance(term, NumberTerm):
            order = term.order + 1 if term.number.knots else None
            return evolve(coefficient, feature=feature, spline_term=order)
        if isinstance(term, MissingTerm):
            return evolve(coefficient, feature=feature, level="missing")
        level = term.name.removeprefix(f"{feature}=")
        return evolve(coefficient, feature=feature, level=level, reference=term.reference)

    def model(self, coefficients: Array) -> Logistic:
        """With these coefficients of the columns, which may be those of a refit."""
        own = {at: dot(weights, coefficients) for at, _, weights in self._own_scale()}
        by_feature: dict[int, dict[Term, float]] = {}
        for at, term in enumerate(self.design.terms, 1):
            if at in own:
                by_feature.setdefault(term.feature, {})[term] = own[at]
        dictionary = self.design.recipe.dictionary
        features = (self._feature(dictionary.features[at], x) for at, x in by_feature.items())
        return Logistic(
            intercept=as_written(own[0]), features=tuple(features), dictionary=dictionary
        )

    def _own_scale(self) -> Iterator[tuple[int, str, Array]]:
        """Each coefficient that is reported, as a weighted sum of the columns' coefficients."""
        terms = self.design.terms
        weights = np.eye(1 + len(terms))
        for at, term in enumerate(terms, 1):
            if isinstance(term, NumberTerm):
                weights[at, at] = 1 / term.deviation
                weights[0, at] = -term.at_the_mean / term.deviation
        for at, name in enumerate([INTERCEPT, *(term.name for term in terms)]):
            if at not in self.maximum.left_out:
                yield at, name, weights[at]

    def _feature(
        self, feature: Feature, terms: Mapping[Term, float]
    ) -> LevelsFeature | NumberFeature:
        indicator = sum(x for term, x in terms.items() if isinstance(term, MissingTerm))
        if isinstance(feature, Number):
            return _number(feature, terms, indicator)
        counts = self.totals.features[feature.name]
        assert isinstance(counts, Counts)
        levels = _levels(feature, counts, terms)
        patients = sum(self.totals.class_counts)
        lacking = patients - sum(counts.sizes)
        groups = zip(counts.bins.members, counts.sizes, strict=True)
        known = fsum(float(levels[names[0]]) * size for names, size in groups if size)
        average = (known + indicator * lacking) / patients
        # If the training patients had missing values, a new one is scored as they were.
        had_missing = lacking or counts.bins.missing_bin is not None
        return LevelsFeature(
            name=feature.name,
            levels=levels,
            missing=as_written(indicator if had_missing else average),
            average=as_written(average),
        )


def _levels(feature: Category, counts: Counts, terms: Mapping[Term, float]) -> dict[str, Fraction]:
    levels = dict.fromkeys(counts.by_name, Fraction(0))
    for term, estimate in terms.items():
        if isinstance(term, LevelTerm):
            levels |= {feature.levels[at].name: as_written(estimate) for at in term.levels}
    return levels


def _number(feature: Number, terms: Mapping[Term, float], indicator: float) -> NumberFeature:
    own = {term: x for term, x in terms.items() if isinstance(term, NumberTerm)}
    by_order = {term.order: x for term, x in own.items()}
    coefficients: Sequence[float] = [by_order.get(order, 0) for order in range(feature.terms)]
    average = fsum(x * term.at_the_mean for term, x in own.items())
    ends = [x.mean + side * FAR * x.deviation for x in [*own][:1] for side in (-1, 1)]
    return NumberFeature(
        name=feature.name,
        coefficients=tuple(map(as_written, coefficients)),
        missing=as_written(average + indicator),
        average=as_written(average),
        usual=(as_written(ends[0]), as_written(ends[1])) if ends else None,
    )
