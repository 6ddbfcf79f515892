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

from collections.abc import Iterator, Sequence
from functools import partial
from math import sqrt
from operator import add
from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from wardsum.circuits.algebra import reciprocal, short_solve, triangle_size
from wardsum.circuits.secret import Secret
from wardsum.models.data.site import Site
from wardsum.models.fits.risk import expits
from wardsum.models.questions.kinds import Array, Figure, Output, Program
from wardsum.models.questions.revealing import reveal, shared
from wardsum.models.questions.rounding import Rounding
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.fitting import power_of_two_above
from wardsum.models.regression.imputation.equations import (
    Equation,
    Equations,
    Parameters,
    Rows,
    in_batches,
)
from wardsum.models.regression.imputation.predictors import predictor_columns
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
_VARIANCE_PRIOR = 8
"""Of each slope of the variance. It weighs as much as some tens of patients."""
_SETTLED = 1 / 8
"""A step is slight if its squared length in standard errors is under this for each coefficient.
Rounding to the grid alone causes up to a third as much."""
_SMALL_MODEL = 256
"""In patients who have the value."""
_LEAST_VARIANCE = 2.0**-20


@frozen(repr=False, eq=False)
class Estimates:
    """What is public of one equation after a sweep."""

    coefficients: Array
    variance: float
    """That of the residuals. It stays 1 in a logistic model."""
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
    by_partner: Array
    """Z'·Z and then Z'·r², where Z has the equation's partners and r its residuals."""


@frozen(repr=False, eq=False)
class Sweep:
    """The models as they stand before one sweep, and what a site works out from them."""

    equations: Equations
    has_site_effects: bool
    estimates: Sequence[Estimates]
    previous: "Sweep | None" = None

    def sums(self, site: Site) -> list[OwnSums]:
        return site.once(self._sums)

    def own_precision(self, site: Site, at: int) -> float:
        """The Hessian's entry for a site's own intercept in one equation, with its prior."""
        return float(self.sums(site)[at].hessian[0, 0] + self._prior_of_a_site(at))

    def own_intercepts(self, site: Site, at: int, coefficients: Array) -> Array:
        """A site's own intercept in one equation, for each column of some new `coefficients`. That
        is one Newton step from this sweep's."""
        if not self.has_site_effects:
            return np.zeros(coefficients.shape[1])
        moves = coefficients - self.estimates[at].coefficients[:, None]
        gradient = self._own_gradient(site, at) - self.sums(site)[at].hessian[0] @ moves
        return np.asarray(site.once(self._intercepts)[at] + gradient / self.own_precision(site, at))

    def variance_slopes(self, site: Site, at: int) -> Array:
        """How the variance of one equation's residuals differs by its partners, at this site.

        Where a feature's effect is stronger, the outcome tells more of its value. One variance for
        all the patients would add too much noise there, and so weaken the interaction. This is a
        regression of the squared residuals, which a prior pulls towards a constant.
        """
        own = self.sums(site)[at]
        products, totals = own.by_partner[:, :-1], own.by_partner[:, -1]
        if not own.squares:
            return _one_variance(len(totals))
        prior = _VARIANCE_PRIOR * np.diag(1 - _one_variance(len(totals)))
        return np.asarray(np.linalg.solve(products + prior, totals * (own.patients / own.squares)))

    def pooled(self, at: int) -> tuple[Secret, Secret, Secret, Secret]:
        """The hidden sums of all the sites for one equation, in the order of `OwnSums`."""
        coefficients = self.estimates[at].coefficients
        size = len(coefficients)
        sums = shared(partial(self._tally, at), 2 + size + triangle_size(size), FRACTION_BITS)
        prior = _PRIOR_PRECISION * (np.arange(size) > 0)
        gradient = sums[2 : 2 + size] - prior * coefficients
        return sums[0], sums[1], gradient, symmetric(sums[2 + size :], size) + np.diag(prior)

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
        if self.previous is None:
            return [0] * len(self.estimates)
        own = partial(self.previous.own_intercepts, site)
        return [float(own(at, x.coefficients[:, None])[0]) for at, x in enumerate(self.estimates)]

    def _sums(self, site: Site) -> list[OwnSums]:
        parameters = []
        equations = self.equations.all
        partners = [self.equations.factors.partners(x.predictors) for x in equations]
        for at, estimates in enumerate(self.estimates):
            coefficients = np.repeat(estimates.coefficients[:, None], _CHAINS, axis=1)
            coefficients[0] += site.once(self._intercepts)[at]
            deviations = np.full(_CHAINS, sqrt(estimates.variance))
            slopes = _one_variance(len(partners[at]))
            slopes = self.previous.variance_slopes(site, at) if self.previous else slopes
            parameters.append(Parameters(coefficients, deviations, slopes))
        fitted = [(x.rows(site), x.targets(site, self.equations.factors)) for x in equations]
        totals = list(map(_no_sums, equations, partners))
        for rows, factors in self._batches(site, parameters):
            for at, (is_fitted, targets) in enumerate(fitted):
                own = np.flatnonzero(is_fitted[rows])
                coefficients = parameters[at].coefficients[:, 0]
                batch = factors[..., own], targets[rows[own]]
                sums = _sums_of(equations[at], partners[at], coefficients, *batch)
                totals[at] = OwnSums(*map(add, totals[at], sums))
        return totals

    def _batches(
        self, site: Site, parameters: Sequence[Parameters]
    ) -> Iterator[tuple[Rows, Array]]:
        """All of a site's rows with their factors. A complete row needs only one chain."""
        factors = self.equations.factors.of_site(site)
        complete = np.flatnonzero(~self.equations.lacking(site).any(axis=0))
        for batch in in_batches(len(complete), len(factors)):
            yield complete[batch], factors[:, None, complete[batch]]
        yield from ((x.rows, x.factors) for x in self.equations.chains(site, parameters))


