"""Each patient's score by a fit that never saw them, with no refit.

Two fits that differ by a few patients give those patients' records away, however they are rounded.
So no fold is ever fitted. Instead, one Newton step from the final fit leaves a patient out. With x
for their features, u for their part of the gradient, w for their weight in the Hessian H, and
V = H⁻¹, that step changes their linear predictor η to

    η - x'·V·u / (1 - h),    where h = w·x'·V·x is their leverage.

A patient with several rows leaves with all of them, so u and h are then their sums over those rows.

A site can work that out by itself if it has V. But an exact V encodes the patients, and V with its
entries rounded is useless if the features are correlated. So the sites open a square root Z of V,
in very coarse steps, and Z·Z' stands for V. That changes a leverage by only a small share of
itself, whatever the correlations. A patient changes Z by half their leverage, which is far less
than the rounding does, unless that patient nearly decides an estimate.

Z must not come from random numbers that a hash of a site's rows decides. Another site could then
guess the table of a model with few flags, and check its guess against Z.
"""

from collections.abc import Callable
from functools import partial
from math import isqrt

import numpy as np

from wardsum.circuits.algebra import divide, inverse_square_root
from wardsum.circuits.secret import Secret
from wardsum.models.data.patients import sums_by
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal, reveal_significant
from wardsum.models.questions.rounding import EXACT_BITS
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.fitting import Estimate

Shifts = Callable[[Site], Array]
"""Gives each of a site's patients their held-out η, less their final one."""

_PURPOSE = "leaving each patient out"
_DIAGONAL_BITS = 4
_LEAST_DIAGONAL = 2.0**-30
"""Below this an entry is only rounding error, which must not be magnified."""
_RIDGE = 2.0**-20
"""Added to a diagonal of ones. It bounds Z, and so the digits that are opened of it."""
_LARGEST_LEVERAGE = 3 / 4
"""A rough Z can put a leverage at 1 or more, where the step would be endless."""


def held_out_shifts(design: DesignMatrix, estimate: Estimate) -> Program[Shifts]:
    """Open Z, and return how far each patient's η moves when they are left out."""
    size = len(design.terms)  # a random intercept's variance is taken as known
    objective, scales = estimate.objective, estimate.scales[:size]
    hessian = objective.at(estimate.coefficients).hessian[:size, :size]
    hessian = (hessian * np.outer(scales, scales)).kept()
    slopes = len(scales) - (not objective.likelihood.is_stratified)
    # The errors of a row of Z add up, so a model with more terms needs a finer step. With this one
    # they add at most a fiftieth to a leverage, on average.
    step = 2.0**-EXACT_BITS if estimate.rounding.is_exact else 1 / (2 * (isqrt(slopes) + 3))
    if not slopes:
        root = np.zeros((len(scales), 1))
    elif objective.likelihood.is_stratified:
        root = yield from _open_root(hessian, step)
    else:
        root = yield from _open_centred_root(hessian, step)
    work = partial(_shifts, design, estimate.coefficients, root * scales[:, None])
    return partial(Site.once, work=work)


def _open_root(hessian: Secret, step: float) -> Program[Array]:
    """Return Z. It is rounded to `step` in the units in which the diagonal of H is 1."""
    size = len(hessian)
    units = yield from _open_units(hessian.diagonal())
    correlations = hessian * np.outer(units, units) + _RIDGE * np.eye(size)
    # No eigenvalue is above the trace, which is `size` but for the rounding of the units.
    most = 2 * size
    root = inverse_square_root(correlations / most, _RIDGE / most) / np.sqrt(most)
    (opened,) = yield from reveal(_PURPOSE, Figure(root, step))
    return np.asarray(opened * units[:, None])


def _open_centred_root(hessian: Secret, step: float) -> Program[Array]:
    """Return Z for the slopes alone, under a first row that centres the features.

    Leaving out an event lowers the intercept, and so that patient's own score. That says nothing of
    the features, but would lower the AUC. So the intercept's row makes x'·Z zero at the weighted
    mean of the features, which the first row of H holds.
    """
    means = divide(hessian[0, 1:], hessian[0, 0]).kept()
    about_the_means = (hessian[1:, 1:] - hessian[1:, :1] * means[None, :]).kept()
    root = yield from _open_root(about_the_means, step)
    (unit,) = yield from _open_units(hessian[0, :1])
    # The means are rounded only after Z is applied, since Z would magnify their rounding.
    (centre,) = yield from reveal(_PURPOSE, Figure(means @ root, step * unit))
    return np.vstack([-centre, root])


def _open_units(diagonal: Secret) -> Program[Array]:
    """Return about one over the root of each entry. The standard errors tell more than this."""
    opened = yield from reveal_significant(_PURPOSE, diagonal, _DIAGONAL_BITS)
    return np.asarray(1 / np.sqrt(np.maximum(opened, _LEAST_DIAGONAL)))


def _shifts(design: DesignMatrix, coefficients: Array, root: Array, site: Site) -> Array:
    likelihood = design.likelihood
    own = design.patients(site)
    weights = likelihood.residuals(own, coefficients).weight
    features = root.T @ own.columns
    if likelihood.is_stratified and weights.any():  # the site's own level plays the intercept
        features -= (features @ weights / weights.sum())[:, None]
    gradients = likelihood.gradients(own, coefficients, root)
    leverages = weights * np.square(features).sum(axis=0)
    if (patients := design.patient_codes(site)) is not None:
        gradients, leverages = (sums_by(patients, x)[..., patients] for x in (gradients, leverages))
    leverages = np.minimum(leverages, _LARGEST_LEVERAGE)
    shifts = np.zeros(site.rows)  # a patient who adds nothing to the fit is held out already
    shifts[own.rows] = -(features * gradients).sum(axis=0) / (1 - leverages)
    return likelihood.unit * shifts
