"""A site's follow-up. Each row is an *episode*: a stretch of time at risk, and how that ended.

An episode runs from just after its entry, up to and including its time. It ends in the event, in a
competing event, or in censoring.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from attrs import astuple, evolve, field, frozen
from numpy.typing import NDArray

from wardsum.models.data.arrays import Mask, labels_of, measures_of, values_of
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.data.patients import Codes, patient_codes
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array

Integers = NDArray[np.intp]

FROM_THE_START = -1.0
"""The entry of an episode that is at risk even at time 0."""


@frozen(repr=False, eq=False)
class Episodes:
    """Some rows' follow-up, in the outcome's unit."""

    times: Array
    is_event: Mask
    is_competing: Mask
    entries: Array
    strata: Codes
    """Patients are compared only within a site, and there only within one of these."""
    weights: Array = field()
    """How much each counts in a weighted curve or baseline."""

    @weights.default
    def _equal_weights(self) -> Array:
        return np.ones(len(self))

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: Mask | Integers | slice) -> "Episodes":
        return Episodes(*(each[rows] for each in astuple(self, recurse=False)))

    @property
    def is_censored(self) -> Mask:
        return ~(self.is_event | self.is_competing)

    @property
    def is_late(self) -> Mask:
        return self.entries > FROM_THE_START

    @cached_property
    def order(self) -> Integers:
        """Their positions, by rising time."""
        return np.argsort(self.times, kind="stable")

    @cached_property
    def in_order(self) -> "Episodes":
        """The same episodes in that `order`. Their times are then placed among some steps several
        times faster, since each search goes the way that the one before it did."""
        return self[self.order]

    def by_stratum(self) -> Iterator[tuple[Integers | slice, "Episodes"]]:
        """Each stratum's positions among these episodes, and its own episodes in their order."""
        if not self.strata.any():
            yield slice(None), self
            return
        order = np.argsort(self.strata, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(self.strata[order])) + 1):
            yield rows, self[rows]

    def at_risk(self, times: Array) -> Array:
        """How many are at risk at each of some rising times."""
        return reaching(times, self.times) - reaching(times, self.entries[self.is_late])

    def outliving(self, times: Array) -> Array:
        """How many of those have no event of any kind at that very time."""
        ended = self.times[~self.is_censored]
        ending_then = reaching(times, ended) - reaching(np.nextafter(times, np.inf), ended)
        return self.at_risk(times) - ending_then

    def has_no_earlier_event(self, patients: Codes) -> Mask:
        """Which episodes come before their patient's first event of any kind, or end in it."""
        first_events = np.full(patients.max(initial=0) + 1, np.inf)
        np.minimum.at(first_events, patients, np.where(self.is_censored, np.inf, self.times))
        return np.asarray(self.times <= first_events[patients])

    def to_the_first_event(self, patients: Codes, groups: Codes) -> tuple["Episodes", Codes]:
        """Each patient's follow-up until their first event of any kind, and each episode's group.

        Episodes that follow each other in one group become one, as nobody was censored there.
        """
        rows = np.flatnonzero(self.has_no_earlier_event(patients))
        rows = rows[np.lexsort([self.times[rows], patients[rows]])]
        own = self[rows]
        alike = [patients[rows], groups[rows], own.strata, own.weights]
        is_another = np.diff(alike, prepend=-1).any(axis=0)
        is_first = is_another | (own.entries != np.roll(own.times, 1))
        is_last = np.roll(is_first, -1)
        return evolve(own[is_last], entries=own.entries[is_first]), groups[rows][is_last]


def reaching(limits: Array, values: Array, weights: Array | None = None) -> Array:
    """For each of some rising limits, how many of the values are at least that, or their weight."""
    if weights is None:  # numpy sorts the values far faster than it looks each one up
        return np.asarray(len(values) - np.searchsorted(np.sort(values), limits))
    reached = np.bincount(np.searchsorted(limits, values, "right"), weights, len(limits) + 1)
    return np.asarray(reached[:0:-1].cumsum()[::-1])


def time_outcome(recipe: Recipe) -> TimeOutcome:
    outcome = recipe.dictionary.outcome
    assert isinstance(outcome, TimeOutcome)
    return outcome


def follow_up(site: Site) -> Episodes:
    """An episode for each of a site's rows."""
    return site.observed.once(_episodes)


def cumulative_hazards(episodes: Episodes, is_counted: Mask) -> Array:
    """Nelson and Aalen's hazard of some kind of event, over each episode and within its stratum."""
    found = np.zeros(len(episodes))
    for rows, own in episodes.by_stratum():
        times, events = np.unique(own.times[is_counted[rows]], return_counts=True)
        hazards = np.append(0, (events / own.at_risk(times)).cumsum())
        ends, entries = (np.searchsorted(times, x, "right") for x in (own.times, own.entries))
        found[rows] = hazards[ends] - hazards[entries]
    return found


def is_first_event(site: Site) -> Mask:
    """Which of a site's rows end in the event, with no earlier event of their patient's."""
    episodes, patients = follow_up(site), patient_codes(site)
    return episodes.is_event & (patients is None or episodes.has_no_earlier_event(patients))


def is_first_event_by_the_horizon(site: Site) -> Mask:
    """Those of them that a curve counts."""
    horizon = float(time_outcome(site.schema.recipe).horizon)
    return is_first_event(site) & (follow_up(site).times <= horizon)


def _episodes(site: Site) -> Episodes:
    recipe = site.schema.recipe
    outcome = time_outcome(recipe)
    times, *entry = measures_of(site)
    entries = np.full(site.rows, FROM_THE_START)
    if entry:
        entries = np.where(entry[0] > 0, entry[0], entries)
    strata = np.zeros(site.rows, np.intp)
    if recipe.strata:  # having no value counts as a level
        levels = values_of(site)[list(map(recipe.dictionary.position, recipe.strata))]
        strata = np.unique(np.nan_to_num(levels, nan=-1), axis=1, return_inverse=True)[1].ravel()
    labels = labels_of(site)
    is_event = np.array([name == outcome.positive for name in outcome.names])
    is_competing = np.array([name in outcome.competing for name in outcome.names])
    return Episodes(times, is_event[labels], is_competing[labels], entries, strata)
