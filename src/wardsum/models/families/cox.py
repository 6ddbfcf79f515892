"""Cox regression and Fine and Gray's, each with curves beside it."""

from collections.abc import Iterator
from typing import ClassVar, Literal

import numpy as np
from attrs import evolve, frozen

from wardsum.errors import Withheld
from wardsum.models.data.dictionary import Category
from wardsum.models.data.options import FeatureName, FurtherFeatures, RegressionOptions
from wardsum.models.data.recipe import Recipe
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.refits import RegressionRefits
from wardsum.models.disclosure.regression.response import open_response
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.survival.events import (
    has_enough_competing_events,
    require_comparisons,
    settled_timeline,
)
from wardsum.models.fits.family import Fit
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.regression.family import RegressionFamily
from wardsum.models.regression.fits import Regression
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.response import WITH_AN_EVENT, Response
from wardsum.models.regression.training import set_up
from wardsum.models.survival.baseline import Baseline
from wardsum.models.survival.comparing import (
    ComparedGroups,
    curve_problems,
    with_curves_by,
)
from wardsum.models.survival.efron import Efron
from wardsum.models.survival.episodes import time_outcome
from wardsum.models.survival.proportional import proportional_hazards
from wardsum.models.survival.strata import with_each_stratums_baseline
from wardsum.models.survival.timeline import Timeline
from wardsum.text import applicable, listed, listed_labels

_LARGEST_ETA = 30
_WITH_SEVERAL_ROWS = (
    "There are no curves and no test of proportional hazards, as those need one row for each "
    "patient, or rows that are intervals."
)
_WITH_WEIGHTS = (
    "There is no log-rank test and no test of proportional hazards, as those take no weights. The "
    "hazard ratio's own p-value compares the groups."
)
_RISK_BY_FINE_AND_GRAY = (
    "Cause-specific hazard ratios give no risk by themselves. So the risks are cumulative "
    "incidences from Fine and Gray's model of the same terms."
)
_RISK_BY_COX = (
    "The risks are only rough, as they use the cause-specific hazard ratios, and so ignore how the "
    "features bear on the competing events. Fine and Gray's model could not be fitted for them: "
    "{reason}."
)


@frozen(kw_only=True)
class ProportionalHazards(RegressionModel):
    """A model whose linear predictor is the logarithm of the cumulative hazard by the horizon. If
    an event competes, that is the hazard of the cumulative incidence."""

    scale = "log_hazard"

    model: str = "cox"

    def mean(self, eta: Array) -> Array:
        return np.asarray(-np.expm1(-np.exp(np.minimum(eta, _LARGEST_ETA))))


@frozen(kw_only=True)
class SubdistributionHazards(ProportionalHazards):
    """The same, as `model = "fine-gray"` gives it."""

    model: str = "fine-gray"


@frozen(kw_only=True)
class CoxOptions(RegressionOptions):
    """`[cox]` and `[fine-gray]`."""

    site: Literal["adjusted", "clustered"] = "adjusted"
    strata: FurtherFeatures | None = None
    curves: FeatureName | None = None


