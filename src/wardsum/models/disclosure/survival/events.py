"""What a study of a time to an event must know of its events before it starts."""

from wardsum.errors import Withheld
from wardsum.models.data.patients import RowCounts
from wardsum.models.data.site import Site
from wardsum.models.disclosure.notes import NEEDS_CONSENT
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Count, Requirement, are_empty, failing
from wardsum.models.questions.kinds import Program
from wardsum.models.survival.timeline import Timeline, follow_up, time_outcome


def settled_timeline(table: PooledTable, privacy: Privacy) -> Program[Timeline]:
    """Return the study's timeline. Raises Withheld if its figures would rest on too few events."""
    timeline = Timeline.even(time_outcome(table.schema.recipe), sum(table.class_counts))
    yield from _require_events(privacy)
    return timeline if not privacy.is_exact else (yield from timeline.of_event_times())


def _require_events(privacy: Privacy) -> Program[None]:
    """The table counts every event. But the baseline rests on those by the horizon, and the
    estimates on those at which their site has another patient to compare."""

    def counts(site: Site) -> list[int]:
        times, is_event = follow_up(site)
        is_last = times == times.max(initial=0)
        is_alone = is_last & (is_last.sum() == 1)
        is_early = is_event & (times <= float(time_outcome(site.schema.recipe).horizon))
        return RowCounts.where(site, [is_early, is_event & ~is_alone])

    both = [Count.at(0), Count.at(1)]
    if privacy.is_exact:
        few = "no events"
        early, uncompared = yield from are_empty(both, counts)
    else:
        where = " (outside one of the sites, or nearly so)" if privacy.insiders else ""
        few = f"fewer than privacy.min_cell = {privacy.min_cell} events{where}"
        requirements = [Requirement((each,), may_be_zero=False) for each in both]
        early, uncompared = yield from failing(requirements, counts, privacy)
    if early:
        raise Withheld(
            f"there are {few} by outcome.horizon, so there is no curve or risk. Check that it is "
            f"in the unit of outcome.time, or choose a later one. {NEEDS_CONSENT}"
        )
    if uncompared:
        raise Withheld(
            f"there are {few} at which their own site still follows another patient. Cox "
            "regression compares patients only within a site, so it needs larger sites"
        )
