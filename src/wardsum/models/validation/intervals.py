"""The 95% intervals of validation's figures."""

from collections.abc import Sequence
from math import exp, sqrt

from wardsum.models.data import roc
from wardsum.models.fits.distributions import Z_95
from wardsum.models.fits.risk import expit, logit

Interval = tuple[float, float]

_TAIL = 0.025


def auc_error(groups: Sequence[roc.Group]) -> float | None:
    """DeLong's standard error of the AUC's log-odds, from groups in descending order of score.

    Within a group the order of the patients is unknown, and is taken to be random. To count them as
    tied would shrink the interval just where few events force few groups. None if there is no
    variance.
    """
    negatives, positives = roc.pool(groups)
    area = float(roc.area(groups))
    if area in (0, 1):
        return None
    of_positives = of_negatives = false_rate = true_rate = 0.0
    for negative, positive in groups:
        width, height = negative / negatives, positive / positives
        of_positives += positive * ((1 - false_rate - width / 2 - area) ** 2 + width**2 / 12)
        of_negatives += negative * ((true_rate + height / 2 - area) ** 2 + height**2 / 12)
        false_rate += width
        true_rate += height
    variance = of_positives / max(1, positives - 1) / positives
    variance += of_negatives / max(1, negatives - 1) / negatives
    return sqrt(variance) / (area * (1 - area))


def auc_interval(auc: float, error: float | None, smaller_class: float) -> Interval:
    """On the logit scale, so that it stays between 0 and 1."""
    if error is None or auc in (0, 1):
        # Bound it by the disjoint pairs, which all came out one way.
        reach = 1 - _TAIL ** (1 / smaller_class)
        return max(0.0, auc - reach), min(1.0, auc + reach)
    return expit(logit(auc) - Z_95 * error), expit(logit(auc) + Z_95 * error)


def ratio_error(positives: int, patients: int) -> float:
    """The standard error of the logarithm of observed over expected events."""
    return sqrt((1 - positives / patients) / positives)


def ratio_interval(ratio: float, error: float) -> Interval:
    return ratio * exp(-Z_95 * error), ratio * exp(Z_95 * error)


def wald_interval(estimate: float, error: float) -> Interval:
    return estimate - Z_95 * error, estimate + Z_95 * error


def wilson_interval(positives: float, patients: float) -> Interval:
    squared, rate = Z_95**2, positives / patients
    reach = sqrt(squared * (patients * rate * (1 - rate) + squared / 4))
    centre, total = positives + squared / 2, patients + squared
    return max(0.0, (centre - reach) / total), min(1.0, (centre + reach) / total)
