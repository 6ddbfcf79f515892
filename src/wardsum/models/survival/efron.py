"""Cox's partial likelihood for one site, with Efron's treatment of ties.

Let r = exp(η). Of d events at one time, the kth (from 0) is set against everyone then at risk, less
k/d of each of those d. If D is that sum of r, and m the mean of x that it weights, then

    loss = Σ (log D - η)        gradient = Σ (x - m)        Hessian = Σ (Σ r·x·x'/D - m·m'),

each summed over the events of every stratum. Fine and Gray's model is the same with other
`risk_sets`. A site's sums may be floats, since no other split of its patients need give the same.

If the patients have weights, each one's r, η and x are multiplied by their own. Each event's D and
m then count with the mean weight of the events that are tied with it, as in R's coxph.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
from attrs import astuple, frozen

from wardsum.models.data.patients import Codes
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.likelihood import (
    ByRow,
    Likelihood,
    Mask,
    Patients,
    PatientsOf,
    Residuals,
)
from wardsum.models.regression.sums import as_integers, batches
from wardsum.models.survival.baseline import Baseline
from wardsum.models.survival.episodes import Episodes, cumulative_hazards, follow_up, reaching
from wardsum.models.survival.groups import ONE_GROUP
from wardsum.models.survival.risk_sets import (
    AfterACompetingEvent,
    Nested,
    RiskSets,
    WithLateEntry,
    chance_of_follow_up,
)

_WIDEST_GAP = 50
"""In η. Beside a patient who is this far above them, the others count for nothing."""
_LOWEST_ETA = -600
_LARGEST_LOSS = 2.0**32


@frozen(kw_only=True, repr=False, eq=False)
class Efron(Likelihood):
    """The likelihood of Cox regression. A patient's outcomes are the fields of their episode, and
    then their `chance_of_follow_up`."""

    ratio = "hazard_ratio"
    corrects_for_few_clusters = False  # as in R's coxph

    is_stratified: bool = True
    is_fine_gray: bool = False
    """A patient stays at risk after a competing event. If not, that is censoring like any other."""
    baseline: Baseline

    def patients(self, site: Site, columns: Array) -> Patients:
        episodes = follow_up(site)
        chances = np.ones(site.rows)
        for rows, own in episodes.by_stratum() if self.is_fine_gray else ():
            chances[rows] = chance_of_follow_up(own, own.times)
        *fields, _ = astuple(episodes, recurse=False)  # a fit has its weights from elsewhere
        return Patients(columns, np.vstack([*fields, chances]))

    def follow_up_predictors(self, recipe: Recipe) -> Mapping[str, ByRow]:
        """Each cause's cumulative hazard H, and not the time, as White and Royston advise.

        A feature's mean falls less and less steeply as H grows, so they enter as log(1 + H).
        """

        def hazard(site: Site) -> Array:
            return np.log1p(cumulative_hazards(follow_up(site), follow_up(site).is_event))

        def competing_hazard(site: Site) -> Array:
            return np.log1p(cumulative_hazards(follow_up(site), follow_up(site).is_competing))

        competing: dict[str, ByRow] = {
            "a competing event": lambda site: follow_up(site).is_competing.astype(float),
            "the hazard of a competing event": competing_hazard,
        }
        own: dict[str, ByRow] = {
            "the cumulative hazard": hazard,
            "the cumulative hazard at an event": lambda x: hazard(x) * follow_up(x).is_event,
        }
        return own | competing if self.baseline.outcome.competing else own

    def strata(self, site: Site) -> Codes:
        return follow_up(site).strata

    def informative(self, outcomes: Array) -> Mask:
        return self.in_a_comparison(_episodes(outcomes))

    def in_a_comparison(self, episodes: Episodes) -> Mask:
        """Which episodes are in a risk set that has another one too."""
        found = np.zeros(len(episodes), dtype=bool)
        for rows, own in episodes.by_stratum():
            stays = own.is_competing & self.is_fine_gray
            ends = np.where(stays, np.inf, own.times)
            times = np.unique(own.times[own.is_event])
            times = times[reaching(times, ends) - reaching(times, own.entries[own.is_late]) > 1]
            first_after_entry = np.append(times, np.nan)[
                np.searchsorted(times, own.entries, "right")
            ]
            found[rows] = first_after_entry <= ends
        return found

    def prepared(self, patients: Patients) -> Patients:
        """They stand by stratum, and within that in the order that `risk_sets` needs."""
        episodes = _episodes(patients.outcomes)
        rows = np.flatnonzero(self.in_a_comparison(episodes))
        own = episodes[rows]
        rows = rows[np.lexsort([own.is_event, -own.times, own.strata])]
        columns = patients.columns[1:].take(rows, axis=1)
        for stratum in np.split(columns, _stratum_starts(episodes.strata[rows]), axis=1):
            stratum -= stratum.sum(axis=1, keepdims=True) / max(1, stratum.shape[1])
        outcomes, weights = patients.outcomes.take(rows, axis=1), patients.weights_of(rows)
        return Patients(columns, outcomes, rows=patients.rows[rows], weights=weights)

    def by_stratum(self, patients: Patients, coefficients: Array) -> Iterator["PartialLikelihood"]:
        """Each stratum's part, of patients who are `prepared`. There is always at least one."""
        starts = _stratum_starts(_episodes(patients.outcomes).strata).tolist()
        for start, end in zip([0, *starts], [*starts, len(patients)], strict=True):
            yield PartialLikelihood(patients[start:end], coefficients, self.is_fine_gray)

    def sums(self, patients: Patients, coefficients: Array) -> list[int]:
        parts = (
            np.concatenate([[each.loss], *each.derivatives(np.ones(len(each.times)))])
            for each in self.by_stratum(patients, coefficients)
        )
        return as_integers(sum(parts, np.zeros(1)))

    def residuals(self, patients: Patients, coefficients: Array) -> Residuals:
        """Martingale residuals: each patient's event, less the events that they were due."""
        due = np.concatenate([x.expected_events() for x in self.by_stratum(patients, coefficients)])
        weights = 1 if patients.weights is None else patients.weights
        return Residuals(_episodes(patients.outcomes).is_event * weights - due, due)

    def gradients(self, patients: Patients, coefficients: Array, directions: Array) -> Array:
        strata = self.by_stratum(patients, coefficients)
        return np.hstack([directions.T @ each.score_residuals() for each in strata])

    def pooled_intercept(
        self, everyone: PatientsOf, extras: Array, rounding: Rounding
    ) -> Program[float]:
        (found,) = yield from self.baseline.log_hazards(lambda x: everyone(x).offsets, ONE_GROUP)
        return found


