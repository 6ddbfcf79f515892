"""The rule for the small risk sets that late entry can give a curve at its start.

If only two patients have entered, one event halves the curve. The curve and its standard error then
show that one of those two had the event, and all the rest of the curve rests on that patient. A
site that holds all but two of a risk set can read the same. So, with t for `min_cell`, an event
counts only if both of these hold:

- t patients are at risk of it, as in Lai and Ying's estimator;
- its own site has had t patients at risk at once by then, or else the sites together have had
  2t - 1, counting at most t - 1 at each. Then t have been at risk outside any one site.

Nobody learns whether any event was passed over, since that would tell the same.
"""

from collections.abc import Callable

import numpy as np

from wardsum.circuits.secret import Secret
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.kinds import Array
from wardsum.models.survival.episodes import Episodes
from wardsum.models.survival.groups import PatientGroups, Tally
from wardsum.models.survival.timeline import Timeline


class CountedEvents:
    """The hidden sums over those events that count, with a row for each group."""

    def __init__(
        self, groups: PatientGroups, timeline: Timeline, outcome: TimeOutcome, privacy: Privacy
    ) -> None:
        self._timeline = timeline
        self._min_cell = t = privacy.min_cell
        self.at_risk = groups.shared(lambda own: np.rint(timeline.at_risk(own)), len(timeline))
        self._counts_all = outcome.entry is None or privacy.is_exact
        if not self._counts_all:
            capped = groups.shared(
                lambda own: self._most_so_far(own).clip(max=t - 1), len(timeline)
            )
            self._has_enough = (self.at_risk > t - 0.5).kept()
            self._is_spread = (capped > 2 * t - 1.5).kept()

    def sums(self, share: Callable[[Tally, int], Secret], tally: Tally) -> Secret:
        """Pool a `tally` of the events in each step, by one of the groups' ways to `share` it."""
        size = len(self._timeline)
        of_all = share(tally, size)
        if self._counts_all:
            return of_all
        at_large_sites = share(lambda x: tally(x) * (self._most_so_far(x) >= self._min_cell), size)
        counted = at_large_sites + (of_all - at_large_sites) * self._is_spread
        return (counted * self._has_enough).kept()

    def _most_so_far(self, own: Episodes) -> Array:
        return np.maximum.accumulate(np.rint(self._timeline.at_risk(own)))
