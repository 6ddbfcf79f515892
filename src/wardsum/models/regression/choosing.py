"""Choosing a regression's terms: those that the scenario asks for, as far as privacy allows."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain

from attrs import evolve, frozen

from wardsum.models.data.dictionary import Dictionary, Feature
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Count, Threshold
from wardsum.models.questions.kinds import Program
from wardsum.models.regression.census import NOT_ZERO, ZERO, Cells, headcount
from wardsum.models.regression.interactions import ANY_VALUE, Axis, Crossing, Interaction
from wardsum.models.regression.knots import require_patients_at_the_knots
from wardsum.models.regression.likelihood import Likelihood
from wardsum.models.regression.survey import FLAG, Survey, label_of
from wardsum.models.regression.terms import Factor, Levels, Missing, Term, Value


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
        return label_of(self.dictionary.features[feature], cells)


def choose_terms(
    table: PooledTable, threshold: Threshold, likelihood: Likelihood
) -> Program[Choice]:
    survey = Survey(table, threshold, likelihood)
    yield from survey.take()
    return (yield from _Chooser(table.schema.recipe, survey).choose())


class _Chooser:
    """Makes terms of what a survey found, and adds the interactions and the references."""

    def __init__(self, recipe: Recipe, survey: Survey) -> None:
        self._recipe = recipe
        self._survey = survey
        self._references: dict[int, Cells] = {}

    def choose(self) -> Program[Choice]:
        survey = self._survey
        crossings = yield from self._cross()
        yield from require_patients_at_the_knots(survey, crossings.values())
        for at in survey.levels:
            yield from self._choose_reference(at)

        terms = [Term(()), *chain.from_iterable(map(self._terms, range(len(survey.features))))]
        for name, crossing in crossings.items():
            references = [self._references[axis.feature] for axis in crossing.axes]
            own = crossing.terms(references, self._factors)
            terms += own
            if any(isinstance(x, Levels) and x.name == x.reference for y in own for x in y.factors):
                survey.warnings.append(
                    f"{name}: a reference level has a term in it, so the features' own terms "
                    "compare the cells that have none."
                )
        numbers = {at: factors[0] for at, factors in survey.numbers.items()}
        features = (
            numbers[at].number if at in numbers else x for at, x in enumerate(survey.features)
        )
        return Choice(
            dictionary=evolve(self._recipe.dictionary, features=tuple(features)),
            terms=terms,
            references={at: self._level(at, self._references[at]) for at in survey.levels},
            cells={at: self._cells_with_patients(at) for at in survey.levels},
            numbers=numbers,
            interactions=[Interaction(name, x.axes, x.empty) for name, x in crossings.items()],
            warnings=survey.warnings,
            of_sites=[survey.features[at] for at in survey.of_sites],
        )

    def _cross(self) -> Program[dict[str, Crossing]]:
        """Return the interactions that can be fitted, by name."""
        survey = self._survey
        crossings = {}
        for names in self._recipe.interactions:
            name = ":".join(names)
            first, second = (self._axis(self._recipe.dictionary.position(x)) for x in names)
            if not (first and second):
                survey.warnings.append(f"{name} was left out, as one of its features was.")
                continue
            crossing = Crossing(survey.census, survey.joining, first, second)
            if not (yield from crossing.settle()):
                survey.warnings.append(f"{name} was left out, as too few patients lie in a cell.")
                continue
            crossings[name] = crossing
            self._warn_of_cells(name, crossing, [first, second])
            for at, run in crossing.withheld_levels():
                self._withhold_run(name, at, run)
        return crossings

    def _axis(self, at: int) -> Axis | None:
        survey = self._survey
        if factors := survey.numbers.get(at):
            is_smooth = factors[0].base is None
            return Axis(at, [ANY_VALUE], len(factors)) if is_smooth else Axis(at, FLAG)
        return Axis(at, survey.levels[at]) if len(survey.levels.get(at, ())) > 1 else None

    def _warn_of_cells(self, name: str, crossing: Crossing, before: Sequence[Axis]) -> None:
        survey = self._survey

        def cell_name(cell: Sequence[Cells]) -> str:
            sides = zip(crossing.axes, cell, strict=True)
            return ":".join(survey.name(axis.feature, level) for axis, level in sides)

        for axis, whole in zip(crossing.axes, before, strict=True):
            survey.warnings += (
                f"{name}: {survey.label(axis.feature, run, 'and')} were joined in this "
                "interaction, as too few patients lie in a cell."
                for run in axis.levels
                if run not in whole.levels
            )
        survey.warnings += (
            f"{name}: a term was left out, as no patient has {cell_name(x)}."
            for x in crossing.empty
        )
        survey.warnings += (
            f"{cell_name(cell)} has {survey.adjusted_for(survey.too_few_needed)}."
            for cell in crossing.withheld
        )

    def _withhold_run(self, interaction: str, at: int, run: Cells) -> None:
        """Withhold the levels whose own terms would stand for an interaction's withheld cell."""
        survey = self._survey
        axis = self._axis(at)
        for cells in axis.levels if axis and at not in survey.absorbed else ():
            if cells[0] in run and (at, cells) not in survey.withheld:
                survey.withheld.add((at, cells))
                survey.warnings.append(
                    f"{interaction}: {survey.name(at, cells)} is withheld with its cells."
                )

    def _choose_reference(self, at: int) -> Program[None]:
        """A category's reference is its first level that is shown."""
        survey = self._survey
        levels = survey.levels[at]
        shown = [x for x in levels if (at, x) not in survey.withheld | survey.uncompared]
        reference = shown[0] if shown else levels[(yield from survey.largest(at))]
        if reference != levels[0]:
            survey.warn(at, f"its levels are compared with {survey.label(at, reference)}")
        self._references[at] = reference

    def _terms(self, at: int) -> list[Term]:
        """A feature's own terms."""
        survey = self._survey
        terms = []
        reference = self._references.get(at, ())
        if at in survey.numbers:
            terms += self._number_terms(at)
        elif at not in survey.absorbed:
            others = (cells for cells in survey.levels.get(at, ()) if cells != reference)
            terms += (self._term(self._level(at, x), x, reference) for x in others)
        if at in survey.indicated:
            factor = Missing(at, f"{survey.features[at].name} missing")
            terms.append(self._term(factor, (survey.census.missing_cell(at),), reference))
        return terms

    def _term(self, factor: Factor, cells: Cells, reference: Cells) -> Term:
        counts = map(self._survey.margins[factor.feature].count, (cells, reference))
        return Term(
            (factor,), (factor.feature, cells) in self._survey.withheld, self._headcounts(*counts)
        )

    def _number_terms(self, at: int) -> list[Term]:
        """A 0/1 number is withheld as a category is, and is then fitted from its other value."""
        zeros, ones, slope = ((at, x) in self._survey.withheld for x in (*FLAG, ANY_VALUE))
        base = NOT_ZERO if zeros and not ones else ZERO
        self._references[at] = (base,)
        headcounts = self._headcounts(self._survey.census.differing(at))
        factors = self._factors(at, (1 - base,))
        return [Term((factor,), zeros or ones or slope, headcounts) for factor in factors]

    def _headcounts(self, *counts: Count) -> tuple[Callable[[Site], int], ...]:
        return tuple(headcount(count, self._survey.census.counts) for count in counts)

    def _factors(self, at: int, cells: Cells) -> Sequence[Factor]:
        """The factors that stand for some of a feature's levels, or for a smooth number."""
        if at not in self._survey.numbers:
            return [evolve(self._level(at, cells), in_other_terms=self._in_own_terms(at, cells))]
        return [
            x if x.base is None else evolve(x, base=1 - cells[0]) for x in self._survey.numbers[at]
        ]

    def _in_own_terms(self, at: int, cells: Cells) -> dict[tuple[Factor, ...], float]:
        """Levels that include the reference are 1, less all the category's other terms."""
        factors = (term.factors[0] for term in self._terms(at))
        is_among = {(x,): isinstance(x, Levels) and x.members[0] in cells for x in factors}
        if self._references[at][0] not in cells:
            return {key: 1 for key, among in is_among.items() if among}
        return {(): 1, **{key: -1 for key, among in is_among.items() if not among}}

    def _level(self, at: int, cells: Cells) -> Levels:
        survey = self._survey
        missing = survey.census.missing_cell(at)
        return Levels(
            feature=at,
            name=survey.name(at, cells),
            members=tuple(cell for cell in cells if cell != missing),
            reference=survey.name(at, self._references[at]),
            takes_missing=missing in cells,
        )

    def _cells_with_patients(self, at: int) -> Cells:
        survey = self._survey
        missing = [survey.census.missing_cell(at)] if at in survey.lacking else []
        return (*chain.from_iterable(survey.levels[at]), *missing)
