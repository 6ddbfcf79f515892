"""Hospital profiling: how each site's outcomes compare with what a regression expects of them.

The comparison is the site's observed events over its expected ones or, for a measurement, its mean
outcome less the expected mean. A *funnel plot* sets that against its precision, between the limits
within which chance alone would keep it. With a random intercept for each site, a site also has a
*shrunken effect*: its own intercept, drawn towards the others' as far as its patients are few.

Each site works these out for itself. They leave it only if the study has `by_site`.
"""

from collections.abc import Callable
from math import ceil, log, sqrt
from statistics import NormalDist
from typing import Literal

import numpy as np
from attrs import evolve, frozen

from wardsum.circuits.algebra import divide
from wardsum.models.data.clusters import cluster_codes
from wardsum.models.data.patients import headcount, sums_by
from wardsum.models.data.recipe import Clusters, Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.publishing import Publishing, open_own_figures
from wardsum.models.fits.coefficients import Findings, RandomIntercept
from wardsum.models.fits.distributions import Z_95
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal_significant, shared_reals
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.response import Response, log_exposures, responses
from wardsum.models.validation.intervals import Interval, wald_interval

Measure = Literal["ratio", "difference"]

LIMITS = {"95%": Z_95, "99.8%": NormalDist().inv_cdf(0.999)}
"""The funnel's limits, each with its distance from the middle in standard errors."""

_DISPERSION_BITS = 5
_ERROR_STEP = 1.1
"""A published error is widened to a power of this, or it would count the site's events."""
_STEPS_IN_AN_ERROR = 10
_MIDDLE = 10**6
"""Added to a published number of steps, which can be negative."""
_LEAST = 1e-12


@frozen(kw_only=True)
class SiteProfile:
    """One site's place among the others."""

    measure: Measure
    value: float
    """Observed over expected, or observed less expected."""
    error: float
    """The standard error that it would have at an average site with these patients."""
    place: str
    """Where that lies on the funnel plot, in words."""
    effect: float | None = None
    effect_interval: Interval | None = None
    """Its shrunken effect, on the scale of the estimates, if each site has a random intercept."""

    @classmethod
    def of(
        cls, measure: Measure, value: float, error: float, effect: tuple[float, float] | None
    ) -> "SiteProfile":
        """`effect` comes with its standard error."""
        place = "within the 95% limits"
        for name, distance in LIMITS.items():
            low, high = funnel_limits(measure, error, distance)
            if not low <= value <= high:
                place = f"{'below' if value < low else 'above'} the {name} limit"
        return cls(
            measure=measure,
            value=value,
            error=error,
            place=place,
            effect=effect and effect[0],
            effect_interval=effect and wald_interval(*effect),
        )


def funnel_limits(measure: Measure, error: float, distance: float) -> Interval:
    """The values that lie so many standard errors from what is expected.

    A count is skewed upwards, so a ratio's upper limit is taken on the scale of its square root.
    One event at a tiny site would otherwise raise an alarm.
    """
    reach = distance * error
    return (-reach, reach) if measure == "difference" else (1 - reach, (1 + reach / 2) ** 2)


def can_be_profiled(recipe: Recipe) -> bool:
    """Whether a regression of this outcome expects a number of events, or a mean, of each site."""
    return recipe.dictionary.outcome.kind != "time" and not recipe.has_ordered_classes


def units_within_sites(recipe: Recipe, findings: Findings, sites: int) -> Clusters | None:
    """The groups or the patients whose rows go together, if any do.

    Their variation within the sites is what the funnel takes for chance. So groups will not do if
    a site has only about one.
    """
    groups = [(x.column, x.groups) for x in [findings.random] if x]
    groups += [(x.column, x.clusters or 0) for x in [findings.errors] if x]
    columns = (column for column, count in groups if column and count >= 2 * sites)
    column = next(columns, recipe.patient)
    return None if column is None else Clusters(column)


