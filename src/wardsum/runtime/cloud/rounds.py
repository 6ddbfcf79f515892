"""Answering a program's questions through the cloud: live, or from a transcript of the answers.

An answer travels as bytes whose number follows from the question, and so shows nothing else.
"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise

from wardsum.actors.party import Party
from wardsum.errors import Malformed, RunFailed
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.questions.kinds import Question, Total, answer_in_the_clear
from wardsum.protocols.cloud.rounds import Coordinator, Participant
from wardsum.scenario.settings import Scenario

_MISFIT = "an answer in the cloud's rounds does not fit its question"


def _widths(scenario: Scenario, bounds: Sequence[int]) -> list[int]:
    return [(bound * len(scenario.holders)).bit_length() // 8 + 1 for bound in bounds]


def _answer_widths(scenario: Scenario, question: Question) -> list[int]:
    if isinstance(question, Total):
        return _widths(scenario, question.statistic.bounds(scenario.max_rows))
    return [1] * len(question.checks)


def _encode(values: Sequence[int], widths: Sequence[int]) -> bytes:
    return b"".join(x.to_bytes(width, signed=True) for x, width in zip(values, widths, strict=True))


def _decode(raw: bytes, widths: Sequence[int]) -> list[int]:
    if len(raw) != sum(widths):
        raise RunFailed(_MISFIT)
    places = pairwise(accumulate(widths, initial=0))
    return [int.from_bytes(raw[start:end], signed=True) for start, end in places]


def encode_answer(scenario: Scenario, question: Question, answer: Sequence[int]) -> bytes:
    return _encode(answer, _answer_widths(scenario, question))


def encode_table(scenario: Scenario, table: PooledTable) -> bytes:
    widths = _widths(scenario, table.schema.shape.bounds(scenario.max_rows))
    return _encode(table.vector, widths) + table.grouping.flags()


def decode_table(scenario: Scenario, schema: Schema, raw: bytes) -> PooledTable:
    widths = _widths(scenario, schema.shape.bounds(scenario.max_rows))
    try:
        grouping = Grouping.from_flags(schema.shape, raw[sum(widths) :])
    except Malformed:
        raise RunFailed(_MISFIT) from None
    return PooledTable(schema, grouping, _decode(raw[: sum(widths)], widths))


class AsCoordinator:
    """The researcher gets each answer from the cloud, and passes it on to the owners."""

    def __init__(self, scenario: Scenario, coordinator: Coordinator) -> None:
        self._scenario = scenario
        self._coordinator = coordinator
        self.tell = coordinator.tell
        self.finish = coordinator.finish

    async def answer(self, question: Question) -> Sequence[int]:
        bounds = question.statistic.bounds(self._scenario.max_rows)
        answer: Sequence[int]
        if isinstance(question, Total):
            answer = await self._coordinator.add(bounds)
        else:
            answer = await self._coordinator.test(bounds, question.checks)
        await self.tell(encode_answer(self._scenario, question, answer))
        return answer


class AsOwner:
    """One of several owners sends its share, and is told the answer."""

    def __init__(self, me: Party, scenario: Scenario, participant: Participant, site: Site) -> None:
        self._me = me
        self._scenario = scenario
        self._participant = participant
        self._site = site
        self.hear = participant.hear

    async def answer(self, question: Question) -> Sequence[int]:
        share = await self._me.compute.run(partial(question.statistic.tally, self._site))
        if isinstance(question, Total):
            await self._participant.add(share, question.statistic.bounds(self._scenario.max_rows))
        else:
            await self._participant.test(share, question.checks)
        return _decode(await self.hear(), _answer_widths(self._scenario, question))


class Alone:
    """A sole owner answers from its own rows, and keeps a transcript for the researcher."""

    def __init__(self, me: Party, scenario: Scenario, site: Site) -> None:
        self._me = me
        self._scenario = scenario
        self._site = site
        self.transcript: list[bytes] = []

    async def answer(self, question: Question) -> Sequence[int]:
        answer = await self._me.compute.run(partial(answer_in_the_clear, question, [self._site]))
        self.transcript.append(encode_answer(self._scenario, question, answer))
        return answer


class Replay:
    """The answers are all in a transcript, so nothing need be sent."""

    def __init__(self, scenario: Scenario, transcript: Sequence[bytes]) -> None:
        self._scenario = scenario
        self._answers = iter(transcript)

    async def answer(self, question: Question) -> Sequence[int]:
        return _decode(await self.hear(), _answer_widths(self._scenario, question))

    async def hear(self) -> bytes:
        return next(self._answers, b"")

    async def tell(self, answer: bytes) -> None:
        if answer != await self.hear():
            raise RunFailed("the cloud's table is not the one on which its rounds were held")

    async def finish(self) -> None:
        """The cloud has the transcript already."""
