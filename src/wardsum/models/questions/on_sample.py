"""Putting an analysis's questions to its own patients alone.

An analysis's program is written as if each site held just that analysis's sample. In a plan a site
holds the rows of every analysis, so each tally is first given the site's part of the right sample.
The program itself never sees any other patient.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from attrs import evolve, frozen

from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import (
    BlindTest,
    Openable,
    Program,
    Question,
    Statistic,
    Total,
)
from wardsum.models.questions.other_sums import OtherSums
from wardsum.models.questions.running import rephrased

T = TypeVar("T")


def on_sample(analysis: PlannedAnalysis, program: Program[T]) -> Program[T]:
    """Run a program on the patients of one analysis."""
    if analysis.is_as_read:
        return program
    sums = OtherSums(lambda gate: evolve(gate, tally=partial(_tally, analysis, gate.tally)))
    return rephrased(program, partial(_of_the_sample, analysis, sums))


def _of_the_sample(analysis: PlannedAnalysis, sums: OtherSums, question: Question) -> Question:
    parts = ((analysis, question),)
    if isinstance(question, BlindTest):
        return BlindTest(_OfASample(analysis, question.statistic), question.checks, parts)
    if isinstance(question, Total):
        return Total(_TotalOfASample(analysis, question.statistic), parts)
    return evolve(sums.question(question), parts=parts)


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
