"""Each patient's score by a fit that never saw them, with no refit.

Two fits that differ by a few patients give those patients' records away, however they are rounded.
So no fold is ever fitted. Instead, one Newton step from the final fit leaves a patient out. With x
for their features, u for their part of the gradient, w for their weight in the Hessian H, and
V = H⁻¹, that step changes their linear predictor η to

    η - x'·V·u / (1 - h),    where h = w·x'·V·x is their leverage.

A site can work that out by itself if it has V. But an exact V encodes the patients, so the sites
open only 16 random draws Z of the estimates' error, and Z·Z'/16 stands for V. Each site adds L·ε
for its own part L·L' of H, where ε is standard normal. The sum has the covariance H, and so H⁻¹
times the sum has the covariance V. The draws depend on the outcomes only through the final fit.
"""

# the equations' own letters

import hashlib
from collections.abc import Callable
from functools import partial
from math import ldexp, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from wardsum.circuits.algebra import solve
from wardsum.circuits.secret import Secret, concatenate
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import EXACT_BITS, reveal, reveal_significant, shared_reals
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.newton import Progress
from wardsum.models.regression.objective import Objective
from wardsum.models.regression.sums import FRACTION_BITS

DRAWS = 16

Shifts = Callable[[Site], Array]
"""Gives each of a site's patients their held-out η, less their final one."""

_PURPOSE = "leaving each patient out"
_STEP = 1 / 16
"""Of a draw, in standard errors."""
_SIZE_BITS = 7
_LARGEST_LEVERAGE = 3 / 4
"""So few draws can put a leverage at 1 or more, where the step would be endless."""
_SMALL_SITES_SHARE = 1 / 4


def held_out_shifts(
    design: DesignMatrix, objective: Objective, fit: Progress, patients: int, min_cell: int
) -> Program[Shifts]:
    """Open the draws, and return how far each patient's η moves when they are left out."""
    gradients = _random_gradients(design, fit, patients, min_cell)
    draws = yield from _open_draws(objective, fit, gradients, min_cell)
    return partial(Site.once, work=partial(_shifts, design, fit.coefficients, draws))


def _open_draws(
    objective: Objective, fit: Progress, gradients: Secret, min_cell: int
) -> Program[Array]:
    """Return Z, with a row for each coefficient and a column for each draw."""
    has_intercept = not objective.likelihood.is_stratified
    scales = fit.sizes.scales
    slopes = len(scales) - has_intercept
    if not slopes:
        return np.zeros((len(scales), DRAWS))

    # As in Newton's method, scaling by the diagonal keeps H well conditioned.
    hessian = (objective.at(fit.coefficients).matrix * np.outer(scales, scales)).kept()
    draws = solve(hessian, gradients)
    if has_intercept:
        # Leaving out an event lowers the intercept, and so that patient's own score. That says
        # nothing of the features, but would lower the AUC. So each draw is made zero at the
        # weighted mean of the features, which the first row of H holds.
        at_the_mean = solve(hessian[:1, :1], hessian[:1] @ draws)
        draws = concatenate([draws[:1] - at_the_mean, draws[1:]])
    draws = draws.kept()

    # The leverages add up to the number of slopes. Scaling the draws so that they do takes out
    # much of their chance variation, and makes up for a penalty and for sites that added nothing.
    size = (draws * (hessian @ draws)).sum() / (slopes * DRAWS)
    bits = _SIZE_BITS if min_cell > 1 else EXACT_BITS
    opened_size = float((yield from reveal_significant(_PURPOSE, size, bits)))
    if opened_size <= 0:
        return np.zeros((len(scales), DRAWS))
    step = _STEP if min_cell > 1 else 2.0**-EXACT_BITS
    (opened,) = yield from reveal(_PURPOSE, Figure(draws / sqrt(opened_size), step))
    return np.asarray(opened * scales[:, None])


