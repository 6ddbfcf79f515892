"""The line from a model's points to the log-odds that its held-out patients really have.

It is a logistic regression on one column. It gives RIMARC and naive Bayes their risks, and its
slope is a calibrated model's calibration slope.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import sqrt

import numpy as np
from attrs import frozen

from wardsum.models.data.site import Site
from wardsum.models.fits.risk import Calibration, as_written, logit
from wardsum.models.questions.kinds import Program
from wardsum.models.regression.newton import maximise
from wardsum.models.regression.sums import Patients, coarse

Points = Callable[[Site], tuple[Sequence[float], Sequence[int]]]
"""A site's held-out points, and whether each of those patients is positive."""

_LOG_ODDS_UNIT = 128
"""Brings naive Bayes's largest log-odds within the bounds of the sums."""
_TOLERANCE = 1e-8


@frozen
class Line:
    """log-odds = intercept + slope · points."""

    intercept: float
    slope: float
    slope_error: float | None
    """None if the points are all alike, or tell the classes apart perfectly."""

    def calibration(self, base_rate: float) -> Calibration:
        """More points never mean less risk."""
        if self.slope <= 0:
            return Calibration(as_written(round(logit(base_rate), 9)), as_written(0))
        return Calibration(as_written(self.intercept), as_written(self.slope))


def fit_line(
    points: Points, base_rate: float, min_cell: int, *, are_log_odds: bool
) -> Program[Line]:
    """If the classes are perfectly apart, the line is the last that was safe to open."""
    start = round(logit(base_rate), 3)
    centre, unit = (start, _LOG_ODDS_UNIT) if are_log_odds else (0, 1)

    def patients(site: Site) -> Patients:
        values, outcomes = points(site)
        column = (np.array(values, dtype=float) - centre) / unit
        # Many precise sums over a few patients could be solved for their exact points.
        column = coarse(column, 5) if min_cell > 1 else column
        return Patients(np.vstack([np.ones(len(column)), column]), np.array(outcomes, dtype=float))

    once = partial(Site.once, work=patients)
    found = yield from maximise(once, np.array([start, 0]), min_cell, tolerance=_TOLERANCE)
    intercept, slope = map(float, found.coefficients / [1, unit])
    is_known = found.status == "converged" and not found.left_out
    error = sqrt(found.covariance[1, 1]) / unit if is_known else None
    return Line(intercept - slope * centre, slope, error)
