"""The fits of one analysis, once its terms are chosen, with their tables and their model.

Here and in `training`, the statistics of this package meet the rules of `disclosure`.
"""

from functools import partial
from typing import Any, TypeVar

from attrs import evolve, field, frozen

from wardsum.errors import Withheld
from wardsum.models.data.recipe import SITES, Recipe
from wardsum.models.disclosure.clusters import divide_a_patient
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.dominance import require_no_dominant_patient
from wardsum.models.disclosure.regression.refits import RegressionRefits
from wardsum.models.disclosure.regression.screening import screened
from wardsum.models.disclosure.regression.small_cells import hides_small_counts
from wardsum.models.disclosure.regression.term_selection import TermSelection
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.fits.causal import MarginalEffect
from wardsum.models.fits.coefficients import Coefficient, ErrorMethod, Findings
from wardsum.models.fits.family import Fit
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.on_imputations import OnImputations
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression import wording
from wardsum.models.regression.basis import Basis
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.effects import Effects, describe_term
from wardsum.models.regression.error_choice import ErrorChoice
from wardsum.models.regression.fitting import Estimate, fit
from wardsum.models.regression.formula import Formula
from wardsum.models.regression.glm import Glm
from wardsum.models.regression.inference import Covariance
from wardsum.models.regression.likelihood import ByRow, Likelihood
from wardsum.models.regression.log_likelihood import log_likelihood
from wardsum.models.regression.marginal import Standardisation
from wardsum.models.regression.mixed_models import with_random_intercepts
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.model_building import ModelBuilder
from wardsum.models.regression.objective import Objective
from wardsum.models.regression.penalty import penalty
from wardsum.models.regression.quadrature import Quadrature
from wardsum.models.regression.random_intercepts import RandomIntercepts
from wardsum.models.regression.response import Response
from wardsum.models.regression.rubin import Reweighting
from wardsum.models.regression.sandwich import MODEL_ERRORS, StandardErrors

