"""Choosing a regression's terms: those that the scenario asks for, as far as privacy allows.

No term is joined or left out for its patients' outcomes. A level with few patients joins its
neighbour, and a number in which few patients differ is left out. A level with enough patients, but
few of some class, stays in the model and is *withheld*. Each such step gives a warning.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, compress, islice

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.dictionary import Category, Dictionary, Feature, mention
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.runs import join_runs, singly
from wardsum.models.disclosure.threshold import Count, Requirement, Threshold, are_empty, failing
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.revealing import reveal, shared
from wardsum.models.regression.census import NOT_ZERO, ZERO, Cells, Census, headcount
from wardsum.models.regression.interactions import ANY_VALUE, Axis, Crossing, Interaction
from wardsum.models.regression.likelihood import Likelihood
from wardsum.models.regression.numbers import number_factors
from wardsum.models.regression.terms import Factor, Levels, Missing, Term, Value
from wardsum.text import listed

_FLAG: list[Cells] = [(ZERO,), (NOT_ZERO,)]


@frozen(repr=False)
class Choice:
    """The terms of a regression, and how they differ from the scenario."""

    dictionary: Dictionary
    """The study's, with the knots that were placed."""
    terms: Sequence[Term]
    """The intercept comes first, and the interactions last."""
    references: Mapping[int, Levels]
    """Each category's reference level, by the feature's position."""
    cells: Mapping[int, Cells]
    """Each category's cells that have patients."""
    numbers: Mapping[int, Value]
    """The first factor of each number that has any."""
    interactions: Sequence[Interaction]
    warnings: Sequence[str]
    of_sites: Sequence[Feature]
    """The features that are constant within each site."""

    def label(self, feature: int, cells: Cells) -> str:
        return _label(self.dictionary.features[feature], cells)


def choose_terms(recipe: Recipe, threshold: Threshold, likelihood: Likelihood) -> Program[Choice]:
    return _Chooser(recipe, threshold, likelihood).choose()


