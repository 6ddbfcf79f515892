"""How the residual variance of a linear imputation model differs between patients.

The outcome tells more of some patients' values than of others': those in whom the feature's effect
is stronger, whose count is larger, or who were followed for longer. One variance for everyone would
add too much noise to their imputed values, and so weaken the feature's estimated effect.

So the squared residuals have a regression of their own, on the model's `spread_predictors`. It
gives each patient's variance as a multiple of the usual one.
"""

import numpy as np

from wardsum.circuits.algebra import short_solve
from wardsum.circuits.secret import Secret
from wardsum.models.questions.kinds import Array

_LARGEST_SQUARE = 9
"""In variances. With this cap, no one patient's residual can show in the slopes."""
_PRIOR_PATIENTS = 16
"""The prior that the variance is constant weighs as much as so many patients."""
_RATIOS = (1 / 16, 4)


def constant_spread(predictors: int) -> Array:
    """The coefficients by which every patient has the usual variance."""
    return np.asarray(np.eye(predictors)[0])


def spread_sums(columns: Array, residuals: Array, variance: float) -> Array:
    """Z'·Z, and beside it Z'·u, where u is each squared residual in units of the usual variance."""
    squares = np.minimum(np.square(residuals) / variance, _LARGEST_SQUARE)
    return np.asarray(columns @ np.vstack([columns, squares]).T)


def fitted_spread(sums: Secret, scales: Array, over_patients: Secret, patients: float) -> Secret:
    """The hidden coefficients, from all the sites' `spread_sums`. Their predictions average 1."""
    constant = constant_spread(len(scales))
    prior = np.diag(1 - constant) * (_PRIOR_PATIENTS / patients)
    solved, _ = short_solve(sums[:, :-1] * np.outer(scales, scales) + prior, sums[:, -1] * scales)
    return solved * scales + (1 - sums[0, -1] * over_patients) * constant


def deviation_ratios(coefficients: Array, columns: Array) -> Array:
    """Each patient's standard deviation, as a multiple of the usual one."""
    return np.asarray(np.sqrt(np.tensordot(coefficients, columns, 1).clip(*_RATIOS)))
