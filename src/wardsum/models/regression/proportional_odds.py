"""The likelihood of ordinal regression, with proportional odds.

Between K ordered classes lie K - 1 cuts. A patient lies above cut j with the chance expit(η - cⱼ).
The first cut is at 0, and each further one lies a *gap* above the one before. The gaps are extra
parameters. With F for expit, the chance of the class y is

    F(η - cᵧ₋₁) - F(η - cᵧ)  =  F(η - cᵧ₋₁) · (1 - F(η - cᵧ)) · (1 - exp(-gap of y)).

So a patient counts as two rows of a logistic regression, one above the cut below their class and
one below the cut above it, and adds a third term that depends on the gap alone.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import frexp, ldexp
from operator import add

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.arrays import groups_of
from wardsum.models.data.site import Site
from wardsum.models.fits.risk import logit
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.binomial import Logit
from wardsum.models.regression.glm import Derivatives, exact_sums
from wardsum.models.regression.likelihood import (
    Extra,
    Likelihood,
    Mask,
    Patients,
    PatientsOf,
    Residuals,
)
from wardsum.models.regression.sums import linear_predictor

_SHUT = 2.0**25
"""A huge loss, which rejects any step that closes a gap."""


@frozen(kw_only=True, repr=False, eq=False)
class ProportionalOdds(Likelihood):
    """A patient's outcome is the position of their class."""

    ratio = "odds_ratio"

    starting_gaps: Sequence[float]
    trends: Sequence[int] = ()
    """For the test of proportional odds: the columns whose coefficients may change steadily from
    each cut to the next. Each such change is one more parameter, after the gaps."""

    @classmethod
    def of(cls, sizes: Sequence[int], *, is_stratified: bool) -> "ProportionalOdds":
        """It starts from the cuts that fit the classes' sizes."""
        log_odds = [logit(sum(sizes[cut:]) / sum(sizes)) for cut in range(1, len(sizes))]
        return cls(
            is_stratified=is_stratified,
            classes=len(sizes),
            needed={False: "below a cut between the classes", True: "above a cut"},
            start=log_odds[0],
            starting_gaps=[lower - upper for lower, upper in pairwise(log_odds)],
        )

    @property
    def extras(self) -> tuple[Extra, ...]:
        gaps = (Extra("a cut between two classes", frexp(x)[0]) for x in self.starting_gaps)
        return (*gaps, *(Extra("a trend across the cuts", 0) for _ in self.trends))

    @property
    def _gap_units(self) -> Array:
        """Each gap is measured in a power of two near its size, so that no grid can close it."""
        return np.array([ldexp(1, frexp(each)[1]) for each in self.starting_gaps])

    def cuts(self, extras: Array) -> Array:
        """Where the cuts lie, given the fitted gaps."""
        return np.append(0, np.cumsum(extras * self._gap_units))

    def patients(self, site: Site, columns: Array) -> Patients:
        return Patients(columns, groups_of(site).astype(float))

    def informative(self, outcomes: Array) -> Mask:
        """A site's own intercept is infinite only if all its patients are in one end class."""
        is_finite = (outcomes > 0).any() and (outcomes < self.classes - 1).any()
        return np.full(len(outcomes), is_finite)

    def sums(self, patients: Patients, coefficients: Array) -> list[int]:
        at_the_cuts = self._logit.sums(self._at_the_cuts(patients), coefficients)
        between = self._between_two_cuts(patients)
        gaps = linear_predictor(between.columns, coefficients)
        return list(map(add, at_the_cuts, exact_sums(_of_a_gap, between, gaps)))

    def residuals(self, patients: Patients, coefficients: Array) -> Residuals:
        rows = self._at_the_cuts(patients)
        both = self._logit.residuals(rows, coefficients)
        return Residuals(
            *(np.bincount(rows.rows, each, len(patients)).astype(float) for each in both)
        )

    def gradients(self, patients: Patients, coefficients: Array, directions: Array) -> Array:
        found = np.zeros((len(patients), directions.shape[1]))
        rows = self._at_the_cuts(patients)
        np.add.at(found, rows.rows, self._logit.gradients(rows, coefficients, directions).T)
        between = self._between_two_cuts(patients)
        gaps = coefficients @ between.columns
        scores = _of_a_gap(gaps, between.outcomes).times(between.weights).score
        found[between.rows] += (between.columns * scores).T @ directions
        return found.T

    def pooled_intercept(
        self, everyone: PatientsOf, extras: Array, rounding: Rounding
    ) -> Program[float | None]:
        """With the gaps known, only the two logistic rows depend on it."""

        def with_known_gaps(site: Site) -> Patients:
            rows = self._at_the_cuts(everyone(site))
            offsets = rows.offsets + linear_predictor(rows.columns[1:], extras)
            return Patients(rows.columns[:1], rows.outcomes, offsets, weights=rows.weights)

        logistic = evolve(self._logit, start=self.start)
        return logistic.pooled_intercept(with_known_gaps, extras[:0], rounding)

    @property
    def _logit(self) -> Logit:
        return Logit(is_stratified=self.is_stratified)

    def _columns_at(self, columns: Array, cuts: Array) -> Array:
        """Each row's column for every parameter, at one cut for each row."""
        passed = np.arange(1, self.classes - 1)[:, None] <= cuts
        from_the_middle = cuts - (self.classes - 2) / 2
        trends = columns[list(self.trends)] * from_the_middle
        return np.vstack([columns, -self._gap_units[:, None] * passed, trends])

    def _at_the_cuts(self, patients: Patients) -> Patients:
        """The logistic rows. Their `rows` are the positions of their patients among these."""
        above = np.flatnonzero(patients.outcomes > 0)
        below = np.flatnonzero(patients.outcomes < self.classes - 1)
        rows = np.append(above, below)
        is_above = np.repeat([1.0, 0.0], [len(above), len(below)])
        columns = self._columns_at(patients.columns[:, rows], patients.outcomes[rows] - is_above)
        return Patients(columns, is_above, patients.offsets[rows], rows, patients.weights_of(rows))

    def _between_two_cuts(self, patients: Patients) -> Patients:
        """The patients of the inner classes, with the columns that give their class's gap."""
        rows = np.flatnonzero((patients.outcomes > 0) & (patients.outcomes < self.classes - 1))
        columns, classes = patients.columns[:, rows], patients.outcomes[rows]
        gaps = self._columns_at(columns, classes - 1) - self._columns_at(columns, classes)
        return Patients(gaps, classes, rows=rows, weights=patients.weights_of(rows))


def _of_a_gap(gaps: Array, classes: Array) -> Derivatives:
    """Of log(1 - exp(-gap)). A gap that is not above 0 gives its class no chance."""
    is_open = gaps > 0
    chances = -np.expm1(-np.where(is_open, gaps, 1))
    scores = (1 - chances) / chances
    return Derivatives(np.where(is_open, -np.log(chances), _SHUT), scores, scores / chances)
