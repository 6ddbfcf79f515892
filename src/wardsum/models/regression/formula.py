"""A regression's formula: its terms, its reference levels and its interactions.

A feature sorts patients into *cells*. A category has a cell for each level. A number has two, for
zero and for any other value. Each feature has one more cell, the last, for no value.
"""

from collections.abc import Mapping, Sequence

from attrs import evolve, frozen

from wardsum.models.data.dictionary import Category, Dictionary, Feature
from wardsum.models.data.recipe import Recipe
from wardsum.models.regression.terms import Levels, Numeric, Term
from wardsum.text import listed

MAX_TERMS = 200

Cells = tuple[int, ...]
"""Some cells of one feature, whose patients are fitted as one level."""
Pair = tuple[Cells, Cells]
"""A cell of an interaction, as a level of each feature."""


@frozen(repr=False)
class Axis:
    """One of an interaction's two features."""

    feature: int
    levels: Sequence[Cells]
    smooth_terms: int = 0
    """How many terms it has, if it is a number with more values than 0 and 1."""


@frozen(repr=False)
class Interaction:
    """An interaction as it is fitted."""

    name: str
    axes: tuple[Axis, Axis]
    empty: Sequence[Pair]
    """The cells that have no patients, and so no term."""


@frozen(repr=False)
class Formula:
    """The terms of a regression. Features are known by their positions in the dictionary."""

    dictionary: Dictionary
    """The study's, with the knots that were placed."""
    terms: Sequence[Term]
    """The intercept comes first, and the interactions last."""
    references: Mapping[int, Levels]
    """Each category's reference level."""
    cells: Mapping[int, Cells]
    """Each category's cells that have patients."""
    numbers: Mapping[int, Numeric]
    """The first factor of each number that has any."""
    interactions: Sequence[Interaction]

    @property
    def is_saturated(self) -> bool:
        """Whether it has a term for every cell of a table, and so fits each cell's own mean."""
        features = {factor.feature for term in self.terms for factor in term.factors}
        is_smooth = any(each.base is None for each in self.numbers.values())
        return not is_smooth and len(features) <= (2 if self.interactions else 1)

    def of_one_feature(self, feature: int) -> "Formula":
        """The formula with only the intercept, and that feature's own terms."""
        terms = [x for x in self.terms if [y.feature for y in x.factors] in ([], [feature])]
        numbers = {at: each for at, each in self.numbers.items() if at == feature}
        return evolve(self, terms=terms, numbers=numbers, interactions=())

    def label(self, feature: int, cells: Cells) -> str:
        return label_of(self.dictionary.features[feature], cells)


def most_terms(recipes: Sequence[Recipe]) -> int:
    """How many different terms some regressions have between them, if no level is joined."""

    def terms(feature: Feature) -> int:
        return len(feature.levels) - 1 if isinstance(feature, Category) else feature.terms

    features = {each for recipe in recipes for each in recipe.dictionary.features}
    interactions = {
        frozenset(recipe.dictionary.by_name[name] for name in pair)
        for recipe in recipes
        for pair in recipe.interactions
    }
    return sum(map(terms, features)) + sum(terms(x) * terms(y) for x, y in interactions)


def label_of(feature: Feature, cells: Cells, joint: str = "or") -> str:
    """The names of some cells of a feature."""
    names = [x.name for x in feature.levels] if isinstance(feature, Category) else ["0", "1"]
    known = [names[cell] for cell in cells if cell < len(names)]
    return listed(known, len(known), joint=joint) if known else "having no value"
