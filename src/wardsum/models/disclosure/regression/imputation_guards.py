"""Choosing what each imputation model may predict from.

Such a model is a regression like any other, fitted to the patients whose value was observed. If a
level had one such patient, its coefficient would be that patient's value. So each model takes the
usual guards on those patients. A predictor that fails one is left out, with a warning.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress, product

import numpy as np
from attrs import evolve

from wardsum.errors import Withheld
from wardsum.models.data.arrays import Mask, values_of
from wardsum.models.data.dictionary import mention
from wardsum.models.data.patients import differs
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.notes import NEEDS_CONSENT
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.dominance import require_no_dominant_row
from wardsum.models.disclosure.regression.screening import OutcomeColumn, Screening
from wardsum.models.disclosure.regression.term_selection import TermSelection
from wardsum.models.disclosure.threshold import Count, Requirement, failing
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, shared
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.imputation.equations import Equation, Equations
from wardsum.models.regression.imputation.predictors import Factors, Predictor, predictor_columns
from wardsum.models.regression.objective import find_sizes
from wardsum.models.regression.terms import Levels, Numeric
from wardsum.text import listed

_SIDES = 2
"""Each factor sorts the patients into so many groups, all of which must be large enough."""


def choose_equations(
    selection: TermSelection, factors: Factors, recipe: Recipe, privacy: Privacy
) -> Program[tuple[Equations, list[str]]]:
    """Return the models of the features that `selection` imputes, and any warnings.

    Raises Withheld if too few patients have such a feature, or if one has an extreme value of it.
    """
    asked = list(_equations(selection, factors, recipe))
    guarded = yield from side_by_side([_Guards(x, factors, privacy).applied() for x in asked])
    left_out: dict[int, dict[str, None]] = {}
    for before, after in zip(asked, guarded, strict=True):
        needed = (x for x in before.predictors if not factors.is_a_refinement(x))
        for predictor in (x for x in needed if x not in after.predictors):
            left_out.setdefault(before.feature, {})[factors.name(predictor)] = None
    warnings = [
        f"{mention(recipe.dictionary.features[at])}: it was imputed without "
        f"{listed([*names], 20)}. Too few patients had a value to estimate those safely, or they "
        "followed from other terms."
        for at, names in left_out.items()
    ]
    return Equations(factors, guarded), warnings


def _equations(selection: TermSelection, factors: Factors, recipe: Recipe) -> Iterator[Equation]:
    for at, levels in selection.imputed.items():
        predictors = factors.predictors(at, recipe.interactions)
        number = selection.formula.numbers.get(at)
        if number and number.base is None:
            yield Equation(at, predictors)
        else:
            first, *others = [(0,), (number.number.scale,)] if number else levels
            yield from (Equation(at, predictors, (first, each)) for each in others)


class _Guards:
    """The tests of one equation."""

    def __init__(self, equation: Equation, factors: Factors, privacy: Privacy) -> None:
        self._equation = equation
        self._factors = factors
        self._privacy = privacy
        self._name = factors.formula.dictionary.features[equation.feature].name

    def applied(self) -> Program[Equation]:
        """Return the equation with only the predictors that pass."""
        predictors = yield from self._without_rare_ones()
        predictors = yield from self._few_enough(predictors)
        yield from self._require_no_extreme_value()
        return evolve(self._equation, predictors=(yield from self._screened(predictors)))

    def _without_rare_ones(self) -> Program[list[Predictor]]:
        """Leave out each predictor that sets a few patients apart. As in any regression of a
        number, they are also counted outside each site, which could subtract its own."""
        predictors = self._equation.predictors
        cells = _SIDES * _SIDES

        def counts(site: Site) -> list[int]:
            rows = self._equation.rows(site)
            sides = [self._sides(site, at, rows) for at in range(len(self._factors.names))]
            pairs = (
                x for first, second in predictors for x in product(sides[first], sides[second])
            )
            return [int(np.count_nonzero(one & other)) for one, other in pairs]

        slots = (range(at * cells, (at + 1) * cells) for at in range(len(predictors)))
        asked = [Requirement(tuple(map(Count.at, each))) for each in slots]
        privacy = self._privacy.pooled if self._equation.levels else self._privacy
        are_rare = yield from failing(asked, counts, privacy)
        if are_rare[0]:  # the intercept's patients are all those who have a value
            raise self._too_few(f"{privacy.min_cell} patients, in all and outside any one site")
        return [each for each, is_rare in zip(predictors, are_rare, strict=True) if not is_rare]

    def _sides(self, site: Site, factor: int, rows: Mask) -> tuple[Mask, Mask]:
        """The two groups of some rows that a factor compares. A smooth one gives the same group
        twice: those who do not have their site's commonest value."""
        formula = self._factors.formula
        if not factor:
            return rows, rows
        if factor >= len(formula.terms):
            column = self._factors.of_site(site)[factor]
        else:
            (own,) = formula.terms[factor].factors
            values = values_of(site)[own.feature]
            column = own.column(values)
            if isinstance(own, Levels):
                reference = formula.references[own.feature]
                return rows & (column > 0), rows & (reference.column(values) > 0)
            if isinstance(own, Numeric):
                rows = rows & ~np.isnan(values)
        if np.isin(column[rows], (0, 1)).all():
            return rows & (column == 1), rows & (column == 0)
        unusual = differs(np.where(rows, column, np.nan), self._privacy.min_cell, None)
        return unusual, unusual

    def _few_enough(self, predictors: list[Predictor]) -> Program[list[Predictor]]:
        """If the patients are too few for them all, leave out those that are only refinements."""
        fewer = [each for each in predictors if not self._factors.is_a_refinement(each)]
        if fewer != predictors:
            with suppress(Withheld):
                yield from self._require_enough(len(predictors))
                return predictors
        yield from self._require_enough(len(fewer))
        return fewer

    def _require_enough(self, coefficients: int) -> Program[None]:
        """A site that takes its own patients out of the model must be left with `min_cell` for each
        coefficient, or with none. If no site gives more than that, and all give twice that, then
        there are enough outside each."""
        needed = max(self._privacy.min_cell * coefficients, coefficients + 2)

        def tally(site: Site) -> list[int]:
            patients = int(self._equation.rows(site).sum())
            return [min(patients, needed), patients > 0]

        sums = shared(tally, 2)
        patients, sites = sums[0], sums[1]
        is_guarded = self._privacy.insiders and not self._privacy.is_exact
        least = needed + (sites > 1.5) * needed if is_guarded else needed
        (has_enough,) = yield from reveal("checking the terms", patients - least > -0.5)
        if not has_enough:
            outside = " and as many outside any one site" if is_guarded else ""
            raise self._too_few(f"{needed} patients for its {coefficients} coefficients{outside}")

    def _too_few(self, needed: str) -> Withheld:
        return Withheld(
            f"too few patients have a value of {self._name} to impute it: its imputation model "
            f'needs {needed}. Leave it out, use fewer features, or set missing = "indicator"'
        )

    def _require_no_extreme_value(self) -> Program[None]:
        if self._equation.levels or self._privacy.is_exact:
            return
        yield from require_no_dominant_row(
            lambda site: np.square(self._equation.targets(site, self._factors)),
            f"value of {self._name}",
            "Check for a code that means no value, or give that feature a cap or a transform. "
            f"{NEEDS_CONSENT}",
        )

    def _screened(self, predictors: Sequence[Predictor]) -> Program[list[Predictor]]:
        """Leave out the predictors that follow from others, and those that one patient decides."""
        sizes = yield from find_sizes(partial(self._columns, predictors), len(predictors))
        scales = dict(zip(predictors, sizes.scales, strict=True))
        while True:
            screening = self._screening(list(scales), np.array(list(scales.values())))
            last = yield from screening.last_dependent()
            if last is None and not self._privacy.is_exact:
                suspects = yield from screening.decided_by_one_patient()
                last = max(compress(range(len(scales)), suspects), default=None)
                if suspects.any() and not last:
                    raise Withheld(
                        f"{self._name} follows from the other features for all but one patient, so "
                        "its imputation model would give that patient away. Check it for a mistake"
                    )
            if not last:
                return list(scales)
            del scales[list(scales)[last]]

    def _screening(self, predictors: Sequence[Predictor], scales: Array) -> Screening:
        equation = self._equation

        def targets(site: Site) -> Array:
            return equation.targets(site, self._factors)[equation.rows(site)]

        # The targets are standardised, so their sum of squares is about the intercept's.
        outcome = None if equation.levels else OutcomeColumn(targets, scales[0])
        columns = partial(self._columns, predictors)
        return Screening(columns, scales, outcome, patients=lambda _: None, within_sites=False)

    def _columns(self, predictors: Sequence[Predictor], site: Site) -> Array:
        fitted = self._factors.of_site(site).compress(self._equation.rows(site), axis=1)
        return predictor_columns(fitted, predictors)
