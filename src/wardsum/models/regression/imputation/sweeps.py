"""Fitting the imputation models on shares.

A model's predictors are themselves incomplete, so the fit goes in *sweeps*. In each, every site
imputes its missing values by the models as they stand, in several chains. All the models then take
one Newton step on those chains together, and are opened on a coarse grid. The sweeps end when no
step promises a gain that is worth having.

If the analysis allows for differences between sites, each site also has an intercept of its own in
each model, on top of the pooled one. It solves for that by itself, and shares only the sums that
are left for the other coefficients. A weak prior pulls that intercept towards 0, so a site that
never measured the feature uses the pooled one.
"""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from math import sqrt
from operator import add
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from wardsum.circuits.algebra import reciprocal, short_solve, triangle_size
from wardsum.circuits.secret import Secret
from wardsum.models.data.site import Site
from wardsum.models.fits.risk import expits
from wardsum.models.questions.kinds import Array, Figure, Output, Program
from wardsum.models.questions.revealing import reveal, shared, shared_reals
from wardsum.models.questions.rounding import Rounding
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.fitting import power_of_two_above
from wardsum.models.regression.imputation.equations import (
    MOST_CYCLES,
    Equations,
    Parameters,
    Rows,
    in_batches,
)
from wardsum.models.regression.imputation.mixing import excess_covariances
from wardsum.models.regression.imputation.predictors import predictor_columns
from wardsum.models.regression.imputation.spread import constant_spread, fitted_spread, spread_sums
from wardsum.models.regression.objective import POWERS_OF_FOUR
from wardsum.models.regression.sums import FRACTION_BITS, as_integers, symmetric

PURPOSE = "fitting the imputation models"

_CHAINS = 10
_FEWEST_SWEEPS = 3
MOST_SWEEPS = 20
_PRIOR_PRECISION = 1 / 8
"""Of each standardised slope. It keeps a logistic model finite, and hardly moves any other."""
_SITE_PATIENTS = 4
"""The prior on a site's own intercept weighs as much as so many of its patients."""
_SETTLED = 1 / 8
"""A step is slight if its squared length in standard errors is under this for each coefficient.
Rounding to the grid alone causes up to a third as much."""
_SMALL_MODEL = 256
"""In patients who have the value."""
_LEAST_VARIANCE = 2.0**-20
_NEGLIGIBLE = 2.0**-20


@frozen(repr=False, eq=False)
class Estimates:
    """What is public of one equation after a sweep."""

    coefficients: Array
    variance: float
    """That of the residuals. It stays 1 in a logistic model."""
    spread: Array
    """The coefficients by which that differs between patients."""
    scales: Array
    """Powers of two that bring the Hessian's diagonal to about 1."""
    patients: float
    """How many it is fitted to, to a power of four."""


class OwnSums(NamedTuple):
    """One site's sums for one equation, as means over the chains."""

    patients: float
    squares: float
    """Of the residuals."""
    gradient: Array
    hessian: Array
    spread: Array


