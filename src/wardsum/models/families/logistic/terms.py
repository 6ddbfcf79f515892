"""A regression's terms: the columns that it makes from each feature."""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from wardsum.models.data.columns import as_array
from wardsum.models.data.dictionary import Number
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.families.logistic.splines import basis
from wardsum.models.regression.sums import Array, Patients

INTERCEPT = "intercept"


@frozen
class LevelTerm:
    """1 for the patients in some neighbouring levels of a category."""

    name: str
    feature: int
    levels: range
    reference: str

    def column(self, values: Array) -> Array:
        """`values` are the feature's, with NaN for a missing one."""
        return ((values >= self.levels.start) & (values < self.levels.stop)).astype(float)


@frozen
class MissingTerm:
    """1 for the patients with no value."""

    name: str
    feature: int

    def column(self, values: Array) -> Array:
        return np.isnan(values).astype(float)


@frozen
class NumberTerm:
    """A number, or one term of its spline. It is 0 at the mean, which stands in for no value."""

    feature: int
    number: Number
    order: int
    mean: float
    deviation: float
    is_flag: bool
    """Its values are 0 and 1, as far as their sum and their sum of squares can tell."""

    @property
    def name(self) -> str:
        return self.number.name + "'" * self.order

    @property
    def at_the_mean(self) -> float:
        return float(self._basis(self.mean))

    def column(self, values: Array) -> Array:
        centred = self._basis(values / float(self.number.scale)) - self.at_the_mean
        return np.where(np.isnan(values), 0, centred / self.deviation)

    def _basis(self, x: Array | float) -> Array:
        found: Array = basis(x, list(map(float, self.number.knots or ())), self.order)
        return found


Term = LevelTerm | MissingTerm | NumberTerm


def values_of(site: Site) -> Array:
    """A row for each feature, with NaN for a missing value. Ask for it through `site.once`."""
    dictionary = site.schema.recipe.dictionary
    values, first = np.empty((len(dictionary.features), site.rows)), 0
    for records in site.table:
        for at, column in enumerate(records.columns):
            values[at, first : first + len(records)] = as_array(column, float)
        first += len(records)
    return values


@frozen(repr=False, eq=False)
class Design:
    """The terms of a regression, after its intercept. It makes a site's columns from its rows."""

    recipe: Recipe
    terms: Sequence[Term]

    def __call__(self, site: Site) -> Patients:
        return site.once(self._patients)

    def _patients(self, site: Site) -> Patients:
        values, columns = site.once(values_of), np.empty((1 + len(self.terms), site.rows))
        columns[0] = 1
        for at, term in enumerate(self.terms, 1):
            columns[at] = term.column(values[term.feature])
        outcomes = (as_array(self.recipe.group(each.labels), float) for each in site.table)
        return Patients(columns, np.concatenate([[], *outcomes]))
