"""Further rounds through the cloud, while several owners stay online.

The coordinating researcher and the owners all run the same program. For each of its questions the
owners send their encrypted shares, and the cloud adds them and opens or blindly tests the sum with
the coordinator. The coordinator seals the answer to each owner. At the end it leaves all the
answers with the cloud as sealed *transcripts*, so that the program can run again with nobody else
online.
"""

from collections.abc import Awaitable, Callable, Sequence
from statistics import mode

from attrs import astuple

from wardsum.actors.letters import Letter, seal, unseal
from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.crypto.packing import Packing
from wardsum.crypto.paillier import Ciphertext, PublicKey
from wardsum.protocols.batches import Encryption, expect_ciphertexts, read_totals
from wardsum.protocols.blocks.blind_test import LARGEST_SUM, BlindTestStart, blind_test, referee
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.checks import Check, in_batches
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.keys import reply
from wardsum.protocols.cloud.layouts import add_up
from wardsum.protocols.cloud.plan import CloudPlan, Where, topic
from wardsum.store.cloud import CloudStore

_SLOTS_IN_A_TEST = 2**11
_TRANSCRIPT_STEP = 2**14
"""A transcript is padded to a multiple of this, so that its length shows little of the tests."""


def seal_transcript(
    me: Party, plan: CloudPlan, key: PublicKey, recipient: Name, answers: Sequence[bytes]
) -> Letter:
    entries = b"".join(len(each).to_bytes(4) + each for each in answers)
    padded = entries + bytes(-len(entries) % _TRANSCRIPT_STEP or _TRANSCRIPT_STEP)
    return seal(me, recipient, topic(key, plan.rounds), m.SealedAnswer(padded))


def read_transcript(me: Party, plan: CloudPlan, key: PublicKey, letter: Letter) -> list[bytes]:
    """The answers that a sole owner found by itself, or that the coordinator kept."""
    writer = plan.owners[0] if len(plan.owners) == 1 else plan.coordinator
    assert writer is not None
    sealed = unseal(me, m.SealedAnswer, letter, writer, topic(key, plan.rounds), plan.cloud)
    return split_transcript(sealed.content)


def split_transcript(padded: bytes) -> list[bytes]:
    answers, at = [], 0
    while length := int.from_bytes(padded[at : at + 4]):
        answers.append(padded[at + 4 : at + 4 + length])
        at += 4 + length
    return answers


class Coordinator:
    """The researcher's part."""

    def __init__(self, pair: Pair, plan: CloudPlan) -> None:
        self._me = pair.me
        self._pair = pair
        self._plan = plan
        self._told: list[bytes] = []

    async def add(self, bounds: Sequence[int]) -> list[int]:
        me, plan, pair = self._me, self._plan, self._pair
        await me.send(plan.cloud, m.SumRequest())
        opened = await pair.finish_opening((await reply(me, plan, m.RoundTotal)).blocks)
        return read_totals(Packing(plan.key_bits, bounds, len(plan.owners)), pair.key, opened)

    async def test(self, bounds: Sequence[int], checks: Sequence[Check]) -> list[bool]:
        me, plan, hits = self._me, self._plan, list[bool]()
        for _, batch in in_batches(checks, _SLOTS_IN_A_TEST):
            asked = tuple(m.AskedCheck(sums, tuple(values)) for sums, values in batch)
            await me.send(plan.cloud, m.TestRequest(asked, max(bounds) * len(plan.owners)))
            await referee(self._pair, await reply(me, plan, BlindTestStart))
            found = (await reply(me, plan, m.RoundBits)).hits
            self._pair.expect(len(found) == len(batch), "its verdicts do not fit the test")
            hits += found
        return hits

    async def tell(self, answer: bytes) -> None:
        """Give the owners an answer. The cloud sees how long it is, and no more."""
        me, subject = self._me, topic(self._pair.key, f"answer {len(self._told)}")
        self._told.append(answer)
        for owner in self._plan.owners:
            await me.send(
                self._plan.cloud, m.Forward(seal(me, owner, subject, m.SealedAnswer(answer)))
            )

    async def finish(self) -> None:
        me, plan, key = self._me, self._plan, self._pair.key
        for name in (me.name, *plan.owners):
            await me.send(plan.cloud, m.Deposit(seal_transcript(me, plan, key, name, self._told)))
        await me.send(plan.cloud, m.RoundsEnd())


