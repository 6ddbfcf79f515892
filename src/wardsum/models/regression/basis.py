"""The columns that are fitted in place of a regression's terms.

A term can be of any size, such as a calendar year, and a spline's terms are nearly collinear. So
each column is a weighted sum of its own term and earlier ones, Z = X·B, which is well conditioned.
The model is the same, and the terms' coefficients are B times the columns'.

Most of B comes from standardising each term, which needs only its mean and spread. If two features
are nearly the same number, the data must also say how to take one out of the other. That part of B
is called the *mixing*, and `disclosure.regression.collinearity` finds it.
"""

from collections.abc import Sequence
from functools import cached_property
from math import fsum

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from wardsum.models.data.arrays import values_of
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.terms import Term


@frozen(repr=False, eq=False)
class Basis:
    """Some terms, of which the first is the intercept, and the columns that stand for them."""

    terms: Sequence[Term]
    mixing: Array = field()
    """Each standardised term's weight in each column. It is upper triangular."""

    @mixing.default
    def _no_mixing(self) -> Array:
        return np.eye(len(self))

    def __len__(self) -> int:
        return len(self.terms)

    def without(self, position: int) -> "Basis":
        return Basis([term for at, term in enumerate(self.terms) if at != position])

    @cached_property
    def weights(self) -> Array:
        """B, which is upper triangular: each term's weight in each column."""
        positions = {term.factors: at for at, term in enumerate(self.terms)}
        weights = np.zeros((len(self), len(self)))
        for column, term in enumerate(self.terms):
            for factors, weight in term.standardised().items():
                if factors in positions:
                    weights[positions[factors], column] = weight
        standardised = weights.copy()
        for mixed in np.flatnonzero((self.mixing != np.eye(len(self))).any(axis=0)):
            weights[:, mixed] = list(map(fsum, standardised * self.mixing[:, mixed]))
        return weights

    @cached_property
    def unmixing(self) -> Array:
        """The inverse of `mixing`, by back substitution, which gives the same bits everywhere."""
        inverse = np.eye(len(self))
        for at in reversed(range(len(self))):
            for later in at + 1 + np.flatnonzero(self.mixing[at, at + 1 :]):
                inverse[at] -= self.mixing[at, later] * inverse[later]
            inverse[at] /= self.mixing[at, at]
        return inverse

    @cached_property
    def withheld(self) -> NDArray[np.bool_]:
        return np.array([term.withheld for term in self.terms])

    def rounded(self, coefficients: Array) -> Array:
        """The columns' coefficients as a model has them: a withheld one is a whole number."""
        return np.where(self.withheld, np.rint(coefficients), coefficients)

    def of_terms(self, coefficients: Array) -> Array:
        """The terms' coefficients, from the columns'. They have the same bits on any machine."""
        return np.array([fsum(row * coefficients) for row in self.weights])

    def columns(self, site: Site) -> Array:
        """A row for each column, with an entry for each of a site's patients."""
        return site.once(self.new_columns)

    def new_columns(self, site: Site) -> Array:
        """The same, made afresh for a caller that will soon let go of them."""
        return self.columns_of(values_of(site))

    def columns_of(self, values: Array) -> Array:
        """The columns of any patients, whose `values` have a row for each feature."""
        columns = np.empty((len(self), values.shape[1]))
        for at, term in enumerate(self.terms):
            columns[at] = term.column(values)
        # From the last, so that the earlier rows still hold their terms.
        for at in reversed(range(len(self))):
            columns[at] *= self.weights[at, at]
            for earlier in np.flatnonzero(self.weights[:at, at]):
                columns[at] += self.weights[earlier, at] * columns[earlier]
        return columns
