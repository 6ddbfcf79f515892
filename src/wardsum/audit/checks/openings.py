"""Opened values: each must be a tested count, a bit, or a figure on a coarse enough grid.

Accounting shows that a run opened just what its program asked for. This check judges those
questions by their kinds, and knows nothing of any model. It tries each statistic on changed copies
of the sites, and so takes nothing on the program's word.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.checks import exact_sums, own_figures
from wardsum.audit.checks.judges import PlanJudge
from wardsum.audit.evidence.attempts import attempts
from wardsum.audit.evidence.observations import slots
from wardsum.audit.findings import READER, Coalition, Coverage, Doubt, Finding, Flaw, Remark
from wardsum.audit.oracle import rule
from wardsum.audit.oracle.rounds import (
    numbered,
)
from wardsum.audit.oracle.sites import RESAMPLES
from wardsum.audit.program import course
from wardsum.audit.scope import Scope
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.protocols.cloud.messages import Release
from wardsum.runtime.cloud.plan import stored_form

_Opened = tuple[Flaw | Doubt, Sequence[str], int | None]
"""What is amiss with an opening, who is told that opening, and in which message."""


def opened_values(scope: Scope) -> Iterator[Remark]:
    def examine(run: AuditedRun, coalitions: Sequence[Coalition]) -> Iterator[Finding | Doubt]:
        examined = [*coalitions, *(scope.readers if run is scope.run else ())]
        told = set()
        opened = chain(_of_the_rounds(run), _of_the_releases(run), _of_the_cuts(run))
        for flaw, recipients, message in opened:
            if isinstance(flaw, Doubt):
                yield flaw
                continue
            for members in examined:
                telling = (members, flaw.how, flaw.is_leak)
                if telling not in told and _learns(members, flaw, recipients):
                    told.add(telling)
                    yield flaw.to(members, [message] if message else [])

    with np.errstate(all="ignore"):  # a model of a handful of patients may have no scores
        remarks = list(scope.in_both(examine))
    yield from remarks
    yield Coverage(
        "Every total and figure that was opened, by its kind. A figure's grid was held against how "
        f"far it moves in {RESAMPLES} resamples of the patients, and the patients on whom it rests "
        "against those of every other."
        if scope.run.scenario.recipe.min_cell > 1
        else "With min_cell = 1, only that no opened value is one site's own."
    )


def _learns(members: Coalition, flaw: Flaw, recipients: Sequence[str]) -> bool:
    """An owner who is not told an opening may still come to read it in the files."""
    if flaw.insider is None:
        return not set(recipients).isdisjoint(members)
    is_told = not set(recipients).isdisjoint(members) or READER in members
    return flaw.insider in members and is_told


def _of_the_rounds(run: AuditedRun) -> Iterator[_Opened]:
    scenario = run.scenario
    researchers = [scenario.coordinator] if scenario.coordinator else []
    held = {x.roster: dict(x.announced) for x in attempts(scenario, run.recording.messages)}
    if researchers and scenario.design.sole:
        held[scenario.holders] = {}
    for roster, announced in held.items():
        recipients = researchers if scenario.design.sole else [*roster, *researchers]
        judge = PlanJudge(run.truth, roster)
        sent = 0
        # A statistic may rest on its program's state, so each is tried while the program waits.
        for question, whole in course(scenario, run.truth.sites(roster), run.truth.earlier):
            first = sent + 1
            sent += len(list(numbered([whole])))
            if first in announced or scenario.design.sole:
                message = announced[first][0].id if first in announced else None
                yield from ((flaw, recipients, message) for flaw in judge.flaws(question, whole))
        yield from ((flaw, recipients, None) for flaw in judge.last_flaws())


def _of_the_cuts(run: AuditedRun) -> Iterator[_Opened]:
    scenario = run.scenario
    if scenario.recipe.min_cell > 1 and scenario.recipe.without_public_bins:
        told = [x for x in scenario.named("researcher") if scenario.release_to(x).gives_model]
        (site,) = run.truth.sites(scenario.holders)
        yield from ((flaw, told, None) for flaw in own_figures.of_own_cuts(site))


def _of_the_releases(run: AuditedRun) -> Iterator[_Opened]:
    """A cloud's answers as they really were opened, whatever they were meant to hold."""
    scenario = run.scenario
    truth = run.truth
    schema = truth.schema
    cohorts = {query.message: query.cohort for query in truth.queries}
    for message in run.everyone.of_kind(Release) if scenario.recipe.min_cell > 1 else ():
        release = message.content
        policy = scenario.release_to(message.receiver)
        form = stored_form(scenario, OwnBins(release.bins, release.joined))
        values = slots(run.view((message.receiver,)), policy.packing(form), message)
        if values is None or form.shape != schema.shape:
            continue
        if not policy.opens_groups:
            values = [*values[: schema.shape.columns], *[0] * schema.size][: schema.size]
        by_owner = {}
        for name, rows in truth.rows.items() if policy.gives_model else ():
            tested = rule.tested(schema, rows, truth.select(name, cohorts[message.id]))
            joined = rule.joined(Grouping.from_flags(schema.shape, release.groups), tested)
            by_owner[name] = [*joined, *tested[schema.size :]]
        for flaw in exact_sums.of_a_table(schema, values, by_owner):
            yield flaw, [message.receiver], message.id
        for flaw in (
            exact_sums.of_stored_moments(schema, values, truth.rows) if policy.gives_model else ()
        ):
            yield flaw, [message.receiver], message.id
