"""Repeats: what only a late message, a second run or a repeated question would show."""

from collections.abc import Iterator, Sequence
from math import log
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory

from attrs import evolve

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.checks.hospital_masks import hospital_messages
from wardsum.audit.evidence.attempts import attempts, is_ring
from wardsum.audit.evidence.observations import slots
from wardsum.audit.evidence.view import View
from wardsum.audit.experiments import cut_down
from wardsum.audit.findings import Coalition, Coverage, Doubt, Finding, Remark
from wardsum.audit.oracle.claims import Claim, Table, score
from wardsum.audit.oracle.ideal import ideal
from wardsum.audit.oracle.truth import Truth
from wardsum.audit.reconstructions.sums import tables
from wardsum.audit.scope import Scope
from wardsum.crypto.packing import Packing
from wardsum.models.data.schema import Schema
from wardsum.protocols.cloud.messages import Release
from wardsum.protocols.sum.encrypted import SumTotals
from wardsum.transports.simulated import Fault

_LATE_TURNS = 7
"""Enough to pass the commit, after which any loss ends the run."""
_FIRST_REPEATS = 4
_ALL_REPEATS = 41


def repeats(scope: Scope) -> Iterator[Remark]:
    reruns = scope.reruns
    run, found = reruns.run(reruns.base, 0), list[tuple[AuditedRun, Finding | Doubt]]()
    if attempts(run.scenario, run.recording.messages):
        found += [*_late_messages(scope, run), *_second_roster(scope)]
        yield Coverage(
            f"In {reruns}, each early message of one hospital came too late in turn, and a "
            "finished sum was run again without that hospital."
        )
    if run.scenario.epsilon:
        found += _repeated_question(scope)
        yield Coverage(f"In {reruns}, one question was asked {_FIRST_REPEATS} times.")
    told = set()
    for trial, remark in found:
        if (subject := remark if isinstance(remark, Doubt) else remark.coalition) not in told:
            told.add(subject)
            yield scope.from_trial(trial, remark)


def _latecomer(run: AuditedRun) -> str:
    """A hospital that sends to the leader."""
    return run.scenario.holders[-1 if is_ring(run.scenario) else 0]


def _leaks(truth: Truth, members: Coalition, views: Sequence[View]) -> Iterator[Finding]:
    """The most telling first: a table of the fewest hospitals."""
    given = ideal(truth, members)
    for claim in sorted(tables(*views), key=lambda table: len(table.holders)):
        if not claim.follows_from(given) and (finding := score(claim, truth, given)):
            yield finding


def _late_messages(scope: Scope, clean: AuditedRun) -> Iterator[tuple[AuditedRun, Finding | Doubt]]:
    reruns, late = scope.reruns, _latecomer(clean)
    for turn in range(
        min(_LATE_TURNS, sum(each.sender == late for each in clean.recording.messages))
    ):
        faulty = evolve(reruns.scenario, faults=(Fault("delay", late, turn),))
        run = reruns.variation(reruns.base, turn, scenario=faulty)
        for members in scope.stand_ins:
            for finding in _leaks(run.truth, members, [run.view(members)]):
                learns = f"If a message from {late} is late: {_lower(finding.learns)}"
                yield run, evolve(finding, learns=learns)
        yield from ((run, remark) for remark in hospital_messages(run, scope.stand_ins))


def _second_roster(scope: Scope) -> Iterator[tuple[AuditedRun, Finding]]:
    reruns = scope.reruns
    with TemporaryDirectory() as folder:
        first = reruns.variation(reruns.base, 0, state=Path(folder))
        absent = _latecomer(first)
        without = evolve(reruns.scenario, faults=(Fault("crash", absent),))
        second = reruns.variation(reruns.base, 1, scenario=without, state=Path(folder))
    truth = evolve(first.truth, rosters=[*first.truth.rosters, *second.truth.rosters])
    for members in scope.stand_ins:
        for finding in _leaks(truth, members, [first.view(members), second.view(members)]):
            learns = f"If the study is run again without {absent}: {_lower(finding.learns)}"
            yield first, evolve(finding, learns=learns, messages=())


def _lower(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _repeated_question(scope: Scope) -> Iterator[tuple[AuditedRun, Finding]]:
    """With noise that spoils nearly every answer somewhere, but whose median is soon zero."""
    reruns, scenario = scope.reruns, scope.reruns.scenario
    adders = len(scenario.named("hospital", "cloud"))
    epsilon = (len(scenario.dictionary.features) + 1) * log(5 * adders)
    noisy = cut_down.scenario_for(scope.run.scenario, scope.cast, epsilon=round(epsilon, 2))
    asker = (*scenario.named("researcher"), *scenario.holders)[0]
    answers: list[list[int]] = []
    with TemporaryDirectory() as folder:
        for seed in range(_ALL_REPEATS):
            run = reruns.variation(reruns.base, seed, scenario=noisy, state=Path(folder))
            answers += _noisy_answers(run.view((asker,)))
            if seed + 1 == _FIRST_REPEATS and all(each == answers[0] for each in answers):
                return
    claim: Claim = Table(
        learns="The exact pooled table, since a repeated question gets new noise.",
        how=f"took the median of {len(answers)} answers",
        holders=scenario.holders,
        cohort=scenario.parties[asker].cohorts[0],
        values=dict(enumerate(map(median_low, zip(*answers, strict=True)))),
    )
    exact = Truth.planned(noisy, run.recording.rows)
    for members in scope.stand_ins:
        nothing = evolve(ideal(exact, members), answers=())
        if asker in members and (finding := score(claim, exact, nothing)):
            yield run, finding


def _noisy_answers(view: View) -> list[list[int]]:
    scenario = view.scenario
    bounds = Schema(scenario.recipe).shape.bounds(scenario.count_bound)
    packing = Packing(scenario.key_bits, bounds, len(scenario.holders))
    return list(
        filter(None, (slots(view, packing, x) for x in view.of_kind(Release, SumTotals)[:1]))
    )
