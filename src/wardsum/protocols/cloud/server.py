"""The cloud: serves one request at a time, and holds back those that it cannot serve yet."""

from collections.abc import Sequence

from attrs import astuple

from wardsum.actors.letters import Letter
from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.errors import InputError, PeerSilent, ProtocolViolation, Refused, RunFailed
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.answering import Answering
from wardsum.protocols.cloud.intake import Intake
from wardsum.protocols.cloud.plan import CloudPlan, topic
from wardsum.store.cloud import CloudStore

_REQUESTS = (m.KeyRequest, m.Deal, m.UploadStart, m.UploadPart, m.UploadEnd, m.Query)


class Cloud:
    """A `standing` cloud serves until it is stopped, and outlives any peer's failure. Otherwise it
    serves one run, in which every other party comes once."""

    def __init__(self, me: Party, plan: CloudPlan, store: CloudStore, *, standing: bool) -> None:
        self._me = me
        self._plan = plan
        self._store = store
        self._standing = standing
        self._expected = {plan.dealer, *plan.owners, *plan.researchers}
        self._held: dict[Name, m.KeyRequest | m.Query] = {}
        self._intakes: dict[Name, Intake] = {}
        self._uploaded: set[Name] = set()
        """Owners whose upload has arrived since they last connected."""
        self._refusals: dict[Name, str] = {}
        self._validated = False
        if store.key is not None:
            statement = plan.key_statement(store.key)
            if not me.directory[plan.dealer].has_signed(store.key_signature, *statement):
                raise InputError(
                    f"the key in {me.name}'s store was dealt under another certificate of "
                    f"{plan.dealer}. Restore that certificate, or start again with a new store"
                )
            me.mailbox.codec.learn(store.key)

    async def serve(self) -> None:
        me = self._me
        while self._standing or self._expected:
            try:
                ready = [peer for peer, held in self._held.items() if not self._awaited(peer, held)]
                if ready:
                    await self._handle(ready[0], self._held.pop(ready[0]))
                else:
                    await self._handle(*await me.mailbox.listen(_REQUESTS))
            except PeerSilent as silence:
                if not self._standing and self._is_needed(silence.peer):
                    raise
                if silence.cause:
                    if silence.cause != self._refusals.get(silence.peer):  # or it is no news
                        self._tell_operator(f"lost {silence.peer}: {silence.cause}")
                    me.mailbox.link.hang_up(silence.peer, silence.cause)
                self._forget(silence.peer)
            except ProtocolViolation as violation:
                if not self._standing:
                    raise
                self._dismiss([violation.peer], violation)

    async def _handle(self, peer: Name, request: object) -> None:
        me, plan, key = self._me, self._plan, self._store.key
        expect(peer not in self._held, peer, "it did not wait for its answer")
        match request:
            case m.KeyRequest() | m.Query() if awaited := self._awaited(peer, request):
                self._held[peer] = request
                if self._standing:
                    await me.send(peer, m.Waiting(tuple(awaited)))
            case m.KeyRequest():
                await self._send_key(peer)
            case m.Deal() if peer == plan.dealer and key is None:
                self._keep_deal(request)
                await self._send_key(peer)
            case m.UploadStart() if peer in plan.owners and key and peer not in self._intakes:
                self._intakes[peer] = Intake(plan, self._store, key, peer, request)
                self._tell_operator(f"receiving the upload of {peer}")
            case m.UploadPart() if peer in self._intakes:
                self._intakes[peer].add(request)
            case m.UploadEnd() if peer in self._intakes:
                self._intakes[peer].finish(request)
                del self._intakes[peer]
                self._uploaded.add(peer)
                self._tell_operator(f"stored the upload of {peer}")
                await me.send(peer, m.UploadStored())
            case m.Query() if peer in plan.researchers:
                await self._answer(peer, request)
            case _:
                raise ProtocolViolation(peer, f"it sent {type(request).__name__} out of turn")

    def _awaited(self, peer: Name, request: m.KeyRequest | m.Query) -> list[Name]:
        """The parties that must come before this request can be served."""
        plan = self._plan
        if isinstance(request, m.KeyRequest):
            return [plan.dealer] if self._store.key is None and peer != plan.dealer else []
        # Within one run, an answer is from that run's uploads, whatever the store held before.
        offline_will_do = self._standing and peer != plan.validator
        present = self._store.owners() if offline_will_do else self._uploaded
        return [owner for owner in plan.owners if owner not in present]

    def _is_needed(self, peer: Name) -> bool:
        plan = self._plan
        if peer in plan.owners and peer not in self._uploaded:
            return True
        if plan.validator and not self._validated and peer in (plan.validator, *plan.owners):
            return True
        return peer == plan.dealer and self._store.key is None

    def _dismiss(self, peers: Sequence[Name], failure: RunFailed) -> None:
        self._tell_operator(f"hung up on {', '.join(peers)}: {failure}")
        for peer in peers:
            self._me.mailbox.link.hang_up(peer, str(failure))
            self._forget(peer)

    def _forget(self, peer: Name) -> None:
        self._expected.discard(peer)
        self._held.pop(peer, None)
        if self._standing:
            self._uploaded.discard(peer)
        if intake := self._intakes.pop(peer, None):
            intake.abandon()
            self._tell_operator(f"{peer} left in mid-upload; nothing of it counts")

    def _keep_deal(self, deal: m.Deal) -> None:
        plan, key = self._plan, deal.key
        letters = [each.researchers for each in deal.shares]
        addresses = [(letter.sender, letter.recipient, letter.topic) for letter in letters]
        sound = addresses == [(plan.dealer, name, topic(key, "share")) for name in plan.researchers]
        sound &= key.bits == plan.key_bits and all(each.clouds.key == key for each in deal.shares)
        sound &= self._me.directory[plan.dealer].has_signed(
            deal.signature, *plan.key_statement(key)
        )
        expect(sound, plan.dealer, "its key or its shares do not fit the study")
        shares = {each.researchers.recipient: each.clouds for each in deal.shares}
        self._store.keep_deal(key, deal.signature, shares, map(astuple, letters))

    async def _send_key(self, peer: Name) -> None:
        key, store = self._store.key, self._store
        if key is None:
            await self._me.send(peer, m.PleaseDeal())
        elif peer in self._plan.researchers and store.share(peer) is None:
            await self._refuse(peer, f"{peer} was not on the roster when the key was dealt")
        else:
            letters = tuple(Letter(*each) for each in store.letters(peer, topic(key, "share")))
            await self._me.send(peer, m.StudyKey(key, store.key_signature, letters))

    async def _answer(self, researcher: Name, query: m.Query) -> None:
        plan, share = self._plan, self._store.share(researcher)
        if share is None:
            raise ProtocolViolation(researcher, "it sent a query but holds no key share")
        answering = Answering(Pair(self._me, researcher, share), plan, self._store)
        try:
            await answering.answer(query.where)
        except Refused as refusal:
            await self._refuse(researcher, str(refusal))
            return
        except RunFailed as failure:
            if not self._standing:
                raise
            self._dismiss([researcher], failure)
            return
        self._tell_operator(f"answered {researcher} ({plan.researchers[researcher]})")
        if researcher == plan.validator:
            try:
                await answering.relay_surveys()
            except RunFailed as failure:
                if not self._standing:
                    raise
                self._dismiss([researcher, *plan.owners], failure)  # or they would wait on
            self._validated = True
            if self._standing:  # these owners have answered their last survey
                self._uploaded.clear()

    async def _refuse(self, researcher: Name, rule: str) -> None:
        self._tell_operator(f"refused {researcher}: {rule}")
        self._refusals[researcher] = rule
        await self._me.send(researcher, m.Refusal(rule))

    def _tell_operator(self, text: str) -> None:
        if self._standing:
            self._me.observer.note(self._me.name, text)
