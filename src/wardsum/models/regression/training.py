"""Fitting a regression, from its scenario's features to a model and its tables."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from wardsum.errors import Withheld
from wardsum.models.data.dictionary import mention
from wardsum.models.data.recipe import Recipe
from wardsum.models.disclosure.notes import Advice
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.fits.family import Fit
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.revealing import side_by_side
from wardsum.models.regression.basis import Basis
from wardsum.models.regression.choosing import Choice, choose_terms
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.dominance import require_no_dominant_patient
from wardsum.models.regression.effects import Effects
from wardsum.models.regression.estimates import Estimates
from wardsum.models.regression.likelihood import Likelihood
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.newton import MOST_STEPS, Precision, Progress
from wardsum.models.regression.objective import Objective, Sizes, find_sizes
from wardsum.models.regression.penalty import penalty
from wardsum.models.regression.refitting import RegressionRefits
from wardsum.models.regression.residuals import MOST_HALVINGS, converge, covariance_of
from wardsum.models.regression.screening import Screening, require_enough
from wardsum.text import listed

_TO_BLAME = 0.3
"""The share of the largest last move from which a term is named."""


def train(
    likelihood: Likelihood,
    model_type: type[RegressionModel],
    table: PooledTable,
    threshold: Threshold,
) -> Program[Fit]:
    """Raises Withheld if the patients are too few, if one of them decides an estimate, or if there
    is no finite estimate. Of the table, it uses only the number of patients and the moments."""
    recipe = table.schema.recipe
    min_cell = recipe.min_cell
    patients = sum(table.class_counts)
    choice = yield from choose_terms(table, threshold, likelihood)
    design = DesignMatrix(likelihood, Basis(choice.terms))
    yield from require_enough(design, patients, threshold)
    design, sizes = yield from _screened(design, patients, min_cell, bool(recipe.ridge))

    basis = design.basis
    free = design.free
    prior = penalty(basis, float(recipe.ridge), patients)[free, free] * likelihood.dispersion
    objective = Objective(likelihood, design.patients, prior)
    intercept = 0 if likelihood.is_stratified else likelihood.start
    start = Progress.at_the_start(intercept, sizes, basis.withheld[free], Precision.under(min_cell))
    final, precision = yield from converge(objective, start, min_cell)
    if final.status != "converged":
        raise Withheld(_no_estimate(design, final, recipe.kind))
    if min_cell > 1 and recipe.dictionary.outcome.kind != "class":
        yield from require_no_dominant_patient(design, final.coefficients)
    coefficients = yield from design.with_intercept(final.coefficients, min_cell)

    covariance, freedom = yield from covariance_of(
        objective, final, patients, min_cell, robust=recipe.robust_errors
    )
    estimates = Estimates(choice, basis, likelihood, model_type)
    finishing: list[Program[Any]] = [
        Effects(choice, basis, likelihood, coefficients, covariance, freedom).find(),
        estimates.averages(coefficients, patients, min_cell),
    ]
    findings, averages = yield from side_by_side(finishing)
    model_of = partial(estimates.model, averages=averages)
    used = {factor.feature for term in basis.terms for factor in term.factors}
    return Fit(
        model_of(coefficients),
        table.totals(),
        notes=tuple(_notes(recipe, choice, likelihood)),
        of_sites=tuple(feature.name for feature in choice.of_sites),
        warnings=(*choice.warnings, *_left_out(choice, design)),
        unused=tuple(x for at, x in enumerate(recipe.dictionary.by_name) if at not in used),
        findings=findings,
        refits=RegressionRefits(design, objective, final, precision, model_of, recipe),
    )


def _screened(
    design: DesignMatrix, patients: int, min_cell: int, has_ridge: bool
) -> Program[tuple[DesignMatrix, Sizes]]:
    """The design without the terms that follow from others, which a ridge would keep."""
    design.require_a_term()
    sizes = yield from find_sizes(design.columns, len(design.terms))
    screening = Screening(design, sizes.scales, patients)
    while not has_ridge and (last := (yield from screening.last_dependent())) is not None:
        design = design.without(last)
        design.require_a_term()
        sizes = Sizes(np.delete(sizes.units, last), np.delete(sizes.scales, last))
        screening = Screening(design, sizes.scales, patients)
    if min_cell > 1:
        yield from screening.require_no_lone_patient()
    return design, sizes


def _notes(recipe: Recipe, choice: Choice, likelihood: Likelihood) -> Iterator[str]:
    if recipe.ridge:
        yield "The ridge penalty shrinks the estimates, so their intervals and p-values are rough."
    for feature in () if likelihood.is_stratified else choice.of_sites:
        yield Advice(
            f"{mention(feature)} is constant within each site. To adjust for the sites, remove it "
            f'and set {recipe.kind}.site = "adjusted", which suits small sites too.'
        )


def _left_out(choice: Choice, design: DesignMatrix) -> Iterator[str]:
    sites = " and the sites" if design.likelihood.is_stratified else ""
    for term in choice.terms:
        if term not in design.basis.terms:
            yield f"{term.name} was left out, as it follows from the terms before it{sites}."


def _no_estimate(design: DesignMatrix, last: Progress, table_name: str) -> str:
    if last.status == "exact":
        return (
            "the outcome is almost exactly a function of the features, so there are no standard "
            f"errors: the residuals' spread is under 1/{2**MOST_HALVINGS:,} of its own. Leave out "
            "any feature from which it was worked out, or subtract that feature's part from it"
        )
    moves = zip(design.terms, np.abs(last.movement), strict=True)
    moved = {term.name: move for term, move in moves if term.factors}
    blamed = [name for name, move in moved.items() if move >= _TO_BLAME * max(moved.values())]
    cause = (
        "some patients' outcomes are predicted perfectly, or nearly so"
        if last.status == "separated"
        else f"it was still changing after {MOST_STEPS} steps"
    )
    return (
        f"there is no finite estimate for {listed(blamed)}: {cause}. Join levels, check for "
        f"extreme values, leave the feature out, or set a penalty such as {table_name}.ridge = 1"
    )
