"""A study's rounds among several owners, who stay online and reach each other through the cloud.

The owners do just what hospitals do on a star, with the last of them as its hub. Each message goes
in a letter that is signed and sealed, so the cloud only relays. At the end the hub leaves all the
answers with the cloud, as a sealed *transcript* for the coordinating researcher and for each owner.
With that, anyone of them can run the study's program again with nobody else online.
"""

from collections import Counter
from collections.abc import Sequence

import trio
from attrs import astuple, evolve

from wardsum.actors.letters import Letter, seal, unseal
from wardsum.actors.link import Name
from wardsum.actors.mailbox import Mailbox
from wardsum.actors.party import Party, expect
from wardsum.actors.trace import Recorder, Trace
from wardsum.crypto.paillier import PublicKey
from wardsum.errors import PeerSilent
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.keys import reply
from wardsum.protocols.cloud.plan import CloudPlan, topic
from wardsum.store.cloud import CloudStore

_TRANSCRIPT_STEP = 2**14
"""A transcript is padded to a multiple of this, so that its length shows little of the tests."""


class RelayedLink:
    """An owner's link with the other owners. The hub tells the cloud whose letter it wants next."""

    def __init__(self, me: Party, plan: CloudPlan, key: PublicKey) -> None:
        self._me = me
        self._plan = plan
        self._key = key
        self._letters: Counter[tuple[Name, Name]] = Counter()

    async def send(self, receiver: Name, frame: bytes) -> None:
        subject = self._next_topic(self._me.name, receiver)
        letter = seal(self._me, receiver, subject, m.SealedFrame(frame))
        await self._me.send(self._plan.cloud, m.Forward(letter))

    async def receive(self, sender: Name | None) -> tuple[Name, bytes]:
        assert sender is not None
        me = self._me
        cloud = self._plan.cloud
        if me.name == self._plan.hub:
            await me.send(cloud, m.Collect(sender))
        try:
            letter = (await reply(me, self._plan, m.Forward)).letter
        except PeerSilent as silence:  # with a cause, so that the sender is not blamed for it
            raise PeerSilent(cloud, str(silence), transient=silence.transient) from None
        subject = self._next_topic(sender, me.name)
        return sender, unseal(me, m.SealedFrame, letter, sender, subject, cloud).frame

    def hang_up(self, peer: Name, cause: str, *, transient: bool = False) -> None:
        """The cloud does that, once it has lost an owner."""

    def _next_topic(self, sender: Name, receiver: Name) -> bytes:
        self._letters[sender, receiver] += 1
        return topic(self._key, f"relayed {self._letters[sender, receiver]}")


async def join_rounds(me: Party, plan: CloudPlan, key: PublicKey) -> Party:
    """Wait for the rounds to start. Returns this owner, with a mailbox to the other owners."""
    await reply(me, plan, m.RoundsStart)
    untraced = Recorder(Trace(), trio.current_time)  # the letters that carry them are traced
    return evolve(me, mailbox=Mailbox(me.name, RelayedLink(me, plan, key), untraced, float("inf")))


async def end_rounds(
    me: Party,
    plan: CloudPlan,
    key: PublicKey,
    transcript: m.SealedTranscript,
    *,
    is_final: bool = True,
) -> None:
    """As the hub, leave the transcripts with the cloud.

    Rounds that stopped for want of consent may be held again, so their transcript is not final.
    Only the coordinator then gets one, and the cloud does not keep it.
    """
    assert plan.coordinator is not None
    for name in (plan.coordinator, *(plan.owners if is_final else ())):
        await me.send(plan.cloud, m.Deposit(seal_transcript(me, plan, key, name, transcript)))
    await me.send(plan.cloud, m.RoundsEnd())


def seal_transcript(
    me: Party, plan: CloudPlan, key: PublicKey, recipient: Name, transcript: m.SealedTranscript
) -> Letter:
    answers = transcript.answers + transcript.earlier
    padded = evolve(transcript, padding=bytes(-len(answers) % _TRANSCRIPT_STEP))  # type: ignore[misc]
    return seal(me, recipient, topic(key, plan.rounds), padded)


def read_transcript(
    me: Party, plan: CloudPlan, key: PublicKey, letters: Sequence[Letter]
) -> m.SealedTranscript:
    expect(len(letters) == 1, plan.cloud, "it withheld the transcript of the rounds")
    subject = topic(key, plan.rounds)
    return unseal(me, m.SealedTranscript, letters[0], plan.hub, subject, plan.cloud)


async def relay_rounds(
    me: Party, plan: CloudPlan, key: PublicKey, store: CloudStore
) -> tuple[Letter, ...]:
    """The cloud's part: pass letters to and from the hub, and keep the transcripts if they are
    final. Returns the coordinator's."""
    hub = plan.hub
    spokes = plan.owners[:-1]
    transcripts: list[Letter] = []
    for name in plan.owners:
        await me.send(name, m.RoundsStart(()))
    while True:
        request: object = await me.receive((m.Forward, m.Collect, m.Deposit, m.RoundsEnd), hub)
        match request:
            case m.Forward():
                expect(request.letter.recipient in spokes, hub, "it misaddressed a letter")
                await me.send(request.letter.recipient, request)
            case m.Collect():
                expect(request.sender in spokes, hub, "it asked for a stranger's letter")
                await me.send(hub, await me.receive(m.Forward, request.sender))
            case m.Deposit():
                transcripts.append(request.letter)
                fits = request.letter.topic == topic(key, plan.rounds)
                expect(fits and len(transcripts) <= 1 + len(plan.owners), hub, "it repeats itself")
            case _:
                if len(transcripts) > 1:
                    store.keep_transcripts(map(astuple, transcripts))
                return tuple(each for each in transcripts if each.recipient == plan.coordinator)
