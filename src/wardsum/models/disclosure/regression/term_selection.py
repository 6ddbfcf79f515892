"""Choosing a regression's terms: those that the scenario asks for, as far as privacy allows."""

from collections.abc import Callable, Mapping, Sequence, Set
from itertools import chain

from attrs import evolve, frozen

from wardsum.errors import Withheld
from wardsum.models.data.dictionary import Feature
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.interactions import ANY_VALUE, Crossing
from wardsum.models.disclosure.regression.level_counts import NOT_ZERO, ZERO, headcount
from wardsum.models.disclosure.regression.main_effects import FLAG, MainEffects
from wardsum.models.disclosure.regression.spline_stretches import require_patients_at_the_knots
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Count
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.formula import Axis, Cells, Formula, Interaction
from wardsum.models.regression.likelihood import Likelihood
from wardsum.models.regression.terms import Factor, Levels, Missing, Term
from wardsum.text import listed


@frozen(repr=False)
class TermSelection:
    """The formula that may be fitted, and how it differs from the one that the scenario gives."""

    formula: Formula
    warnings: Sequence[str]
    of_sites: Sequence[Feature]
    """The features that are constant within each site."""
    site_level: Set[int]
    """The positions of those of them that have terms, and do not merely name the site."""
    with_small_counts: Set[int]
    """The features that have a level, or a cell of an interaction, with few patients of a class."""
    imputed: Mapping[int, Sequence[Cells]]
    """The features whose missing values are to be imputed. A category is given with its levels, of
    which the commonest comes first if there are more than two."""

    def refuse_a_saturated_model(self, formula: Formula, likelihood: Likelihood) -> None:
        """Raises Withheld if this formula, which may be a crude one, gives a small count away.

        A saturated model fits each cell of a table exactly. Its intercept and its other estimates
        give the events in the cells that are shown, and the total then gives the rest. A
        stratified fit shows no intercept, so its estimates do not fix any cell.
        """
        used = {factor.feature for term in formula.terms for factor in term.factors}
        features = [formula.dictionary.features[at] for at in sorted(used & self.with_small_counts)]
        if features and formula.is_saturated and not likelihood.is_stratified:
            names = [each.name for each in features]
            raise Withheld(
                f"a level of {listed(names)} has too few patients with one of the outcomes. This "
                "model is only a table in disguise, so its other estimates would give that count "
                f'away. If the sites agree to release it, set privacy.publish = ["{names[0]}"] '
                "for a category. Otherwise join that level to another"
            )


def select_terms(
    table: PooledTable, recipe: Recipe, privacy: Privacy, likelihood: Likelihood
) -> Program[TermSelection]:
    """Settle each feature's own terms, then the interactions, and then the reference levels.

    `recipe` is the table's own, or else says which of its features a supporting model has.
    """
    main = MainEffects(table, recipe, privacy, likelihood)
    yield from main.find()
    return (yield from _Selector(recipe, main).select())


