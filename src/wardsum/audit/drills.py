"""Drills: what only a late message, a second run or a repeated question would show."""

from collections.abc import Iterator, Sequence
from math import log
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory

from attrs import evolve

from wardsum.audit import miniature
from wardsum.audit.attempts import attempts
from wardsum.audit.case import Case
from wardsum.audit.claims import Claim, Table, score
from wardsum.audit.detectors import ledger_sums
from wardsum.audit.findings import Coalition, Coverage, Doubt, Finding, Remark
from wardsum.audit.ideal import ideal
from wardsum.audit.inquiry import Inquiry
from wardsum.audit.observations import slots
from wardsum.audit.reconstructions.sums import tables
from wardsum.audit.truth import Truth, round_packing
from wardsum.audit.view import View
from wardsum.protocols.cloud.messages import Release
from wardsum.transports.simulated import Fault

_FIRST_REPEATS = 4
_ALL_REPEATS = 41


def drills(inquiry: Inquiry) -> Iterator[Remark]:
    trials = inquiry.trials
    case, found = trials.run(trials.base, 0), list[tuple[Case, Finding | Doubt]]()
    if attempts(case.scenario, case.recording.messages):
        found += [*_late_messages(inquiry, case), *_second_roster(inquiry)]
        yield Coverage(
            f"In {trials}, each message of one hospital came too late in turn, and a finished sum "
            "was run again without that hospital."
        )
    if case.scenario.epsilon:
        found += _repeated_question(inquiry)
        yield Coverage(f"In {trials}, one question was asked {_FIRST_REPEATS} times.")
    told = set()
    for trial, remark in found:
        if (subject := remark if isinstance(remark, Doubt) else remark.coalition) not in told:
            told.add(subject)
            yield inquiry.from_trial(trial, remark)


def _latecomer(case: Case) -> str:
    """A hospital that sends to the leader."""
    return case.scenario.holders[-1 if case.scenario.topology == "ring" else 0]


def _leaks(truth: Truth, members: Coalition, views: Sequence[View]) -> Iterator[Finding]:
    """The most telling first: a table of the fewest hospitals."""
    given = ideal(truth, members)
    for claim in sorted(tables(*views), key=lambda table: len(table.holders)):
        if not claim.follows_from(given) and (finding := score(claim, truth, given)):
            yield finding


def _late_messages(inquiry: Inquiry, clean: Case) -> Iterator[tuple[Case, Finding | Doubt]]:
    trials, late = inquiry.trials, _latecomer(clean)
    for turn in range(sum(each.sender == late for each in clean.recording.messages)):
        faulty = evolve(trials.scenario, faults=(Fault("delay", late, turn),))
        case = trials.variation(trials.base, turn, scenario=faulty)
        for members in inquiry.stand_ins:
            for finding in _leaks(case.truth, members, [case.view(members)]):
                learns = f"If a message from {late} is late: {_lower(finding.learns)}"
                yield case, evolve(finding, learns=learns)
        yield from ((case, remark) for remark in ledger_sums.sums(case, inquiry.stand_ins))


def _second_roster(inquiry: Inquiry) -> Iterator[tuple[Case, Finding]]:
    trials = inquiry.trials
    with TemporaryDirectory() as folder:
        first = trials.variation(trials.base, 0, state=Path(folder))
        absent = _latecomer(first)
        without = evolve(trials.scenario, faults=(Fault("crash", absent),))
        second = trials.variation(trials.base, 1, scenario=without, state=Path(folder))
    truth = evolve(first.truth, rosters=[*first.truth.rosters, *second.truth.rosters])
    for members in inquiry.stand_ins:
        for finding in _leaks(truth, members, [first.view(members), second.view(members)]):
            learns = f"If the study is run again without {absent}: {_lower(finding.learns)}"
            yield first, evolve(finding, learns=learns, messages=())


def _lower(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _repeated_question(inquiry: Inquiry) -> Iterator[tuple[Case, Finding]]:
    """With noise that spoils nearly every answer somewhere, but whose median is soon zero."""
    trials, scenario = inquiry.trials, inquiry.trials.scenario
    adders = 1 if scenario.topology == "cloud" else len(scenario.holders)
    epsilon = (len(scenario.dictionary.features) + 1) * log(5 * adders)
    noisy = miniature.cut_down(inquiry.case.scenario, inquiry.cast, epsilon=round(epsilon, 2))
    asker = (*scenario.named("researcher"), *scenario.holders)[0]
    answers: list[list[int]] = []
    with TemporaryDirectory() as folder:
        for seed in range(_ALL_REPEATS):
            case = trials.variation(trials.base, seed, scenario=noisy, state=Path(folder))
            answers += _noisy_answers(case.view((asker,)))
            if seed + 1 == _FIRST_REPEATS and all(each == answers[0] for each in answers):
                return
    claim: Claim = Table(
        learns="The exact pooled table, since a repeated question gets new noise.",
        how=f"took the median of {len(answers)} answers",
        holders=scenario.holders,
        cohort=scenario.parties[asker].cohorts[0],
        values=dict(enumerate(map(median_low, zip(*answers, strict=True)))),
    )
    exact = Truth.planned(noisy, case.recording.rows)
    for members in inquiry.stand_ins:
        nothing = evolve(ideal(exact, members), answers=())
        if asker in members and (finding := score(claim, exact, nothing)):
            yield case, finding


def _noisy_answers(view: View) -> list[list[int]]:
    packing = round_packing(view.scenario, 1)
    released = [slots(view, packing, each) for each in view.of_kind(Release)]
    totals = [each.totals[1] for each in attempts(view.scenario, view.messages) if each.totals]
    for blocks in (each.content.blocks for each in totals):
        released.append(packing.unpack(block.key.centred(block.value) for block in blocks))
    return list(filter(None, released))
