"""What the imputation models predict from: the features' terms, the outcome, and their products.

A *factor* here is one standardised column. They stand in one matrix, whose first row is ones, and a
*predictor* is the product of two of its rows. So when a value is imputed, only the factors of that
feature need be worked out again.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from math import log, log1p
from typing import NamedTuple

import numpy as np
from attrs import frozen

from wardsum.models.data.arrays import groups_of, values_of
from wardsum.models.data.dictionary import Outcome
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.basis import Basis
from wardsum.models.regression.formula import Formula
from wardsum.models.regression.likelihood import ByRow, Likelihood
from wardsum.models.regression.poisson import Poisson
from wardsum.models.regression.response import Response, log_exposures, responses
from wardsum.models.regression.terms import Term


class Predictor(NamedTuple):
    """The positions of two factors. For a factor by itself, the second is 0."""

    first: int
    second: int = 0


@frozen(repr=False, eq=False)
class Factors:
    """The factors of one analysis: ones, then the terms of `formula`, and then the `outcomes`."""

    formula: Formula
    """It has every feature's own terms, and no interaction."""
    outcomes: Mapping[str, ByRow]
    modifier: str | None = None
    """The one of `outcomes` by which every feature's slope may differ, if there is one."""

    @cached_property
    def names(self) -> list[str]:
        return [*(term.name for term in self.formula.terms), *self.outcomes]

    def positions(self, feature: int) -> list[int]:
        """Those of one feature's factors."""
        terms = enumerate(self.formula.terms)
        return [at for at, term in terms if term.factors and term.factors[0].feature == feature]

    def of_site(self, site: Site) -> Array:
        """A row for each factor. A missing value counts as the mean, or as the reference level."""
        return site.once(self._of_site)

    def of_values(self, feature: int, values: Array) -> Array:
        """One feature's factors, at an array of its values of any shape."""
        as_any_feature = np.broadcast_to(values.ravel(), (feature + 1, values.size))
        return self._bases[feature].columns_of(as_any_feature)[1:].reshape(-1, *values.shape)

    def predictors(self, feature: int, interactions: Sequence[tuple[str, str]]) -> list[Predictor]:
        """Those of one feature's model, in an analysis with these interactions.

        If the feature's own effect differs by another one, its *partner*, then so does all that the
        outcome and the other features tell of it. Without those products, the imputed values would
        pull the interaction towards none.

        What a patient's cumulative hazard tells of the feature depends on their other risks, since
        hazards multiply. So that is a `modifier` of the other features.
        """
        own = self.positions(feature)
        found = [Predictor(at) for at in range(len(self.names)) if at not in own]
        for names in interactions:
            pair = list(map(self.formula.dictionary.position, names))
            first, second = (self.positions(at) for at in pair)
            others = [at for at in range(1, len(self.names)) if at not in (*first, *second)]
            sides = [others if at == feature else self.positions(at) for at in pair]
            found += (Predictor(*sorted(each)) for each in product(*sides))
        if self.modifier:
            features = (at for at in range(1, len(self.formula.terms)) if at not in own)
            found += (Predictor(at, self.names.index(self.modifier)) for at in features)
        return list(dict.fromkeys(found))

    def is_a_refinement(self, predictor: Predictor) -> bool:
        """Whether a model does nearly as well without it, as it does without most products."""
        is_of_the_modifier = self.names[predictor.second] == self.modifier
        return 0 < predictor.second < len(self.formula.terms) or is_of_the_modifier

    def spread_predictors(self, predictors: Sequence[Predictor]) -> list[int]:
        """The places among a model's predictors of those by which its variance may differ: the
        intercept, the outcome's factors and the partners."""
        terms = len(self.formula.terms)
        partners = {x.first for x in predictors if x.second == terms}
        alone = ((at, x.first) for at, x in enumerate(predictors) if not x.second)
        return [at for at, factor in alone if factor in {0, *partners} or factor >= terms]

    def name(self, predictor: Predictor) -> str:
        return " by ".join(self.names[at] for at in predictor if at)

    @cached_property
    def _bases(self) -> list[Basis]:
        """For each feature, that of the intercept and its own terms."""
        terms = self.formula.terms
        features = range(len(self.formula.dictionary.features))
        return [Basis([Term(()), *(terms[at] for at in self.positions(x))]) for x in features]

    def _of_site(self, site: Site) -> Array:
        terms = Basis(self.formula.terms).columns_of(values_of(site))
        return np.vstack([terms, *(each(site) for each in self.outcomes.values())])


def predictor_columns(factors: Array, predictors: Sequence[Predictor]) -> Array:
    """A row for each predictor, from a row for each factor. Those may have any further axes."""
    columns = factors[[each.first for each in predictors]]
    for column, (_, second) in zip(columns, predictors, strict=True):
        if second:
            column *= factors[second]
    return columns


def outcome_factors(recipe: Recipe, response: Response, likelihood: Likelihood) -> dict[str, ByRow]:
    """What stands for the outcome, by name. An imputation that ignored it would make each imputed
    feature seem to have no effect."""
    outcome = recipe.dictionary.outcome

    def in_class(position: int) -> ByRow:
        return lambda site: (groups_of(site) == position).astype(float)

    classes = list(enumerate(recipe.classes))[1:] if outcome.classes else []
    found = {f"{outcome.column}={name}": in_class(at) for at, name in classes}
    if isinstance(likelihood, Poisson) and not outcome.classes:
        return _of_a_count(outcome, response)
    if not outcome.classes:
        mean = float(response.moments.mean)
        found[outcome.column] = lambda site: (responses(site) - mean) / response.deviation
    found |= _of_an_exposure(outcome, response)
    return found | dict(likelihood.follow_up_predictors(recipe))


def _of_a_count(outcome: Outcome, response: Response) -> dict[str, ByRow]:
    """A feature is about linear in the logarithm of a large count's rate, and less steeply so for a
    small count. The products with the count's logarithm let the slopes change in that way."""
    usual = log1p(float(response.moments.mean))

    def log_counts(site: Site) -> Array:
        return np.asarray(np.log1p(responses(site)) - usual)

    def times_log_counts(other: ByRow) -> ByRow:
        return lambda site: log_counts(site) * other(site)

    name = f"log {outcome.column}"
    own = {name: log_counts, **_of_an_exposure(outcome, response)}
    return own | {f"{name} by {key}": times_log_counts(each) for key, each in own.items()}


def _of_an_exposure(outcome: Outcome, response: Response) -> dict[str, ByRow]:
    return {
        f"log {each.number.name}": lambda site: log_exposures(site) - log(response.exposure)
        for each in outcome.measures
        if each.role == "exposure"
    }
