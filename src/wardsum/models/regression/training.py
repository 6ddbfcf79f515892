"""A regression from start to finish: choose its terms, fit it, and make its tables and its model.

This is the only place where the statistics of this package meet the rules of `disclosure`.
"""

from functools import partial
from typing import Any

from attrs import evolve, frozen

from wardsum.errors import Withheld
from wardsum.models.data.recipe import SITES, Clusters, Recipe
from wardsum.models.disclosure.clusters import count_clusters, divide_a_patient
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.dominance import require_no_dominant_patient
from wardsum.models.disclosure.regression.refits import RegressionRefits
from wardsum.models.disclosure.regression.screening import screened
from wardsum.models.disclosure.regression.small_cells import hides_small_counts
from wardsum.models.disclosure.regression.term_selection import TermSelection, select_terms
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.fits.coefficients import Coefficient, ErrorMethod, Findings
from wardsum.models.fits.family import Fit
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression import wording
from wardsum.models.regression.basis import Basis
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.effects import Effects, describe_term
from wardsum.models.regression.error_choice import ErrorChoice
from wardsum.models.regression.fitting import Estimate, fit
from wardsum.models.regression.formula import Formula
from wardsum.models.regression.glm import Glm
from wardsum.models.regression.likelihood import Likelihood
from wardsum.models.regression.log_likelihood import log_likelihood
from wardsum.models.regression.mixed_models import with_random_intercepts
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.model_building import ModelBuilder
from wardsum.models.regression.objective import Objective
from wardsum.models.regression.penalty import penalty
from wardsum.models.regression.quadrature import Quadrature
from wardsum.models.regression.random_intercepts import RandomIntercepts
from wardsum.models.regression.response import Response
from wardsum.models.regression.sandwich import MODEL_ERRORS, StandardErrors


def train(
    likelihood: Likelihood,
    response: Response,
    model_type: type[RegressionModel],
    table: PooledTable,
    privacy: Privacy,
) -> Program[Fit]:
    """Raises Withheld if the patients are too few, if one of them decides an estimate, or if there
    is no finite estimate. The fit uses none of the table's counts by feature."""
    regression = yield from set_up(likelihood, response, table, privacy)
    return (yield from regression.with_its_tables(model_type))


def set_up(
    likelihood: Likelihood, response: Response, table: PooledTable, privacy: Privacy
) -> Program["Regression"]:
    """Choose a regression's terms and its kind of standard errors, and fit nothing yet."""
    recipe = table.schema.recipe
    selection = yield from select_terms(table, privacy, likelihood)
    # The sites are also counted if each has an intercept, or if a feature is constant within each.
    needs_sites = recipe.adjusts_for_site or selection.site_level
    kinds = list(dict.fromkeys([*recipe.clusters, *([SITES] if needs_sites else [])]))
    counts = yield from side_by_side([_count(each, table, privacy) for each in kinds])
    clusters = dict(zip(kinds, counts, strict=True))
    choice = ErrorChoice(recipe, selection.site_level, clusters, table.size.rows, table.sites)
    return Regression(likelihood, response, selection, table, choice, privacy)


def _count(clusters: Clusters, table: PooledTable, privacy: Privacy) -> Program[int]:
    if clusters.column is not None and clusters.column == table.schema.recipe.patient:
        return table.size.patients
    return (yield from count_clusters(clusters, privacy))


