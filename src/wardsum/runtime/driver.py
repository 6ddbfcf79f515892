"""The one loop that runs a program, whatever answers its questions."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar, cast

from wardsum.actors.compute import Compute
from wardsum.actors.party import Observer, Party
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.disclosure.differencing.review import Approved
from wardsum.models.disclosure.differencing.shown import Shown
from wardsum.models.questions.kinds import Program, Question, Reveal
from wardsum.models.questions.running import Finished, advance
from wardsum.models.study import Plan, Results, carry_out, review
from wardsum.runtime.own_findings import telling_own_rows

T = TypeVar("T")

Answerer = Callable[[Question], Awaitable[Sequence[int]]]
"""One party's way to the answer of a question. `answerers` has those that there are."""


async def drive(program: Program[T], answerer: Answerer, compute: Compute) -> T:
    """The program's own steps run on a worker, so that the party stays alive to its peers."""
    answer: Sequence[int] | None = None
    while not isinstance(step := await compute.run(partial(advance, program, answer)), Finished):
        answer = await answerer(step)
    return cast("T", step.result)


class WithProgress:
    """An answerer that shows a party's operator which part of the study it has reached."""

    def __init__(self, answerer: Answerer, observer: Observer, party: str) -> None:
        self._answerer = answerer
        self._show = partial(observer.progress, party)
        self._work = ""
        self._rounds = 0

    async def __call__(self, question: Question) -> Sequence[int]:
        if isinstance(question, Reveal) and question.purpose != self._work:
            self.finish()
            self._work = question.purpose
        if self._work:
            self._show(self._work, self._rounds, None)
            self._rounds += 1
        return await self._answerer(question)

    def finish(self) -> None:
        if self._work:
            self._show(self._work, self._rounds, self._rounds)
        self._rounds = 0


async def run_study(
    me: Party,
    plan: Plan,
    own: Site | Schema,
    answerer: Answerer,
    earlier: Sequence[Shown] = (),
    remember: Callable[[Sequence[Shown]], None] = lambda _: None,
) -> Results:
    """Run the study's program as one party, whatever its role. A researcher has no site.

    `remember` is given the analyses that are about to be opened, before any of them is.
    """
    shown = WithProgress(answerer, me.observer, me.name)
    schema, sites = (own.schema, [own]) if isinstance(own, Site) else (own, [])
    verdicts = await drive(review(schema, plan, earlier), shown, me.compute)
    remember([each.shown for each in verdicts.values() if isinstance(each, Approved)])
    with telling_own_rows(me.observer, sites) as tell:
        results = tell(await drive(carry_out(plan, verdicts), shown, me.compute))
    shown.finish()
    return results
