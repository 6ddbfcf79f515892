"""Fitting a logistic regression: choose its terms, guard them, and maximise the likelihood."""

from collections.abc import Iterator, Sequence

import numpy as np
from attrs import evolve

from wardsum.errors import Withheld
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.families.logistic.choosing import Found, choose_terms
from wardsum.models.families.logistic.estimates import Estimates
from wardsum.models.families.logistic.guards import guard_terms, require_enough
from wardsum.models.families.logistic.refitting import LogisticRefits
from wardsum.models.families.logistic.terms import Design, Term
from wardsum.models.fits.family import Fit
from wardsum.models.fits.risk import as_written, logit
from wardsum.models.questions.kinds import Program
from wardsum.models.regression.newton import MOST_STEPS, Maximum, maximise
from wardsum.text import listed

_TO_BLAME = 0.3
"""The share of the largest last step from which a term is named."""


def train(table: PooledTable, threshold: Threshold) -> Program[Fit]:
    """Raises Withheld if there are too few patients, or no finite estimate."""
    recipe, patients = table.schema.recipe, sum(table.class_counts)
    table, chosen = yield from choose_terms(table, threshold)
    guarded = yield from guard_terms(_terms(chosen), threshold)
    design = Design(recipe, _terms(guarded))
    yield from require_enough(patients, 1 + len(design.terms), threshold)

    start = np.zeros(1 + len(design.terms))
    start[0] = float(round(as_written(logit(table.class_counts[1] / patients)), 3))
    maximum = yield from maximise(design, start, recipe.min_cell, float(recipe.ridge))
    if maximum.status != "converged":
        raise Withheld(_no_estimate(design.terms, maximum))

    estimates = Estimates(design, table.totals(), maximum)
    model = estimates.model(maximum.coefficients)
    kept = {each.name: estimates.totals.features[each.name] for each in model.features}
    notes = [each for each in (*chosen, *guarded) if isinstance(each, str)]
    return Fit(
        model,
        evolve(estimates.totals, features=kept),
        (*notes, *_notes(design, maximum)),
        coefficients=estimates.table(),
        groups=table.groups,
        refits=LogisticRefits(estimates),
    )


def _terms(found: Sequence[Found]) -> list[Term]:
    return [each for each in found if not isinstance(each, str)]


def _notes(design: Design, maximum: Maximum) -> Iterator[str]:
    for at in sorted(maximum.left_out):
        yield (
            f"{design.terms[at - 1].name} is left out: it follows from the terms before it. List "
            "its feature earlier to keep it in place of one of them."
        )
    if design.recipe.ridge:
        yield "The ridge penalty shrinks the estimates, so their intervals and p-values are rough."


def _no_estimate(terms: Sequence[Term], maximum: Maximum) -> str:
    moved = maximum.movement[1:]
    names = [x.name for x, own in zip(terms, moved, strict=True) if own >= _TO_BLAME * moved.max()]
    cause = (
        "some patients' outcomes are predicted perfectly, or nearly so"
        if maximum.status == "separated"
        else f"it was still changing after {MOST_STEPS} steps"
    )
    return (
        f"there is no finite estimate for {listed(names)}: {cause}. Join levels, check for extreme "
        "values, leave the feature out, or set a penalty such as logistic.ridge = 1"
    )
