"""Rubin's rules, for a fit to m imputed copies of the patients together.

The usual rules average m fits, and add their spread to the variance. No such fit may be opened
here. But with gⱼ for copy j's gradient at the common fit, one Newton step says where its own fit
would lie: dⱼ = H⁻¹·gⱼ away. So the total variance is

    T = W + (1 + 1/m)·var(d),

where W is the variance that complete data would give. All of that stays on shares. The second part,
as a share of T, is called λ. It sets the degrees of freedom of Student's t.
"""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from wardsum.circuits.secret import Secret
from wardsum.models.data.site import Site
from wardsum.models.questions.on_imputations import shared_by_copy
from wardsum.models.regression.optimum import Optimum
from wardsum.models.regression.sums import FRACTION_BITS

_AS_GOOD_AS_NORMAL = 10**5

Reweighting = Callable[[Optimum, int], Secret]
"""What each of so many copies would add to a fit's gradient, if it had weights from its own fit."""


def between_imputations(optimum: Optimum, copies: int, reweighting: Reweighting | None) -> Secret:
    """(1 + 1/m)·var(d), in the coefficients' scales."""
    gradients = gradients_by_copy(optimum, copies)
    if reweighting:
        gradients = gradients + reweighting(optimum, copies)
    moves = gradients @ optimum.inverse
    return moves.T @ moves * ((1 + 1 / copies) / (copies - 1))


def gradients_by_copy(optimum: Optimum, copies: int) -> Secret:
    """A row for each copy, with its gradient less the mean one, in the coefficients' scales."""
    size = len(optimum.scales)

    def tally(site: Site) -> list[int]:
        return optimum.objective.own_sums(site, optimum.coefficients)[1 : 1 + size]

    gradients = shared_by_copy(tally, size, copies, FRACTION_BITS) * optimum.scales
    return gradients - gradients.sum(axis=0) / copies


class MissingInformation(NamedTuple):
    """What the missing values have cost one estimate."""

    fraction: float
    """The fraction of missing information. It is λ, corrected for m being finite."""
    degrees_of_freedom: int | None
    """None stands for the normal distribution."""

    @classmethod
    def of(cls, share: float, copies: int, if_complete: int | None) -> "MissingInformation":
        """By Barnard and Rubin, from λ and the degrees of freedom that complete data would give."""
        share = min(max(share, 0), 0.99)
        reciprocal = share * share / (copies - 1)
        if if_complete is not None:
            reciprocal += (if_complete + 3) / ((if_complete + 1) * if_complete * (1 - share))
        degrees = 1 / reciprocal if reciprocal else inf
        return cls(share + (1 - share) * 2 / (degrees + 3), _whole(degrees))


def denominator_degrees(increase: float, terms: int, copies: int, most: int | None) -> int | None:
    """Those of the F of a joint test, by Li, Raghunathan and Rubin. `increase` is the mean share by
    which the missing values have raised the terms' variances."""
    total = terms * (copies - 1)
    degrees = 4 + (total - 4) * (1 + (1 - 2 / total) / increase) ** 2 if increase > 0 else inf
    return _whole(min(degrees, most or inf))


def _whole(degrees: float) -> int | None:
    return max(1, round(degrees)) if degrees < _AS_GOOD_AS_NORMAL else None
