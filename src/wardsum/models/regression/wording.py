"""What the user is told about a regression's fit: why it has no estimate, or what it lacks."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from wardsum.models.data.clusters import FEWEST_CLUSTERS
from wardsum.models.data.dictionary import Feature, Number, mention
from wardsum.models.data.recipe import Clusters, Recipe
from wardsum.models.fits.causal import IMBALANCE, Balance
from wardsum.models.fits.coefficients import ErrorMethod, Findings
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.fitting import MOST_HALVINGS
from wardsum.models.regression.formula import Formula
from wardsum.models.regression.imputation.fitting import MOST_SWEEPS
from wardsum.models.regression.newton import MOST_STEPS, Progress
from wardsum.models.regression.terms import INTERCEPT, Missing
from wardsum.text import Advice, applicable, listed, listed_labels

_TO_BLAME = 0.3
"""The share of the largest last move from which a term is named."""

OVERDISPERSED = (
    "The counts vary more within each group than a Poisson model allows, so its own standard "
    'errors would be too small. They were clustered by those groups. Set se = "model" for its own.'
)
NO_LOG_LIKELIHOOD = (
    "There is no log-likelihood or AIC, as those would give away a count of too few patients."
)
NO_RESIDUALS = "the model fits every patient by construction, so it has no standard errors"


def not_converged(what: str) -> str:
    """For a small fit that should always have a maximum."""
    return f"the fit of {what} did not converge. Check the data for extreme values"


def notes(recipe: Recipe, of_sites: Sequence[Feature]) -> Iterator[str]:
    if recipe.ridge:
        yield "The ridge penalty shrinks the estimates, so their intervals and p-values are rough."
    if names := [each for each in recipe.without_terms if each != recipe.weights]:
        yield Advice(
            f"The model has no term for {listed(names, 20)}, which only served to impute or to "
            "weight. To give such a feature a term, list it in the features of an analysis in "
            "[analyses]."
        )
    for feature in of_sites:
        yield Advice(
            f"If {mention(feature)} is there only to adjust for the sites, remove it and set "
            f'{recipe.kind}.site = "adjusted", which suits small sites too.'
        )


def site_level_warning(features: Sequence[Feature], sites: int) -> str:
    """Why the errors are not those that the scenario asks for."""
    names = listed_labels(map(mention, features), 20)
    are, they = ("are", "they have") if features[1:] else ("is", "it has")
    cause = f"{names} {are} constant within each site, so the evidence is that of {sites} sites"
    if sites >= FEWEST_CLUSTERS:
        return f"{cause}, and not of their patients. All standard errors were clustered by site."
    return (
        f"{cause}, and not of their patients. That needs errors that are clustered by site, which "
        f"takes at least {FEWEST_CLUSTERS} sites. So {they} no standard error or p-value."
    )


def one_site_warning(findings: Findings) -> Iterator[str]:
    lines = findings.coefficients.items()
    if names := [name for name, line in lines if line.se is None and not line.withheld]:
        yield (
            f"There is no standard error or p-value for {listed(names, 20)}. Errors are clustered "
            "by site, and without one of the sites there would be no estimate at all."
        )


def divided_patients(groups: Clusters) -> str:
    return (
        f"Some patients have rows with different values of {groups}. Errors that are clustered by "
        "it take such rows as independent, and so may be too small."
    )


def no_marginal(recipe: Recipe) -> str:
    return f"There is no marginal effect of {recipe.marginal}, as it has no estimate with an error."


def of_imputing(
    features: Sequence[Feature], unmixed: Sequence[Feature], *, has_settled: bool
) -> list[str]:
    curved = [mention(x) for x in features if isinstance(x, Number) and x.terms > 1]
    return applicable(
        {
            f"The imputation models were still changing after {MOST_SWEEPS} sweeps, as happens if "
            "features are seldom observed together. The intervals may be too narrow.": (
                not has_settled
            ),
            f"The imputed values of {listed_labels(map(mention, unmixed), 20)} may be biased. They "
            "follow almost exactly from other values that the same patients lack. Keep just one of "
            "any such features.": unmixed,
            f"The imputed values of {listed_labels(curved, 20)} follow a straight line, so its "
            "curve may be flatter than the true one.": curved,
        }
    )


def of_imbalance(balance: Mapping[str, Balance], recipe: Recipe) -> list[str]:
    features = recipe.dictionary.by_name
    names = [mention(features[k]) for k, x in balance.items() if abs(x.after or 0) > IMBALANCE]
    warning = (
        f"After weighting, the groups still differ by over {IMBALANCE} standard deviations in "
        f"{listed_labels(names, 20)}, so the estimate may still be confounded."
    )
    return [warning] if names else []


def method(formula: Formula, recipe: Recipe, errors: ErrorMethod) -> str:
    """The sentences of a manuscript's methods that depend on the data."""
    factors = (factor for term in formula.terms for factor in term.factors)
    indicated = [recipe.dictionary.features[x.feature] for x in factors if isinstance(x, Missing)]
    names = listed_labels([each.label.text or each.name for each in indicated], 20)
    indicators = f"Missing values of {names} were given an indicator." if indicated else ""
    return f"{indicators} {_errors_in_words(errors)}".strip()


def _errors_in_words(errors: ErrorMethod) -> str:
    """The model's own errors need no sentence."""
    freedom = f"with Student's t on {errors.degrees_of_freedom or 0:,} degrees of freedom"
    return {
        "model": "",
        "robust": "The standard errors are robust (HC0).",
        "clustered": f"The standard errors were clustered by {errors.column}, {freedom}.",
        "jackknife": f"The standard errors were clustered by site, by the jackknife, {freedom}.",
    }[errors.method]


def dependent_terms(formula: Formula, design: DesignMatrix) -> Iterator[str]:
    sites = " and the sites" if design.likelihood.is_stratified else ""
    for term in formula.terms:
        if term not in design.basis.terms:
            yield f"{term.name} was left out, as it follows from the terms before it{sites}."


def no_estimate(design: DesignMatrix, last: Progress, recipe: Recipe) -> str:
    table_name = recipe.kind
    if last.status == "perfect":
        return (
            "the outcome is almost exactly a function of the features, so there are no standard "
            f"errors: the residuals' spread is under 1/{2**MOST_HALVINGS:,} of its own. Leave out "
            "any feature from which it was worked out, or subtract that feature's part from it"
        )
    names = [*(term.name for term in design.terms), *(x.name for x in design.likelihood.extras)]
    moved = {k: x for k, x in zip(names, np.abs(last.movement), strict=True) if k != INTERCEPT}
    blamed = [name for name, move in moved.items() if move >= _TO_BLAME * max(moved.values())]
    variances = design.likelihood.extras if design.likelihood.ends_in_a_variance else ()
    if any(each.name in blamed for each in variances):
        return (
            "there is no finite estimate for the random intercept: the rows of a group hardly "
            "differ in their outcome, once the features are allowed for. Keep one row for each "
            f"group, or use {table_name}.cluster in place of the random intercept"
        )
    cause = (
        "some patients' outcomes are predicted perfectly, or nearly so"
        if last.status == "separated"
        else f"it was still changing after {MOST_STEPS} steps"
    )
    mends = ["Join levels", "check for extreme values", "leave the feature out"]
    mends += [] if recipe.is_weighted else [f"set a penalty such as {table_name}.ridge = 1"]
    advice = f"{', '.join(mends[:-1])}, or {mends[-1]}"
    return f"there is no finite estimate for {listed(blamed)}: {cause}. {advice}"
