"""The ways in which a party gets the answers to a program's questions."""

from collections.abc import Sequence
from functools import partial
from typing import assert_never

from wardsum.actors.compute import Compute
from wardsum.circuits.fixed_point import Fixed, whole_numbers
from wardsum.circuits.schedule import Circuit, Memory
from wardsum.errors import RunFailed
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import BlindTest, Question, Reveal, Total
from wardsum.models.questions.running import InTheClear
from wardsum.protocols.shares.circuit_round import CircuitRound
from wardsum.protocols.sum.secure_sum import SecureSum
from wardsum.runtime import answers
from wardsum.runtime.driver import Answerer
from wardsum.scenario.settings import Scenario


class AmongSites:
    """A site works each answer out with the others: on a ring, on a star, or through a cloud."""

    def __init__(self, scenario: Scenario, sums: SecureSum, site: Site) -> None:
        self._scenario = scenario
        self._sums = sums
        self._site = site
        self._compute = sums.route.me.compute
        self._memory = Memory()

    async def __call__(self, question: Question) -> Sequence[int]:
        match question:
            case BlindTest():
                own = await self._compute.run(partial(question.statistic.tally, self._site))
                return await self._sums.test(own, question.checks)
            case Total():
                own = await self._compute.run(partial(question.statistic.tally, self._site))
                bounds = question.statistic.bounds(self._scenario.count_bound)
                return await self._sums.add(own, bounds)
            case Reveal():
                return await self._reveal(question)
            case _:
                assert_never(question)

    async def _reveal(self, question: Reveal) -> Sequence[int]:
        sums = self._sums
        widths = answers.widths(self._scenario, question)

        def prepare() -> tuple[Circuit, list[Fixed]]:
            circuit = Circuit(question.gates(), self._memory)
            return circuit, [gate.part_of(self._site) for gate in circuit.sums]

        def encode(outputs: list[Fixed]) -> bytes:
            return answers.encode(whole_numbers(outputs), widths)

        circuit, parts = await self._compute.run(prepare)
        with sums.round() as number:
            evaluation = CircuitRound(sums.route, sums.session, number)
            answer = await evaluation.run(circuit, self._memory, parts, encode, sum(widths))
        return answers.decode(answer, widths)


class Pooled:
    """A party that has all the patients answers in the clear: a sole owner, or `--plaintext`."""

    def __init__(self, sites: Sequence[Site], compute: Compute) -> None:
        self._clear = InTheClear(sites)
        self._compute = compute

    async def __call__(self, question: Question) -> Sequence[int]:
        return await self._compute.run(partial(self._clear.answer, question))


class Transcribed:
    """Another answerer's answers, which are also kept as a `transcript`."""

    def __init__(self, scenario: Scenario, answerer: Answerer) -> None:
        self._scenario = scenario
        self._answerer = answerer
        self.transcript = bytearray()

    async def __call__(self, question: Question) -> Sequence[int]:
        answer = await self._answerer(question)
        self.transcript += answers.encode(answer, answers.widths(self._scenario, question))
        return answer


class Replay:
    """The answers are all in a transcript, so nothing need be sent."""

    def __init__(self, scenario: Scenario, transcript: bytes) -> None:
        self._scenario = scenario
        self._unread = memoryview(transcript)

    async def __call__(self, question: Question) -> Sequence[int]:
        widths = answers.widths(self._scenario, question)
        size = sum(widths)
        if size > len(self._unread):
            raise RunFailed("the transcript of the rounds does not fit the study")
        answer = bytes(self._unread[:size])
        self._unread = self._unread[size:]
        return answers.decode(answer, widths)
