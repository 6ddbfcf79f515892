"""From a fit of the basis's columns to what people read: a table of terms, and a model."""

from collections.abc import Mapping
from fractions import Fraction
from math import fsum

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.dictionary import Category, Feature, Number
from wardsum.models.data.site import Site
from wardsum.models.fits.coefficients import Coefficient
from wardsum.models.fits.family import FAR
from wardsum.models.fits.risk import as_written
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import EXACT_BITS, reveal, shared
from wardsum.models.regression.basis import Basis
from wardsum.models.regression.choosing import Choice
from wardsum.models.regression.inference import Covariance
from wardsum.models.regression.model import LevelsFeature, NumberFeature, RiskModel
from wardsum.models.regression.terms import Factor, Levels, Missing, Term, Value

_AVERAGE_STEP = 1 / 64


@frozen(repr=False, eq=False)
class Estimates:
    """A regression's terms, with the means to read any coefficients of their basis."""

    choice: Choice
    basis: Basis
    """It has those of the chosen terms that could be fitted."""
    model_type: type[RiskModel]

    def table(
        self, coefficients: Array, covariance: Covariance, *, has_odds_ratios: bool
    ) -> Program[dict[str, Coefficient]]:
        """Return each term's line, with Wald's interval. A withheld term's variance stays unopened,
        as does that of any term whose estimate would give a withheld one away."""
        terms = self.basis.terms
        weights = self.basis.weights
        shown = np.flatnonzero(~weights[:, [term.withheld for term in terms]].any(axis=1))
        estimates = self.basis.of_terms(coefficients)
        lines = [Coefficient(withheld=True)] * len(terms)
        if len(shown):
            errors = yield from covariance.errors(weights[shown])
            for at, error in zip(shown, errors, strict=True):
                lines[at] = Coefficient.of(estimates[at], error, is_log_odds=has_odds_ratios)
        return {x.name: self._described(line, x) for x, line in zip(terms, lines, strict=True)}

    def averages(self, coefficients: Array, patients: int, min_cell: int) -> Program[Array]:
        """Return what each category adds to the linear predictor, on average over the patients."""
        features = self.choice.dictionary.features
        estimates = self._as_written(coefficients)
        effects = np.zeros((len(features), len(self.basis)))
        for at, term in enumerate(self.basis.terms):
            if len(term.factors) == 1 and isinstance(features[term.factors[0].feature], Category):
                effects[term.factors[0].feature, at] = estimates[at]

        def tally(site: Site) -> list[int]:
            return list(map(np.count_nonzero, self.basis.columns(site)))

        average = effects @ shared(tally, len(self.basis)) / patients
        step = _AVERAGE_STEP if min_cell > 1 else 2.0**-EXACT_BITS
        (found,) = yield from reveal("finding standard errors", Figure(average, step))
        return found

    def model(self, coefficients: Array, averages: Array) -> RiskModel:
        """Return the model with these coefficients, which may be those of a refit."""
        intercept, *estimates = self._as_written(coefficients)
        by_feature: dict[int, dict[Factor, float]] = {}
        for term, estimate in zip(self.basis.terms[1:], estimates, strict=True):
            (factor,) = term.factors
            by_feature.setdefault(factor.feature, {})[factor] = estimate
        return self.model_type(  # type: ignore[call-arg]  # a subclass knows its own name
            intercept=as_written(intercept),
            features=tuple(self._feature(at, own, averages[at]) for at, own in by_feature.items()),
            dictionary=self.choice.dictionary,
        )

    def _as_written(self, coefficients: Array) -> Array:
        """The terms' coefficients as the model's file has them: a withheld one is whole."""
        adjusted = coefficients.copy()
        for at in reversed(range(len(self.basis))):
            if self.basis.terms[at].withheld:
                row = self.basis.weights[at]
                estimate = fsum(row * adjusted)
                adjusted[at] += (round(estimate) - estimate) / row[at]
        return self.basis.of_terms(adjusted)

    def _described(self, line: Coefficient, term: Term) -> Coefficient:
        if len(term.factors) != 1:
            return line
        (factor,) = term.factors
        feature = self.choice.dictionary.features[factor.feature].name
        if isinstance(factor, Value):
            order = factor.order + 1 if factor.number.knots else None
            return evolve(line, feature=feature, spline_term=order)
        if isinstance(factor, Missing):
            return evolve(line, feature=feature, level="missing")
        level = factor.name.removeprefix(f"{feature}=")
        return evolve(line, feature=feature, level=level, reference=factor.reference)

    def _feature(
        self, at: int, estimates: Mapping[Factor, float], average: float
    ) -> LevelsFeature | NumberFeature:
        """A chosen factor that was left out of the fit adds nothing, as the reference does."""
        feature: Feature = self.choice.dictionary.features[at]
        chosen = [x for term in self.choice.terms for x in term.factors if x.feature == at]
        effects = {factor: estimates.get(factor, 0.0) for factor in chosen}
        if isinstance(feature, Number):
            return _number(feature, effects)
        return _category(feature, effects | {self.choice.references[at]: 0.0}, average)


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
    values = {factor: effect for factor, effect in effects.items() if isinstance(factor, Value)}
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
