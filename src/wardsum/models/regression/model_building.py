"""From a fit of the basis's columns to the model that scores patients."""

from collections.abc import Mapping
from fractions import Fraction
from math import fsum

import numpy as np
from attrs import frozen

from wardsum.models.data.arrays import values_of
from wardsum.models.data.dictionary import Category, Feature, Number
from wardsum.models.data.site import Site
from wardsum.models.fits.family import FAR
from wardsum.models.fits.risk import as_written
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal, shared
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.basis import Basis
from wardsum.models.regression.formula import Formula
from wardsum.models.regression.likelihood import Likelihood
from wardsum.models.regression.model import (
    LevelsFeature,
    NumberFeature,
    Product,
    RegressionModel,
)
from wardsum.models.regression.terms import Factor, Levels, Missing, Numeric


@frozen(repr=False, eq=False)
class Averages:
    """What stands in for a category's level in a new patient who has none."""

    effects: Array
    """What each feature's own terms add to η, on average over the patients."""
    shares: Mapping[Factor, float]
    """The share of the patients in each level that an interaction has."""


@frozen(repr=False, eq=False)
class ModelBuilder:
    """A regression's terms, with the means to make a model of any coefficients of their basis."""

    formula: Formula
    basis: Basis
    """It has those of the chosen terms that could be fitted."""
    likelihood: Likelihood
    model_type: type[RegressionModel]
    random_sd: float = 0

    def averages(self, coefficients: Array, patients: int, rounding: Rounding) -> Program[Averages]:
        features = self.formula.dictionary.features
        estimates = self.basis.of_terms(self.basis.rounded(coefficients))
        effects = np.zeros((len(features), len(self.basis)))
        of_categories: dict[int, Factor] = {}
        for at, term in enumerate(self.basis.terms):
            if len(term.factors) == 1 and isinstance(features[term.factors[0].feature], Category):
                effects[term.factors[0].feature, at] = estimates[at]
                of_categories[at] = term.factors[0]
        crossed = (x for term in self.basis.terms if term.factors[1:] for x in term.factors)
        levels = list(dict.fromkeys(x for x in crossed if isinstance(x, Levels)))

        def tally(site: Site) -> list[int]:
            """A term that is not a category's own has no part in `effects`, and is not counted."""
            factors = [*map(of_categories.get, range(len(self.basis))), *levels]
            return [int(x.column(values_of(site)[x.feature]).sum()) if x else 0 for x in factors]

        shares = shared(tally, len(self.basis) + len(levels)) / patients
        found = yield from reveal(
            "finding standard errors",
            Figure(effects @ shares[: len(self.basis)], rounding.average_step),
            Figure(shares[len(self.basis) :], rounding.proportion_step),
        )
        return Averages(found[0], dict(zip(levels, found[1], strict=True)))

    def model(self, coefficients: Array, averages: Averages) -> RegressionModel:
        """Return the model with these coefficients, which may be those of a refit."""
        unit = self.likelihood.unit
        intercept, *estimates = unit * self.basis.of_terms(self.basis.rounded(coefficients))
        by_feature: dict[int, dict[Factor, float]] = {}
        products = []
        for term, estimate in zip(self.basis.terms[1:], estimates, strict=True):
            first, *others = term.factors
            if others:
                factors = (self._factor(each, averages) for each in (first, *others))
                products.append(Product(as_written(estimate), *factors))
            else:
                by_feature.setdefault(first.feature, {})[first] = estimate
        return self.model_type(  # type: ignore[call-arg]  # a subclass knows its own name
            intercept=as_written(self.likelihood.centre + intercept),
            features=tuple(
                self._feature(at, own, unit * averages.effects[at])
                for at, own in by_feature.items()
            ),
            interactions=tuple(products),
            random_sd=as_written(self.random_sd),
            dictionary=self.formula.dictionary,
        )

    def _feature(
        self, at: int, estimates: Mapping[Factor, float], average: float
    ) -> LevelsFeature | NumberFeature:
        """A chosen factor that was left out of the fit adds nothing, as the reference does."""
        feature: Feature = self.formula.dictionary.features[at]
        alone = (term.factors[0] for term in self.formula.terms if len(term.factors) == 1)
        effects = {factor: estimates.get(factor, 0.0) for factor in alone if factor.feature == at}
        if isinstance(feature, Number):
            return _number(feature, effects)
        reference = self.formula.references.get(at)
        return _category(feature, effects | ({reference: 0.0} if reference else {}), average)

    def _factor(self, factor: Factor, averages: Averages) -> LevelsFeature | NumberFeature:
        """A factor of an interaction, as a feature that adds just the factor's own value."""
        feature = self.formula.dictionary.features[factor.feature]
        if isinstance(factor, Numeric):
            average = as_written(factor.at_the_mean)
            return NumberFeature(
                name=feature.name,
                coefficients=tuple(Fraction(x == factor.order) for x in range(factor.number.terms)),
                missing=average,
                average=average,
                usual=None,
            )
        assert isinstance(factor, Levels)
        assert isinstance(feature, Category)
        share = as_written(averages.shares[factor])
        cells = self.formula.cells[factor.feature]
        had_missing = len(feature.levels) in cells
        return LevelsFeature(
            name=feature.name,
            levels={
                level.name: Fraction(at in factor.members)
                for at, level in enumerate(feature.levels)
                if at in cells
            },
            missing=Fraction(factor.takes_missing) if had_missing else share,
            average=share,
        )


def _category(feature: Category, effects: Mapping[Factor, float], average: float) -> LevelsFeature:
    """A new patient with no value is scored as the training patients with none were, if any."""
    by_position = {
        member: effect
        for factor, effect in effects.items()
        if isinstance(factor, Levels)
        for member in factor.members
    }
    with_no_value = (
        effect
        for factor, effect in effects.items()
        if isinstance(factor, Missing) or (isinstance(factor, Levels) and factor.takes_missing)
    )
    return LevelsFeature(
        name=feature.name,
        levels={feature.levels[at].name: as_written(by_position[at]) for at in sorted(by_position)},
        missing=as_written(next(with_no_value, average)),
        average=as_written(average),
    )


def _number(feature: Number, effects: Mapping[Factor, float]) -> NumberFeature:
    values = {factor: effect for factor, effect in effects.items() if isinstance(factor, Numeric)}
    indicator = sum(effect for factor, effect in effects.items() if isinstance(factor, Missing))
    average = fsum(effect * factor.at_the_mean for factor, effect in values.items())
    usual: tuple[Fraction, Fraction] | None = None
    if first := next(iter(values), None):
        reach = FAR * first.deviation
        usual = as_written(first.mean - reach), as_written(first.mean + reach)
    return NumberFeature(
        name=feature.name,
        coefficients=tuple(map(as_written, values.values() or [0.0] * feature.terms)),
        missing=as_written(average + indicator),
        average=as_written(average),
        usual=usual,
    )
