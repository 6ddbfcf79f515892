"""The line from a model's points to the log-odds that its held-out patients really have.

It is a logistic regression on one column, fitted on shares like any other. It gives RIMARC and
naive Bayes their risks, and its slope is a calibrated model's calibration slope.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from attrs import evolve, frozen

from wardsum.circuits.secret import Secret
from wardsum.errors import Withheld
from wardsum.models.data.site import Site
from wardsum.models.fits.risk import Calibration, as_written, logit
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.binomial import Logit
from wardsum.models.regression.fitting import fit
from wardsum.models.regression.likelihood import Patients
from wardsum.models.regression.objective import Objective
from wardsum.models.regression.wording import not_converged
from wardsum.models.validation.scores import Scores

_LOG_ODDS_UNIT = 128
"""Brings naive Bayes's largest log-odds within the bounds of the sums."""
_LARGEST_LOG_ODDS = 64
_LARGEST_ERROR = 2**10
"""In the slope's natural scale. Past it, the points are all alike."""


@frozen
class CalibrationLine:
    """log-odds = intercept + slope · points."""

    intercept: float
    slope: float
    slope_error: float | None = None
    """None unless it was asked for, or if the points are all alike or tell the classes apart."""

    def calibration(self, base_rate: float) -> Calibration:
        """The line as a model keeps it, by which more points never mean less risk."""
        if self.slope <= 0:
            return Calibration(as_written(round(logit(base_rate), 9)), as_written(0))
        return Calibration(as_written(self.intercept), as_written(self.slope))


def fit_line(
    scores: Callable[[Site], Scores],
    base_rate: float,
    rounding: Rounding,
    *,
    are_log_odds: bool,
    is_near_calibrated: bool,
    with_error: bool,
) -> Program[CalibrationLine]:
    """Return the line. If the points tell the classes apart, a ridge keeps its slope finite.

    A fit that `is_near_calibrated` starts from a slope of 1, which saves steps.
    """
    intercept = round(logit(base_rate) * 16) / 16
    centre, unit = (intercept, _LOG_ODDS_UNIT) if are_log_odds else (0, 1)

    def own_patients(site: Site) -> Patients:
        column = (scores(site).points - centre) / unit
        columns = np.vstack([np.ones(len(column)), column])
        return Patients(columns, scores(site).is_positive.astype(float))

    objective = Objective(Logit(), partial(Site.once, work=own_patients))
    start = [intercept, unit * is_near_calibrated]
    estimate = yield from fit(objective, start, rounding)
    error = None
    if not estimate.has_converged:
        slope_unit = estimate.progress.sizes.units[1]
        ridge = Secret.of(np.diag([0, 1 / (slope_unit * slope_unit)]))
        estimate = yield from fit(evolve(objective, penalty=ridge), start, rounding)
        if not estimate.has_converged:
            raise Withheld(not_converged("the calibration line"))
    elif with_error:
        (found,) = yield from estimate.covariance().errors(np.array([[0.0, 1.0]]))
        error = float(found) / unit if found < _LARGEST_ERROR * estimate.scales[1] else None
    slope = float(estimate.coefficients[1]) / unit
    return CalibrationLine(float(estimate.coefficients[0]) - slope * centre, slope, error)


def fit_intercept(
    scores: Callable[[Site], Scores], calibration: Calibration, rounding: Rounding
) -> Program[tuple[float, float] | None]:
    """Return the calibration intercept, which is fitted with the log-odds as an offset, and its
    standard error."""

    def own_patients(site: Site) -> Patients:
        own = scores(site)
        log_odds = float(calibration.intercept) + float(calibration.slope) * own.points
        offsets = log_odds.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)
        return Patients(np.ones((1, len(offsets))), own.is_positive.astype(float), offsets)

    objective = Objective(Logit(), partial(Site.once, work=own_patients))
    estimate = yield from fit(objective, [0], rounding)
    if not estimate.has_converged:
        return None
    (error,) = yield from estimate.covariance().errors(np.ones((1, 1)))
    return float(estimate.coefficients[0]), float(error)
