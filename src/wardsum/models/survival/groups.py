"""Groups of patients that each have a curve, such as the arms of a trial."""

from collections.abc import Callable
from functools import partial

import numpy as np
from attrs import evolve, frozen

from wardsum.circuits.secret import Secret
from wardsum.models.data.patients import patient_codes
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array
from wardsum.models.questions.revealing import shared, shared_reals
from wardsum.models.regression.likelihood import ByRow
from wardsum.models.survival.episodes import Episodes, Integers, follow_up

Tally = Callable[[Episodes], Array | Integers]


@frozen(repr=False, eq=False)
class PatientGroups:
    """Some groups of patients, as a function that gives each of a site's rows its group."""

    count: int
    of_each: Callable[[Site], Integers]
    has_later_events: bool = False
    """If not, a patient's rows after their first event are in none of its sums, as in a curve."""
    weights: ByRow | None = None
    """The weights that their episodes are to have, if they are not equal."""

    def follow_ups(self, site: Site) -> list[Episodes]:
        """Each group's episodes at one site, in the `order` of their times."""
        if self.count == 1:
            return [self.episodes(site)[0].in_order]
        return [self.follow_up_of(at, site) for at in range(self.count)]

    def follow_up_of(self, group: int, site: Site) -> Episodes:
        """Those of one group."""
        episodes, groups = self.episodes(site)
        return episodes.in_order[np.flatnonzero((groups == group)[episodes.order])]

    def only(self, group: int) -> "PatientGroups":
        """One of the groups alone."""
        return _OneOfThem(1, self.of_each, weights=self.weights, whole=self, position=group)

    def episodes(self, site: Site) -> tuple[Episodes, Integers]:
        """All the groups' episodes at one site, and the group of each."""
        return site.once(self._episodes)

    def shared(self, tally: Tally, size: int) -> Secret:
        """The pooled sums of some counts, with a row for each group."""
        return shared(partial(self._of_all, tally), self.count * size).reshape(self.count, size)

    def shared_reals(self, tally: Tally, size: int) -> Secret:
        """The same of some numbers that need not be whole."""
        sums = shared_reals(partial(self._of_all, tally), self.count * size)
        return sums.reshape(self.count, size)

    def _of_all(self, tally: Tally, site: Site) -> Array:
        return np.concatenate(list(map(tally, self.follow_ups(site))))

    def _episodes(self, site: Site) -> tuple[Episodes, Integers]:
        episodes, groups = follow_up(site), site.once(self.of_each)
        if self.weights:
            episodes = evolve(episodes, weights=self.weights(site))
        if self.has_later_events or (patients := patient_codes(site)) is None:
            return episodes, groups
        return episodes.to_the_first_event(patients, groups)


@frozen(repr=False, eq=False, kw_only=True)
class _OneOfThem(PatientGroups):
    """One group, whose episodes are taken from those that were worked out for all the groups."""

    whole: PatientGroups
    position: int

    def follow_ups(self, site: Site) -> list[Episodes]:
        return [self.whole.follow_up_of(self.position, site)]


ONE_GROUP = PatientGroups(1, lambda site: np.zeros(site.rows, dtype=np.intp))
