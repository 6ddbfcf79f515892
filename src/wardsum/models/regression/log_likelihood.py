"""A fit's log-likelihood, by which its reader compares it with other models."""

from math import log, pi, sqrt

from wardsum.models.questions.kinds import Figure, Program
from wardsum.models.questions.revealing import (
    as_decimal,
    reveal,
    reveal_significant,
    shared_reals,
)
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.optimum import Optimum

PURPOSE = "finding the log-likelihood"
_STEP = 0.1
_MOST_STEPS_IN_ITS_ERROR = 2**14
"""It is a sum over the patients, so it must not have many more digits than chance leaves it."""
_SQUARES_BITS = 9
_LEAST_SQUARES = 2.0**-36


def log_likelihood(
    optimum: Optimum, rows: int, rounding: Rounding, dispersion: float
) -> Program[float]:
    """Open it to one decimal, or more roughly if that would be too many digits. `dispersion` is
    about how many times the residuals' variance exceeds the model's."""
    likelihood = optimum.objective.likelihood
    if likelihood.estimates_variance:
        # Least squares: -n/2·(log(2π·σ²) + 1), where σ² is the residuals' mean square. Shares have
        # no logarithm. So the squares are opened roughly, and a series gives log(exact / rough).
        squares = (2 * optimum.loss).kept()
        rough = yield from reveal_significant("finding standard errors", squares, _SQUARES_BITS)
        rough_squares = max(float(rough), _LEAST_SQUARES)
        excess = squares / rough_squares - 1
        rest = excess - excess * excess * (1 / 2 - excess / 3)
        variance = likelihood.unit**2 * rough_squares / rows
        hidden = (rest + (log(2 * pi * variance) + 1)) * (-rows / 2)
        dispersion = 1
    else:
        constant = shared_reals(lambda site: [likelihood.constant(site)], 1)[0]
        hidden = constant - optimum.loss / likelihood.loss_scale

    step = _STEP
    while not rounding.is_exact and step * _MOST_STEPS_IN_ITS_ERROR < sqrt(rows) * dispersion:
        step *= 10
    (found,) = yield from reveal(PURPOSE, Figure(hidden, step))
    return as_decimal(found)
