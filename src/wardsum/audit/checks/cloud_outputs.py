"""Accounting for what is told on purpose in a cloud study: it must be the declared output."""

from collections.abc import Iterator, Sequence

from wardsum.actors.letters import Letter
from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.evidence.blind_tests import zero_tests
from wardsum.audit.evidence.observations import slots
from wardsum.audit.evidence.recording import Message
from wardsum.audit.evidence.view import View, replay_shuffle
from wardsum.audit.findings import Coalition, Doubt, Finding, Flaw, leak
from wardsum.audit.oracle.ideal import Pair, answer_to, pairs
from wardsum.audit.oracle.naming import named
from wardsum.audit.oracle.truth import Query
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.protocols.blocks.blind_test import BlindTestBits
from wardsum.protocols.cloud import messages as m
from wardsum.releases.curve import CurveRelease
from wardsum.runtime import answers
from wardsum.runtime.cloud.plan import stored_form
from wardsum.runtime.cloud.terms import terms_of

Shuffles = Sequence[Sequence[int]]
"""A permutation for each feature."""


def cloud_outputs(run: AuditedRun, members: Coalition) -> Iterator[Finding | Doubt]:
    view, scenario = run.view(members), run.scenario
    if not view.of_kind(m.KeyRequest):
        return
    queries = {query.message: query for query in run.truth.queries}
    for message in view.received:
        content, declared = message.content, True
        match content:
            case m.Release():
                yield from _release(run, view, message, queries[message.id])
                declared = _says_only_the_declared(run, content, queries[message.id])
            case m.UploadStart():
                declared = (
                    OwnBins(content.bins, content.joined).shape(scenario.recipe)
                    == run.truth.schema.shape
                )
            case m.UploadEnd():
                declared = content.terms == terms_of(scenario)
                declared &= content.has_patients == bool(run.truth.rows[message.sender])
        if not declared:
            yield Doubt(
                f"{message.kind} from {message.sender} is not the declared output.", (members,)
            )
    if not _has_the_declared_tests(run, view):
        yield Doubt("The blind tests through the cloud are not the declared ones.", (members,))
    for message in view.received:
        for letter in (x for x in message.plain if isinstance(x, Letter) and x in view.letters):
            content = view.letters[letter]
            takes_part = letter.recipient in (scenario.coordinator, *scenario.holders)
            if isinstance(content, m.SealedTranscript) and not takes_part:
                learns = "The answers of all the study's rounds, which are not meant for it."
                flaw = Flaw(learns, "unsealed the letter", [*content.answers], "no transcript")
                yield flaw.to(members, [message.id])
    if not _has_the_declared_letters(run, view):
        yield Doubt("A sealed letter holds more than the declared output.", (members,))


def _says_only_the_declared(run: AuditedRun, release: m.Release, query: Query) -> bool:
    scenario, truth = run.scenario, run.truth
    groups = b""
    if scenario.release_to(query.researcher).gives_model and scenario.recipe.min_cell > 1:
        grouping = truth.stored(query.cohort, joins=True).grouping
        groups = grouping.flags() if grouping else b""
    empty = {name for name, rows in truth.rows.items() if not (rows or scenario.epsilon)}
    return release.groups == groups and set(release.empty) <= empty


def _has_the_declared_tests(run: AuditedRun, view: View) -> bool:
    """A referee must find the declared number of hits in as many checks, and tell just the bits.
    The checks of a test are shuffled, so each is known only by its size."""
    for name in set(view.members).intersection(run.scenario.named("researcher")):
        tests = [test for query, test in run.truth.stored_tests() if query.researcher == name]
        declared = sorted((len(x), x.count(0)) for test in tests for x in test.gaps)
        own = [x for x in zero_tests(view) if x.drawn_as == "test" and x.message.receiver == name]
        found = [(len(x.slots), sum(slot % x.prime == 0 for slot in x.slots)) for x in own]
        told = [
            bit for x in view.of_kind(BlindTestBits) if x.sender == name for bit in x.content.hits
        ]
        for each in found:  # a run that was cut short has only some of them
            if each not in declared:
                return False
            declared.remove(each)
        if told != [hits > 0 for _, hits in found][: len(told)]:
            return False
    return True


def _has_the_declared_letters(run: AuditedRun, view: View) -> bool:
    """A sole owner's bins are for a researcher with a model, and the answers of the rounds for
    those who take part in them."""
    scenario = run.scenario
    for message in view.received:
        for letter in (x for x in message.plain if isinstance(x, Letter) and x in view.letters):
            content = view.letters[letter]
            reader = letter.recipient
            if isinstance(content, m.SealedCuts) and isinstance(message.content, m.Release):
                gives_model = scenario.release_to(reader).gives_model
                if not (gives_model and _are_its_bins(run, message.content, content)):
                    return False
            elif isinstance(content, m.SealedTranscript) and not _is_the_transcript(run, content):
                return False
    return True


def _are_its_bins(run: AuditedRun, start: m.Release | m.UploadStart, cuts: m.SealedCuts) -> bool:
    found = OwnBins(start.bins, start.joined, cuts.cuts, cuts.groups).schema(run.scenario.recipe)
    return found.shape == run.truth.schema.shape and found.own_cuts == run.truth.schema.own_cuts


def _is_the_transcript(run: AuditedRun, transcript: m.SealedTranscript) -> bool:
    scenario = run.scenario
    declared = b"".join(
        answers.encode(each.answer, answers.widths(scenario, question))
        for question, each in run.truth.course(scenario.holders)
    )
    return (
        transcript.answers == declared
        and transcript.earlier == run.truth.earlier.encode()
        and not any(transcript.padding)
        and transcript.with_patients == tuple(name for name, x in run.truth.rows.items() if x)
        and _are_its_bins(run, transcript.start, transcript.cuts)
    )


def _release(
    run: AuditedRun, view: View, message: Message, query: Query
) -> Iterator[Finding | Doubt]:
    truth, scenario, members = run.truth, run.scenario, view.members
    policy, answer = scenario.release_to(query.researcher), answer_to(truth, query)
    form = stored_form(scenario, OwnBins(message.content.bins, message.content.joined))
    values = slots(view, policy.packing(form), message)
    if answer and values is not None:
        if not isinstance(policy, CurveRelease) and values == answer.values:
            return
        if isinstance(policy, CurveRelease) and values[:2] == [0, 0]:
            found, true = (pairs(truth.schema, x) for x in (values, truth.released(query) or ()))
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
    values = slots(view, form.packing, message)
    sources = {(name,): f"The table of {name} alone" for name in scenario.holders}
    for holders, what in (sources | {scenario.holders: "The exact pooled table"}).items():
        for exact in (truth.table(holders, query.cohort), truth.released(query) or ()):
            is_theirs = holders == scenario.holders or exact == truth.table(holders, query.cohort)
            if values is not None and is_theirs and values[2:] == exact[2:]:
                yield leak(
                    members,
                    f"{what} with its bins named, which the study does not release to it.",
                    [message.id],
                    recovered=named(truth.schema, dict(list(enumerate(values))[2:])),
                    truth=named(truth.schema, dict(list(enumerate(exact))[2:])),
                    how="opened the release",
                )
                return
    yield Doubt(f"{message.kind} from {message.sender} is not the declared output.", (members,))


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
