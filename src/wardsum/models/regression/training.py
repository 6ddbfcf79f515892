"""A regression from start to finish: choose its terms, impute and weight if asked to, and fit it.

Here and in `fits`, the statistics of this package meet the rules of `disclosure`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import evolve

from wardsum.errors import Withheld
from wardsum.models.data.options import Propensity
from wardsum.models.data.recipe import SITES, Clusters
from wardsum.models.data.weights import column_weights
from wardsum.models.disclosure.clusters import count_clusters
from wardsum.models.disclosure.notes import NEEDS_CONSENT
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.dominance import require_no_dominant_row
from wardsum.models.disclosure.regression.imputation_guards import choose_equations
from wardsum.models.disclosure.regression.term_selection import TermSelection, select_terms
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.fits.causal import Weighting
from wardsum.models.fits.coefficients import Imputation
from wardsum.models.fits.family import Fit
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.on_imputations import OnImputations
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression import weighting, wording
from wardsum.models.regression.error_choice import ErrorChoice
from wardsum.models.regression.fits import Regression
from wardsum.models.regression.gaussian import Gaussian
from wardsum.models.regression.imputation.copies import ImputedCopies
from wardsum.models.regression.imputation.fitting import fit_equations
from wardsum.models.regression.imputation.predictors import Factors, outcome_factors
from wardsum.models.regression.likelihood import ByRow, Likelihood
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.optimum import Optimum
from wardsum.models.regression.propensity import PropensityModel, TreatmentLikelihood
from wardsum.models.regression.response import Response
from wardsum.models.regression.terms import Levels, Missing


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
) -> Program[Regression]:
    """Choose a regression's terms and its kind of standard errors, and fit any models that impute
    its missing values or give its weights. The regression itself is not fitted yet."""
    recipe = table.schema.recipe
    choosing = [select_terms(table, recipe, privacy, likelihood)]
    if recipe.imputations:
        # Every feature helps to impute, even one that has no term in the analysis.
        weights = (recipe.weights,) if recipe.weights else ()
        of_all = evolve(recipe, without_terms=weights, strata=(), interactions=())
        choosing.append(select_terms(table, of_all, privacy, Gaussian()))
    selection, *to_impute = yield from side_by_side(choosing)

    # The sites are also counted if each has an intercept, or if a feature is constant within each.
    needs_sites = recipe.adjusts_for_site or selection.site_level
    kinds = list(dict.fromkeys([*recipe.clusters, *([SITES] if needs_sites else [])]))
    counts = yield from side_by_side([_count(each, table, privacy) for each in kinds])
    clusters = dict(zip(kinds, counts, strict=True))
    choice = ErrorChoice(recipe, selection.site_level, clusters, table.size.rows, table.sites)
    regression = Regression(likelihood, response, selection, table, choice, privacy)
    if to_impute:
        regression = yield from _with_imputations(regression, to_impute[0])
    if recipe.is_weighted:
        adding = _with_propensity_weights if recipe.propensity else _with_a_column_of_weights
        regression = yield from adding(regression)
    return regression


def _count(clusters: Clusters, table: PooledTable, privacy: Privacy) -> Program[int]:
    if clusters.column is not None and clusters.column == table.schema.recipe.patient:
        return table.size.patients
    return (yield from count_clusters(clusters, privacy))


def _with_imputations(regression: Regression, of_all: TermSelection) -> Program[Regression]:
    """The same regression, to be fitted to imputed copies if any value needs imputing."""
    recipe, privacy, likelihood = regression.recipe, regression.privacy, regression.likelihood
    regression = _with_warnings(regression, "imputation models", of_all.warnings, [])
    if not of_all.imputed:
        return regression
    outcomes = outcome_factors(recipe, regression.response, likelihood)
    factors = Factors(
        of_all.formula, outcomes, next(iter(likelihood.follow_up_predictors(recipe)), None)
    )
    equations, warnings = yield from choose_equations(of_all, factors, recipe, privacy)
    fitted = yield from fit_equations(
        equations,
        regression.table.size.rows,
        privacy.rounding,
        has_site_effects=likelihood.is_stratified or SITES in recipe.clusters,
    )
    copies = yield from ImputedCopies.of(fitted, recipe.imputations, privacy.rounding)

    features = recipe.dictionary.features
    imputed = tuple(features[at].name for at in equations.features)
    auxiliary = tuple(x for x in recipe.without_terms if x != recipe.weights)
    warnings += wording.of_imputing(
        [features[at] for at in equations.features],
        [features[at] for at in fitted.unmixed],
        has_settled=fitted.has_settled,
    )
    return evolve(
        _with_warnings(regression, "imputation models", [], warnings),
        error_choice=evolve(regression.error_choice, imputations=copies.count),
        imputed=OnImputations(copies.count, copies),
        findings=evolve(
            regression.findings, imputation=Imputation(copies.count, imputed, auxiliary)
        ),
    )


def _with_a_column_of_weights(regression: Regression) -> Program[Regression]:
    name, rows = regression.recipe.weights, regression.table.size.rows
    advice = f"Check it, or declare {name} under [features] with a cap. {NEEDS_CONSENT}"
    weights = yield from _checked(column_weights, regression, advice)
    (size,) = yield from weighting.effective_sizes(weights, None, rows, regression.privacy.rounding)
    return _weighted(regression, weights, Weighting(column=name, effective_sizes={"all": size}))


def _with_propensity_weights(regression: Regression) -> Program[Regression]:
    recipe, asked = regression.recipe, regression.recipe.propensity
    assert asked is not None
    untreated, treated = _levels_of_the_treatment(regression, asked.treatment)
    needed = {True: f"with {treated.name}", False: f"with {untreated.name}"}
    likelihood = TreatmentLikelihood(treated=treated, needed=needed)
    others = tuple(x for x in recipe.dictionary.by_name if x not in asked.features)
    own = evolve(recipe, without_terms=others, strata=(), interactions=())
    selection = yield from select_terms(regression.table, own, regression.privacy, likelihood)
    of_the_treatment = evolve(regression, likelihood=likelihood, selection=selection)
    names = [x.name.removeprefix(f"{asked.treatment}=") for x in (untreated, treated)]
    weighing = _weighted_by(of_the_treatment, regression, asked, names)
    return (yield from regression.on_its_patients(weighing))


def _weighted_by(
    of_the_treatment: Regression, regression: Regression, asked: Propensity, names: Sequence[str]
) -> Program[Regression]:
    """Fit the propensity model, and return the other regression with its weights."""
    recipe, privacy, rows = regression.recipe, regression.privacy, regression.table.size.rows
    selection = of_the_treatment.selection
    try:
        design, estimate = yield from of_the_treatment.fit(selection.formula, None)
    except Withheld as refusal:
        raise type(refusal)(f"in the propensity model, {refusal}") from None
    model = PropensityModel(
        design, Optimum(estimate.objective, estimate.progress, 0), asked.estimand
    )

    advice = 'Such a patient is unlike the rest of their group. Try estimand = "overlap"'
    weights = yield from _checked(model.weights, regression, advice)
    programs: list[Program[Any]] = [
        weighting.effective_sizes(weights, model, rows, privacy.rounding),
        weighting.overlap(model, names, privacy.min_cell),
        weighting.balance(model, selection.formula, weights, rows, privacy.rounding),
    ]
    sizes, bands, balance = yield from side_by_side(programs)
    described = Weighting(
        treatment=asked.treatment,
        estimand=asked.estimand,
        effective_sizes=dict(zip(names, sizes, strict=True)),
        overlap=tuple(bands),
    )
    own_warnings = [*selection.warnings, *wording.dependent_terms(selection.formula, design)]
    imbalance = wording.of_imbalance(balance, recipe)
    regression = _with_warnings(regression, "propensity model", own_warnings, imbalance)
    findings = evolve(regression.findings, balance=balance)
    regression = evolve(regression, findings=findings, reweighting=model.reweighting)
    return _weighted(regression, weights, described)


def _levels_of_the_treatment(regression: Regression, name: str) -> Sequence[Levels]:
    """The untreated level and then the treated one, as the regression has them."""
    formula = regression.selection.formula
    at = formula.dictionary.position(name)
    own = [x.factors[0] for x in formula.of_one_feature(at).terms[1:]]
    if any(isinstance(each, Missing) for each in own):
        raise Withheld(
            f'some patients lack the treatment {name}, and missing = "indicator" would make them a '
            'third group. Use "drop" or "impute", or list it in an analysis\'s complete'
        )
    levels = [each for each in own if isinstance(each, Levels)]
    if not levels:
        raise Withheld(
            f"the treatment {name} has no term, as one of its levels has too few patients who can "
            "be compared with the other's"
        )
    return sorted([formula.references[at], *levels], key=lambda each: each.members)


def _checked(weights: ByRow, regression: Regression, advice: str) -> Program[ByRow]:
    """Return the weights at their proper size. Raises Dominated if one patient's is extreme."""
    scaled = yield from weighting.scaled(weights, regression.table.size.rows)
    if not regression.privacy.is_exact:
        yield from require_no_dominant_row(lambda site: np.square(scaled(site)), "weight", advice)
    return scaled


def _weighted(regression: Regression, weights: ByRow, described: Weighting) -> Regression:
    """The same regression with these weights. Raises Withheld if they leave too few patients."""
    privacy, sizes = regression.privacy, described.effective_sizes.values()
    needed = privacy.min_cell * len(regression.selection.formula.terms)
    if not privacy.is_exact and (sum(sizes) < needed or min(sizes) < privacy.min_cell):
        raise Withheld(
            f"the weights are so unequal that the fit would rest on too few patients. It needs an "
            f"effective size of {needed} in all, and of {privacy.min_cell} in each group"
        )
    findings = evolve(regression.findings, weighting=described)
    return evolve(regression, weights=weights, findings=findings)


def _with_warnings(
    regression: Regression, models: str, of_terms: Sequence[str], others: Sequence[str]
) -> Regression:
    """The regression with the warnings of some supporting `models`. Those on their terms are given
    only where they differ from the regression's own."""
    selection = regression.selection
    new = [f"In the {models}, {each}" for each in of_terms if each not in selection.warnings]
    warnings = [*selection.warnings, *new, *others]
    return evolve(regression, selection=evolve(selection, warnings=warnings))