class Participant:
    """An owner's part."""

    def __init__(self, me: Party, plan: CloudPlan, key: PublicKey) -> None:
        self._me = me
        self._plan = plan
        self._key = key
        self._encryption = Encryption(me, key)
        self._heard = 0

    async def wait_for_the_start(self) -> None:
        await reply(self._me, self._plan, m.RoundsStart)

    async def add(self, vector: Sequence[int], bounds: Sequence[int]) -> None:
        await self._send(Packing(self._plan.key_bits, bounds, len(self._plan.owners)).pack(vector))

    async def test(self, vector: Sequence[int], checks: Sequence[Check]) -> None:
        """Each sum gets a ciphertext of its own, since the cloud must blind each apart."""
        for sums, _ in in_batches(checks, _SLOTS_IN_A_TEST):
            await self._send(vector[sums])

    async def hear(self) -> bytes:
        me, plan = self._me, self._plan
        assert plan.coordinator is not None
        letter = (await reply(me, plan, m.Forward)).letter
        subject = topic(self._key, f"answer {self._heard}")
        self._heard += 1
        return unseal(me, m.SealedAnswer, letter, plan.coordinator, subject, plan.cloud).content

    async def _send(self, plaintexts: Sequence[int]) -> None:
        await self._me.send(self._plan.cloud, m.Share(await self._encryption.encrypt(plaintexts)))


async def relay_rounds(
    pair: Pair, plan: CloudPlan, store: CloudStore, answer: Callable[[Where], Awaitable[None]]
) -> None:
    """The cloud's part. It only ever opens the sum of all the owners' shares."""
    me, transcripts = pair.me, list[Letter]()
    for name in (pair.peer, *plan.owners):
        await me.send(name, m.RoundsStart(()))
    kinds = (m.SumRequest, m.TestRequest, m.Query, m.Forward, m.Deposit, m.RoundsEnd)
    while True:
        request: object = await me.receive(kinds, pair.peer)
        match request:
            case m.SumRequest():
                sums = await _sum_of_shares(pair, plan)
                await me.send(pair.peer, m.RoundTotal(await pair.begin_opening(sums)))
            case m.TestRequest():
                await me.send(pair.peer, m.RoundBits(tuple(await _test(pair, plan, request))))
            case m.Query():
                await answer(request.where)
            case m.Forward():
                pair.expect(request.letter.recipient in plan.owners, "it misaddressed a letter")
                await me.send(request.letter.recipient, request)
            case m.Deposit():
                transcripts.append(request.letter)
                fits = request.letter.topic == topic(pair.key, plan.rounds)
                pair.expect(fits and len(transcripts) <= 1 + len(plan.owners), "it repeats itself")
            case _:
                store.keep_transcripts(map(astuple, transcripts))
                return


async def _sum_of_shares(pair: Pair, plan: CloudPlan) -> list[Ciphertext]:
    shares = [(await pair.me.receive(m.Share, owner)).blocks for owner in plan.owners]
    # The cloud does not know the question, so the owner who differs from the others is to blame.
    size = mode(map(len, shares))
    for owner, blocks in zip(plan.owners, shares, strict=True):
        expect(blocks, owner, "it sent an empty share")
        expect_ciphertexts(blocks, size, pair.key, owner)
    return add_up(pair.key, shares, size)


async def _test(pair: Pair, plan: CloudPlan, request: m.TestRequest) -> list[bool]:
    sums, checks = await _sum_of_shares(pair, plan), [(x.sums, x.values) for x in request.checks]
    numbers = [request.largest, *(value for _, values in checks for value in values)]
    fits = sum(count for count, _ in checks) == len(sums) and request.largest > 0
    fits &= all(count > 0 and values for count, values in checks)
    pair.expect(fits and max(map(abs, numbers)) < LARGEST_SUM, "it asked for an impossible test")
    return await blind_test(pair, sums, checks, request.largest)
