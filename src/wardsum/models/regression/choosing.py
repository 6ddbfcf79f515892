"""Choosing a regression's terms: those that the scenario asks for, as far as privacy allows.

No term is joined or left out for its patients' outcomes. A level with few patients joins its
neighbour, and a number in which few patients differ is left out. A level with enough patients, but
few of some class, stays in the model and is *withheld*. Each such step gives a warning.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress, islice

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.dictionary import Category, Dictionary, Feature, mention
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.runs import join_runs, singly
from wardsum.models.disclosure.threshold import Count, Requirement, Threshold, are_empty, failing
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.revealing import reveal, shared
from wardsum.models.regression.census import NOT_ZERO, ZERO, Census
from wardsum.models.regression.numbers import number_factors
from wardsum.models.regression.terms import Levels, Missing, Term, Value
from wardsum.text import listed

Cells = tuple[int, ...]
"""Some of a feature's cells in the `Census`, whose patients are taken together."""


@frozen(repr=False)
class Choice:
    """The terms of a regression, and how they differ from the scenario."""

    dictionary: Dictionary
    """The study's, with the knots that were placed."""
    terms: Sequence[Term]
    """The intercept comes first."""
    references: dict[int, Levels]
    """Each category's reference level, by the feature's position."""
    warnings: Sequence[str]


def choose_terms(recipe: Recipe, threshold: Threshold, needed: Sequence[int]) -> Program[Choice]:
    """`needed` are the outcome's groups of which a level needs `min_cell` patients to be shown."""
    return _Chooser(recipe, threshold, needed).choose()


