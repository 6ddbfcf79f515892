"""An analysis's curves and their log-rank test, for any family that has them."""

from collections.abc import Iterator, Mapping

from attrs import evolve, frozen

from wardsum.models.data.dictionary import Category, mention
from wardsum.models.data.exact import exact_text
from wardsum.models.data.recipe import Recipe
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.survival.curve_groups import CurveGroups, choose_curve_groups
from wardsum.models.disclosure.survival.curve_times import (
    MOST_PUBLISHED_POINTS,
    are_published,
    asked_times,
)
from wardsum.models.fits.coefficients import JointTest
from wardsum.models.fits.curves import Curve, differences_of
from wardsum.models.fits.family import Fit
from wardsum.models.questions.kinds import Program
from wardsum.models.regression.likelihood import ByRow
from wardsum.models.survival.curves import find_curves
from wardsum.models.survival.episodes import time_outcome
from wardsum.models.survival.log_rank import log_rank
from wardsum.models.survival.timeline import Timeline
from wardsum.text import listed, listed_labels

MAX_CURVES = 12

_WITH_LATE_ENTRY = (
    "The curves pass over any event among fewer than {few} patients at risk. If the first patients "
    "enter long before the rest, raise their entries to a time at which many are at risk."
)


def with_curves_by(recipe: Recipe, category: str | None) -> Recipe:
    """The recipe with a curve for each level of a category, or with one curve of everyone.

    It has none unless its outcome is a time. Nor has it any if a patient's rows are not intervals,
    as for two eyes, since a curve's standard errors take the rows as independent. Nor are there
    any if the weights depend on imputed values, since those errors would ignore the imputation.
    """
    is_a_time = recipe.dictionary.outcome.kind == "time"
    has_curves = is_a_time and bool(time_outcome(recipe).entry or not recipe.patient)
    has_curves &= not (recipe.propensity and recipe.imputations)
    return evolve(recipe, has_curves=has_curves, curves=category)


def curve_problems(recipe: Recipe) -> Iterator[str]:
    """Why a study cannot have the curves that it asks for."""
    key = f"{recipe.kind}.curves"
    feature = recipe.dictionary.by_name.get(recipe.curves or "")
    if feature and recipe.dictionary.outcome.kind != "time":
        yield f"{key}: needs a time to an event, which outcome.time declares"
    elif feature and recipe.propensity and recipe.imputations:
        yield f'{key}: cannot be combined with both propensity and missing = "impute"'
    elif feature and not recipe.has_curves:
        yield f"{key}: with patient, a curve needs rows that are intervals; set outcome.entry"
    if feature and not (isinstance(feature, Category) and len(feature.levels) <= MAX_CURVES):
        yield f"{key}: {feature.name} must be a category, of at most {MAX_CURVES} levels"
    if are_published(recipe) and len(recipe.times) > MOST_PUBLISHED_POINTS:
        yield f"outcome.times: a published curve has at most {MOST_PUBLISHED_POINTS} points"


@frozen(repr=False, eq=False)
class ComparedGroups:
    """The groups that are to have curves, with their log-rank test if there are several."""

    table: PooledTable
    grouped: CurveGroups
    log_rank: JointTest | None
    privacy: Privacy

    @classmethod
    def find(cls, table: PooledTable, privacy: Privacy) -> Program["ComparedGroups"]:
        """Weighted groups get no test, since the log-rank test's variance would be wrong."""
        recipe = table.schema.recipe
        grouped = yield from choose_curve_groups(table, recipe.curves, privacy)
        has_a_test = grouped.names[1:] and not recipe.is_weighted
        test = (yield from log_rank(grouped.groups, privacy)) if has_a_test else None
        return cls(table, grouped, test, privacy)

    def added_to(self, fit: Fit, timeline: Timeline, weights: ByRow | None = None) -> Program[Fit]:
        """Open the curves, if the analysis may have them. Returns its result with all of this."""
        table, grouped = self.table, self.grouped
        recipe = table.schema.recipe
        named: dict[str, Curve | None] = {}
        if recipe.has_curves and table.may_open_curves:
            rows, groups = table.size.rows, evolve(grouped.groups, weights=weights)
            found = yield from find_curves(groups, timeline, recipe, rows, self.privacy)
            named = dict(zip(grouped.names, found, strict=True))
        curves = {name: curve for name, curve in named.items() if curve}
        horizon = time_outcome(recipe).horizon
        times = map(float, asked_times(recipe) or [horizon])
        findings = evolve(
            fit.findings,
            curves=curves,
            curve_differences=differences_of(curves, times, float(horizon)),
            log_rank=self.log_rank,
        )
        warnings = [
            f"{mention(recipe.dictionary.by_name[recipe.curves or ''])}: {levels} share one curve, "
            "as a level had too few events by the horizon, in all or outside one site, for "
            f"privacy.min_cell = {recipe.min_cell}."
            for levels in grouped.joined
        ]
        warnings += _gaps(recipe, named, self.log_rank) if named else ()
        notes = fit.notes
        if curves and time_outcome(recipe).entry and not self.privacy.is_exact:
            notes += (_WITH_LATE_ENTRY.format(few=recipe.min_cell),)
        if lacking := [name for name, curve in curves.items() if not curve.restricted_mean]:
            notes += (
                f"There is no restricted mean for {listed_labels(lacking, MAX_CURVES)}, as too few "
                "patients outlive the horizon. An earlier horizon would give one.",
            )
        return evolve(fit, findings=findings, warnings=(*fit.warnings, *warnings), notes=notes)


def _gaps(
    recipe: Recipe, curves: Mapping[str, Curve | None], test: JointTest | None
) -> Iterator[str]:
    """Warnings of what the scenario asked for, and the result lacks."""
    if absent := [name for name, curve in curves.items() if not curve]:
        yield (
            f"There is no curve for {listed_labels(absent, MAX_CURVES)}: no round time has enough "
            "patients after it. Check that outcome.horizon is in the unit of outcome.time."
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
                "too few events lie before or after that time, or too few patients outlive it."
            )
    if test and test.chi2 is None:
        within = "a stratum of a site" if recipe.strata else "a site"
        yield (
            f"There is no log-rank test, as it compares the groups within {within}, and too few "
            "patients share one with another group."
        )