class PartialLikelihood:
    """One stratum's times of events, each with its risk set, at some coefficients.

    At one time, m = M + φ·Δ. Here M is the mean over the whole risk set, Δ is M less the mean over
    the tied events, and φ = (k/d)·Σr/D over those. So the columns are summed once for each time.
    """

    def __init__(self, patients: Patients, coefficients: Array, is_fine_gray: bool) -> None:
        episodes = _episodes(patients.outcomes)
        self._columns = patients.columns
        self._events = np.flatnonzero(episodes.is_event)
        is_first = np.diff(episodes.times[self._events], prepend=np.inf) != 0
        self._firsts = np.flatnonzero(is_first)
        self.times = episodes.times[self._events[self._firsts]]
        """Those of the events, falling."""
        self._tie = is_first.cumsum() - 1
        self._sizes = np.diff(self._firsts, append=len(self._events))
        places = np.arange(len(self._events)) - self._firsts[self._tie]
        self._fractions = places / self._sizes[self._tie]

        kind = WithLateEntry if episodes.is_late.any() else Nested
        self._risk_sets: RiskSets = kind(episodes, self.times)
        if is_fine_gray:
            chances = patients.outcomes[-1]
            self._risk_sets = AfterACompetingEvent(self._risk_sets, episodes, self.times, chances)

        eta = coefficients @ self._columns
        # Nested risk sets take their patients in this order. Any others could mix them in any way.
        order = slice(None) if isinstance(self._risk_sets, Nested) else np.argsort(eta)
        eta[order] = _within_range(eta[order])
        self._risks = np.exp(np.maximum(eta, _LOWEST_ETA))
        self._event_weights = np.ones(len(self._events))
        if patients.weights is not None:
            self._risks *= patients.weights
            self._event_weights = patients.weights[self._events]
        self._tie_weights = self._by_time(self._event_weights) / self._sizes
        self._whole, self._tied = self._sums(self._risks)
        taken = self._fractions * self._tied[self._tie]
        self._totals = self._whole[self._tie] - taken
        self._phi = taken / self._totals
        losses = self._tie_weights[self._tie] * np.log(self._totals)
        losses -= self._event_weights * eta[self._events]
        self.loss = min(float(losses.sum()), _LARGEST_LOSS)

    def derivatives(self, factors: Array) -> tuple[Array, Array]:
        """The gradient and the Hessian's upper triangle, with a factor for each of `times`."""
        weights = factors * self._tie_weights
        expected = self._shared_out(weights[self._tie]).clip(0)
        residuals = -expected
        residuals[self._events] += factors[self._tie] * self._event_weights
        phi = self._by_time(self._phi) / self._sizes
        spread = self._by_time(np.square(self._phi - phi[self._tie]))
        is_tied = self._sizes > 1
        means, deltas = self._means_and_deltas
        matrix = _cross_products(self._columns, expected)
        matrix -= _cross_products(means + phi * deltas, weights * self._sizes)
        matrix -= _cross_products(deltas[:, is_tied], (weights * spread)[is_tied])
        return self._columns @ residuals, matrix

    def expected_events(self) -> Array:
        """Each patient's cumulative hazard over their own follow-up."""
        return self._shared_out(self._tie_weights[self._tie]).clip(0)

    def score_residuals(self) -> Array:
        """Each patient's part of the gradient, as a column."""
        tie_weights = self._tie_weights[self._tie]
        residuals = self._columns * -self._shared_out(tie_weights)
        for at, (own, mean, delta) in enumerate(
            zip(residuals, *self._means_and_deltas, strict=True)
        ):
            means = mean[self._tie] + self._phi * delta[self._tie]
            own += self._shared_out(means * tie_weights)
            of_ties = (self._by_time(means) / self._sizes)[self._tie]
            own[self._events] += self._event_weights * (self._columns[at, self._events] - of_ties)
        return residuals

    @cached_property
    def _means_and_deltas(self) -> tuple[Array, Array]:
        """M and Δ, with a row for each column. They take most of the time, and the residuals need
        neither."""
        means, deltas = np.empty((2, len(self._columns), len(self.times)))
        for mean, delta, column in zip(means, deltas, self._columns, strict=True):
            of_whole, of_tied = self._sums(self._risks * column)
            mean[:] = of_whole / self._whole
            delta[:] = mean - of_tied / self._tied
        return means, deltas

    def _by_time(self, of_events: Array) -> Array:
        return np.asarray(np.bincount(self._tie, of_events), dtype=float)

    def _sums(self, of_patients: Array) -> tuple[Array, Array]:
        """For each time, the sum of some values over its risk set, and that over its events."""
        tied = np.add.reduceat(of_patients[self._events], self._firsts)
        return self._risk_sets.by_time(of_patients), tied

    def _shared_out(self, of_events: Array) -> Array:
        """What each patient gets, if each event's value is shared over its risk set by risk."""
        rates = of_events / self._totals
        sums = self._risk_sets.by_row(self._by_time(rates))
        sums[self._events] -= self._by_time(self._fractions * rates)[self._tie]
        return np.asarray(self._risks * sums)


def _episodes(outcomes: Array) -> Episodes:
    times, is_event, is_competing, entries, strata, _ = outcomes
    return Episodes(times, is_event > 0, is_competing > 0, entries, strata.astype(np.intp))


def _stratum_starts(strata: Codes) -> Codes:
    """Where each stratum after the first begins, among rows that stand by stratum."""
    return np.flatnonzero(np.diff(strata)) + 1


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
