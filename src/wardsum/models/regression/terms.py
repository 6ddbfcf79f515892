"""A regression's terms, as a statistician reads them.

A *factor* is a column made from one feature: some levels of a category, its being missing, or a
number. A *term* is one factor, or the product of two.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from math import prod

import numpy as np
from attrs import evolve, field, frozen

from wardsum.models.data.dictionary import Number
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.splines import orthonormal_weights, spline_term

INTERCEPT = "intercept"


@frozen
class Levels:
    """1 for the patients in one level of a category, or in several that were joined."""

    feature: int
    """Its position in the dictionary."""
    name: str
    members: tuple[int, ...]
    reference: str
    """The name that the reference level would have as a factor."""
    takes_missing: bool = False
    """The few patients with no value are counted with it."""
    in_other_terms: "Combination | None" = field(default=None, eq=False)
    """If only an interaction has this factor: what it equals, in its category's own terms."""

    def column(self, values: Array) -> Array:
        """`values` are the feature's, with NaN for a missing one."""
        is_member = np.isin(values, self.members)
        return (is_member | np.isnan(values) if self.takes_missing else is_member).astype(float)

    def standardised(self) -> "Combination":
        return {(self,): 1}


@frozen
class Missing:
    """1 for the patients with no value."""

    feature: int
    name: str

    def column(self, values: Array) -> Array:
        return np.isnan(values).astype(float)

    def standardised(self) -> "Combination":
        return {(self,): 1}


@frozen
class Numeric:
    """A number, or one term of its spline. The mean stands in for no value."""

    feature: int
    number: Number
    order: int
    mean: float
    deviation: float
    base: int | None = field(default=None, eq=False)
    """If its values are 0 and 1: the one that is fitted as the reference."""

    @property
    def name(self) -> str:
        return self.number.name + "'" * self.order

    @property
    def at_the_mean(self) -> float:
        return float(spline_term(self.mean, self._knots, self.order))

    def column(self, values: Array) -> Array:
        filled = np.where(np.isnan(values), self.mean, values / float(self.number.scale))
        return np.asarray(spline_term(filled, self._knots, self.order))

    def standardised(self) -> "Combination":
        """About centred and of unit size, and about orthogonal to its spline's earlier terms."""
        if self.base is not None:
            return {(): -self.base, (self,): 1}
        if not self._knots:
            return {(): -self.mean / self.deviation, (self,): 1 / self.deviation}
        constant, *weights = orthonormal_weights(self._knots, self.mean, self.deviation)[self.order]
        earlier = [evolve(self, order=order) for order in range(self.order + 1)]
        return {(): constant} | {(x,): weight for x, weight in zip(earlier, weights, strict=False)}

    @property
    def _knots(self) -> list[float]:
        return list(map(float, self.number.knots or ()))


Factor = Levels | Missing | Numeric

Combination = Mapping[tuple[Factor, ...], float]
"""A weighted sum of products of factors. The empty product is the constant 1."""


@frozen
class Term:
    """A column of the model, with one coefficient. With no factors it is the intercept."""

    factors: tuple[Factor, ...]
    withheld: bool = False
    """It has too few patients of some class. It is adjusted for, but its estimate is not shown."""
    headcounts: tuple[Callable[[Site], int], ...] = field(default=(), eq=False)
    """How many patients a site has in each of the groups that its estimate compares."""

    @property
    def is_curvature(self) -> bool:
        """Whether it is one of a spline's own terms, past the straight line."""
        return len(self.factors) == 1 and getattr(self.factors[0], "order", 0) > 0

    @property
    def name(self) -> str:
        return ":".join(factor.name for factor in self.factors) or INTERCEPT

    def column(self, values: Sequence[Array] | Array) -> Array:
        """`values` has a row for each feature."""
        found = np.ones(len(values[0]))
        for factor in self.factors:
            found *= factor.column(values[factor.feature])
        return found

    def standardised(self) -> Combination:
        """The product of its standardised factors, multiplied out."""
        choices = product(*(factor.standardised().items() for factor in self.factors))
        found: defaultdict[tuple[Factor, ...], float] = defaultdict(float)
        for choice in choices:
            factors: tuple[Factor, ...] = sum((each for each, _ in choice), ())
            weight = prod(each for _, each in choice)
            match factors:
                case (Levels(in_other_terms=parts),) if parts is not None:
                    for part, sign in parts.items():
                        found[part] += weight * sign
                case _:
                    found[factors] += weight
        return found
