"""Fitting an outcome whose spread is free, as in linear and Poisson regression.

The standard errors are then proportional to the residuals' spread σ, and so must be the grid that
estimates are opened on. A fit starts on the grid of the outcome's own spread. Whenever it has
converged, σ is opened to a power of two, and the fit goes on if that calls for a finer grid.
A fit whose σ is still falling after the last of those grids is *exact*, and has no estimates.
"""

# ruff: noqa: RUF002  # the equations' own letters

from math import sqrt

import numpy as np
from attrs import evolve

from wardsum.circuits.secret import Secret
from wardsum.errors import Withheld
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal, shared, shared_reals
from wardsum.models.regression.glm import Glm
from wardsum.models.regression.inference import Covariance
from wardsum.models.regression.newton import Precision, Progress, maximise
from wardsum.models.regression.objective import Objective

MOST_HALVINGS = 16
"""Past this, the sums no longer have enough digits for the estimates and their errors."""


def converge(
    objective: Objective, start: Progress, min_cell: int
) -> Program[tuple[Progress, Precision]]:
    """Return the fit, and how closely it was opened."""
    spread = objective.likelihood.spread
    precision = Precision.under(min_cell, spread)
    fit = yield from maximise(objective, start, precision)
    if spread is None:
        return fit, precision
    spreads = np.ldexp(float(spread), -np.arange(1, MOST_HALVINGS + 1))
    while fit.status == "converged":
        squares, weights = _residual_sums(objective, fit.coefficients)
        (are_above,) = yield from reveal("fitting", squares < weights * np.square(spreads))
        if are_above.all():
            return evolve(fit, status="exact"), precision
        if not (halvings := int(are_above.sum())):
            break
        precision = Precision.under(min_cell, spreads[halvings - 1])
        spreads = spreads[halvings:]
        fit = yield from maximise(objective, evolve(fit, status="moving"), precision)
    return fit, precision


def covariance_of(
    objective: Objective, fit: Progress, patients: int, min_cell: int, *, robust: bool
) -> Program[tuple[Covariance, int | None]]:
    """Return the covariance and, if it rests on an estimate of σ, that one's degrees of freedom."""
    likelihood = objective.likelihood
    if robust or not (isinstance(likelihood, Glm) and likelihood.estimates_dispersion):
        return Covariance(objective, fit, min_cell, robust=robust), None
    freedom = patients - len(fit.coefficients)
    if likelihood.is_stratified:
        # Every party knows which sites have patients, but a program is not told.
        sites = shared(lambda site: [site.rows > 0], 1)
        (intercepts,) = yield from reveal("finding standard errors", Figure(sites[0], 1))
        freedom -= int(intercepts)
    if freedom < 1:
        raise Withheld("the model fits every patient by construction, so it has no standard errors")
    squares, _ = _residual_sums(objective, fit.coefficients)
    return Covariance(objective, fit, min_cell, residual_variance=squares / freedom), freedom


def power_of_two_above(variance: float) -> float:
    """The least whose square is at least about `variance`."""
    return float(np.ldexp(1.0, np.frexp(sqrt(variance) * (1 - 2.0**-5))[1]))


def _residual_sums(objective: Objective, coefficients: Array) -> tuple[Secret, Secret]:
    """Σ score² and Σ weight, whose ratio is σ²."""
    likelihood = objective.likelihood
    assert isinstance(likelihood, Glm)

    def tally(site: Site) -> list[float]:
        own = likelihood.residuals(objective.patients(site), coefficients)
        return [float(own.score @ own.score), own.weight.sum()]

    sums = shared_reals(tally, 2)
    return sums[0], sums[1]