T = TypeVar("T")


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
    imputed: OnImputations | None = None
    """Runs a program on the imputed copies of the patients, if there are any."""
    weights: ByRow | None = None
    reweighting: Reweighting | None = None
    findings: Findings = field(factory=Findings)
    """What was found on the way to the imputations and the weights."""

    @property
    def recipe(self) -> Recipe:
        return self.table.schema.recipe

    def on_its_patients(self, program: Program[T]) -> Program[T]:
        """Run a program on the patients as they are fitted, with any missing values imputed."""
        return self.imputed(program) if self.imputed else program

    def with_its_tables(self, model_type: type[RegressionModel]) -> Program[Fit]:
        """Make the adjusted fit and, beside it, any crude ones."""
        features = range(len(self.recipe.dictionary.features)) if self.recipe.crude else ()
        programs: list[Program[Any]] = [self._adjusted(model_type), *map(self._crude, features)]
        found, *by_feature = yield from self.on_its_patients(side_by_side(programs))
        crude = {name: line for lines in by_feature for name, line in lines.items()}
        result: Fit = evolve(found, findings=evolve(found.findings, crude=crude))
        return result

    def only_to_score(
        self, model_type: type[RegressionModel]
    ) -> Program[tuple[RegressionModel, RegressionRefits]]:
        """Fit all the terms for their model alone, with no standard error or table."""
        return self.on_its_patients(self._only_to_score(model_type))

    def _only_to_score(
        self, model_type: type[RegressionModel]
    ) -> Program[tuple[RegressionModel, RegressionRefits]]:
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
        errors = evolve((yield from self.error_choice.of(estimate)), reweighting=self.reweighting)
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
            self._marginal(design, estimate, errors, effects.covariance),
        ]
        findings: Findings
        findings, averages, (fitted, aic), marginal = yield from side_by_side(finishing)
        method = ErrorMethod(
            errors.method, errors.clusters.column if errors.clusters else None, errors.count or None
        )
        findings = evolve(findings, errors=method, random=random, log_likelihood=fitted, aic=aic)
        earlier = self.findings
        findings = evolve(findings, imputation=earlier.imputation, weighting=earlier.weighting)
        findings = evolve(findings, balance=earlier.balance, marginal=marginal)

        model_of = partial(builder.model, averages=averages)
        used = {factor.feature for term in design.terms for factor in term.factors}
        used.update(map(recipe.dictionary.position, (*recipe.strata, *recipe.without_terms)))
        has_own_intercepts = self.likelihood.is_stratified or recipe.random == SITES
        notes = [*wording.notes(recipe, () if has_own_intercepts else self.selection.of_sites)]
        notes += [wording.NO_LOG_LIKELIHOOD] if fitted is None and self._has_a_likelihood else []
        warnings = [*self.selection.warnings, *wording.dependent_terms(formula, design)]
        warnings += [wording.no_marginal(recipe)] if recipe.marginal and not marginal else []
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
            method=wording.method(formula, recipe, method),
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
            # A crude estimate is the one before any adjustment, and propensity weights are one.
            weights = None if self.recipe.propensity else self.weights
            design, estimate = yield from self.fit(formula, weights)
            # No intercept is shown, so a stratified fit need not find one.
            coefficients = design.with_zero_intercept(estimate.coefficients)
            errors = yield from self.error_choice.of(estimate)
            effects = self._effects(formula, design, estimate, coefficients, errors)
        except Withheld:
            return lines
        return lines | (yield from effects.slopes())

    def _fit_with_an_intercept(self) -> Program[tuple[DesignMatrix, Estimate, Array]]:
        """Return the fit of all the terms, and their coefficients after the intercept."""
        design, estimate = yield from self.fit(self.selection.formula, self.weights)
        found = yield from design.with_intercept(estimate.coefficients, self.privacy.rounding)
        if found is None:
            raise Withheld(wording.not_converged("an intercept for all the sites"))
        return design, estimate, found

    def fit(
        self, formula: Formula, weights: ByRow | None
    ) -> Program[tuple[DesignMatrix, Estimate]]:
        """Screen some terms and fit them. Raises Withheld if they have no safe, finite fit."""
        recipe = self.recipe
        self.selection.refuse_a_saturated_model(formula, self.likelihood)
        fixed, sizes = yield from screened(
            DesignMatrix(self.likelihood, Basis(formula.terms), weights),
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
            raise Withheld(wording.no_estimate(design, estimate.progress, recipe))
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

    def _marginal(
        self, design: DesignMatrix, estimate: Estimate, errors: StandardErrors, own: Covariance
    ) -> Program[dict[str, MarginalEffect]]:
        """The marginal effects have robust errors, whatever the coefficients have."""
        if (name := self.recipe.marginal) is None:
            return {}
        at = self.recipe.dictionary.position(name)
        if at in self.error_choice.without_errors:
            return {}
        robust = evolve(errors, is_robust=True)
        covariance = own if errors == robust else estimate.covariance(robust)
        formula, rows, rounding = self.selection.formula, self.table.size.rows, estimate.rounding
        return (
            yield from Standardisation(
                formula, design, covariance, robust, at, rows, rounding
            ).find()
        )

    @property
    def _has_a_likelihood(self) -> bool:
        """A weighted sum of log-likelihoods is none itself, and nor is a mean over imputations."""
        return not (self.weights or self.imputed)

    def _log_likelihood(
        self, design: DesignMatrix, estimate: Estimate, effects: Effects
    ) -> Program[tuple[float | None, float | None]]:
        """Return it and the AIC. A penalised fit has no AIC, as its parameters are not all free."""
        if not self._has_a_likelihood:
            return None, None
        if (yield from hides_small_counts(self.selection.formula, design, self.privacy)):
            return None, None
        likelihood = design.likelihood
        dispersion = (estimate.spread or 1) ** 2 / likelihood.loss_scale
        found = yield from log_likelihood(
            effects.covariance.optimum, self.table.size.rows, estimate.rounding, dispersion
        )
        parameters = self._parameters(design) + likelihood.estimates_variance
        return found, None if self.recipe.ridge else round(2 * (parameters - found), 1)