@frozen(repr=False, eq=False)
class Profiler:
    """All that a site needs to work out its own profile."""

    model: RegressionModel
    own_effect: Callable[[Site], tuple[float, float]] | None
    random: RandomIntercept | None
    """These two are None unless each site has a random intercept."""
    units: Clusters | None
    """The patients, or groups of them, whose rows go together."""
    distrusts_the_model: bool
    """Its errors are clustered, as its rows vary more than it allows."""
    dispersion: float = 1
    """How many times the variance of a site's total exceeds the sum of `_variances`."""

    @property
    def measure(self) -> Measure:
        outcome = self.model.dictionary.outcome
        return "ratio" if outcome.classes or outcome.measures[0].role == "count" else "difference"

    def with_dispersion(
        self, recipe: Recipe, response: Response, rounding: Rounding
    ) -> Program["Profiler"]:
        """Open the dispersion, roughly. A class has none, unless some of its rows go together."""
        if recipe.dictionary.outcome.classes and self.units is None:
            return self
        # In the outcome's own spread, which keeps both sums within range.
        unit = response.deviation**2
        weight = 1 if self.measure == "difference" else float(response.moments.mean)

        def tally(site: Site) -> list[float]:
            codes = None if self.units is None else cluster_codes(site, self.units)
            if (units := site.rows if codes is None else len(np.unique(codes))) < 2:
                return [0, 0]
            expected = self._expected(site)
            residuals, variances = responses(site) - expected, self._variances(expected)
            # The site's own level is taken out, since that is what the funnel is to judge.
            residuals -= variances * (residuals.sum() / variances.sum())
            squares = np.square(sums_by(codes, residuals)).sum()
            return [squares / unit, variances.sum() / weight * (1 - 1 / units)]

        sums = shared_reals(tally, 2)
        bits = rounding.bits(_DISPERSION_BITS)
        found = yield from reveal_significant("profiling the sites", divide(sums[0], sums[1]), bits)
        return evolve(self, dispersion=max(float(found), _LEAST) * unit / weight)

    def profile(self, site: Site) -> SiteProfile | None:
        """A site's exact profile, for its own eyes. None if it has no patients."""
        if not site.rows:
            return None
        return SiteProfile.of(self.measure, *self._compared(site), self._effect(site))

    def published(self, sites: Publishing, min_cell: int) -> Program[dict[str, SiteProfile]]:
        """Return these sites' profiles. Each figure is rounded to a tenth of its standard error."""
        as_expected = float(self.measure == "ratio")

        def figures(site: Site) -> list[int]:
            value, error = self._compared(site)
            effect = self._effect(site)
            least_step = 0.0
            if site.name in sites.coarsely_rounded:
                least_step = min_cell * self._of_one_patient(site, error)
            own = _in_steps(value - as_expected, error, least_step)
            return [*own, *(_in_steps(*effect) if effect else ())]

        found = yield from open_own_figures(figures, 4 if self.own_effect else 2, sites.names)
        profiles = {}
        for name, own in found.items():
            excess, error = _from_steps(*own[:2])
            value = float(f"{max(0, 1 + excess):.6g}") if as_expected else excess
            effect = _from_steps(*own[2:]) if self.own_effect else None
            profiles[name] = SiteProfile.of(self.measure, value, error, effect)
        return profiles

    def _compared(self, site: Site) -> tuple[float, float]:
        expected = self._expected(site)
        excess = float(responses(site).sum() - expected.sum())
        error = sqrt(self.dispersion * self._variances(expected).sum())
        if self.measure == "difference":
            return excess / site.rows, error / site.rows
        total = max(float(expected.sum()), _LEAST)
        return 1 + excess / total, error / total

    def _of_one_patient(self, site: Site, error: float) -> float:
        """About how far one patient moves a site's value: by a usual residual or, if that is
        more, by an event in each of their rows."""
        by_a_residual = error / sqrt(headcount(site))
        if self.measure == "difference":
            return by_a_residual
        events = site.rows / headcount(site)
        return max(by_a_residual, events / max(float(self._expected(site).sum()), _LEAST))

    def _effect(self, site: Site) -> tuple[float, float] | None:
        if self.own_effect is None or self.random is None:
            return None
        effect, error = self.own_effect(site)
        if self.distrusts_the_model:
            # The site's rows tell less than the model takes them to. But an effect is never less
            # certain than it was before any of them was seen.
            excess = self.dispersion / (self.random.residual_sd or 1) ** 2
            error = max(error, min(error * sqrt(excess), self.random.sd))
        return effect, error

    def _expected(self, site: Site) -> Array:
        """Each row's expected outcome at an average site."""
        batches = (self.model.linear_predictor(len(rows), rows.columns) for rows in site.table)
        eta = np.concatenate([[], *batches]) + log_exposures(site)
        # An average site has an intercept of 0, but its patients have all sorts of their own.
        means = self.model.mean(eta) if self.own_effect else self.model.population_mean(eta)
        return means.clip(0, 1) if self.model.dictionary.outcome.classes else means

    def _variances(self, expected: Array) -> Array:
        if self.model.dictionary.outcome.classes:
            return np.asarray(np.maximum(expected * (1 - expected), _LEAST))
        return np.maximum(expected, _LEAST) if self.measure == "ratio" else np.ones(len(expected))


def _in_steps(figure: float, error: float, least_step: float = 0) -> list[int]:
    """A figure and its error as two whole numbers. Both are 0 if the error is."""
    if not error:
        return [0, 0]
    power = ceil(log(error, _ERROR_STEP))
    step = _ERROR_STEP**power / _STEPS_IN_AN_ERROR
    at_a_time = max(1, ceil(least_step / step))
    steps = round(figure / (step * at_a_time)) * at_a_time
    return [_MIDDLE + int(np.clip(steps, -_MIDDLE, _MIDDLE)), _MIDDLE + power]


def _from_steps(steps: int, power: int) -> tuple[float, float]:
    error = _ERROR_STEP ** (power - _MIDDLE) if power else 0
    figure = (steps - _MIDDLE) * error / _STEPS_IN_AN_ERROR
    return float(f"{figure:.4g}") + 0, float(f"{error:.4g}")
