"""The ledger of what the cloud opens on purpose: it must be the declared output, and no more."""

from collections.abc import Iterator, Sequence

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.evidence.observations import contents, slots
from wardsum.audit.evidence.recording import Message
from wardsum.audit.evidence.view import View, replay_shuffle
from wardsum.audit.findings import Coalition, Doubt, Finding, leak
from wardsum.audit.oracle.claims import named
from wardsum.audit.oracle.ideal import Pair, answer_to, is_allowed, pairs
from wardsum.audit.oracle.truth import Query, round_packing
from wardsum.models.statistics import total
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.releases import release_packing
from wardsum.runtime.cloud_plan import cloud_plan

Shuffles = Sequence[Sequence[int]]
"""A permutation for each feature."""


def outputs(run: AuditedRun, members: Coalition) -> Iterator[Finding | Doubt]:
    view, truth = run.view(members), run.truth
    queries = {query.message: query for query in truth.queries}
    surveys = 0
    for message in view.received:
        content, declared = message.content, True
        if isinstance(content, m.Release):
            yield from _release(run, view, message, queries[message.id])
        elif isinstance(content, m.StrataTest):
            declared = view.open(content.has_small_stratum) == truth.has_small_stratum
        elif isinstance(content, m.SurveyTotals):
            answers = truth.surveys(run.scenario.holders)[surveys].answers
            opened = slots(view, round_packing(run.scenario, surveys + 2), message)
            declared, surveys = opened == total(answers.values()), surveys + 1
        if not (declared and _letters_are_declared(run, view, message)):
            yield _undeclared(members, message)


def _undeclared(members: Coalition, message: Message) -> Doubt:
    return Doubt(f"{message.kind} from {message.sender} is not the declared output.", (members,))


def _letters_are_declared(run: AuditedRun, view: View, message: Message) -> bool:
    """Owners may have the fold models, and a researcher with a model may have the cut points."""
    for path, item in contents(view, message) if view.letters else ():
        if isinstance(message.content, m.Survey) and path[-1] == "question":
            if item not in [each.question for each in run.truth.surveys(run.scenario.holders)]:
                return False
        elif path[-1] == "cuts":
            return any(run.scenario.parties[name].release == "model" for name in view.members)
    return True


def _release(
    run: AuditedRun, view: View, message: Message, query: Query
) -> Iterator[Finding | Doubt]:
    truth, plan, members = run.truth, cloud_plan(run.scenario), view.members
    answer, exact = answer_to(truth, query), truth.table(plan.owners, query.cohort)
    packing = release_packing(plan, answer.policy, plan.shape(message.content.bins))
    values = slots(view, packing, message)
    if is_allowed(truth, query.cohort) and values is not None:
        if answer.policy != "curve" and values == answer.values:
            return
        if answer.policy == "curve" and values[:2] == [0, 0]:
            found, true = pairs(truth.schema, values), pairs(truth.schema, exact)
            new, *earlier = _shuffles(run, message, true)
            if found == _shuffled(true, new):
                return
            if foreseen := [x for x in (_shuffled(true, each) for each in earlier) if x == found]:
                yield leak(
                    members,
                    "Which bin of one curve is which of another, since they share a shuffle.",
                    [message.id],
                    recovered=[list(map(list, bins)) for bins in foreseen[0]],
                    truth=[list(map(list, bins)) for bins in found],
                    how="the cloud's shuffle for an earlier answer gives this one's order too",
                )
                return
    if values is not None and values[2:] == exact[2:]:
        yield leak(
            members,
            "The exact pooled table with its bins named, which the study does not release to it.",
            [message.id],
            recovered=named(truth.schema, dict(list(enumerate(values))[2:])),
            truth=named(truth.schema, dict(list(enumerate(exact))[2:])),
            how="opened the release",
        )
    else:
        yield _undeclared(members, message)


def _shuffles(run: AuditedRun, message: Message, table: Sequence[Sequence[Pair]]) -> list[Shuffles]:
    """The cloud's draws as uniform shuffles: those for this release, then each earlier one's."""
    releases = [each.id for each in run.everyone.of_kind(m.Release) if each.id <= message.id]
    draws = run.everyone.drawn(message.sender, "curve order")
    shuffles: list[Shuffles] = []
    for start, end in zip([0, *releases], releases, strict=False):
        own = (draw for draw in draws if start <= draw.after < end)
        shuffles.append([replay_shuffle(len(bins), own) or () for bins in table])
    return shuffles[::-1]


def _shuffled(table: Sequence[Sequence[Pair]], shuffles: Shuffles) -> list[list[Pair]]:
    return [[bins[at] for at in order] for bins, order in zip(table, shuffles, strict=True)]
