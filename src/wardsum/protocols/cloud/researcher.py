"""A researcher: asks the cloud, helps it blindly with the computation, and opens the release."""

from collections.abc import Sequence

from attrs import frozen

from wardsum.actors.letters import seal, unseal
from wardsum.actors.party import Party, expect
from wardsum.crypto.packing import Packing
from wardsum.errors import ProtocolViolation
from wardsum.protocols.batches import read_totals
from wardsum.protocols.blocks.compare import CompareRequest, help_compare
from wardsum.protocols.blocks.dot import DotRequest, help_dot
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.blocks.unpack import UnpackRequest, help_unpack
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.keys import fetch_key, reply
from wardsum.protocols.cloud.plan import CloudPlan, Where, topic
from wardsum.protocols.cloud.releases import release_packing


@frozen(repr=False)
class Answer:
    values: list[int]
    """Laid out as the researcher's release says."""
    bins: tuple[int, ...]
    cuts: bytes


class Researcher:
    def __init__(self, plan: CloudPlan, pair: Pair) -> None:
        self._me = pair.me
        self._plan = plan
        self._pair = pair
        self._surveys = 0

    @classmethod
    async def join(cls, me: Party, plan: CloudPlan) -> "Researcher":
        found = await fetch_key(me, plan)
        expect(len(found.letters) == 1, plan.cloud, "it withheld the dealer's letter")
        subject = topic(found.key, "share")
        sealed = unseal(me, m.SealedShare, found.letters[0], plan.dealer, subject, plan.cloud)
        return cls(plan, Pair(me, plan.cloud, sealed.share))

    async def ask(self, where: Where) -> Answer:
        """Raises Refused if a rule of the cloud forbids it."""
        me, plan, pair = self._me, self._plan, self._pair
        await me.send(plan.cloud, m.Query(where))
        release = await self._help_until_release()
        policy, cuts = plan.researchers[me.name], b""
        if release.bins and policy == "model":
            expect(len(release.letters) == 1, plan.cloud, "it withheld the owner's letter")
            letter, subject = release.letters[0], topic(pair.key, "cuts")
            cuts = unseal(me, m.SealedCuts, letter, plan.owners[0], subject, plan.cloud).cuts
        try:
            packing = release_packing(plan, policy, plan.shape(release.bins))
        except ValueError as error:
            raise ProtocolViolation(plan.cloud, str(error)) from None
        opened = await pair.finish_opening(release.blocks)
        return Answer(read_totals(packing, pair.key, opened), release.bins, cuts)

    async def survey(self, question: bytes, bounds: Sequence[int]) -> list[int]:
        """The sum of the owners' answers. The cloud sees how long `question` is, and no more."""
        me, plan, pair = self._me, self._plan, self._pair
        subject, content = topic(pair.key, f"survey {self._surveys}"), m.SealedQuestion(question)
        self._surveys += 1
        for owner in plan.owners:
            await me.send(plan.cloud, m.Survey(seal(me, owner, subject, content)))
        opened = await pair.finish_opening((await reply(me, plan, m.SurveyTotals)).blocks)
        return read_totals(Packing(plan.key_bits, bounds, len(plan.owners)), pair.key, opened)

    async def _help_until_release(self) -> m.Release:
        me, pair = self._me, self._pair
        kinds = (m.Release, UnpackRequest, DotRequest, CompareRequest, m.StrataTest)
        while True:
            request: object = await reply(me, self._plan, kinds)
            match request:
                case m.Release():
                    return request
                case UnpackRequest():
                    await help_unpack(pair, request)
                case DotRequest():
                    await help_dot(pair, request)
                case CompareRequest():
                    await help_compare(pair, request)
                case m.StrataTest():
                    (bit,) = await pair.finish_opening([request.has_small_stratum])
                    await me.send(pair.peer, m.StrataVerdict(bool(bit)))
