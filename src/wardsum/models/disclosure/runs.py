"""Joining any rows of neighbouring cells into runs, blindly, until each run passes a test."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from wardsum.models.disclosure.bin_joining import surviving_starts
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import CountsOf, Requirement, failing
from wardsum.models.questions.kinds import Program

Runs = list[range]
"""Runs of cells that follow each other with no gap."""


def singly(cells: range) -> Runs:
    return [range(cell, cell + 1) for cell in cells]


def join_runs(
    rows: Sequence[Runs],
    requirement: Callable[[int, range], Requirement],
    source: CountsOf,
    privacy: Privacy,
    *,
    forwards: bool = False,
) -> Program[list[Runs]]:
    """Return each row with its failing runs joined to their neighbours. A last run is not tested.

    `requirement` is given a row's position and a run. Each round tests all the new runs at once.
    A failing run joins the one before it if it can, or with `forwards` the one after it.
    """
    joined = list(rows)
    fails: dict[tuple[int, range], bool] = {}
    unsettled: Sequence[int] = range(len(rows)) if not privacy.is_exact else ()
    while unsettled := [at for at in unsettled if len(joined[at]) > 1]:
        new = [(at, run) for at in unsettled for run in joined[at] if (at, run) not in fails]
        verdicts = yield from failing([requirement(*each) for each in new], source, privacy)
        fails.update(zip(new, verdicts, strict=True))
        unsettled = [at for at in unsettled if any(fails[at, run] for run in joined[at])]
        for at in unsettled:
            joined[at] = _joined(joined[at], [fails[at, x] for x in joined[at]], forwards=forwards)
    return joined


def _joined(runs: Runs, fails: Sequence[bool], *, forwards: bool) -> Runs:
    if forwards:  # the same rule, read from the far end
        stops = surviving_starts([run.stop for run in reversed(runs)], fails[::-1])
        edges = [runs[0].start, *reversed(stops)]
    else:
        edges = [*surviving_starts([run.start for run in runs], fails), runs[-1].stop]
    return [range(*ends) for ends in pairwise(edges)]
