"""Cox's partial likelihood for one site, with Efron's treatment of ties.

Let r = exp(η). Of d events at one time, the kth (from 0) is set against everyone then at risk, less
k/d of each of those d. If D is that sum of r, and m the mean of x that it weights, then

    loss = Σ (log D - η)        gradient = Σ (x - m)        Hessian = Σ (Σ r·x·x'/D - m·m'),

each summed over the events. Patients stand in order of falling time, with a time's events last, so
that a risk set is a running sum. A site's sums may be floats, since no other split of its patients
need give the same.
"""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.likelihood import Likelihood, Mask, Patients, PatientsOf, Residuals
from wardsum.models.regression.sums import as_integers, batches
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
    corrects_for_few_clusters = False  # as in R's coxph

    is_stratified: bool = True
    timeline: Timeline
    sizes: Sequence[int]
    """The study's censored patients, and its events."""

    def patients(self, site: Site, columns: Array) -> Patients:
        return Patients(columns, np.vstack(follow_up(site)))

    def informative(self, outcomes: Array) -> Mask:
        times, events = outcomes
        at_first_event = times >= times[events > 0].min(initial=np.inf)
        return np.asarray(at_first_event & (at_first_event.sum() > 1))

    def prepared(self, patients: Patients) -> Patients:
        rows = np.flatnonzero(self.informative(patients.outcomes))
        times, events = patients.outcomes[:, rows]
        rows = rows[np.lexsort([events, -times])]
        columns = patients.columns[1:].take(rows, axis=1)
        columns -= columns.sum(axis=1, keepdims=True) / max(1, len(rows))
        return Patients(columns, patients.outcomes[:, rows], rows=patients.rows[rows])

    def sums(self, patients: Patients, coefficients: Array) -> list[int]:
        risk_sets = RiskSets(patients, coefficients)
        return as_integers([risk_sets.loss], *risk_sets.derivatives(np.ones(len(risk_sets.times))))

    def residuals(self, patients: Patients, coefficients: Array) -> Residuals:
        """Martingale residuals: each patient's event, less the events that they were due."""
        due = RiskSets(patients, coefficients).expected_events()
        return Residuals(patients.outcomes[1] - due, due)

    def gradients(self, patients: Patients, coefficients: Array, directions: Array) -> Array:
        return np.asarray(directions.T @ RiskSets(patients, coefficients).score_residuals())

    def pooled_intercept(
        self, everyone: PatientsOf, extras: Array, rounding: Rounding
    ) -> Program[float]:
        return log_baseline(
            lambda site: everyone(site).offsets, self.timeline, self.sizes, rounding
        )


class RiskSets:
    """One site's times of events, each with its risk set, at some coefficients.

    At one time, m = M + φ·Δ. Here M is the mean over the whole risk set, Δ is M less the mean over
    the tied events, and φ = (k/d)·Σr/D over those. So the columns are summed once for each time.
    """

    def __init__(self, patients: Patients, coefficients: Array) -> None:
        times, is_event = patients.outcomes
        self._columns = patients.columns
        self._events = np.flatnonzero(is_event)
        is_first = np.diff(times[self._events], prepend=np.inf) != 0
        firsts = np.flatnonzero(is_first)
        self.times = times[self._events[firsts]]
        """Those of the events, falling."""
        self._tie = is_first.cumsum() - 1
        self._sizes = np.diff(firsts, append=len(self._events))
        self._fractions = (np.arange(len(self._events)) - firsts[self._tie]) / self._sizes[
            self._tie
        ]
        # Each time adds two stretches of patients to the risk set: the censored, and its events.
        ends = self._events[firsts] + self._sizes
        self._starts = np.column_stack([np.append(0, ends)[:-1], ends - self._sizes]).ravel()
        self._added = np.diff(ends, prepend=0)

        eta = _within_range(coefficients @ self._columns)
        self._risks = np.exp(np.maximum(eta, _LOWEST_ETA))
        whole, tied = self._sums(self._risks)
        taken = self._fractions * tied[self._tie]
        self._totals = whole[self._tie] - taken
        self._phi = taken / self._totals
        self.loss = min(float((np.log(self._totals) - eta[self._events]).sum()), _LARGEST_LOSS)
        self._means = np.empty((len(coefficients), len(self.times)))
        self._deltas = np.empty_like(self._means)
        for mean, delta, column in zip(self._means, self._deltas, self._columns, strict=True):
            of_whole, of_tied = self._sums(self._risks * column)
            mean[:] = of_whole / whole
            delta[:] = mean - of_tied / tied

    def derivatives(self, weights: Array) -> tuple[Array, Array]:
        """The gradient and the Hessian's upper triangle, with a weight for each of `times`."""
        expected = self._shared_out(weights[self._tie]).clip(0)
        residuals = -expected
        residuals[self._events] += weights[self._tie]
        phi = self._by_time(self._phi) / self._sizes
        spread = self._by_time(np.square(self._phi - phi[self._tie]))
        is_tied = self._sizes > 1
        matrix = _cross_products(self._columns, expected)
        matrix -= _cross_products(self._means + phi * self._deltas, weights * self._sizes)
        matrix -= _cross_products(self._deltas[:, is_tied], (weights * spread)[is_tied])
        return self._columns @ residuals, matrix

    def expected_events(self) -> Array:
        """Each patient's cumulative hazard over their own follow-up."""
        return self._shared_out(np.ones(len(self._events))).clip(0)

    def score_residuals(self) -> Array:
        """Each patient's part of the gradient, as a column."""
        residuals = self._columns * -self._shared_out(np.ones(len(self._events)))
        for at, own in enumerate(residuals):
            means = self._means[at, self._tie] + self._phi * self._deltas[at, self._tie]
            own += self._shared_out(means)
            own[self._events] += self._columns[at, self._events]
            own[self._events] -= (self._by_time(means) / self._sizes)[self._tie]
        return residuals

    def _by_time(self, of_events: Array) -> Array:
        return np.asarray(np.bincount(self._tie, of_events), dtype=float)

    def _sums(self, of_patients: Array) -> tuple[Array, Array]:
        """For each time, the sum of some values over its risk set, and that over its events."""
        censored, tied = np.add.reduceat(of_patients, self._starts).reshape(-1, 2).T
        # For an empty stretch, reduceat gives the next value.
        return (np.where(self._added > self._sizes, censored, 0) + tied).cumsum(), tied

    def _shared_out(self, of_events: Array) -> Array:
        """What each patient gets, if each event's value is shared over its risk set by risk."""
        rates = of_events / self._totals
        sums = np.repeat(self._by_time(rates)[::-1].cumsum()[::-1], self._added)
        sums[self._events] -= self._by_time(self._fractions * rates)[self._tie]
        return np.asarray(self._risks * sums)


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
        scaled = columns[:, batch] * np.sqrt(weights[batch])
        matrix += scaled @ scaled.T
    return matrix[np.triu_indices(len(columns))]