@frozen(repr=False, eq=False)
class Sweep:
    """The models as they stand before one sweep, and what a site works out from them."""

    equations: Equations
    has_site_effects: bool
    estimates: Sequence[Estimates]
    previous: "Sweep | None" = None

    def sums(self, site: Site) -> list[OwnSums]:
        return site.once(self._sums)[0]

    def needs_more_cycles(self) -> Program[list[int]]:
        """Open which of the imputed features have chains that are too short."""
        features = self.equations.features
        excess = shared_reals(lambda site: site.once(self._sums)[1], len(features))
        (are_short,) = yield from reveal(PURPOSE, excess > _NEGLIGIBLE)
        return list(compress(features, are_short))

    def own_precision(self, site: Site, at: int) -> float:
        """The Hessian's entry for a site's own intercept in one equation, with its prior."""
        return float(self.sums(site)[at].hessian[0, 0] + self._prior_of_a_site(at))

    def own_intercepts(self, site: Site, at: int, coefficients: Array) -> Array:
        """A site's own intercept in one equation, for each column of some new `coefficients`. That
        is one Newton step from this sweep's."""
        moves = coefficients - self.estimates[at].coefficients[:, None]
        gradient = self._own_gradient(site, at) - self.sums(site)[at].hessian[0] @ moves
        return np.asarray(site.once(self._intercepts)[at] + gradient / self.own_precision(site, at))

    def pooled(self, at: int) -> tuple[Secret, Secret, Secret, Secret]:
        """The hidden sums of all the sites for one equation, in the order of `OwnSums`."""
        coefficients = self.estimates[at].coefficients
        size = len(coefficients)
        sums = shared(partial(self._tally, at), 2 + size + triangle_size(size), FRACTION_BITS)
        prior = _PRIOR_PRECISION * (np.arange(size) > 0)
        gradient = sums[2 : 2 + size] - prior * coefficients
        return sums[0], sums[1], gradient, symmetric(sums[2 + size :], size) + np.diag(prior)

    def pooled_spread(self, at: int) -> Secret:
        size = len(self.estimates[at].spread)
        sums = shared_reals(lambda site: self.sums(site)[at].spread.ravel(), size * (size + 1))
        return sums.reshape(size, size + 1)

    def _tally(self, at: int, site: Site) -> list[int]:
        patients, squares, gradient, hessian, _ = self.sums(site)[at]
        if self.has_site_effects:
            # The Schur complement takes the site's own intercept out of the system.
            own, precision = self._own_gradient(site, at), self.own_precision(site, at)
            squares += self._prior_of_a_site(at) * site.once(self._intercepts)[at] ** 2
            squares -= own * own / precision
            gradient = gradient - hessian[0] * (own / precision)
            hessian = hessian - np.outer(hessian[0], hessian[0] / precision)
        return as_integers([patients, squares], gradient, hessian[np.triu_indices(len(hessian))])

    def _prior_of_a_site(self, at: int) -> float:
        """A patient weighs 1 in a linear model, and at most a quarter in a logistic one."""
        return _SITE_PATIENTS / (4 if self.equations.all[at].levels else 1)

    def _own_gradient(self, site: Site, at: int) -> float:
        pull = self._prior_of_a_site(at) * site.once(self._intercepts)[at]
        return float(self.sums(site)[at].gradient[0] - pull)

    def _intercepts(self, site: Site) -> list[float]:
        """The site's own intercept in each equation."""
        if self.previous is None or not self.has_site_effects:
            return [0] * len(self.estimates)
        own = partial(self.previous.own_intercepts, site)
        return [float(own(at, x.coefficients[:, None])[0]) for at, x in enumerate(self.estimates)]

    def _sums(self, site: Site) -> tuple[list[OwnSums], Array]:
        """Each equation's sums, and each feature's `excess_covariances`."""
        parameters = []
        equations = self.equations.all
        for at, estimates in enumerate(self.estimates):
            coefficients = np.repeat(estimates.coefficients[:, None], _CHAINS, axis=1)
            coefficients[0] += site.once(self._intercepts)[at]
            deviations = np.full(_CHAINS, sqrt(estimates.variance))
            by_cycle = np.broadcast_to(coefficients, (self.equations.cycles, *coefficients.shape))
            parameters.append(Parameters(by_cycle, deviations, estimates.spread))
        fitted = [(x.rows(site), x.targets(site, self.equations.factors)) for x in equations]
        totals = list(map(_no_sums, self.estimates))

        def add_up(rows: Rows, factors: Array) -> None:
            for at, (is_fitted, targets) in enumerate(fitted):
                own = np.flatnonzero(is_fitted[rows])
                coefficients = parameters[at].coefficients[0, :, 0]
                sums = self._sums_of(at, coefficients, factors[..., own], targets[rows[own]])
                totals[at] = OwnSums(*map(add, totals[at], sums))

        observed, lacking = self.equations.factors.of_site(site), self.equations.lacking(site)
        complete = np.flatnonzero(~lacking.any(axis=0))
        for batch in in_batches(len(complete), len(observed)):
            add_up(complete[batch], observed[:, None, complete[batch]])  # these need only one chain
        excess = np.zeros(len(lacking))
        for chains in self.equations.chains(site, parameters):
            add_up(chains.rows, chains.factors)
            excess += excess_covariances(self.equations, chains, lacking[:, chains.rows])
        return totals, excess

    def _sums_of(self, at: int, coefficients: Array, factors: Array, targets: Array) -> OwnSums:
        """One equation's sums in a batch, whose `factors` are by factor, chain and then row."""
        equation, chains = self.equations.all[at], factors.shape[1]
        columns = predictor_columns(factors, equation.predictors).reshape(len(coefficients), -1)
        means = coefficients @ columns
        weighted = columns
        if equation.levels:
            means = expits(means)
            weighted = columns * (means * (1 - means))
        residuals = np.tile(targets, chains) - means
        places = self.equations.factors.spread_predictors(equation.predictors)
        spread = spread_sums(columns[places], residuals, self.estimates[at].variance)
        sums = (residuals @ residuals, columns @ residuals, weighted @ columns.T, spread)
        return OwnSums(len(targets), *(each / chains for each in sums))


def _no_sums(estimates: Estimates) -> OwnSums:
    size, spread = len(estimates.coefficients), len(estimates.spread)
    return OwnSums(0, 0, np.zeros(size), np.zeros((size, size)), np.zeros((spread, spread + 1)))


