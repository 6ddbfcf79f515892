"""Risks, log-odds, and the line that turns a model's points into a calibrated risk."""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from math import exp, expm1, log, log1p
from typing import NamedTuple

import numpy as np
from attrs import frozen

from wardsum.models.questions.kinds import Array

_DIGITS = 12
_LOW_RISKS = (
    *(0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.003, 0.005, 0.007, 0.01, 0.015, 0.02, 0.025, 0.03),
    *(0.04, 0.05, 0.06, 0.07, 0.08, 0.09, 0.1, 0.12, 0.14, 0.16, 0.18, 0.2, 0.225, 0.25, 0.275),
    *(0.3, 0.35, 0.4, 0.45),
)
"""Round risks, so that thresholds are round. They crowd where a rare outcome's risks lie."""


def expit(log_odds: float) -> float:
    return 1 / (1 + exp(-log_odds)) if log_odds > -700 else 0.0


def expits(log_odds: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(np.minimum(-log_odds, 700))))


def logit(risk: float) -> float:
    return log(risk / (1 - risk))


class Link(NamedTuple):
    """From a sum over a patient's features to their risk, and back."""

    risk: Callable[[float], float]
    total: Callable[[float], float]


LINKS = {
    "log_odds": Link(expit, logit),
    "log_hazard": Link(lambda eta: -expm1(-exp(min(eta, 700))), lambda risk: log(-log1p(-risk))),
}
"""By the name of the sum."""

_LOW_EDGES = list(map(logit, _LOW_RISKS))
LOG_ODDS_GRID = (*_LOW_EDGES, 0.0, *(-edge for edge in reversed(_LOW_EDGES)))


def as_written(estimate: float) -> Fraction:
    """An estimate as `model.json` keeps it. Its last digits would be rounding error."""
    return Fraction(f"{estimate:.{_DIGITS}g}")


@frozen
class Calibration:
    """risk = expit(intercept + slope · points)."""

    intercept: Fraction = Fraction(0)
    slope: Fraction = Fraction(1)

    def risk(self, points: float) -> float:
        intercept, slope = self._line
        return expit(intercept + slope * points)

    def risks(self, points: Array) -> Array:
        intercept, slope = self._line
        return expits(intercept + slope * points)

    @cached_property
    def _line(self) -> tuple[float, float]:
        return float(self.intercept), float(self.slope)