class CoxFamily(RegressionFamily):
    """Hazard ratios within sites, and a risk by the horizon."""

    name = "cox"
    title = "Cox regression"
    description = (
        "Each term multiplies a patient's hazard by its hazard ratio, with the other terms held "
        "fixed. Patients are compared only within their own site."
    )
    outcomes = ("time",)
    model_type = ProportionalHazards
    options = CoxOptions
    is_fine_gray: ClassVar[bool] = False

    def effect_title(self, *, of_a_class: bool) -> str:
        return "Hazard ratio"

    def with_options(self, recipe: Recipe, options: RegressionOptions) -> Recipe:
        assert isinstance(options, CoxOptions)
        recipe = with_curves_by(super().with_options(recipe, options), options.curves)
        return evolve(recipe, adjusts_for_site=False, strata=options.strata or ())

    def problems(self, recipe: Recipe) -> Iterator[str]:
        yield from super().problems(recipe)
        yield from curve_problems(recipe)
        if recipe.random:
            yield f"{self.name}.random: {self.title} has no random intercept; use cluster"
        if recipe.marginal:
            yield f"{self.name}.marginal: {self.title} has none; use propensity with curves"
        features = recipe.dictionary.by_name
        for name in (x for x in recipe.strata if not isinstance(features[x], Category)):
            yield f"{self.name}.strata: {name} must be a category; a number can be one, with cuts"
        if len(recipe.strata) == len(features):
            yield f"{self.name}.strata: has every feature, which leaves no effect to estimate"

    def method(self, recipe: Recipe) -> str:
        outcome = time_outcome(recipe)
        strata = [recipe.dictionary.by_name[x].label.text or x for x in recipe.strata]
        competing = f"Patients with a competing event ({listed(outcome.competing, joint='or')})"
        sentences = {
            f"It was stratified by {listed_labels(['site', *strata], 20)}, with Efron's method for "
            "ties.": True,
            f"{competing} were censored then, so the hazard ratios are cause-specific.": (
                outcome.competing and not self.is_fine_gray
            ),
            f"{competing} stayed at risk, weighted by their own stratum's chance of still being "
            "followed.": self.is_fine_gray,
            super().method(recipe): True,
        }
        return " ".join(applicable(sentences))

    def likelihood(self, recipe: Recipe, response: Response) -> Efron:
        outcome = time_outcome(recipe)
        rows, events = response.moments.count, int(response.moments.total)
        baseline = Baseline(outcome, Timeline.even(outcome, rows), rows, events, Privacy.of(recipe))
        return Efron(needed=WITH_AN_EVENT, is_fine_gray=self.is_fine_gray, baseline=baseline)

    def train(self, table: PooledTable, privacy: Privacy) -> Program[Fit]:
        recipe = table.schema.recipe
        response = yield from open_response(table)
        timeline = yield from settled_timeline(table, privacy)
        yield from require_comparisons(table, privacy)
        likelihood = self.likelihood(recipe, response)
        baseline = evolve(likelihood.baseline, timeline=timeline, privacy=privacy)
        likelihood = evolve(likelihood, baseline=baseline)
        compared = yield from ComparedGroups.find(table, privacy)
        try:
            regression = yield from set_up(likelihood, response, table, privacy)
            baseline = evolve(baseline, weights=regression.weights)
            likelihood = evolve(likelihood, baseline=baseline)
            regression = evolve(regression, likelihood=likelihood)
            fit = yield from regression.with_its_tables(self.model_type)
        except Withheld as refusal:
            if (test := compared.log_rank) is None or test.chi2 is None:
                raise
            words = f"χ² = {test.chi2:.6g}, on {test.df} df (p = {test.p:.2g})"
            raise Withheld(f"{refusal}. The log-rank test needs no fit: {words}") from None
        fit = yield from regression.on_its_patients(_with_its_test(fit, recipe))
        fit = yield from compared.added_to(fit, timeline, regression.weights)
        if time_outcome(recipe).competing and not self.is_fine_gray:
            fine_gray = evolve(regression, likelihood=evolve(likelihood, is_fine_gray=True))
            fit = yield from _with_risks_by(fine_gray, fit)
        return (yield from with_each_stratums_baseline(fit, table, baseline))


class FineGrayFamily(CoxFamily):
    """The effects of features on the cumulative incidence of an event that others compete with."""

    name = "fine-gray"
    title = "Fine-Gray regression"
    description = (
        "Each term multiplies the hazard of a patient's cumulative incidence by its ratio, with "
        "the other terms held fixed. So a ratio above 1 means a higher risk, whether the term "
        "brings on the event or keeps off a competing one. Patients are compared only within "
        "their own site."
    )
    model_type = SubdistributionHazards
    is_fine_gray = True

    def effect_title(self, *, of_a_class: bool) -> str:
        return "Subdistribution hazard ratio"

    def is_robust_by_default(self, recipe: Recipe) -> bool:
        return True  # with its weights, this is no true likelihood

    def problems(self, recipe: Recipe) -> Iterator[str]:
        yield from super().problems(recipe)
        if recipe.dictionary.outcome.kind == "time" and not time_outcome(recipe).competing:
            yield 'outcome.competing: "fine-gray" needs a competing class; with none, use "cox"'


def _with_its_test(fit: Fit, recipe: Recipe) -> Program[Fit]:
    """The fit with its test of proportional hazards."""
    if recipe.patient and not time_outcome(recipe).entry:
        return evolve(fit, notes=(*fit.notes, _WITH_SEVERAL_ROWS))
    if recipe.is_weighted:
        return evolve(fit, notes=(*fit.notes, _WITH_WEIGHTS))
    assert isinstance(fit.refits, RegressionRefits)
    tests = yield from proportional_hazards(fit.refits.design, fit.refits.estimate, recipe)
    return evolve(fit, findings=evolve(fit.findings, proportional_hazards=tests))


def _with_risks_by(fine_gray: Regression, fit: Fit) -> Program[Fit]:
    """A fit of cause-specific hazards, with the model of another fit to score patients by."""
    try:
        if not (yield from has_enough_competing_events(fine_gray.privacy)):
            raise Withheld("there are too few competing events")
        model, refits = yield from fine_gray.only_to_score(ProportionalHazards)
    except Withheld as refusal:
        reason, *_ = str(refusal).split(". ")  # the rest is advice for a study that was stopped
        return evolve(fit, warnings=(*fit.warnings, _RISK_BY_COX.format(reason=reason)))
    return evolve(
        fit, model=model, refits=refits, method=f"{fit.method} {_RISK_BY_FINE_AND_GRAY}".strip()
    )
