"""`fit`: from a loss on some patients to an `Estimate`. Every regression in wardsum is made here.

    estimate = yield from fit(Objective(likelihood, patients), start, rounding)
    errors = yield from estimate.covariance().errors(contrasts)

The standard errors of a linear regression, and the robust ones of a Poisson regression, are
proportional to the residuals' spread σ. So must be the grid that the estimates are rounded to.
Since σ is not known at first, such a fit starts on a grid that suits the outcome's own spread. Each
time that it converges, σ is rounded up to a power of two and revealed, and the fit goes on if that
calls for a finer grid. If σ is still falling after the finest of those grids, the fit is *perfect*,
and has no standard errors.
"""

# ruff: noqa: RUF001, RUF002  # the equations' own letters

from collections.abc import Sequence
from math import sqrt

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from wardsum.circuits.secret import Secret
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, shared_reals
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.inference import Covariance
from wardsum.models.regression.newton import COARSEST_SPACING, Precision, Progress, minimise
from wardsum.models.regression.objective import Objective, Sizes, find_sizes
from wardsum.models.regression.optimum import Optimum
from wardsum.models.regression.sandwich import MODEL_ERRORS, StandardErrors

MOST_HALVINGS = 16
"""Of σ. Past this, the sums no longer have enough digits for the estimates and their errors."""

_MOST_STEPS_OF_A_REFIT = 25
"""A refit starts near its end, so one that needs more has no finite estimate."""


@frozen(repr=False, eq=False)
class Estimate:
    """The end of a fit. Its coefficients are public, and their covariance stays hidden."""

    objective: Objective
    progress: Progress
    rounding: Rounding
    spread: float | None
    """A power of two above σ, if the standard errors are proportional to that."""

    @property
    def coefficients(self) -> Array:
        return self.progress.coefficients

    @property
    def extras(self) -> Array:
        """The last of `coefficients`, which are the likelihood's extra parameters."""
        return self.coefficients[len(self.coefficients) - len(self.objective.likelihood.extras) :]

    @property
    def scales(self) -> Array:
        """Powers of two that bring the Hessian's diagonal to about 1."""
        return self.progress.sizes.scales

    @property
    def has_converged(self) -> bool:
        return self.progress.status == "converged"

    def covariance(
        self, errors: StandardErrors = MODEL_ERRORS, residual_degrees: int | None = None
    ) -> Covariance:
        """Given the residuals' degrees of freedom, the model's own covariance is multiplied by the
        estimate of σ², as least squares needs."""
        variance: Secret | float = 1
        if residual_degrees:
            variance = self.residual_sums()[0] / residual_degrees
        held = self.objective.likelihood.held_in_errors(is_robust=errors.method != "model")
        optimum = Optimum(self.objective, self.progress, held)
        return Covariance(optimum, self.rounding, errors, variance)

    def residual_sums(self) -> tuple[Secret, Secret]:
        """The sum of the squared residuals and the sum of the weights, whose ratio is σ².

        For an intercept alone, that ratio is the robust variance over the model's own.
        """
        objective = self.objective

        def tally(site: Site) -> list[float]:
            own = objective.likelihood.residuals(objective.patients(site), self.coefficients)
            return [float(own.score @ own.score), own.weight.sum()]

        sums = shared_reals(tally, 2)
        return sums[0], sums[1]

    def refit(self, objective: Objective, rounding: Rounding) -> Program["Estimate"]:
        """Fit a similar objective, starting from this estimate. The new one is only for scoring
        patients, so it may end before its grid is at its finest."""
        precision = evolve(Precision.of(rounding, self.spread), is_reported=False)
        start = evolve(self.progress, status="moving")
        progress = yield from minimise(objective, start, precision, _MOST_STEPS_OF_A_REFIT)
        return Estimate(objective, progress, rounding, self.spread)


def fit(
    objective: Objective,
    start: Sequence[float] | Array,
    rounding: Rounding,
    *,
    sizes: Sizes | None = None,
    is_coarse: NDArray[np.bool_] | None = None,
) -> Program[Estimate]:
    """Minimise an objective, from the coefficients `start`. Check `has_converged` on the result.

    `sizes` are those of the patients' columns, if the caller has them already. `is_coarse` marks
    the coefficients that are to be opened only roughly. The likelihood's extra parameters are added
    to all three, and so follow the coefficients in the result.
    """
    extras = objective.likelihood.extras
    sizes = sizes or (yield from find_sizes(objective.columns, len(start)))
    is_coarse = np.zeros(len(start), dtype=bool) if is_coarse is None else is_coarse
    units = [each.unit for each in extras]
    start = np.append(start, [each.start for each in extras])
    progress = Progress(
        # On the grid, so that the estimates' last digits owe nothing to the starting point.
        coefficients=np.rint(np.divide(start, COARSEST_SPACING)) * COARSEST_SPACING,
        sizes=Sizes(np.append(sizes.units, units), np.append(sizes.scales, units)),
        is_coarse=np.pad(is_coarse, (0, len(extras))),
        grid=rounding.first_grid,
        movement=np.zeros(len(start)),
    )
    spread = objective.likelihood.spread
    progress = yield from minimise(objective, progress, Precision.of(rounding, spread))
    finer = objective.likelihood.more_exact(progress.coefficients)
    if finer and progress.status == "converged":
        objective = evolve(objective, likelihood=finer)
        start_again = evolve(progress, status="moving")
        progress = yield from minimise(objective, start_again, Precision.of(rounding, spread))
    estimate = Estimate(objective, progress, rounding, spread)
    # A fit that was asked for only coarsely must not be refined.
    if spread is None or rounding.coarseness > 1:
        return estimate
    return (yield from _on_the_grid_of_its_residuals(estimate, spread))


def _on_the_grid_of_its_residuals(estimate: Estimate, first_spread: float) -> Program[Estimate]:
    """Go on with a fit for as long as its residuals call for a finer grid."""
    objective = estimate.objective
    smaller = np.ldexp(float(first_spread), -np.arange(1, MOST_HALVINGS + 1))
    while estimate.has_converged:
        squares, weights = estimate.residual_sums()
        (are_above,) = yield from reveal("fitting", squares < weights * np.square(smaller))
        if are_above.all():
            return evolve(estimate, progress=evolve(estimate.progress, status="perfect"))
        if not (halvings := int(are_above.sum())):
            break
        spread, smaller = smaller[halvings - 1], smaller[halvings:]
        start = evolve(estimate.progress, status="moving")
        progress = yield from minimise(objective, start, Precision.of(estimate.rounding, spread))
        estimate = evolve(estimate, progress=progress, spread=spread)
    return estimate


def power_of_two_above(variance: float) -> float:
    """The least power of two whose square is at least `variance`, give or take a few percent.

    The leeway keeps a variance that is itself a power of two from hanging on its last bit.
    """
    return float(np.ldexp(1.0, np.frexp(sqrt(variance) * (1 - 2.0**-5))[1]))
