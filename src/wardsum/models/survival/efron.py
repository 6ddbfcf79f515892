"""Cox's partial likelihood for one site, with Efron's treatment of ties.

Let r = exp(η). Of d events at one time, the kth (from 0) is set against everyone then at risk, less
k/d of each of those d. If D is that sum of r, and m the mean of x that it weights, then

    loss = Σ (log D - η)        gradient = Σ (x - m)        matrix = Σ (Σ r·x·x'/D - m·m'),

each summed over the events. Patients stand in order of falling time, so that a risk set is a
running sum. A site's sums may be floats, since no other split of its patients need give the same.
"""

from collections.abc import Sequence
from math import ldexp

import numpy as np
from attrs import frozen

from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.regression.likelihood import Likelihood, Mask, Patients, Sample
from wardsum.models.regression.sums import FRACTION_BITS, batches
from wardsum.models.survival.product_limit import log_baseline
from wardsum.models.survival.timeline import Timeline, follow_up

_WIDEST_GAP = 50
"""In η. Beside a patient who is this far above them, the others count for nothing."""
_LOWEST_ETA = -600
_LARGEST_LOSS = 2.0**32


@frozen(kw_only=True, repr=False, eq=False)
class Efron(Likelihood):
    """The likelihood of Cox regression. A patient's outcomes are a time, and 1 for an event."""

    ratio = "hazard_ratio"

    is_stratified: bool = True
    timeline: Timeline
    sizes: Sequence[int]
    """The study's censored patients, and its events."""

    def patients(self, site: Site, columns: Array) -> Patients:
        return Patients(columns, np.vstack(follow_up(site)))

    def compared(self, outcomes: Array) -> Mask:
        times, events = outcomes
        at_first_event = times >= times[events > 0].min(initial=np.inf)
        return np.asarray(at_first_event & (at_first_event.sum() > 1))

    def fitted(self, patients: Patients) -> Patients:
        rows = np.flatnonzero(self.compared(patients.outcomes))
        rows = rows[np.argsort(-patients.outcomes[0, rows], kind="stable")]
        columns = patients.columns[1:].take(rows, axis=1)
        columns -= columns.sum(axis=1, keepdims=True) / max(1, len(rows))
        return Patients(columns, patients.outcomes[:, rows])

    def sums(self, patients: Patients, coefficients: Array) -> list[int]:
        risk_sets = RiskSets(patients, coefficients)
        return as_integers([risk_sets.loss], *risk_sets.derivatives(1))

    def score_products(self, patients: Patients, coefficients: Array) -> list[int]:
        residuals = RiskSets(patients, coefficients).score_residuals()
        return as_integers(_cross_products(residuals, np.ones(len(patients))))

    def pooled_intercept(self, everyone: Sample, min_cell: int) -> Program[float]:
        return log_baseline(
            lambda site: everyone(site).offsets, self.timeline, self.sizes, min_cell
        )


class RiskSets:
    """One site's events, each with its risk set, at some coefficients."""

    def __init__(self, patients: Patients, coefficients: Array) -> None:
        times, is_event = patients.outcomes
        self._columns = patients.columns
        self._events = np.flatnonzero(is_event)
        self.times = times[self._events]
        """Those of the events."""
        self._last_at_risk = np.searchsorted(-times, -self.times, "right") - 1
        self._first_survived = np.searchsorted(-self.times, -times, "left")
        """For each patient, the first of the events at or before their own time."""
        _, firsts, self._tie, sizes = np.unique(
            -self.times, return_index=True, return_inverse=True, return_counts=True
        )
        self._tie_sizes = sizes[self._tie]
        self._fractions = (np.arange(len(self._events)) - firsts[self._tie]) / self._tie_sizes

        eta = _within_range(coefficients @ self._columns)
        self._risks = np.exp(np.maximum(eta, _LOWEST_ETA))
        self._totals = self._over_risk_sets(self._risks)
        self.loss = min(float((np.log(self._totals) - eta[self._events]).sum()), _LARGEST_LOSS)
        self._means = np.empty((len(coefficients), len(self._events)))
        for mean, column in zip(self._means, self._columns, strict=True):
            mean[:] = self._over_risk_sets(self._risks * column) / self._totals

    def derivatives(self, weights: Array | float) -> tuple[Array, Array]:
        """The gradient and the matrix's upper triangle, with a weight for each event."""
        weights = np.broadcast_to(weights, len(self._events))
        expected = self._shared_out(weights)
        residuals = -expected
        residuals[self._events] += weights
        matrix = _cross_products(self._columns, expected) - _cross_products(self._means, weights)
        return self._columns @ residuals, matrix

    def score_residuals(self) -> Array:
        """Each patient's part of the gradient, as a column."""
        residuals = self._columns * -self._shared_out(np.ones(len(self._events)))
        for own, column, mean in zip(residuals, self._columns, self._means, strict=True):
            own += self._shared_out(mean)
            own[self._events] += column[self._events] - self._over_ties(mean) / self._tie_sizes
        return residuals

    def _over_ties(self, of_events: Array) -> Array:
        return np.asarray(np.bincount(self._tie, of_events)[self._tie])

    def _over_risk_sets(self, of_patients: Array) -> Array:
        """For each event, the sum of some values over its risk set."""
        tied = self._over_ties(of_patients[self._events])
        return np.asarray(of_patients.cumsum()[self._last_at_risk] - self._fractions * tied)

    def _shared_out(self, of_events: Array) -> Array:
        """What each patient gets, if each event's value is shared over its risk set by risk."""
        rates = of_events / self._totals
        sums = np.append(rates[::-1].cumsum()[::-1], 0)[self._first_survived]
        sums[self._events] -= self._over_ties(self._fractions * rates)
        return np.asarray(self._risks * sums)


def as_integers(*parts: Array | Sequence[float]) -> list[int]:
    """Some vectors in a row, as sums are shared."""
    return [round(ldexp(each, FRACTION_BITS)) for each in np.concatenate(parts)]


def _within_range(eta: Array) -> Array:
    """η below 0, with its widest gaps narrowed. One extreme value would else make the other
    patients' risks vanish, even in the risk sets that it is not in."""
    gaps = np.diff(np.maximum.accumulate(eta), prepend=eta[:1])
    eta = eta - np.maximum(gaps - _WIDEST_GAP, 0).cumsum()
    return np.asarray(eta - eta.max(initial=-np.inf))


def _cross_products(columns: Array, weights: Array) -> Array:
    """The upper triangle of Σ w·x·x'."""
    matrix = np.zeros((len(columns), len(columns)))
    for batch in batches(len(weights)):
        matrix += (columns[:, batch] * weights[batch]) @ columns[:, batch].T
    return matrix[np.triu_indices(len(columns))]
