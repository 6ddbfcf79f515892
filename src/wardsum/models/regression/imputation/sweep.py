"""One sweep: what a site works out from the imputation models as they stand.

It imputes its missing values in several chains, and adds up each model's gradient and Hessian over
those chains together.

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
from typing import NamedTuple

import numpy as np
from attrs import frozen

from wardsum.circuits.algebra import triangle_size
from wardsum.circuits.secret import Secret
from wardsum.models.data.site import Site
from wardsum.models.fits.risk import expits
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, shared, shared_reals
from wardsum.models.regression.imputation.equations import (
    Equations,
    Parameters,
    Rows,
    in_batches,
)
from wardsum.models.regression.imputation.mixing import excess_covariances
from wardsum.models.regression.imputation.predictors import predictor_columns
from wardsum.models.regression.imputation.spread import spread_sums
from wardsum.models.regression.sums import FRACTION_BITS, as_integers, symmetric

PURPOSE = "fitting the imputation models"

_CHAINS = 10
_PRIOR_PRECISION = 1 / 8
"""Of each standardised slope. It keeps a logistic model finite, and hardly moves any other."""
_SITE_PATIENTS = 4
"""The prior on a site's own intercept weighs as much as so many of its patients."""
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
