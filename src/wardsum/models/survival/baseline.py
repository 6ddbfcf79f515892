"""Breslow's baseline, on shares: the cumulative hazard by the horizon of a patient whose η is 0.

With d events in each step, it is H = Σ d/Σexp(η), where the inner sum is over those at risk at all
the sites. A patient's risk is then 1 - exp(-H·exp(η)). Whoever has had a competing event stays at
risk, as in Fine and Gray's model, so that this risk is a cumulative incidence.
"""

from collections.abc import Callable
from math import frexp, log, sqrt

import numpy as np
from attrs import evolve, frozen

from wardsum.circuits.algebra import divide, reciprocal
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.survival.late_entry import CountedEvents
from wardsum.models.fits.risk import as_written
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal_significant, shared_reals
from wardsum.models.regression.likelihood import ByRow
from wardsum.models.survival.episodes import Episodes, follow_up, reaching
from wardsum.models.survival.groups import PatientGroups
from wardsum.models.survival.risk_sets import chance_of_follow_up
from wardsum.models.survival.timeline import Timeline

_LARGEST_ETA = 20
_LEAST_HAZARD = 2.0**-16
"""Of the patients at risk at an event, against the mean of all."""
_LEAST_BASELINE = 2.0**-40
_FEWEST_STEPS = 400
"""The baseline is one sum over the steps, so it needs fewer of them than a median does."""
_HEAVY_TIE = 10
"""A tie is heavy if it has so many events, and they are one in so many of its risk set."""


@frozen(repr=False, eq=False)
class Baseline:
    """What is public of a study, from which any baseline of it can be found."""

    outcome: TimeOutcome
    timeline: Timeline
    rows: int
    events: int
    privacy: Privacy
    weights: ByRow | None = None
    """Those of the fit, if it has any."""

    def log_hazards(
        self, eta: Callable[[Site], Array], groups: PatientGroups
    ) -> Program[list[float]]:
        """Open log H for each of some groups of rows, given each row's η."""
        timeline = self.timeline
        if groups.count > 1 and not self.privacy.is_exact:
            timeline = Timeline.for_groups(self.outcome, self.rows, groups.count)
        elif not self.privacy.is_exact:
            timeline = timeline.thinned(_FEWEST_STEPS, self.rows)

        def hazards(site: Site) -> Array:
            order = follow_up(site).order
            members = site.once(groups.of_each)[order] == np.arange(groups.count)[:, None]
            weights = members * np.exp(eta(site)[order].clip(-_LARGEST_ETA, _LARGEST_ETA))
            if self.weights:
                weights *= self.weights(site)[order]
            own = follow_up(site).in_order
            at_risk = [
                _less_heavy_ties(timeline, own, x, _at_risk(timeline, own, x)) for x in weights
            ]
            # The reciprocal needs a bound on every sum. With late entry, Fine and Gray's weights
            # can be above 1, so the sum over all the patients is not always one.
            return np.append(max(weights.sum(), np.max(at_risk)), at_risk)

        of_all_rows = evolve(groups, has_later_events=True, weights=self.weights)
        counted = CountedEvents(of_all_rows, timeline, self.outcome, self.privacy)
        if self.weights:
            events = counted.sums(of_all_rows.shared_reals, timeline.weighted_events)
        else:
            events = counted.sums(of_all_rows.shared, timeline.events)
        sums = shared_reals(hazards, 1 + groups.count * len(timeline)) / self.rows
        over_bound = divide(1, sums[0])
        over = reciprocal(sums[1:] * over_bound, _LEAST_HAZARD / self.rows).reshape(
            groups.count, -1
        )
        totals = (events / self.rows * over).sum(axis=1) * over_bound
        # Its relative error is about one over the root of the events, and it is opened to a tenth.
        bits = self.privacy.rounding.bits(frexp(10 * sqrt(self.events / groups.count))[1] + 1)
        found = yield from reveal_significant("finding the baseline", totals, bits)
        return [float(as_written(log(max(each, _LEAST_BASELINE)))) for each in found.tolist()]


def _at_risk(timeline: Timeline, episodes: Episodes, weights: Array) -> Array:
    """The sum of some weights over those at risk in each step, with Fine and Gray's risk sets."""
    sums = timeline.at_risk(episodes, weights)
    for rows, own in episodes.by_stratum() if episodes.is_competing.any() else ():
        times = own.times[own.is_competing]
        scaled = weights[rows][own.is_competing] / chance_of_follow_up(own, times)
        # With the times reversed, "at least" is "earlier than the step".
        earlier = reaching(np.nextafter(-timeline.first_times[::-1], np.inf), -times, scaled)[::-1]
        sums = sums + earlier * chance_of_follow_up(own, timeline.first_times)
    return sums


def _less_heavy_ties(timeline: Timeline, episodes: Episodes, weights: Array, sums: Array) -> Array:
    """One site's `sums` over its risk sets, with Efron's correction wherever a tie is heavy.

    Breslow sets each tied event against the whole risk set, which understates the hazard if many
    fall together, as at yearly visits. Efron takes the tied patients out as their events go by. If
    that takes out a share q in the end, the mean of 1/sum grows by the factor -log(1 - q)/q.
    """
    is_event = episodes.is_event & (weights > 0)
    events = timeline.count(episodes.times[is_event])
    tied = timeline.count(episodes.times[is_event], weights[is_event])
    heavy = np.flatnonzero((events >= _HEAVY_TIE) & (tied * _HEAVY_TIE >= sums))
    share = tied[heavy] / sums[heavy] * (1 - 1 / events[heavy])
    corrected = sums.copy()
    corrected[heavy] *= share / -np.log1p(-share)
    return corrected