class _Chooser:
    """One choice of terms, step by step."""

    def __init__(self, recipe: Recipe, threshold: Threshold, likelihood: Likelihood) -> None:
        self._recipe = recipe
        self._features = recipe.dictionary.features
        self._threshold = threshold
        self._likelihood = likelihood
        self._census = Census(recipe, likelihood)
        self._margins = self._census.margins
        self._few = f"fewer than {recipe.min_cell}"
        # A site could subtract its own patients from a level's mean, and read a number's value.
        self._joining = threshold.pooled if recipe.dictionary.outcome.classes else threshold
        where = " (in all, or outside one site)" if self._joining.insiders else ""
        self._few_patients = f"{self._few} patients{where}"
        self._warnings: list[str] = []
        self._levels: dict[int, list[Cells]] = {}
        """For each category, the cells of each level as it is fitted."""
        self._numbers: dict[int, list[Value]] = {}
        self._lacking: list[int] = []
        """The features that some patient lacks."""
        self._indicated: list[int] = []
        """Those of them whose patients with no value have a term."""
        self._of_sites: list[int] = []
        """The features that are constant within each site."""
        self._absorbed: list[int] = []
        """The same, if the fit is stratified. They then have no terms of their own."""
        self._withheld: set[tuple[int, Cells]] = set()
        self._uncompared: set[tuple[int, Cells]] = set()
        """These two hold levels, each with its feature."""
        self._references: dict[int, Cells] = {}

    def choose(self) -> Program[Choice]:
        yield from self._find_levels()
        yield from self._join_levels()
        self._numbers, warnings = yield from number_factors(
            self._recipe, self._census, self._threshold, self._absorbed
        )
        self._warnings += warnings
        yield from self._place_missing()
        yield from self._find_withheld()
        crossings = yield from self._cross()
        for at in self._levels:
            yield from self._choose_reference(at)

        terms = [Term(()), *chain.from_iterable(map(self._terms, range(len(self._features))))]
        for name, crossing in crossings.items():
            references = [self._references[axis.feature] for axis in crossing.axes]
            own = crossing.terms(references, self._factors)
            terms += own
            if any(isinstance(x, Levels) and x.name == x.reference for y in own for x in y.factors):
                self._warnings.append(
                    f"{name}: a reference level has a term in it, so the features' own terms "
                    "compare the cells that have none."
                )
        numbers = {at: factors[0] for at, factors in self._numbers.items()}
        features = (
            numbers[at].number if at in numbers else x for at, x in enumerate(self._features)
        )
        return Choice(
            dictionary=evolve(self._recipe.dictionary, features=tuple(features)),
            terms=terms,
            references={at: self._level(at, self._references[at]) for at in self._levels},
            cells={at: self._cells_with_patients(at) for at in self._levels},
            numbers=numbers,
            interactions=[Interaction(name, x.axes, x.empty) for name, x in crossings.items()],
            warnings=self._warnings,
            of_sites=[self._features[at] for at in self._of_sites],
        )

    def _find_levels(self) -> Program[None]:
        """Find the levels that have patients, and the features that tell only of a site."""
        census = self._census
        asked = [
            (at, cell)
            for at, feature in enumerate(self._features)
            for cell in range(census.missing_cell(at) + 1)
            if isinstance(feature, Category) or cell == census.missing_cell(at)
        ]
        counts = [self._margins[at].count([cell]) for at, cell in asked]
        counts += map(census.differing, range(len(self._features)))
        empty = iter((yield from are_empty(counts, census.counts)))
        for (at, cell), is_empty in zip(asked, islice(empty, len(asked)), strict=True):
            if cell == census.missing_cell(at):
                self._lacking += [] if is_empty else [at]
            elif is_empty:
                self._warn(at, f"{self._label(at, (cell,))} has no estimate, as no patient has it")
            else:
                self._levels.setdefault(at, []).append((cell,))
        if self._threshold.insiders:
            varying = {*census.numbers, *(at for at, levels in self._levels.items() if levels[1:])}
            self._of_sites = [at for at, is_empty in enumerate(empty) if is_empty and at in varying]
        if self._likelihood.is_stratified:
            self._absorbed = self._of_sites
        for at in self._absorbed:
            self._warn(at, "it is constant within each site, so the sites' effects include its own")

    def _join_levels(self) -> Program[None]:
        categories = [at for at in self._levels if at not in self._absorbed]

        def cells(row: int, run: range) -> Cells:
            return sum(self._levels[categories[row]][run.start : run.stop], ())

        def requirement(row: int, run: range) -> Requirement:
            return self._margins[categories[row]].enough(cells(row, run))

        rows = [singly(range(len(self._levels[at]))) for at in categories]
        joined = yield from join_runs(rows, requirement, self._census.counts, self._joining)
        for row, (at, runs) in enumerate(zip(categories, joined, strict=True)):
            self._levels[at] = [cells(row, run) for run in runs]
            for members in (each for each in self._levels[at] if len(each) > 1):
                names = self._label(at, members, joint="and")
                self._warn(at, f"{names} were joined, as a level had {self._few_patients}")
            if len(runs) == 1:
                self._warn(at, "it was left out, as its patients then share one level")

    def _place_missing(self) -> Program[None]:
        """Give the patients with no value a term or, if they are few, the commonest level."""
        census = self._census
        asked = [self._margins[at].enough((census.missing_cell(at),)) for at in self._lacking]
        too_few = yield from failing(asked, census.counts, self._joining)
        for at, fails in zip(self._lacking, too_few, strict=True):
            if not fails:
                self._indicated.append(at)
            elif len(self._levels.get(at, ())) > 1:
                commonest = yield from self._largest(at)
                label = self._label(at, self._levels[at][commonest])
                self._levels[at][commonest] += (census.missing_cell(at),)
                self._warn(at, f"{self._few_patients} had no value, and were counted as {label}")
            elif at in self._numbers:
                self._warn(at, f"{self._few_patients} had no value, and were given its mean")

    def _largest(self, feature: int) -> Program[int]:
        """The position of the level with the most patients. A tie goes by name, not by order."""
        levels = self._levels[feature]
        labels = [self._label(feature, cells) for cells in levels]

        def tally(site: Site) -> list[int]:
            return [self._margins[feature].count(x).of(self._census.counts(site)) for x in levels]

        sizes = shared(tally, len(levels)) - np.argsort(np.argsort(labels)) / (2 * len(levels))
        is_largest = (sizes[:, None] < sizes[None, :]).sum(axis=1) < 0.5
        (bits,) = yield from reveal("choosing the terms", is_largest)
        return int(bits.argmax())

    def _find_withheld(self) -> Program[None]:
        """Find the levels that have too few patients of a kind that is needed."""
        census = self._census
        needed = self._likelihood.needed
        own = {at: x for at, x in self._levels.items() if x[1:] and at not in self._absorbed}
        own |= {at: _FLAG for at, factors in self._numbers.items() if factors[0].base is not None}
        asked = [(at, cells) for at, levels in own.items() for cells in levels]
        asked += ((at, (census.missing_cell(at),)) for at in self._indicated)
        if self._likelihood.is_stratified:
            counts = [self._margins[at].compared(cells) for at, cells in asked]
            self._uncompared = set(compress(asked, (yield from are_empty(counts, census.counts))))
        asked = [level for level in asked if needed and level not in self._uncompared]

        requirements = [self._margins[at].to_be_shown(cells) for at, cells in asked]
        fails = yield from failing(requirements, census.counts, self._threshold.pooled)
        counts = [count for each in compress(requirements, fails) for count in each.counts]
        empty = iter((yield from are_empty(counts, census.counts)))
        for at, cells in compress(asked, fails):
            absent = list(compress(needed.values(), list(islice(empty, len(needed)))))
            lack = f"no patient {absent[0]}" if absent else self._too_few_needed
            self._withheld.add((at, cells))
            self._warn(at, f"{self._label(at, cells)} has {self._adjusted_for(lack)}")

    @property
    def _too_few_needed(self) -> str:
        first, *others = self._likelihood.needed.values()
        return f"{self._few} in a class" if others else f"{self._few} patients {first}"

    def _adjusted_for(self, lack: str) -> str:
        where = " that can be compared within a site" if self._likelihood.is_stratified else ""
        return f"{lack}{where}, so it was adjusted for and its estimate is withheld"

    def _cross(self) -> Program[dict[str, Crossing]]:
        """Return the interactions that can be fitted, by name."""
        crossings = {}
        for names in self._recipe.interactions:
            name = ":".join(names)
            first, second = (self._axis(self._recipe.dictionary.position(x)) for x in names)
            if not (first and second):
                self._warnings.append(f"{name} was left out, as one of its features was.")
                continue
            crossing = Crossing(self._census, self._joining, first, second)
            if not (yield from crossing.settle()):
                self._warnings.append(f"{name} was left out, as too few patients lie in a cell.")
                continue
            crossings[name] = crossing
            self._warn_of_cells(name, crossing, [first, second])
            for at, run in crossing.withheld_levels():
                self._withhold_run(name, at, run)
        return crossings

    def _axis(self, at: int) -> Axis | None:
        if factors := self._numbers.get(at):
            is_smooth = factors[0].base is None
            return Axis(at, [ANY_VALUE], len(factors)) if is_smooth else Axis(at, _FLAG)
        return Axis(at, self._levels[at]) if len(self._levels.get(at, ())) > 1 else None

    def _warn_of_cells(self, name: str, crossing: Crossing, before: Sequence[Axis]) -> None:
        def cell_name(cell: Sequence[Cells]) -> str:
            sides = zip(crossing.axes, cell, strict=True)
            return ":".join(self._name(axis.feature, level) for axis, level in sides)

        for axis, whole in zip(crossing.axes, before, strict=True):
            self._warnings += (
                f"{name}: {self._label(axis.feature, run, 'and')} were joined in this interaction, "
                "as too few patients lie in a cell."
                for run in axis.levels
                if run not in whole.levels
            )
        self._warnings += (
            f"{name}: a term was left out, as no patient has {cell_name(x)}."
            for x in crossing.empty
        )
        self._warnings += (
            f"{cell_name(cell)} has {self._adjusted_for(self._too_few_needed)}."
            for cell in crossing.withheld
        )

    def _withhold_run(self, interaction: str, at: int, run: Cells) -> None:
        """Withhold the levels whose own terms would stand for an interaction's withheld cell."""
        axis = self._axis(at)
        for cells in axis.levels if axis and at not in self._absorbed else ():
            if cells[0] in run and (at, cells) not in self._withheld:
                self._withheld.add((at, cells))
                self._warnings.append(
                    f"{interaction}: {self._name(at, cells)} is withheld with its cells."
                )

    def _choose_reference(self, at: int) -> Program[None]:
        """A category's reference is its first level that is shown."""
        levels = self._levels[at]
        shown = [x for x in levels if (at, x) not in self._withheld | self._uncompared]
        reference = shown[0] if shown else levels[(yield from self._largest(at))]
        if reference != levels[0]:
            self._warn(at, f"its levels are compared with {self._label(at, reference)}")
        self._references[at] = reference

    def _terms(self, at: int) -> list[Term]:
        """A feature's own terms."""
        terms = []
        reference = self._references.get(at, ())
        if at in self._numbers:
            terms += self._number_terms(at)
        elif at not in self._absorbed:
            others = (cells for cells in self._levels.get(at, ()) if cells != reference)
            terms += (self._term(self._level(at, x), x, reference) for x in others)
        if at in self._indicated:
            factor = Missing(at, f"{self._features[at].name} missing")
            terms.append(self._term(factor, (self._census.missing_cell(at),), reference))
        return terms

    def _term(self, factor: Factor, cells: Cells, reference: Cells) -> Term:
        counts = map(self._margins[factor.feature].count, (cells, reference))
        return Term((factor,), (factor.feature, cells) in self._withheld, self._headcounts(*counts))

    def _number_terms(self, at: int) -> list[Term]:
        """A 0/1 number is withheld as a category is, and is then fitted from its other value."""
        zeros, ones, slope = ((at, x) in self._withheld for x in (*_FLAG, ANY_VALUE))
        base = NOT_ZERO if zeros and not ones else ZERO
        self._references[at] = (base,)
        headcounts = self._headcounts(self._census.differing(at))
        factors = self._factors(at, (1 - base,))
        return [Term((factor,), zeros or ones or slope, headcounts) for factor in factors]

    def _headcounts(self, *counts: Count) -> tuple[Callable[[Site], int], ...]:
        return tuple(headcount(count, self._census.counts) for count in counts)

    def _factors(self, at: int, cells: Cells) -> Sequence[Factor]:
        """The factors that stand for some of a feature's levels, or for a smooth number."""
        if at not in self._numbers:
            return [evolve(self._level(at, cells), in_other_terms=self._in_own_terms(at, cells))]
        return [x if x.base is None else evolve(x, base=1 - cells[0]) for x in self._numbers[at]]

    def _in_own_terms(self, at: int, cells: Cells) -> dict[tuple[Factor, ...], float]:
        """Levels that include the reference are 1, less all the category's other terms."""
        factors = (term.factors[0] for term in self._terms(at))
        is_among = {(x,): isinstance(x, Levels) and x.members[0] in cells for x in factors}
        if self._references[at][0] not in cells:
            return {key: 1 for key, among in is_among.items() if among}
        return {(): 1, **{key: -1 for key, among in is_among.items() if not among}}

    def _level(self, at: int, cells: Cells) -> Levels:
        missing = self._census.missing_cell(at)
        return Levels(
            feature=at,
            name=self._name(at, cells),
            members=tuple(cell for cell in cells if cell != missing),
            reference=self._name(at, self._references[at]),
            takes_missing=missing in cells,
        )

    def _cells_with_patients(self, at: int) -> Cells:
        missing = [self._census.missing_cell(at)] if at in self._lacking else []
        return (*chain.from_iterable(self._levels[at]), *missing)

    def _name(self, at: int, cells: Cells) -> str:
        name = self._features[at].name
        is_smooth = at in self._numbers and cells == ANY_VALUE
        return name if is_smooth else f"{name}={self._label(at, cells)}"

    def _label(self, at: int, cells: Cells, joint: str = "or") -> str:
        return _label(self._features[at], cells, joint)

    def _warn(self, at: int, what: str) -> None:
        self._warnings.append(f"{mention(self._features[at])}: {what}.")


def _label(feature: Feature, cells: Cells, joint: str = "or") -> str:
    names = [x.name for x in feature.levels] if isinstance(feature, Category) else ["0", "1"]
    known = [names[cell] for cell in cells if cell < len(names)]
    return listed(known, len(known), joint=joint) if known else "having no value"