class _Chooser:
    """One choice of terms, step by step."""

    def __init__(self, recipe: Recipe, threshold: Threshold, needed: Sequence[int]) -> None:
        self._recipe = recipe
        self._features = recipe.dictionary.features
        self._threshold = threshold
        self._needed = needed
        self._census = Census(recipe)
        self._few = f"fewer than {recipe.min_cell}"
        self._warnings: list[str] = []
        self._levels: dict[int, list[Cells]] = {}
        """For each category, the cells of each level as it is fitted."""
        self._indicated: list[int] = []
        """The features whose patients with no value have a term."""

    def choose(self) -> Program[Choice]:
        lacking = yield from self._find_levels()
        yield from self._join_levels()
        numbers, warnings = yield from number_factors(self._recipe, self._census, self._threshold)
        self._warnings += warnings
        yield from self._place_missing(lacking, numbers)
        withheld = yield from self._find_withheld(numbers)

        terms = [Term(())]
        references = {}
        for at, feature in enumerate(self._features):
            if self._levels.get(at):
                references[at], own = yield from self._level_terms(at, withheld)
                terms += own
            terms += (_number_term(factor, withheld) for factor in numbers.get(at, ()))
            if at in self._indicated:
                cells = (self._census.missing_cell(at),)
                terms.append(
                    Term((Missing(at, f"{feature.name} missing"),), (at, cells) in withheld)
                )
        features = (
            numbers[at][0].number if at in numbers else x for at, x in enumerate(self._features)
        )
        dictionary = evolve(self._recipe.dictionary, features=tuple(features))
        return Choice(dictionary, terms, references, self._warnings)

    def _find_levels(self) -> Program[list[int]]:
        """Find the levels that have patients. Returns the features that some patient lacks."""
        census = self._census
        asked = [
            (at, cell)
            for at, feature in enumerate(self._features)
            for cell in range(census.missing_cell(at) + 1)
            if isinstance(feature, Category) or cell == census.missing_cell(at)
        ]
        empty = yield from are_empty(
            [census.count(at, [cell]) for at, cell in asked], census.counts
        )
        lacking = []
        for (at, cell), is_empty in zip(asked, empty, strict=True):
            if cell == census.missing_cell(at):
                lacking += [] if is_empty else [at]
            elif is_empty:
                self._warn(at, f"{self._label(at, (cell,))} has no estimate, as no patient has it")
            else:
                self._levels.setdefault(at, []).append((cell,))
        return lacking

    def _join_levels(self) -> Program[None]:
        categories = list(self._levels)

        def cells(row: int, run: range) -> Cells:
            return sum(self._levels[categories[row]][run.start : run.stop], ())

        def requirement(row: int, run: range) -> Requirement:
            return Requirement((self._census.count(categories[row], cells(row, run)),))

        rows = [singly(range(len(self._levels[at]))) for at in categories]
        joined = yield from join_runs(
            rows, requirement, self._census.counts, self._threshold.pooled
        )
        for row, (at, runs) in enumerate(zip(categories, joined, strict=True)):
            self._levels[at] = [cells(row, run) for run in runs]
            for members in (each for each in self._levels[at] if len(each) > 1):
                names = self._label(at, members, joint="and")
                self._warn(at, f"{names} were joined, as a level had {self._few} patients")
            if len(runs) == 1:
                self._warn(at, "it was left out, as its patients then share one level")

    def _place_missing(
        self, lacking: Sequence[int], numbers: dict[int, list[Value]]
    ) -> Program[None]:
        """Give the patients with no value a term or, if they are few, the commonest level."""
        census = self._census
        asked = [Requirement((census.count(at, [census.missing_cell(at)]),)) for at in lacking]
        too_few = yield from failing(asked, census.counts, self._threshold.pooled)
        for at, fails in zip(lacking, too_few, strict=True):
            if not fails:
                self._indicated.append(at)
            elif len(self._levels.get(at, ())) > 1:
                commonest = yield from self._largest(at)
                label = self._label(at, self._levels[at][commonest])
                self._levels[at][commonest] += (census.missing_cell(at),)
                self._warn(at, f"{self._few} patients had no value, and were counted as {label}")
            elif at in numbers:
                self._warn(at, f"{self._few} patients had no value, and were given its mean")

    def _largest(self, feature: int) -> Program[int]:
        """The position of the level with the most patients. A tie goes by name, not by order."""
        levels = self._levels[feature]
        labels = [self._label(feature, cells) for cells in levels]

        def tally(site: Site) -> list[int]:
            return [self._census.count(feature, x).of(self._census.counts(site)) for x in levels]

        sizes = shared(tally, len(levels)) - np.argsort(np.argsort(labels)) / (2 * len(levels))
        is_largest = (sizes[:, None] < sizes[None, :]).sum(axis=1) < 0.5
        (bits,) = yield from reveal("choosing the terms", is_largest)
        return int(bits.argmax())

    def _find_withheld(self, numbers: dict[int, list[Value]]) -> Program[set[tuple[int, Cells]]]:
        """The levels, by feature and cells, with too few patients of a group that is needed."""
        census = self._census
        asked = [(at, x) for at, levels in self._levels.items() if levels[1:] for x in levels]
        asked += ((at, (census.missing_cell(at),)) for at in self._indicated)
        flags = (at for at, factors in numbers.items() if factors[0].base is not None)
        asked += ((at, (cell,)) for at in flags for cell in (ZERO, NOT_ZERO))
        if not self._needed:
            return set()

        def counts(feature: int, cells: Cells) -> Iterator[Count]:
            return (census.count(feature, cells, group) for group in self._needed)

        requirements = [Requirement(tuple(counts(*each)), may_be_zero=False) for each in asked]
        fails = yield from failing(requirements, census.counts, self._threshold.pooled)
        withheld = list(compress(asked, fails))
        empty = iter(
            (yield from are_empty([x for y in withheld for x in counts(*y)], census.counts))
        )
        names = [self._recipe.classes[group] for group in self._needed]
        for at, cells in withheld:
            absent = list(compress(names, list(islice(empty, len(names)))))
            reason = f"no patient in the class {absent[0]}" if absent else f"{self._few} in a class"
            self._warn(
                at,
                f"{self._label(at, cells)} has {reason}, so it was adjusted for and its estimate "
                "is withheld",
            )
        return set(withheld)

    def _level_terms(
        self, at: int, withheld: set[tuple[int, Cells]]
    ) -> Program[tuple[Levels, list[Term]]]:
        """A category's reference and its terms. The reference is the first level that is shown."""
        levels = self._levels[at]
        shown = [cells for cells in levels if (at, cells) not in withheld]
        reference = shown[0] if shown else levels[(yield from self._largest(at))]
        if reference != levels[0]:
            self._warn(at, f"its levels are compared with {self._label(at, reference)}")
        factor = partial(self._factor, at, reference)
        others = (cells for cells in levels if cells != reference)
        return factor(reference), [Term((factor(x),), (at, x) in withheld) for x in others]

    def _factor(self, at: int, reference: Cells, cells: Cells) -> Levels:
        name = self._features[at].name
        missing = self._census.missing_cell(at)
        return Levels(
            feature=at,
            name=f"{name}={self._label(at, cells)}",
            members=tuple(cell for cell in cells if cell != missing),
            reference=f"{name}={self._label(at, reference)}",
            takes_missing=missing in cells,
        )

    def _label(self, at: int, cells: Cells, joint: str = "or") -> str:
        names = _cell_names(self._features[at])
        known = [names[cell] for cell in cells if cell < len(names)]
        return listed(known, len(known), joint=joint) if known else "having no value"

    def _warn(self, at: int, what: str) -> None:
        self._warnings.append(f"{mention(self._features[at])}: {what}.")


def _cell_names(feature: Feature) -> list[str]:
    return [x.name for x in feature.levels] if isinstance(feature, Category) else ["0", "1"]


def _number_term(factor: Value, withheld: set[tuple[int, Cells]]) -> Term:
    """A 0/1 number is withheld as a category would be, and is then fitted from its other value."""
    zeros, ones = ((factor.feature, (cell,)) in withheld for cell in (ZERO, NOT_ZERO))
    return Term((evolve(factor, base=1) if zeros and not ones else factor,), zeros or ones)