def _one_variance(partners: int) -> Array:
    """The slopes by which every row has the usual variance."""
    return np.asarray(np.eye(partners)[0])


def _no_sums(equation: Equation, partners: Sequence[int]) -> OwnSums:
    size, by_partner = len(equation.predictors), np.zeros((len(partners), len(partners) + 1))
    return OwnSums(0, 0, np.zeros(size), np.zeros((size, size)), by_partner)


def _sums_of(
    equation: Equation, partners: list[int], coefficients: Array, factors: Array, targets: Array
) -> OwnSums:
    """The sums of one batch, whose `factors` are by factor, by chain and then by row."""
    chains = factors.shape[1]
    columns = predictor_columns(factors, equation.predictors).reshape(len(coefficients), -1)
    means = coefficients @ columns
    weighted = columns
    if equation.levels:
        means = expits(means)
        weighted = columns * (means * (1 - means))
    residuals = np.tile(targets, chains) - means
    own = factors[partners].reshape(len(partners), -1)
    by_partner = own @ np.vstack([own, np.square(residuals)]).T
    sums = (residuals @ residuals, columns @ residuals, weighted @ columns.T, by_partner)
    return OwnSums(len(targets), *(each / chains for each in sums))


class Fitted(NamedTuple):
    """The end of the sweeps."""

    last: Sweep
    estimates: Sequence[Estimates]
    """After the last sweep's step."""
    hessians: Sequence[Secret]
    """In the `scales` of those."""
    has_settled: bool


def fit_equations(
    equations: Equations, rows: int, rounding: Rounding, *, has_site_effects: bool
) -> Program[Fitted]:
    """Sweep until the models have settled. `rows` is the size of the whole analysis."""
    sizes = [len(each.predictors) for each in equations.all]
    unsized = [Estimates(np.zeros(size), 1, np.ones(size), rows) for size in sizes]
    sweep = Sweep(equations, has_site_effects, unsized)
    places = range(len(sizes))
    estimates = yield from side_by_side([_with_sizes(sweep, at) for at in places])
    for number in range(1, MOST_SWEEPS + 1):
        steps = [_step(sweep, at, estimates[at], rows, rounding) for at in places]
        estimates, hessians, are_slight = map(
            list, zip(*(yield from side_by_side(steps)), strict=True)
        )
        if (has_settled := all(are_slight) and number >= _FEWEST_SWEEPS) or number == MOST_SWEEPS:
            break
        sweep = Sweep(equations, has_site_effects, estimates, sweep)
    return Fitted(sweep, estimates, hessians, has_settled)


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
    is_linear = sweep.equations.all[at].levels is None
    # The relative error of σ² is √(2/n), so this is at most the same share of its standard error.
    step = rounding.imputation_step * power_of_two_above(before.variance**2 / before.patients)
    if is_linear:
        over_freedom = reciprocal((patients - size) / rows, 1 / rows) / rows
        outputs.append(Figure((squares - gain) * over_freedom, step))
    coefficients, diagonal, is_slight, *found = yield from reveal(PURPOSE, *outputs)
    variance = max(float(found[0]), step / 2, _LEAST_VARIANCE) if is_linear else 1
    scales = 1 / np.sqrt(POWERS_OF_FOUR.next_above(diagonal))
    # Once σ² has fallen, the coefficients can be opened more closely.
    is_settled = bool(is_slight) and variance > before.variance / 2
    after = evolve(before, coefficients=coefficients, variance=variance, scales=scales)
    return after, hessian * np.outer(scales, scales), is_settled
