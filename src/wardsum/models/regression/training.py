"""Fitting a regression, from its scenario's features to a model and a table of estimates."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from attrs import evolve

from wardsum.errors import Withheld
from wardsum.models.data.site import Site
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.fits.family import Fit
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.revealing import side_by_side
from wardsum.models.regression.basis import Basis
from wardsum.models.regression.choosing import choose_terms
from wardsum.models.regression.estimates import Estimates
from wardsum.models.regression.inference import Covariance
from wardsum.models.regression.likelihood import Likelihood, Patients
from wardsum.models.regression.model import RiskModel
from wardsum.models.regression.newton import MOST_STEPS, Precision, Progress, maximise
from wardsum.models.regression.objective import Objective, Sizes, find_sizes
from wardsum.models.regression.penalty import penalty
from wardsum.models.regression.refitting import RegressionRefits
from wardsum.models.regression.screening import Screening, require_enough
from wardsum.text import listed

_TO_BLAME = 0.3
"""The share of the largest last move from which a term is named."""
_RIDGE = "The ridge penalty shrinks the estimates, so their intervals and p-values are rough."


def train(
    likelihood: Likelihood,
    model_type: type[RiskModel],
    table: PooledTable,
    threshold: Threshold,
) -> Program[Fit]:
    """Raises Withheld if the patients are too few, if one of them decides an estimate, or if there
    is no finite estimate. Of the table, it uses only the number of patients in each class."""
    recipe = table.schema.recipe
    patients = sum(table.class_counts)
    choice = yield from choose_terms(recipe, threshold, likelihood.needs_patients_in)
    yield from require_enough(patients, len(choice.terms), threshold)
    basis, sizes = yield from _screened(Basis(choice.terms), recipe.min_cell, bool(recipe.ridge))

    def own_patients(site: Site) -> Patients:
        return Patients(basis.columns(site), site.once(likelihood.outcomes))

    objective = Objective(likelihood, own_patients, penalty(basis, float(recipe.ridge), patients))
    precision = Precision.under(recipe.min_cell)
    withheld = np.array([term.withheld for term in basis.terms])
    start = Progress.at_the_start(likelihood.start(table.class_counts), sizes, withheld, precision)
    final = yield from maximise(objective, start, precision)
    if final.status != "converged":
        raise Withheld(_no_estimate(basis, final, recipe.kind))

    estimates = Estimates(choice, basis, model_type)
    covariance = Covariance(objective, final, recipe.min_cell)
    finishing: list[Program[Any]] = [
        estimates.table(final.coefficients, covariance, has_odds_ratios=likelihood.is_logit),
        estimates.averages(final.coefficients, patients, recipe.min_cell),
    ]
    coefficients, averages = yield from side_by_side(finishing)
    model_of = partial(estimates.model, averages=averages)
    model = model_of(final.coefficients)
    used = {each.name for each in model.features}
    dependent = (term.name for term in choice.terms if term not in basis.terms)
    return Fit(
        model,
        table.totals(),
        notes=(_RIDGE,) if recipe.ridge else (),
        warnings=(*choice.warnings, *_left_out(dependent)),
        unused=tuple(name for name in recipe.dictionary.by_name if name not in used),
        coefficients=coefficients,
        refits=RegressionRefits(objective, final, model_of, recipe.min_cell),
    )


def _screened(basis: Basis, min_cell: int, has_ridge: bool) -> Program[tuple[Basis, Sizes]]:
    """The basis without the terms that follow from others, which a ridge would keep."""
    sizes = yield from find_sizes(basis.columns, len(basis))
    screening = Screening(basis.columns, sizes.scales)
    while not has_ridge and (last := (yield from screening.last_dependent())):
        basis = basis.without(last)
        sizes = evolve(
            sizes, units=np.delete(sizes.units, last), scales=np.delete(sizes.scales, last)
        )
        screening = Screening(basis.columns, sizes.scales)
    if min_cell > 1 and (decided := (yield from screening.decided_by_one_patient())):
        names = [basis.terms[at].name for at in decided if at]
        raise Withheld(
            f"one patient alone decides the estimate for {listed(names, 20)}, which would give "
            "that patient's outcome away. Check these columns for an extreme value, or for a "
            "mistake in one that should follow from the others"
        )
    return basis, sizes


def _left_out(names: Iterable[str]) -> Iterator[str]:
    return (f"{name} was left out, as it follows from the terms before it." for name in names)


def _no_estimate(basis: Basis, last: Progress, table_name: str) -> str:
    moved = last.movement[1:]
    blamed = np.flatnonzero(moved >= _TO_BLAME * moved.max(initial=0)).tolist()
    cause = (
        "some patients' outcomes are predicted perfectly, or nearly so"
        if last.status == "separated"
        else f"it was still changing after {MOST_STEPS} steps"
    )
    return (
        f"there is no finite estimate for {listed([basis.terms[1 + at].name for at in blamed])}: "
        f"{cause}. Join levels, check for extreme values, leave the feature out, or set a penalty "
        f"such as {table_name}.ridge = 1"
    )
