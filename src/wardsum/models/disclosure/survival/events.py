"""What a study of a time to an event must know of its events before it starts."""

from collections.abc import Callable

import numpy as np

from wardsum.errors import Withheld
from wardsum.models.data.arrays import Mask
from wardsum.models.data.patients import RowCounts
from wardsum.models.data.site import Site
from wardsum.models.disclosure.notes import NEEDS_CONSENT
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Count, Requirement, are_empty, failing
from wardsum.models.questions.kinds import Program
from wardsum.models.survival.episodes import follow_up, is_first_event_by_the_horizon, time_outcome
from wardsum.models.survival.timeline import Timeline


def settled_timeline(table: PooledTable, privacy: Privacy) -> Program[Timeline]:
    """Return the study's timeline. Raises Withheld if too few events come by the horizon.

    The table counts every event, but a curve and a risk rest on those alone.
    """
    if few := (yield from _too_few(is_first_event_by_the_horizon, privacy)):
        raise Withheld(
            f"there are {few} by outcome.horizon, so there is no curve or risk. Check that it is "
            f"in the unit of outcome.time, or choose a later one. {NEEDS_CONSENT}"
        )
    timeline = Timeline.even(time_outcome(table.schema.recipe), sum(table.class_counts))
    return timeline if not privacy.is_exact else (yield from timeline.of_event_times())


def require_comparisons(table: PooledTable, privacy: Privacy) -> Program[None]:
    """Raises Withheld unless enough events have another patient at risk to be compared with. A
    regression's estimates rest on those alone."""

    def compared(site: Site) -> Mask:
        episodes = follow_up(site)
        has_company = np.zeros(site.rows, dtype=bool)
        for rows, own in episodes.by_stratum():
            times, places = np.unique(own.times, return_inverse=True)
            has_company[rows] = own.at_risk(times)[places] > 1
        return episodes.is_event & has_company

    if few := (yield from _too_few(compared, privacy)):
        strata = " of that stratum" if table.schema.recipe.strata else ""
        raise Withheld(
            f"there are {few} at which their own site still follows another patient{strata}. "
            "Patients are compared only within a site, so this needs larger sites"
            + (" or fewer strata" if strata else "")
        )


def has_enough_competing_events(privacy: Privacy) -> Program[bool]:
    """Whether Fine and Gray's fit may be opened beside Cox's. The two differ only through the
    patients who have a competing event, so if those are few it would give their records away."""
    return not (yield from _too_few(lambda site: follow_up(site).is_competing, privacy))


def _too_few(events: Callable[[Site], Mask], privacy: Privacy) -> Program[str | None]:
    """Whether some events are none or too few: that in words, or None if they are enough."""

    def counts(site: Site) -> RowCounts:
        return RowCounts.where(site, [events(site)])

    if privacy.is_exact:
        (is_empty,) = yield from are_empty([Count.at(0)], counts)
        return "no events" if is_empty else None
    (fails,) = yield from failing([Requirement((Count.at(0),), may_be_zero=False)], counts, privacy)
    where = " (outside one of the sites, or nearly so)" if privacy.insiders else ""
    return f"fewer than privacy.min_cell = {privacy.min_cell} events{where}" if fails else None