class _Selector:
    """Adds interactions and references to some main effects, and makes terms of them all."""

    def __init__(self, recipe: Recipe, main: MainEffects) -> None:
        self._recipe = recipe
        self._main = main
        self._references: dict[int, Cells] = {}
        # An interaction can add to these two.
        self._withheld = set(main.withheld)
        self._warnings = list(main.warnings)

    def select(self) -> Program[TermSelection]:
        main = self._main
        crossings = yield from self._cross()
        yield from require_patients_at_the_knots(main, crossings.values())
        for at in main.levels:
            yield from self._choose_reference(at)

        terms = [Term(()), *chain.from_iterable(map(self._terms, range(len(main.features))))]
        for name, crossing in crossings.items():
            references = [self._references[axis.feature] for axis in crossing.axes]
            own = crossing.terms(references, self._factors)
            terms += own
            if any(isinstance(x, Levels) and x.name == x.reference for y in own for x in y.factors):
                self._warnings.append(
                    f"{name}: a reference level has a term in it, so the features' own terms "
                    "compare the cells that have none."
                )
        numbers = {at: factors[0] for at, factors in main.numbers.items()}
        features = (
            numbers[at].number if at in numbers else x for at, x in enumerate(main.features)
        )
        formula = Formula(
            dictionary=evolve(self._recipe.dictionary, features=tuple(features)),
            terms=terms,
            references={at: self._level(at, self._references[at]) for at in main.levels},
            cells={at: self._cells_with_patients(at) for at in main.levels},
            numbers=numbers,
            interactions=[Interaction(name, x.axes, x.empty) for name, x in crossings.items()],
        )
        of_sites = [main.features[at] for at in main.of_sites]
        in_cells = {
            axis.feature for x in crossings.values() if x.has_small_counts for axis in x.axes
        }
        with_terms = {x.factors[0].feature for x in terms if len(x.factors) == 1}
        site_level = with_terms.intersection(main.of_sites).difference(main.site_labels)
        with_small_counts = main.with_small_counts | in_cells
        incomplete = [at for at in main.imputed if at in with_terms]
        levels = yield from side_by_side(list(map(self._commonest_first, incomplete)))
        imputed = dict(zip(incomplete, levels, strict=True))
        return TermSelection(
            formula, self._warnings, of_sites, site_level, with_small_counts, imputed
        )

    def _commonest_first(self, at: int) -> Program[list[Cells]]:
        levels = self._main.levels.get(at, [])
        first = (yield from self._main.largest(at)) if levels[2:] else 0
        return [*levels[first : first + 1], *levels[:first], *levels[first + 1 :]]

    def _cross(self) -> Program[dict[str, Crossing]]:
        """Return the interactions that can be fitted, by name."""
        main = self._main
        crossings = {}
        for names in self._recipe.interactions:
            name = ":".join(names)
            first, second = (self._axis(self._recipe.dictionary.position(x)) for x in names)
            if not (first and second):
                self._warnings.append(f"{name} was left out, as one of its features was.")
                continue
            crossing = Crossing(main.level_counts, main.joining, first, second)
            # The sites that publish a category publish its subgroups too.
            is_published = any(main.is_published(axis.feature) for axis in (first, second))
            if not (yield from crossing.settle(is_published=is_published)):
                self._warnings.append(f"{name} was left out, as too few patients lie in a cell.")
                continue
            crossings[name] = crossing
            self._warn_of_cells(name, crossing, [first, second])
            for at, run in crossing.withheld_levels():
                self._withhold_run(name, at, run)
        return crossings

    def _axis(self, at: int) -> Axis | None:
        main = self._main
        if factors := main.numbers.get(at):
            is_smooth = factors[0].base is None
            return Axis(at, [ANY_VALUE], len(factors)) if is_smooth else Axis(at, FLAG)
        return Axis(at, main.levels[at]) if len(main.levels.get(at, ())) > 1 else None

    def _warn_of_cells(self, name: str, crossing: Crossing, before: Sequence[Axis]) -> None:
        main = self._main

        def cell_name(cell: Sequence[Cells]) -> str:
            sides = zip(crossing.axes, cell, strict=True)
            return ":".join(main.name(axis.feature, level) for axis, level in sides)

        for axis, whole in zip(crossing.axes, before, strict=True):
            self._warnings += (
                f"{name}: {main.label(axis.feature, run, 'and')} were joined in this "
                "interaction, as too few patients lie in a cell."
                for run in axis.levels
                if run not in whole.levels
            )
        self._warnings += (
            f"{name}: a term was left out, as no patient has {cell_name(x)}."
            for x in crossing.empty
        )
        self._warnings += (
            f"{cell_name(cell)} has {main.adjusted_for(main.too_few_needed)}."
            for cell in crossing.withheld
        )

    def _withhold_run(self, interaction: str, at: int, run: Cells) -> None:
        """Withhold the main effects of a run of neighbouring levels. Beside an interaction, a main
        effect is the estimate for one cell, and that cell has too few patients."""
        main = self._main
        axis = self._axis(at)
        for cells in axis.levels if axis and at not in main.absorbed else ():
            if cells[0] in run and (at, cells) not in self._withheld:
                self._withheld.add((at, cells))
                self._warnings.append(
                    f"{interaction}: {main.name(at, cells)} is withheld with its cells."
                )

    def _choose_reference(self, at: int) -> Program[None]:
        """A category's reference is its first level that is shown."""
        main = self._main
        levels = main.levels[at]
        shown = [x for x in levels if (at, x) not in self._withheld | main.uncompared]
        reference = shown[0] if shown else levels[(yield from main.largest(at))]
        if reference != levels[0]:
            text = f"its levels are compared with {main.label(at, reference)}"
            self._warnings.append(main.warning(at, text))
        self._references[at] = reference

    def _terms(self, at: int) -> list[Term]:
        """A feature's own terms."""
        main = self._main
        terms = []
        reference = self._references.get(at, ())
        if at in main.numbers:
            terms += self._number_terms(at)
        elif at not in main.absorbed:
            others = (cells for cells in main.levels.get(at, ()) if cells != reference)
            terms += (self._term(self._level(at, x), x, reference) for x in others)
        if at in main.indicated:
            factor = Missing(at, f"{main.features[at].name} missing")
            terms.append(self._term(factor, (main.level_counts.missing_cell(at),), reference))
        return terms

    def _term(self, factor: Factor, cells: Cells, reference: Cells) -> Term:
        counts = map(self._main.margins[factor.feature].count, (cells, reference))
        return Term((factor,), (factor.feature, cells) in self._withheld, self._headcounts(*counts))

    def _number_terms(self, at: int) -> list[Term]:
        """A number that is only ever 0 or 1 is treated as a category. If its 0s have too few events
        to be shown, its 1s become the reference."""
        zeros, ones, slope = ((at, x) in self._withheld for x in (*FLAG, ANY_VALUE))
        base = NOT_ZERO if zeros and not ones else ZERO
        self._references[at] = (base,)
        headcounts = self._headcounts(self._main.level_counts.differing(at))
        factors = self._factors(at, (1 - base,))
        return [Term((factor,), zeros or ones or slope, headcounts) for factor in factors]

    def _headcounts(self, *counts: Count) -> tuple[Callable[[Site], int], ...]:
        return tuple(headcount(count, self._main.level_counts.counts) for count in counts)

    def _factors(self, at: int, cells: Cells) -> Sequence[Factor]:
        """The factors that stand for some of a feature's levels, or for a smooth number."""
        if at not in self._main.numbers:
            return [evolve(self._level(at, cells), in_other_terms=self._in_own_terms(at, cells))]
        return [
            x if x.base is None else evolve(x, base=1 - cells[0]) for x in self._main.numbers[at]
        ]

    def _in_own_terms(self, at: int, cells: Cells) -> dict[tuple[Factor, ...], float]:
        """The indicator of some levels, as a weighted sum of the category's dummy variables.

        The reference has no dummy. So a set of levels that includes it is written as 1 minus the
        dummies of all the levels outside the set.
        """
        factors = (term.factors[0] for term in self._terms(at))
        is_among = {(x,): isinstance(x, Levels) and x.members[0] in cells for x in factors}
        if self._references[at][0] not in cells:
            return {key: 1 for key, among in is_among.items() if among}
        return {(): 1, **{key: -1 for key, among in is_among.items() if not among}}

    def _level(self, at: int, cells: Cells) -> Levels:
        main = self._main
        missing = main.level_counts.missing_cell(at)
        return Levels(
            feature=at,
            name=main.name(at, cells),
            members=tuple(cell for cell in cells if cell != missing),
            reference=main.name(at, self._references[at]),
            takes_missing=missing in cells,
        )

    def _cells_with_patients(self, at: int) -> Cells:
        main = self._main
        missing = [main.level_counts.missing_cell(at)] if at in main.lacking else []
        return (*chain.from_iterable(main.levels[at]), *missing)
