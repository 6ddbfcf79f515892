"""The two questions that a program may ask about sums over patients, and their answers.

A program is a generator. It yields a question, is sent the answer, and at last returns its result.
It does no I/O, so it cannot tell a ring from a cloud. Every party that takes part runs the same
program on the same answers. So no question is ever sent, and no party can put one of its own.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

from attrs import frozen

from wardsum.models.data.site import Site

T = TypeVar("T")


class Statistic(Protocol):
    """A vector of integers to which each site contributes a share."""

    def bounds(self, max_rows: int) -> Sequence[int]:
        """For each slot, the largest magnitude that a site with so many rows can contribute."""

    def tally(self, site: Site) -> Sequence[int]:
        """One site's share."""


@frozen(repr=False)
class PatientSum:
    """A statistic in which one patient adds at most `largest` to each of `size` slots."""

    tally: Callable[[Site], Sequence[int]]
    size: int
    largest: int = 1

    def bounds(self, max_rows: int) -> Sequence[int]:
        return [max_rows * self.largest] * self.size


class Check(NamedTuple):
    """One bit of a blind test: does any of the next `sums` sums equal one of `values`?"""

    sums: int
    values: Sequence[int]


@frozen(repr=False)
class Total:
    """Open a statistic. The answer is its sum over all the sites."""

    statistic: Statistic


@frozen(repr=False)
class BlindTest:
    """Test a statistic's sum without opening it. The answer is a bit for each check."""

    statistic: Statistic
    checks: Sequence[Check]


Question = Total | BlindTest
Program = Generator[Question, Sequence[int], T]


def total(vectors: Iterable[Sequence[int]]) -> list[int]:
    return [sum(slot) for slot in zip(*vectors, strict=True)]


def answer_in_the_clear(question: Question, sites: Iterable[Site]) -> list[int]:
    """What a trusted party would answer. Every protocol must agree with this."""
    sums = total(map(question.statistic.tally, sites))
    return sums if isinstance(question, Total) else list(_hits(sums, question.checks))


def _hits(sums: Sequence[int], checks: Sequence[Check]) -> Iterator[int]:
    rest = iter(sums)
    for check in checks:
        tested = list(islice(rest, check.sums))
        yield int(any(each in check.values for each in tested))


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


def run_alone(program: Program[T], site: Site) -> T:
    """Run a program on one site's own patients, where nothing need be hidden."""
    try:
        question = next(program)
        while True:
            question = program.send(answer_in_the_clear(question, [site]))
    except StopIteration as end:
        result: T = end.value
        return result