def _random_gradients(design: DesignMatrix, fit: Progress, patients: int, min_cell: int) -> Secret:
    """The sum of L·ε over the sites, in the scaled coefficients.

    Another site could guess the rows of a site with few patients, and so its ε. Such sites are
    therefore left out, unless there are so many of them that the draws would be wrong without.
    """
    shape = (len(fit.coefficients), DRAWS)
    size = shape[0] * DRAWS

    def tally(site: Site) -> Array:
        root = _square_root(_own_hessian(design, fit.coefficients, site))
        own = design.everyone(site)
        normals = _normal_values(own.columns[design.free], own.outcomes)
        added = (fit.sizes.scales[:, None] * root @ normals).ravel()
        if site.rows < min_cell:
            return np.concatenate([np.zeros(size), added, [site.rows]])
        return np.concatenate([added, np.zeros(size + 1)])

    sums = shared_reals(tally, 2 * size + 1)
    are_many = sums[-1] > _SMALL_SITES_SHARE * patients
    return (sums[:size] + are_many * sums[size:-1]).reshape(*shape)


def _own_hessian(design: DesignMatrix, coefficients: Array, site: Site) -> Array:
    size = len(coefficients)
    upper_triangle = design.likelihood.sums(design.patients(site), coefficients)[1 + size :]
    hessian = np.zeros((size, size))
    upper = np.triu_indices(size)
    hessian[upper] = hessian.T[upper] = [ldexp(each, -FRACTION_BITS) for each in upper_triangle]
    return hessian


def _square_root(hessian: Array) -> Array:
    """The symmetric L. Unlike Cholesky's, it exists at a site with fewer patients than terms, and
    does not depend on the order of the terms."""
    eigenvalues, vectors = np.linalg.eigh(hessian)
    # An eigenvalue that should be zero comes out as rounding error, which a root would magnify.
    is_real = eigenvalues > 2.0**-40 * eigenvalues[-1]
    return np.asarray((vectors * np.sqrt(np.where(is_real, eigenvalues, 0))) @ vectors.T)


def _normal_values(features: Array, outcomes: Array) -> Array:
    """ε, from a hash of the values that the site's patients are fitted by, and of nothing else.

    Fresh draws could be averaged over many runs, until they gave V exactly. These stay the same
    however the rows or the features are ordered or named.
    """
    columns = [_mixed(column.view(np.uint64)) for column in features]
    rows = np.zeros(features.shape[1], np.uint64)
    for column in columns:  # each column's own sum tells it from the others, in place of a name
        rows += _mixed(column + column.sum())
    for outcome in np.atleast_2d(outcomes):
        rows = _mixed(rows + outcome.view(np.uint64))

    # Sorting takes out the order of the rows. SHAKE then makes ε impossible to guess without them.
    stream = hashlib.shake_256(np.sort(rows).astype("<u8").tobytes())
    words = np.frombuffer(stream.digest(4 * len(columns) * DRAWS), "<u4")
    normals = np.array(list(map(NormalDist().inv_cdf, (words + 0.5) / 2**32)))
    # The terms take their rows of ε in an order that their values decide.
    order = np.argsort([_mixed(rows + column).sum() for column in columns], kind="stable")
    return np.asarray(normals.reshape(len(columns), DRAWS)[np.argsort(order)])


def _mixed(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Each word with its bits well stirred, so that sums of different words seldom agree."""
    for _ in range(2):
        words = (words ^ (words >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return words ^ (words >> np.uint64(32))


def _shifts(design: DesignMatrix, coefficients: Array, draws: Array, site: Site) -> Array:
    likelihood = design.likelihood
    own = design.patients(site)
    weights = likelihood.residuals(own, coefficients).weight
    features = draws.T @ own.columns
    if likelihood.is_stratified and weights.any():  # the site's own level plays the intercept
        features -= (features @ weights / weights.sum())[:, None]
    gradients = likelihood.gradients(own, coefficients, draws)
    leverages = np.minimum(weights * np.square(features).mean(axis=0), _LARGEST_LEVERAGE)
    shifts = np.zeros(site.rows)  # a patient who adds nothing to the fit is held out already
    shifts[own.rows] = -(features * gradients).mean(axis=0) / (1 - leverages)
    return likelihood.unit * shifts
