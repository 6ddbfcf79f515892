"""A researcher: asks the cloud, helps it blindly with the computation, and opens the release."""

from attrs import frozen

from wardsum.actors.letters import unseal
from wardsum.actors.party import Party, expect
from wardsum.protocols.blocks.blind_test import BlindTestStart, referee
from wardsum.protocols.blocks.compare import CompareRequest, help_compare
from wardsum.protocols.blocks.dot import DotRequest, help_dot
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.blocks.unpack import UnpackRequest, help_unpack
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.keys import fetch_key, reply
from wardsum.protocols.cloud.plan import CloudPlan, Where, topic
from wardsum.protocols.cloud.rounds import read_transcript


@frozen(repr=False)
class Answer:
    """A release, opened."""

    release: m.Release
    blocks: list[int]
    cuts: m.SealedCuts | None
    """A sole owner's bins, if this researcher may know them."""


class Researcher:
    """One researcher's visit to the cloud."""

    def __init__(self, plan: CloudPlan, pair: Pair) -> None:
        self._me = pair.me
        self._plan = plan
        self.pair = pair

    @classmethod
    async def join(cls, me: Party, plan: CloudPlan) -> "Researcher":
        found = await fetch_key(me, plan)
        expect(len(found.letters) == 1, plan.cloud, "it withheld the dealer's letter")
        subject = topic(found.key, "share")
        sealed = unseal(me, m.SealedShare, found.letters[0], plan.dealer, subject, plan.cloud)
        return cls(plan, Pair(me, plan.cloud, sealed.share))

    async def ask(self, where: Where) -> Answer:
        """Raises Refused if a rule of the cloud forbids it."""
        me, plan, pair = self._me, self._plan, self.pair
        await me.send(plan.cloud, m.Query(where))
        release, cuts = await self._help_until_release(), None
        if release.letters:
            letter, subject = release.letters[0], topic(pair.key, "cuts")
            cuts = unseal(me, m.SealedCuts, letter, plan.owners[0], subject, plan.cloud)
        return Answer(release, await pair.finish_opening(release.blocks), cuts)

    async def transcript(self) -> m.SealedTranscript:
        """As the coordinator: the answers of all the rounds. The owners first hold those, unless
        they have already on the same uploads."""
        await self._me.send(self._plan.cloud, m.RoundsRequest())
        kept = (await reply(self._me, self._plan, m.RoundsStart)).transcripts
        return read_transcript(self._me, self._plan, self.pair.key, kept)

    async def _help_until_release(self) -> m.Release:
        kinds = (m.Release, UnpackRequest, DotRequest, CompareRequest, BlindTestStart)
        while True:
            request: object = await reply(self._me, self._plan, kinds)
            match request:
                case m.Release():
                    return request
                case UnpackRequest():
                    await help_unpack(self.pair, request)
                case DotRequest():
                    await help_dot(self.pair, request)
                case CompareRequest():
                    await help_compare(self.pair, request)
                case BlindTestStart():
                    await referee(self.pair, request)
