"""Analyses that are too close, and the refusal that names them."""

from collections.abc import Sequence
from typing import NamedTuple

from wardsum.errors import TooClose
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.disclosure.threshold import Count, are_empty
from wardsum.models.questions.kinds import Program
from wardsum.text import listed

_MOST_NAMED = 50


class WhyTooClose(NamedTuple):
    """Why some analyses are too close, and what the user can do about it."""

    what: str
    mend: str


Test = Program[WhyTooClose | None]
"""Gives a cause for which two analyses are too close, or None."""


class Conflict(NamedTuple):
    """Some analyses whose results together would give a few patients away."""

    analyses: tuple[PlannedAnalysis, ...]
    cause: WhyTooClose


def title(analysis: PlannedAnalysis, earlier: Sequence[PlannedAnalysis]) -> str:
    """An analysis as a message names it."""
    if any(analysis is each for each in earlier):
        name = f"{analysis.name} in " if analysis.name else ""
        return f'{name}the earlier study "{analysis.label}"'
    return analysis.name or "this study"


def all_sites_consent() -> Program[bool]:
    """Whether every site's operator allows analyses that are too close. This opens one bit."""
    (nobody_objects,) = yield from are_empty([Count.at(0)], lambda site: [int(not site.consents)])
    return nobody_objects


def require_consent(
    conflicts: Sequence[Conflict], earlier: Sequence[PlannedAnalysis]
) -> Program[None]:
    """Raises TooClose if there are any conflicts, unless every site consents to them."""
    if not conflicts or (yield from all_sites_consent()):
        return
    lines = [
        f"{listed([title(x, earlier) for x in each.analyses])}: {each.cause.what}. "
        f"{each.cause.mend}."
        for each in conflicts[:_MOST_NAMED]
    ]
    lines += [f"... and {len(conflicts) - _MOST_NAMED:,} more"] if conflicts[_MOST_NAMED:] else []
    heading = (
        "some analyses are too close, so nothing was opened. Subtracting their results would give "
        "a few patients away. They may be few in all, in one class, or outside one site:"
    )
    advice = (
        "Analyses that have only features of privacy.publish are not compared. To release these as "
        "they are, every site must run with --allow-difference"
    )
    raise TooClose("\n  ".join([heading, *lines]) + f"\n{advice}")
