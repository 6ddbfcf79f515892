"""Running several programs at once, so that they share their rounds of messages.

Questions of one kind can be put as a single longer question, which takes no more rounds than the
slowest of them. Every party makes the same choices here, since they follow from the questions.
"""

from collections.abc import Callable, Sequence
from itertools import chain, islice
from typing import TypeVar, cast
from weakref import WeakSet

from attrs import frozen

from wardsum.circuits.gates import Gate
from wardsum.circuits.schedule import Circuit
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import (
    BlindTest,
    Openable,
    Program,
    Question,
    Reveal,
    Statistic,
    Total,
)
from wardsum.models.questions.running import Finished, advance

T = TypeVar("T")


_MUCH_SHALLOWER = 16
"""In exchanges. It is about the depth of a short solve, so Newton's steps go ahead of the circuits
that have a full one."""

_Waiting = dict[int, Question]
"""Each unfinished program's next question, by the program's position."""


def side_by_side(programs: Sequence[Program[T]], purpose: str = "") -> Program[list[T]]:
    """Run some programs together, and return their results in order.

    Any `purpose` stands in for those of their questions.
    """
    return _together(programs, _of_one_kind, purpose)


def in_shared_rounds(analyses: Sequence[Program[T]]) -> Program[list[T]]:
    """The same for whole analyses, which drift apart as each takes its own number of steps.

    If every circuit were evaluated as soon as it was asked for, most rounds would wait for some
    analysis's deep one. So the deepest wait until none is much shallower, and then go together.
    """
    evaluated: WeakSet[Gate] = WeakSet()

    def next_round(waiting: _Waiting) -> _Waiting:
        asked = _of_one_kind(waiting)
        circuits = {
            at: Circuit(x.gates(), evaluated) for at, x in asked.items() if isinstance(x, Reveal)
        }
        depths = {at: len(each.stages) for at, each in circuits.items()}
        limit = max(depths.values(), default=0) - _MUCH_SHALLOWER
        shallow = {at: each for at, each in circuits.items() if depths[at] <= limit}
        for circuit in (shallow or circuits).values():
            evaluated.update(circuit.remembered())
        return {at: asked[at] for at in shallow} or asked

    return _together(analyses, next_round if analyses[1:] else _of_one_kind, "")


def _together(
    programs: Sequence[Program[T]], next_round: Callable[[_Waiting], _Waiting], purpose: str
) -> Program[list[T]]:
    steps = [advance(program, None) for program in programs]
    while waiting := {at: x for at, x in enumerate(steps) if not isinstance(x, Finished)}:
        asked = next_round(waiting)
        answer = iter((yield _as_one(list(asked.values()), purpose)))
        for at, question in asked.items():
            size = _answer_size(question) if len(asked) > 1 else None
            steps[at] = advance(programs[at], list(islice(answer, size)))
    return [cast("T", cast("Finished", step).result) for step in steps]


def _of_one_kind(waiting: _Waiting) -> _Waiting:
    """The questions to put next. The quick kinds go first, so that their programs catch up with
    those that wait for a circuit, and can share it."""
    kinds = (x for x in (BlindTest, Total, Reveal) if x in map(type, waiting.values()))
    kind = next(kinds, object)
    return {at: each for at, each in waiting.items() if isinstance(each, kind)}


def _as_one(questions: Sequence[Question], purpose: str) -> Question:
    """One question whose answer is those of some questions of one kind, end to end."""
    first = questions[0]
    if not (questions[1:] or purpose):
        return first
    parts = tuple(chain.from_iterable(each.parts for each in questions))
    if isinstance(first, Reveal):
        outputs = [x for each in cast("Sequence[Reveal]", questions) for x in each.outputs]
        return Reveal(outputs, purpose or first.purpose, parts)
    if isinstance(first, Total):
        totals = [each.statistic for each in cast("Sequence[Total]", questions)]
        return Total(_SeveralTotals(totals), parts)
    tests = cast("Sequence[BlindTest]", questions)
    checks = [check for each in tests for check in each.checks]
    return BlindTest(_EndToEnd([each.statistic for each in tests]), checks, parts)


def _answer_size(question: Question) -> int:
    if isinstance(question, BlindTest):
        return len(question.checks)
    if isinstance(question, Total):
        return len(question.statistic.bounds(1))
    return sum(question.sizes)


@frozen(repr=False)
class _EndToEnd:
    """Several statistics as one vector."""

    statistics: Sequence[Statistic]

    def tally(self, site: Site) -> Sequence[int]:
        return [value for each in self.statistics for value in each.tally(site)]


@frozen(repr=False)
class _SeveralTotals(_EndToEnd, Openable):
    """The same, of statistics that may each be opened."""

    statistics: Sequence[Openable]

    kind = "of a plan"

    def bounds(self, max_rows: int) -> Sequence[int]:
        return [bound for each in self.statistics for bound in each.bounds(max_rows)]
