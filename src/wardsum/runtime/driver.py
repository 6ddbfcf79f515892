"""The one loop that runs a program, whatever answers its questions."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar, cast

from wardsum.actors.compute import Compute
from wardsum.models.questions.kinds import Finished, Program, Question, advance

T = TypeVar("T")

Answerer = Callable[[Question], Awaitable[Sequence[int]]]
"""One party's way to the answer of a question: a ring, a star, a cloud, or the files themselves."""


async def drive(program: Program[T], answerer: Answerer, compute: Compute) -> T:
    """The program's own steps run on a worker, so that the party stays alive to its peers."""
    answer: Sequence[int] | None = None
    while not isinstance(step := await compute.run(partial(advance, program, answer)), Finished):
        answer = await answerer(step)
    return cast("T", step.result)
