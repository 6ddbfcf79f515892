"""The tails of the χ², t and F distributions, for whole degrees of freedom.

They follow Abramowitz and Stegun: 26.4.4 and 26.4.5 for χ², and 26.7.1 with 26.5.8 for t.
"""

from functools import cache
from math import erfc, exp, fsum, lgamma, log, log1p, sqrt
from statistics import NormalDist

Z_95 = NormalDist().inv_cdf(0.975)

_MOST_TERMS = 500


def chi_squared_tail(statistic: float, degrees_of_freedom: int) -> float:
    """The chance of a χ² above `statistic`."""
    if statistic <= 0:
        return 1.0
    half = statistic / 2
    powers = (degrees_of_freedom / 2 - step for step in range(1, degrees_of_freedom // 2 + 1))
    terms = (exp(power * log(half) - half - lgamma(power + 1)) for power in powers)
    return min(1.0, fsum(terms) + (erfc(sqrt(half)) if degrees_of_freedom % 2 else 0))


def two_sided_p(ratio: float, degrees_of_freedom: int | None) -> float:
    """The chance of a larger estimate over its error: by Student's t or, for None, the normal."""
    if degrees_of_freedom is None or not ratio:
        return erfc(abs(ratio) / sqrt(2))
    return f_tail(ratio * ratio, 1, degrees_of_freedom)


def f_tail(statistic: float, numerator: int, denominator: int) -> float:
    """The chance of an F above `statistic`, with these two degrees of freedom."""
    if statistic <= 0:
        return 1.0
    odds = statistic * numerator / denominator
    if odds > (numerator + 2) / (denominator + 2):
        return _incomplete_beta(denominator / 2, numerator / 2, 1 / odds)
    return 1 - _incomplete_beta(numerator / 2, denominator / 2, odds)


@cache
def reach_95(degrees_of_freedom: int | None) -> float:
    """How many standard errors a 95% interval has on either side."""
    if degrees_of_freedom is None:
        return Z_95
    low = Z_95
    high = 13.0
    while low < (middle := (low + high) / 2) < high:
        low, high = (
            (middle, high) if two_sided_p(middle, degrees_of_freedom) > 0.05 else (low, middle)
        )
    return high


def _incomplete_beta(a: float, b: float, odds: float) -> float:
    """I(a, b) at x = odds/(1 + odds), by a continued fraction that suits an x below the mean."""
    x = odds / (1 + odds)
    tail = 1.0
    for m in reversed(range(_MOST_TERMS)):
        tail = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / tail
        if m:
            tail = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / tail
    log_beta = lgamma(a) + lgamma(b) - lgamma(a + b)
    return exp(-a * log1p(1 / odds) - b * log1p(odds) - log_beta) / (a * tail)
