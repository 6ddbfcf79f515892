"""A regression from start to finish: choose its terms, fit it, and make its tables and its model.

This is the only place where the statistics of this package meet the rules of `disclosure`.
"""

from functools import partial
from typing import Any

from attrs import evolve, frozen

from wardsum.errors import Withheld
from wardsum.models.data.recipe import Recipe
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.dominance import require_no_dominant_patient
from wardsum.models.disclosure.regression.refits import RegressionRefits
from wardsum.models.disclosure.regression.screening import screened
from wardsum.models.disclosure.regression.term_selection import TermSelection, select_terms
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.fits.coefficients import Coefficient, Findings
from wardsum.models.fits.family import Fit
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal, shared
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression import wording
from wardsum.models.regression.basis import Basis
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.effects import Effects, describe_term
from wardsum.models.regression.fitting import Estimate, fit
from wardsum.models.regression.formula import Formula
from wardsum.models.regression.glm import Glm
from wardsum.models.regression.likelihood import Likelihood
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.model_building import ModelBuilder
from wardsum.models.regression.objective import Objective
from wardsum.models.regression.penalty import penalty


def train(
    likelihood: Likelihood, model_type: type[RegressionModel], table: PooledTable, privacy: Privacy
) -> Program[Fit]:
    """Raises Withheld if the patients are too few, if one of them decides an estimate, or if there
    is no finite estimate. Of the table, it uses only the number of patients and the moments."""
    recipe = table.schema.recipe
    selection = yield from select_terms(table, privacy, likelihood)
    regression = _Regression(likelihood, selection, recipe, sum(table.class_counts), privacy)
    features = range(len(recipe.dictionary.features)) if recipe.crude else ()
    programs: list[Program[Any]] = [
        regression.adjusted(model_type, table),
        *map(regression.crude, features),
    ]
    found, *by_feature = yield from side_by_side(programs)
    crude = {name: line for lines in by_feature for name, line in lines.items()}
    result: Fit = evolve(found, findings=evolve(found.findings, crude=crude))
    return result


@frozen(repr=False, eq=False)
class _Regression:
    """The fits of one analysis. They all have the same patients, levels and knots."""

    likelihood: Likelihood
    selection: TermSelection
    recipe: Recipe
    patients: int
    privacy: Privacy

    def adjusted(self, model_type: type[RegressionModel], table: PooledTable) -> Program[Fit]:
        """Fit all the terms together."""
        formula = self.selection.formula
        rounding = self.privacy.rounding
        design, estimate = yield from self._fit(formula)
        coefficients = yield from design.with_intercept(estimate.coefficients, rounding)
        if coefficients is None:
            raise Withheld(wording.not_converged("an intercept for all the sites"))
        effects = yield from self._effects(formula, design, estimate, coefficients)
        builder = ModelBuilder(formula, design.basis, self.likelihood, model_type)
        finishing: list[Program[Any]] = [
            effects.find(),
            builder.averages(coefficients, self.patients, rounding),
        ]
        findings: Findings
        findings, averages = yield from side_by_side(finishing)
        model_of = partial(builder.model, averages=averages)
        used = {factor.feature for term in design.terms for factor in term.factors}
        names = self.recipe.dictionary.by_name
        return Fit(
            model_of(coefficients),
            table.totals(),
            notes=tuple(wording.notes(self.recipe, design, self.selection.of_sites)),
            of_sites=tuple(feature.name for feature in self.selection.of_sites),
            warnings=(*self.selection.warnings, *wording.dependent_terms(formula, design)),
            unused=tuple(name for at, name in enumerate(names) if at not in used),
            findings=findings,
            refits=RegressionRefits(design, estimate, model_of, self.recipe),
        )

    def crude(self, feature: int) -> Program[dict[str, Coefficient]]:
        """Fit one feature alone. If that fit is refused, its terms are withheld."""
        formula = self.selection.formula.of_one_feature(feature)
        terms = formula.terms[1:]
        lines = {x.name: evolve(describe_term(formula, x), withheld=True) for x in terms}
        if not terms:
            return lines
        try:
            design, estimate = yield from self._fit(formula)
            # No intercept is shown, so a stratified fit need not find one.
            coefficients = design.with_zero_intercept(estimate.coefficients)
            effects = yield from self._effects(formula, design, estimate, coefficients)
        except Withheld:
            return lines
        return lines | (yield from effects.slopes())

    def _fit(self, formula: Formula) -> Program[tuple[DesignMatrix, Estimate]]:
        recipe = self.recipe
        self.selection.refuse_a_saturated_model(formula, self.likelihood)
        design, sizes = yield from screened(
            DesignMatrix(self.likelihood, Basis(formula.terms)),
            self.patients,
            self.privacy,
            has_ridge=bool(recipe.ridge),
        )
        free = design.free
        prior = penalty(design.basis, float(recipe.ridge), self.patients)[free, free]
        estimate = yield from fit(
            Objective(self.likelihood, design.patients, prior * self.likelihood.loss_scale),
            design.start,
            self.privacy.rounding,
            sizes=sizes,
            is_coarse=design.basis.withheld[free],
        )
        if not estimate.has_converged:
            raise Withheld(wording.no_estimate(design, estimate.progress, recipe.kind))
        yield from require_no_dominant_patient(design, estimate.coefficients, recipe)
        return design, estimate

    def _effects(
        self, formula: Formula, design: DesignMatrix, estimate: Estimate, coefficients: Array
    ) -> Program[Effects]:
        degrees_of_freedom = yield from self._degrees_of_freedom(design)
        covariance = estimate.covariance(
            robust=self.recipe.robust_errors, degrees_of_freedom=degrees_of_freedom
        )
        return Effects(
            formula, design.basis, self.likelihood, coefficients, covariance, degrees_of_freedom
        )

    def _degrees_of_freedom(self, design: DesignMatrix) -> Program[int | None]:
        """Those of the residuals, if the standard errors rest on an estimate of their variance."""
        likelihood = self.likelihood
        is_least_squares = isinstance(likelihood, Glm) and likelihood.estimates_variance
        if self.recipe.robust_errors or not is_least_squares:
            return None
        left = self.patients - len(design.terms)
        if likelihood.is_stratified:
            # Every party knows which sites have patients, but a program is not told.
            sites = shared(lambda site: [site.rows > 0], 1)
            (intercepts,) = yield from reveal("finding standard errors", Figure(sites[0], 1))
            left -= int(intercepts)
        if left < 1:
            raise Withheld(wording.NO_RESIDUALS)
        return left
