"""What the user is told about a regression's fit: why it has no estimate, or what it lacks."""

from collections.abc import Iterator, Sequence

import numpy as np

from wardsum.models.data.dictionary import Feature, mention
from wardsum.models.data.recipe import Recipe
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.fitting import MOST_HALVINGS
from wardsum.models.regression.formula import Formula
from wardsum.models.regression.newton import MOST_STEPS, Progress
from wardsum.text import Advice, listed

_TO_BLAME = 0.3
"""The share of the largest last move from which a term is named."""

NO_RESIDUALS = "the model fits every patient by construction, so it has no standard errors"


def not_converged(what: str) -> str:
    """For a small fit that should always have a maximum."""
    return f"the fit of {what} did not converge. Check the data for extreme values"


def notes(recipe: Recipe, design: DesignMatrix, of_sites: Sequence[Feature]) -> Iterator[str]:
    if recipe.ridge:
        yield "The ridge penalty shrinks the estimates, so their intervals and p-values are rough."
    for feature in () if design.likelihood.is_stratified else of_sites:
        yield Advice(
            f"{mention(feature)} is constant within each site. To adjust for the sites, remove it "
            f'and set {recipe.kind}.site = "adjusted", which suits small sites too.'
        )


def dependent_terms(formula: Formula, design: DesignMatrix) -> Iterator[str]:
    sites = " and the sites" if design.likelihood.is_stratified else ""
    for term in formula.terms:
        if term not in design.basis.terms:
            yield f"{term.name} was left out, as it follows from the terms before it{sites}."


def no_estimate(design: DesignMatrix, last: Progress, table_name: str) -> str:
    if last.status == "perfect":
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
