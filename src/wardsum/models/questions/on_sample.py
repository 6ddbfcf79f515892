"""Putting an analysis's questions to its own patients alone.

An analysis's program is written as if each site held just that analysis's sample. In a plan a site
holds the rows of every analysis, so each tally is first given the site's part of the right sample.
The program itself never sees any other patient.
"""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from attrs import evolve, frozen

from wardsum.circuits.gates import Gate, Sum
from wardsum.circuits.schedule import Circuit
from wardsum.circuits.secret import Secret
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import (
    BlindTest,
    Figure,
    Openable,
    Output,
    Program,
    Question,
    Statistic,
    Total,
)
from wardsum.models.questions.running import Finished, advance

T = TypeVar("T")

_Copies = WeakKeyDictionary[Gate, Gate]
"""For each gate of a program, the gate that stands for it in the plan. The sites remember their
sums by gate, so a gate must keep the same copy for as long as the program can use it."""


def on_sample(analysis: PlannedAnalysis, program: Program[T]) -> Program[T]:
    """Run a program on the patients of one analysis."""
    if analysis.is_as_read:
        return (yield from program)
    copies = _Copies()
    answer = None
    while not isinstance(question := advance(program, answer), Finished):
        answer = yield _of_the_sample(question, analysis, copies)
    return cast("T", question.result)


def _of_the_sample(question: Question, analysis: PlannedAnalysis, copies: _Copies) -> Question:
    parts = ((analysis, question),)
    if isinstance(question, BlindTest):
        return BlindTest(_OfASample(analysis, question.statistic), question.checks, parts)
    if isinstance(question, Total):
        return Total(_TotalOfASample(analysis, question.statistic), parts)

    secrets = [x.value if isinstance(x, Figure) else x for x in question.outputs]
    for gate in Circuit([each.gate for each in secrets], copies).gates:
        if isinstance(gate, Sum):
            copies[gate] = evolve(gate, tally=partial(_tally, analysis, gate.tally))
        else:
            copies[gate] = evolve(gate, inputs=tuple(copies[each] for each in gate.inputs))

    def copied(secret: Secret) -> Any:
        twin = copy(secret)
        twin.gate = copies[secret.gate]
        return twin

    outputs: list[Output] = [
        Figure(copied(x.value), x.step) if isinstance(x, Figure) else copied(x)
        for x in question.outputs
    ]
    return evolve(question, outputs=outputs, parts=parts)


def _tally(analysis: PlannedAnalysis, tally: Callable[[Site], T], site: Site) -> T:
    return tally(analysis.at(site))


@frozen(repr=False)
class _OfASample:
    """A statistic of the patients of one analysis."""

    analysis: PlannedAnalysis
    statistic: Statistic

    def tally(self, site: Site) -> Sequence[int]:
        return _tally(self.analysis, self.statistic.tally, site)


@frozen(repr=False)
class _TotalOfASample(_OfASample, Openable):
    """The same, of a statistic that may be opened."""

    statistic: Openable

    kind = "of a plan"

    def bounds(self, max_rows: int) -> Sequence[int]:
        return self.statistic.bounds(max_rows)
