"""Each patient's score by a fit that never saw them, with no refit.

Two fits that differ by a few patients give those patients' records away, however they are rounded.
So no fold is ever fitted. Instead, one Newton step from the final fit leaves a patient out. With x
for their features, u for their part of the gradient, w for their weight in the Hessian H, and
V = H⁻¹, that step changes their linear predictor η to

    η - x'·V·u / (1 - h),    where h = w·x'·V·x is their leverage.

A patient with several rows leaves with all of them, so u and h are then their sums over those rows.

A site can work that out by itself if it has V. So the sites open a rough square root Z of V, as
`roots` describes, and Z·Z' stands for V.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from wardsum.circuits.algebra import divide
from wardsum.circuits.secret import Secret
from wardsum.models.data.patients import sums_by
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.fitting import Estimate
from wardsum.models.regression.roots import open_root, open_units, root_step

Shifts = Callable[[Site], Array]
"""Gives each of a site's patients their held-out η, less their final one."""

_PURPOSE = "leaving each patient out"
_LARGEST_LEVERAGE = 3 / 4
"""A rough Z can put a leverage at 1 or more, where the step would be endless."""


def held_out_shifts(design: DesignMatrix, estimate: Estimate) -> Program[Shifts]:
    """Open Z, and return how far each patient's η moves when they are left out."""
    size = len(design.terms)  # a random intercept's variance is taken as known
    objective, scales = estimate.objective, estimate.scales[:size]
    hessian = objective.at(estimate.coefficients).hessian[:size, :size]
    hessian = (hessian * np.outer(scales, scales)).kept()
    slopes = len(scales) - (not objective.likelihood.is_stratified)
    step = root_step(slopes, estimate.rounding)
    if not slopes:
        root = np.zeros((len(scales), 1))
    elif objective.likelihood.is_stratified:
        root = yield from open_root(_PURPOSE, hessian, step)
    else:
        root = yield from _open_centred_root(hessian, step)
    work = partial(_shifts, design, estimate.coefficients, root * scales[:, None])
    return partial(Site.once, work=work)


def _open_centred_root(hessian: Secret, step: float) -> Program[Array]:
    """Return Z for the slopes alone, under a first row that centres the features.

    Leaving out an event lowers the intercept, and so that patient's own score. That says nothing of
    the features, but would lower the AUC. So the intercept's row makes x'·Z zero at the weighted
    mean of the features, which the first row of H holds.
    """
    means = divide(hessian[0, 1:], hessian[0, 0]).kept()
    about_the_means = (hessian[1:, 1:] - hessian[1:, :1] * means[None, :]).kept()
    root = yield from open_root(_PURPOSE, about_the_means, step)
    (unit,) = yield from open_units(_PURPOSE, hessian[0, :1])
    # The means are rounded only after Z is applied, since Z would magnify their rounding.
    (centre,) = yield from reveal(_PURPOSE, Figure(means @ root, step * unit))
    return np.vstack([-centre, root])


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