class Fitted(NamedTuple):
    """The end of the sweeps."""

    last: Sweep
    estimates: Sequence[Estimates]
    """After the last sweep's step."""
    hessians: Sequence[Secret]
    """In the `scales` of those."""
    has_settled: bool
    unmixed: Sequence[int]
    """The features whose chains were still too short."""


def fit_equations(
    equations: Equations, rows: int, rounding: Rounding, *, has_site_effects: bool
) -> Program[Fitted]:
    """Sweep until the models have settled. `rows` is the size of the whole analysis."""
    unsized = []
    for each in equations.all:
        size = len(each.predictors)
        spread = constant_spread(len(equations.factors.spread_predictors(each.predictors)))
        unsized.append(Estimates(np.zeros(size), 1, spread, np.ones(size), rows))
    sweep = Sweep(equations, has_site_effects, unsized)
    places = range(len(unsized))
    estimates = yield from side_by_side([_with_sizes(sweep, at) for at in places])
    for number in range(1, MOST_SWEEPS + 1):
        steps: list[Program[Any]] = [_step(sweep, x, estimates[x], rows, rounding) for x in places]
        unmixed, *stepped = yield from side_by_side([sweep.needs_more_cycles(), *steps])
        estimates, hessians, are_slight = map(list, zip(*stepped, strict=True))
        has_settled = all(are_slight) and number >= _FEWEST_SWEEPS
        lengthens = bool(unmixed) and equations.cycles < MOST_CYCLES
        if (has_settled and not lengthens) or number == MOST_SWEEPS:
            break
        equations = evolve(equations, cycles=4 * equations.cycles) if lengthens else equations
        sweep = Sweep(equations, has_site_effects, estimates, sweep)
    return Fitted(sweep, estimates, hessians, has_settled, unmixed)


def _with_sizes(sweep: Sweep, at: int) -> Program[Estimates]:
    """Open an equation's first scales, and the rough number of its patients."""
    patients, _, _, hessian = sweep.pooled(at)
    sizes = POWERS_OF_FOUR.below(hessian.diagonal()), POWERS_OF_FOUR.below(patients)
    diagonal, count = map(POWERS_OF_FOUR.next_above, (yield from reveal(PURPOSE, *sizes)))
    return evolve(sweep.estimates[at], scales=1 / np.sqrt(diagonal), patients=float(count))


def _step(
    sweep: Sweep, at: int, before: Estimates, rows: int, rounding: Rounding
) -> Program[tuple[Estimates, Secret, bool]]:
    """Take one equation's Newton step. Returns its end, the Hessian, and whether it was slight."""
    patients, squares, gradient, hessian = sweep.pooled(at)
    scales, size = before.scales, len(before.scales)
    # A short solve leaves out only the directions in which the predictors hardly vary, and those
    # add nothing to a prediction.
    move, _ = short_solve(hessian * np.outer(scales, scales), gradient * scales)
    gain = (gradient * scales) @ move
    # One patient moves a coefficient by about 1/√n of its standard error, which shows more readily
    # in a small model. So that gets a coarser grid.
    coarseness = 2 if before.patients <= _SMALL_MODEL else 1
    spacings = coarseness * rounding.imputation_step * scales * power_of_two_above(before.variance)
    outputs: list[Output] = [
        Figure(before.coefficients + move * scales, spacings),
        POWERS_OF_FOUR.below(hessian.diagonal()),
        gain < _SETTLED * coarseness**2 * size * before.variance,
    ]
    equation = sweep.equations.all[at]
    is_linear = equation.levels is None
    # The relative error of σ² is √(2/n), so this is at most the same share of its standard error.
    step = rounding.imputation_step * power_of_two_above(before.variance**2 / before.patients)
    if is_linear:
        over_freedom = reciprocal((patients - size) / rows, 1 / rows) / rows
        own_scales = scales[sweep.equations.factors.spread_predictors(equation.predictors)]
        over_patients = reciprocal(patients / rows, 1 / rows) / rows
        spread = fitted_spread(sweep.pooled_spread(at), own_scales, over_patients, before.patients)
        # A squared residual has the variance 2, so these steps are a little coarser than the rest.
        spread_steps = 2 * coarseness * rounding.imputation_step * own_scales
        outputs += (Figure((squares - gain) * over_freedom, step), Figure(spread, spread_steps))
    coefficients, diagonal, is_slight, *found = yield from reveal(PURPOSE, *outputs)
    variance = max(float(found[0]), step / 2, _LEAST_VARIANCE) if is_linear else 1
    scales = 1 / np.sqrt(POWERS_OF_FOUR.next_above(diagonal))
    # Once σ² has fallen, the coefficients can be opened more closely.
    is_settled = bool(is_slight) and variance > before.variance / 2
    after = evolve(before, coefficients=coefficients, variance=variance, scales=scales)
    after = evolve(after, spread=found[1]) if is_linear else after
    return after, hessian * np.outer(scales, scales), is_settled
