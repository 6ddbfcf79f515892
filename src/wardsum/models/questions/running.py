"""Stepping through a program, and answering its questions in the clear."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar, assert_never, cast

from attrs import frozen

from wardsum.circuits.clear import ClearEvaluator
from wardsum.circuits.fixed_point import whole_numbers
from wardsum.errors import Withheld
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import BlindTest, Check, Program, Question, Reveal, Total

T = TypeVar("T")


@frozen(repr=False)
class Finished:
    """The end of a program. A StopIteration could not leave a worker thread or a coroutine."""

    result: object


def advance(program: Program[T], answer: Sequence[int] | None) -> Question | Finished:
    """Give a program its last answer, or None to start it, and get its next question."""
    try:
        return next(program) if answer is None else program.send(answer)
    except StopIteration as end:
        return Finished(end.value)


def rephrased(program: Program[T], rephrase: Callable[[Question], Question]) -> Program[T]:
    """The same program, but another question is put in place of each that it asks."""
    answer = None
    while not isinstance(question := advance(program, answer), Finished):
        answer = yield rephrase(question)
    return cast("T", question.result)


def or_withheld(program: Program[T]) -> Program[T | Withheld]:
    """The same program, but it returns its refusal, so that those beside it can go on."""
    try:
        return (yield from program)
    except Withheld as refusal:
        return refusal


class InTheClear:
    """The answers of a trusted party that has all the sites. Every protocol must agree with it."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self._sites = sites
        self._evaluator = ClearEvaluator(sites)

    def answer(self, question: Question) -> list[int]:
        match question:
            case BlindTest():
                sums = total(map(question.statistic.tally, self._sites))
                return list(_hits(sums, question.checks))
            case Total():
                return total(map(question.statistic.tally, self._sites))
            case Reveal():
                return whole_numbers(self._evaluator.evaluate(question.gates()))
            case _:
                assert_never(question)

    def run(self, program: Program[T]) -> T:
        answer = None
        while not isinstance(step := advance(program, answer), Finished):
            answer = self.answer(step)
        return cast("T", step.result)


def run_alone(program: Program[T], site: Site) -> T:
    """Run a program on one site's own patients, where nothing need be hidden."""
    return InTheClear([site]).run(program)


def total(vectors: Iterable[Sequence[int]]) -> list[int]:
    return [sum(slot) for slot in zip(*vectors, strict=True)]


def _hits(sums: Sequence[int], checks: Sequence[Check]) -> Iterator[int]:
    rest = iter(sums)
    for check in checks:
        tested = list(islice(rest, check.sums))
        yield int(any(each in check.values for each in tested))
