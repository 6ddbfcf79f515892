"""What the imputation models predict from: the features' terms, the outcome, and their products.

A *factor* here is one standardised column. They stand in one matrix, whose first row is ones, and a
*predictor* is the product of two of its rows. So when a value is imputed, only the factors of that
feature need be worked out again.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from attrs import frozen

from wardsum.models.data.arrays import groups_of, values_of
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.basis import Basis
from wardsum.models.regression.formula import Formula
from wardsum.models.regression.likelihood import ByRow, Likelihood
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
        """
        own = self.positions(feature)
        found = [Predictor(at) for at in range(len(self.names)) if at not in own]
        for names in interactions:
            pair = list(map(self.formula.dictionary.position, names))
            first, second = (self.positions(at) for at in pair)
            others = [at for at in range(1, len(self.names)) if at not in (*first, *second)]
            sides = [others if at == feature else self.positions(at) for at in pair]
            found += (Predictor(*sorted(each)) for each in product(*sides))
        return list(dict.fromkeys(found))

    def partners(self, predictors: Sequence[Predictor]) -> list[int]:
        """The factor of ones, and those that multiply an outcome in some of these predictors."""
        terms = len(self.formula.terms)
        return [0, *dict.fromkeys(x.first for x in predictors if x.second >= terms)]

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
    if not outcome.classes:
        mean = float(response.moments.mean)
        found[outcome.column] = lambda site: (responses(site) - mean) / response.deviation
    # A count's log-likelihood is linear in the exposure itself, and not in its logarithm.
    for measure in (each for each in outcome.measures if each.role == "exposure"):
        found[measure.number.name] = lambda x: np.exp(log_exposures(x)) / response.exposure - 1
    return found | dict(likelihood.follow_up_predictors(recipe))
