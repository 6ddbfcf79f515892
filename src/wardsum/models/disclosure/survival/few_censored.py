"""A time to an event in which too few patients are censored for their number to be opened.

No estimate or curve needs that number. So the analysis goes on, with its events counted only
roughly, and with a baseline table that is not divided by status.
"""

from attrs import evolve

from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.disclosure.opening import open_counts
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable, rows_by_class
from wardsum.models.disclosure.threshold import Count, Requirement, any_too_few
from wardsum.models.questions.kinds import Figure, Program
from wardsum.models.questions.on_sample import on_sample
from wardsum.models.questions.revealing import reveal, shared

_CENSORED = Count.at(0)
"""Of `rows_by_class`. It has any competing events too."""


def with_few_censored_hidden(
    analysis: PlannedAnalysis, privacy: Privacy
) -> Program[PlannedAnalysis]:
    """Return the analysis, marked as `has_few_censored` if that is so."""
    if analysis.outcome.kind != "time" or analysis.has_few_censored:
        return analysis
    are_few = yield from on_sample(analysis, any_too_few(1, rows_by_class, privacy))
    return evolve(analysis, has_few_censored=are_few)


def open_rough_classes(schema: Schema, patients: int, privacy: Privacy) -> Program[PooledTable]:
    """Open the number of rows, and that of the events to about the nearest `min_cell`.

    To round the true number would not hide it. A site that knows its own part, and that the rest
    is from 1 to 4, could often tell which from the side that it was rounded to. So a site with few
    censored patients gives none, and half of `min_cell` stands for all such sites.
    """
    t = privacy.min_cell

    def unless_few(site: Site) -> list[int]:
        counts = rows_by_class(site)
        return [_CENSORED.of(counts) if _CENSORED.patients(counts) >= t else 0]

    (total,) = yield from open_counts([Requirement((Count.at(0, 1),))], rows_by_class, privacy)
    assert total is not None, "the table of all the patients has been opened"
    (rows,) = total
    roughly = rows - t / 2 - shared(unless_few, 1)[0]
    (found,) = yield from reveal("counting the events", Figure(roughly, t))
    # No class is to look small, even roughly. There are known to be at least t events.
    events = max(t, min(int(found), rows - t))
    return PooledTable.of_classes(schema, [rows - events, events], patients)