@frozen(repr=False, eq=False)
class Regression:
    """The fits of one analysis. They all have the same patients, levels and knots."""

    likelihood: Likelihood
    """Without any random intercept."""
    response: Response
    selection: TermSelection
    table: PooledTable
    error_choice: ErrorChoice
    privacy: Privacy

    @property
    def recipe(self) -> Recipe:
        return self.table.schema.recipe

    def with_its_tables(self, model_type: type[RegressionModel]) -> Program[Fit]:
        """Make the adjusted fit and, beside it, any crude ones."""
        features = range(len(self.recipe.dictionary.features)) if self.recipe.crude else ()
        programs: list[Program[Any]] = [self._adjusted(model_type), *map(self._crude, features)]
        found, *by_feature = yield from side_by_side(programs)
        crude = {name: line for lines in by_feature for name, line in lines.items()}
        result: Fit = evolve(found, findings=evolve(found.findings, crude=crude))
        return result

    def only_to_score(
        self, model_type: type[RegressionModel]
    ) -> Program[tuple[RegressionModel, RegressionRefits]]:
        """Fit all the terms for their model alone, with no standard error or table."""
        formula, rounding = self.selection.formula, self.privacy.rounding
        design, estimate, coefficients = yield from self._fit_with_an_intercept()
        builder = ModelBuilder(formula, design.basis, self.likelihood, model_type)
        averages = yield from builder.averages(coefficients, self.table.size.rows, rounding)
        model_of = partial(builder.model, averages=averages)
        refits = RegressionRefits(design, design, estimate, MODEL_ERRORS, model_of, self.recipe)
        return model_of(coefficients), refits

    def _adjusted(self, model_type: type[RegressionModel]) -> Program[Fit]:
        """Fit all the terms together."""
        recipe, formula = self.recipe, self.selection.formula
        rounding = self.privacy.rounding
        design, estimate, coefficients = yield from self._fit_with_an_intercept()
        errors = yield from self.error_choice.of(estimate)
        effects = self._effects(formula, design, estimate, coefficients, errors)
        builder = ModelBuilder(formula, design.basis, self.likelihood, model_type)
        random = None
        if isinstance(mixed := design.likelihood, RandomIntercepts):
            count = self.error_choice.counts[mixed.groups]
            random = mixed.described(estimate.coefficients, count, is_exact=rounding.is_exact)
            if isinstance(mixed, Quadrature):  # a linear model's mean does not depend on it
                builder = evolve(builder, random_sd=float(f"{random.sd:.9g}"))
        finishing: list[Program[Any]] = [
            effects.find(),
            builder.averages(coefficients, self.table.size.rows, rounding),
            self._log_likelihood(design, estimate, effects),
        ]
        findings: Findings
        findings, averages, (fitted, aic) = yield from side_by_side(finishing)
        method = ErrorMethod(
            errors.method, errors.clusters.column if errors.clusters else None, errors.count or None
        )
        findings = evolve(findings, errors=method, random=random, log_likelihood=fitted, aic=aic)

        model_of = partial(builder.model, averages=averages)
        used = {factor.feature for term in design.terms for factor in term.factors}
        used.update(map(recipe.dictionary.position, recipe.strata))
        has_own_intercepts = self.likelihood.is_stratified or recipe.random == SITES
        notes = [*wording.notes(recipe, () if has_own_intercepts else self.selection.of_sites)]
        notes += [wording.NO_LOG_LIKELIHOOD] if fitted is None else []
        warnings = [*self.selection.warnings, *wording.dependent_terms(formula, design)]
        groups = errors.clusters or SITES
        if recipe.patient and groups.column not in (None, recipe.patient):
            is_divided = yield from divide_a_patient(groups)
            warnings += [wording.divided_patients(groups)] if is_divided else []
        fixed = evolve(design, likelihood=self.likelihood) if recipe.random else design
        return Fit(
            model_of(coefficients),
            self.table.totals(),
            notes=tuple(notes),
            of_sites=tuple(feature.name for feature in self.selection.of_sites),
            warnings=(*warnings, *self.error_choice.warnings(errors, findings)),
            unused=tuple(x for at, x in enumerate(recipe.dictionary.by_name) if at not in used),
            findings=findings,
            method=wording.errors_in_words(method),
            refits=RegressionRefits(design, fixed, estimate, errors, model_of, recipe),
        )

    def _crude(self, feature: int) -> Program[dict[str, Coefficient]]:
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
            errors = yield from self.error_choice.of(estimate)
            effects = self._effects(formula, design, estimate, coefficients, errors)
        except Withheld:
            return lines
        return lines | (yield from effects.slopes())

    def _fit_with_an_intercept(self) -> Program[tuple[DesignMatrix, Estimate, Array]]:
        """Return the fit of all the terms, and their coefficients after the intercept."""
        design, estimate = yield from self._fit(self.selection.formula)
        found = yield from design.with_intercept(estimate.coefficients, self.privacy.rounding)
        if found is None:
            raise Withheld(wording.not_converged("an intercept for all the sites"))
        return design, estimate, found

    def _fit(self, formula: Formula) -> Program[tuple[DesignMatrix, Estimate]]:
        recipe = self.recipe
        self.selection.refuse_a_saturated_model(formula, self.likelihood)
        fixed, sizes = yield from screened(
            DesignMatrix(self.likelihood, Basis(formula.terms)),
            self.table.size,
            self.privacy,
            has_ridge=bool(recipe.ridge),
        )
        design = fixed
        if recipe.random:
            assert isinstance(self.likelihood, Glm)
            in_a_group = self.table.size.rows / self.error_choice.counts[recipe.random]
            mixed = with_random_intercepts(
                self.likelihood, self.response, recipe.random, in_a_group
            )
            design = evolve(fixed, likelihood=mixed)
        free = design.free
        prior = penalty(design.basis, float(recipe.ridge), self.table.size.rows)[free, free]
        estimate = yield from fit(
            Objective(design.likelihood, design.patients, prior * design.likelihood.loss_scale),
            design.start,
            self.privacy.rounding,
            sizes=sizes,
            is_coarse=design.basis.withheld[free],
        )
        if not estimate.has_converged:
            raise Withheld(wording.no_estimate(design, estimate.progress, recipe.kind))
        checks = [require_no_dominant_patient(design, estimate.coefficients, recipe)]
        if recipe.random:
            # An extreme patient can hide in their own intercept, and so decide the spread of those.
            coefficients = estimate.coefficients[: len(fixed.terms)]
            checks.append(require_no_dominant_patient(fixed, coefficients, recipe))
        yield from side_by_side(checks)
        return design, estimate

    def _effects(
        self,
        formula: Formula,
        design: DesignMatrix,
        estimate: Estimate,
        coefficients: Array,
        errors: StandardErrors,
    ) -> Effects:
        residual_degrees = None
        if errors.method == "model" and design.likelihood.estimates_variance:
            residual_degrees = self.table.size.rows - self._parameters(design)
            if residual_degrees < 1:
                raise Withheld(wording.NO_RESIDUALS)
        return Effects(
            formula,
            design.basis,
            self.likelihood,
            coefficients,
            estimate.covariance(errors, residual_degrees),
            residual_degrees or errors.degrees_of_freedom,
            is_clustered=errors.clusters is not None,
            without_errors=self.error_choice.without_errors,
        )

    def _parameters(self, design: DesignMatrix) -> int:
        """How many were fitted, with any sites' own intercepts."""
        intercepts = self.error_choice.counts[SITES] if self.recipe.adjusts_for_site else 0
        return len(design.terms) + len(design.likelihood.extras) + intercepts

    def _log_likelihood(
        self, design: DesignMatrix, estimate: Estimate, effects: Effects
    ) -> Program[tuple[float | None, float | None]]:
        """Return it and the AIC. A penalised fit has no AIC, as its parameters are not all free."""
        if (yield from hides_small_counts(self.selection.formula, design, self.privacy)):
            return None, None
        likelihood = design.likelihood
        dispersion = (estimate.spread or 1) ** 2 / likelihood.loss_scale
        found = yield from log_likelihood(
            effects.covariance.optimum, self.table.size.rows, estimate.rounding, dispersion
        )
        parameters = self._parameters(design) + likelihood.estimates_variance
        return found, None if self.recipe.ridge else round(2 * (parameters - found), 1)
