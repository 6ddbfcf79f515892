"""Cox regression, with Kaplan-Meier curves beside it."""

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np
from attrs import evolve, frozen

from wardsum.errors import Withheld
from wardsum.models.data.dictionary import Category
from wardsum.models.data.exact import exact_text
from wardsum.models.data.options import FeatureName, RegressionOptions
from wardsum.models.data.recipe import Recipe
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.refits import RegressionRefits
from wardsum.models.disclosure.regression.response import open_response
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.survival.curve_groups import choose_curve_groups
from wardsum.models.disclosure.survival.curve_times import (
    MOST_PUBLISHED_POINTS,
    are_published,
    asked_times,
)
from wardsum.models.disclosure.survival.events import settled_timeline
from wardsum.models.fits.coefficients import JointTest
from wardsum.models.fits.curves import Curve
from wardsum.models.fits.family import Fit
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.regression import training
from wardsum.models.regression.family import RegressionFamily
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.response import WITH_AN_EVENT, Response
from wardsum.models.survival.curves import find_curves
from wardsum.models.survival.efron import Efron
from wardsum.models.survival.log_rank import log_rank
from wardsum.models.survival.proportional import proportional_hazards
from wardsum.models.survival.timeline import Timeline, time_outcome
from wardsum.text import listed

MAX_CURVES = 12

_LARGEST_ETA = 30
_WITH_SEVERAL_ROWS = (
    "There are no curves and no test of proportional hazards, as those need one row for each "
    "patient."
)


@frozen(kw_only=True)
class ProportionalHazards(RegressionModel):
    """A model whose linear predictor is the logarithm of the cumulative hazard by the horizon."""

    scale = "log_hazard"

    model: Literal["cox"] = "cox"

    def mean(self, eta: Array) -> Array:
        return np.asarray(-np.expm1(-np.exp(np.minimum(eta, _LARGEST_ETA))))


@frozen(kw_only=True)
class CoxOptions(RegressionOptions):
    """`[cox]`."""

    site: Literal["adjusted", "clustered"] = "adjusted"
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
    further_risk = (
        f"{RegressionFamily.further_risk} Where nobody is lost to follow-up, a curve counts the "
        "events between its precise points. A median is near the time of some patient's event."
    )

    def effect_title(self, *, of_a_class: bool) -> str:
        return "Hazard ratio"

    def with_options(self, recipe: Recipe, options: RegressionOptions) -> Recipe:
        assert isinstance(options, CoxOptions)
        recipe = super().with_options(recipe, options)
        return evolve(
            recipe, adjusts_for_site=False, has_curves=not recipe.patient, curves=options.curves
        )

    def problems(self, recipe: Recipe) -> Iterator[str]:
        yield from super().problems(recipe)
        if recipe.random:
            yield "cox.random: Cox regression has no random intercept; use cox.cluster"
        if recipe.patient and recipe.curves:
            yield "cox.curves: a curve needs one row for each patient, and patient allows several"
        feature = recipe.dictionary.by_name.get(recipe.curves or "")
        if feature and not (isinstance(feature, Category) and len(feature.levels) <= MAX_CURVES):
            yield f"cox.curves: {feature.name} must be a category, of at most {MAX_CURVES} levels"

        if are_published(recipe) and len(recipe.times) > MOST_PUBLISHED_POINTS:
            yield f"outcome.times: a published curve has at most {MOST_PUBLISHED_POINTS} points"

    def method(self, recipe: Recipe) -> str:
        return f"It was stratified by site, with Efron's method for ties. {super().method(recipe)}"

    def likelihood(self, recipe: Recipe, response: Response) -> Efron:
        patients = response.moments.count
        events = int(response.moments.total)
        timeline = Timeline.even(time_outcome(recipe), patients)
        return Efron(needed=WITH_AN_EVENT, timeline=timeline, sizes=(patients - events, events))

    def train(self, table: PooledTable, privacy: Privacy) -> Program[Fit]:
        response = yield from open_response(table)
        timeline = yield from settled_timeline(table, privacy)
        likelihood = evolve(self.likelihood(table.schema.recipe, response), timeline=timeline)
        if table.schema.recipe.patient:  # the curves and the other tests take rows as independent
            fit = yield from training.train(likelihood, response, self.model_type, table, privacy)
            return evolve(fit, notes=(*fit.notes, _WITH_SEVERAL_ROWS))
        grouped = yield from choose_curve_groups(table, timeline, privacy)
        test = (yield from log_rank(grouped.groups, privacy)) if grouped.names[1:] else None
        try:
            fit = yield from training.train(likelihood, response, self.model_type, table, privacy)
        except Withheld as refusal:
            if test is None or test.chi2 is None:
                raise
            words = f"χ² = {test.chi2:.6g}, on {test.df} df (p = {test.p:.2g})"
            raise Withheld(f"{refusal}. The log-rank test needs no fit: {words}") from None
        assert isinstance(fit.refits, RegressionRefits)
        recipe = table.schema.recipe
        named: dict[str, Curve | None] = {}
        if recipe.has_curves and table.may_open_curves:
            patients = sum(likelihood.sizes)
            curves = yield from find_curves(grouped.groups, timeline, recipe, patients, privacy)
            named = dict(zip(grouped.names, curves, strict=True))
        tests = yield from proportional_hazards(fit.refits.design, fit.refits.estimate, recipe)
        findings = evolve(
            fit.findings,
            curves={name: curve for name, curve in named.items() if curve},
            log_rank=test,
            proportional_hazards=tests,
        )
        warnings = _gaps(recipe, named, test) if named else ()
        return evolve(
            fit, findings=findings, warnings=(*fit.warnings, *grouped.warnings, *warnings)
        )


def _gaps(
    recipe: Recipe, curves: Mapping[str, Curve | None], test: JointTest | None
) -> Iterator[str]:
    """Warnings of what the scenario asked for, and the result lacks."""
    if absent := [name for name, curve in curves.items() if not curve]:
        yield (
            f"There is no curve for {listed(absent, MAX_CURVES)}: no round time has enough "
            "patients after it."
        )
    times = asked_times(recipe) if recipe.times else []
    if crowded := [exact_text(each) for each in recipe.times if each not in times]:
        yield (
            f"outcome.times: there is no precise point at {listed(crowded)}. To hide the time of "
            "each event, precise points lie at least a tenth of the horizon from each other, from "
            "the start and from the horizon. Choose other times, or a shorter horizon."
        )
    for name, curve in curves.items():
        given = {each.time for each in curve.points} if curve else set(map(float, times))
        if lacking := [exact_text(each) for each in times if float(each) not in given]:
            yield (
                f"outcome.times: the curve of {name} has no precise point at {listed(lacking)}, as "
                "too few events lie next to that time, or too few patients outlive it."
            )
    if test and test.chi2 is None:
        yield "There is no log-rank test, as too few patients can be compared within a site."
