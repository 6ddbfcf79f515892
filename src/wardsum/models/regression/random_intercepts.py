"""What every model with a random intercept shares.

Each group of rows, such as a site or a patient, has an effect u that is added to its rows' η. The
effects are normal, with a mean of 0 and a variance θ. A group lies within one site, so the site can
integrate u out by itself. The likelihood is then a sum over the groups, and Newton's method fits it
like any other, with one more parameter for θ. No group's own effect leaves its site.

That parameter is φ = log(1 + θ·W), where W is the information that a typical group has about its
own effect. For equal groups of a normal outcome, the loss is convex in φ, and for others it nearly
is. It is not convex in θ or in √θ. A variance of 0 is φ = 0, where `objective` holds the fit if
the groups differ by no more than chance.
"""

from abc import abstractmethod
from collections.abc import Iterator
from math import exp, inf, log1p, sqrt
from statistics import NormalDist
from typing import ClassVar, NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.models.data.clusters import cluster_codes
from wardsum.models.data.recipe import Clusters
from wardsum.models.data.site import Site
from wardsum.models.fits.coefficients import RandomIntercept
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.glm import Glm
from wardsum.models.regression.likelihood import (
    Extra,
    Likelihood,
    Mask,
    Patients,
    PatientsOf,
    Residuals,
)

OVERSHOT = 2.0**38
"""The loss that a site reports if a step has gone too far for its sums to be worked out."""

_STARTING_VARIANCE = 1 / 4
_ROWS_AT_A_TIME = 2**12
_MEDIAN_GAP = sqrt(2) * NormalDist().inv_cdf(0.75)
"""The median distance between two groups' effects, in their standard deviations."""


class Grouped:
    """Some rows, with those of each group standing together."""

    def __init__(self, patients: Patients) -> None:
        self.columns, self.offsets = patients.columns, patients.offsets
        self.outcomes, codes = patients.outcomes
        is_first = np.diff(codes, prepend=-1) != 0
        self.starts = np.flatnonzero(is_first)
        self.group: NDArray[np.intp] = is_first.cumsum() - 1
        """Each row's group."""
        self.sizes = np.diff(self.starts, append=len(codes))

    @classmethod
    def in_batches(cls, patients: Patients) -> Iterator["Grouped"]:
        """A few thousand rows at a time, but no group is divided."""
        starts = cls(patients).starts
        firsts = starts[np.diff(starts // _ROWS_AT_A_TIME, prepend=-1) != 0]
        for first, end in zip(firsts, [*firsts[1:], len(patients)], strict=False):
            yield cls(patients[first:end])

    def totals(self, values: Array) -> Array:
        """Each group's sum of its rows' values. The rows lie along the last axis."""
        return np.add.reduceat(values, self.starts, axis=-1)


class Posterior(NamedTuple):
    """What some groups' own rows say of their effects."""

    variance: float
    """θ."""
    residuals: Residuals
    """Each row's, on average over its group's effect."""
    means: Array
    modes: Array
    errors: Array
    """Each group's effect: its mean, its likeliest value, and the uncertainty of that."""


@frozen(kw_only=True, repr=False, eq=False)
class RandomIntercepts(Likelihood):
    """A `base` likelihood whose groups each have a random intercept. A row's outcomes are its own
    and then its group's code."""

    ends_in_a_variance = True
    largest_variance: ClassVar[float] = inf

    base: Glm
    groups: Clusters
    information: float
    """W, as a power of two."""

    @property
    def extras(self) -> tuple[Extra, ...]:
        start = log1p(_STARTING_VARIANCE * self.information)
        most = log1p(self.largest_variance * self.information)
        return (Extra("the spread of the random intercept", start, limits=(-inf, most)),)

    @abstractmethod
    def posterior(self, rows: Grouped, coefficients: Array) -> Posterior: ...

    @abstractmethod
    def variances(self, coefficients: Array) -> tuple[float, float | None]:
        """Return θ, and a row's own variance on the same scale if the likelihood has one."""

    def patients(self, site: Site, columns: Array) -> Patients:
        own = self.base.patients(site, columns)
        outcomes = np.vstack([own.outcomes, cluster_codes(site, self.groups)])
        return Patients(columns, outcomes, own.offsets)

    def prepared(self, patients: Patients) -> Patients:
        return patients[np.argsort(patients.outcomes[1], kind="stable")]

    def residuals(self, patients: Patients, coefficients: Array) -> Residuals:
        found = [self.posterior(x, coefficients).residuals for x in Grouped.in_batches(patients)]
        return Residuals(*np.hstack([np.zeros((2, 0)), *found]))

    def gradients(self, patients: Patients, coefficients: Array, directions: Array) -> Array:
        """A group's gradient is shared out among its rows, so that one row's part is about what the
        group would lose without it. The variances have no part."""
        found = [np.zeros((directions.shape[1], 0))]
        for rows in Grouped.in_batches(patients):
            posterior = self.posterior(rows, coefficients)
            centred, pulls = partly_centred(rows, posterior)
            of_the_effects = (pulls * posterior.means / rows.sizes)[:, rows.group]
            found.append(directions.T @ (centred * posterior.residuals.score + of_the_effects))
        return np.hstack(found)

    def held_in_errors(self, *, is_robust: bool) -> int:
        return len(self.extras) if is_robust else 0

    def informative(self, outcomes: Array) -> Mask:
        return np.ones(outcomes.shape[-1], dtype=bool)

    def pooled_intercept(
        self, everyone: PatientsOf, extras: Array, rounding: Rounding
    ) -> Program[float | None]:
        raise AssertionError("a fit with random intercepts is never stratified")

    def own_effect(self, patients: Patients, coefficients: Array) -> tuple[float, float]:
        """The shrunken effect of a site that is one group, and its standard error."""
        posterior = self.posterior(Grouped(patients), coefficients)
        unit = self.unit if self.variances(coefficients)[0] else 0
        return unit * float(posterior.modes[0]), unit * float(posterior.errors[0])

    def described(self, coefficients: Array, groups: int, *, is_exact: bool) -> RandomIntercept:
        """The fitted spread, as a paper reports it."""

        def written(figure: float) -> float:
            """Its further digits would be those of the rounding."""
            return figure if is_exact else float(f"{figure:.4g}")

        between, within = self.variances(coefficients)
        median_ratio = written(exp(min(_MEDIAN_GAP * sqrt(between), 700)))
        has_residuals = self.base.estimates_variance and within is not None
        return RandomIntercept(
            column=self.groups.column,
            groups=groups,
            sd=written(self.unit * sqrt(between)),
            icc=None if within is None else written(between / (between + within)),
            residual_sd=written(self.unit * sqrt(within or 0)) if has_residuals else None,
            median_odds_ratio=median_ratio if self.base.ratio == "odds_ratio" else None,
            median_rate_ratio=median_ratio if self.base.ratio == "rate_ratio" else None,
        )


def partly_centred(rows: Grouped, posterior: Posterior) -> tuple[Array, Array]:
    """Return the columns less θ·q, and each group's q = Σ w·x / (1 + θ·Σ w).

    If a coefficient changes, a group's effect takes up θ·q of that: nearly the mean of its column
    in a large group, and little in a small one. To take that out first changes no derivative of the
    likelihood. But a large group's would otherwise be tiny differences of huge numbers.
    """
    weights = posterior.residuals.weight
    pulls = rows.totals(rows.columns * weights) / (1 + posterior.variance * rows.totals(weights))
    return rows.columns - posterior.variance * pulls[:, rows.group], pulls
