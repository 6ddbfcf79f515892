"""The cloud: serves one request at a time, and holds back those that it cannot serve yet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from attrs import astuple

from wardsum.actors.letters import Letter
from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.crypto.paillier import PublicKey
from wardsum.errors import InputError, Malformed, PeerSilent, ProtocolViolation, Refused, RunFailed
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.intake import Intake
from wardsum.protocols.cloud.plan import CloudPlan, Where, topic
from wardsum.protocols.cloud.rounds import relay_rounds
from wardsum.store.cloud import CloudStore

Held = m.KeyRequest | m.Query | m.RoundsRequest
"""The requests that may have to wait for other parties."""

REQUESTS = (
    *(m.KeyRequest, m.Deal, m.UploadStart, m.UploadPart, m.UploadEnd),
    *(m.Query, m.RoundsRequest),
)


class Service(Protocol):
    """The study's own part of the cloud: what the stored vectors are, and who may have what."""

    def blocks(self, start: m.UploadStart) -> int:
        """How many blocks a record of this upload has. Raises Malformed on an impossible one."""

    async def answer(self, pair: Pair, where: Where) -> None:
        """Send a researcher its release. Raises Refused, naming the rule."""

    def admit_to_rounds(self, researcher: Name) -> None:
        """Log that the researcher gets their exact answers. Raises Refused, naming the rule."""


class Cloud:
    """The server. A `standing` one serves until it is stopped, and outlives any peer's failure.
    Otherwise it serves one run, in which every other party comes once."""

    def __init__(
        self, me: Party, plan: CloudPlan, store: CloudStore, service: Service, *, standing: bool
    ) -> None:
        self._me = me
        self._plan = plan
        self._store = store
        self._service = service
        self._standing = standing
        self._expected = {plan.dealer, *plan.owners, *plan.researchers}
        self._held: dict[Name, Held] = {}
        self._intakes: dict[Name, Intake] = {}
        self._uploaded: set[Name] = set()
        """Owners whose upload has arrived in this run."""
        self._staying: set[Name] = set()
        """Owners who are online, and waiting for the coordinator's rounds."""
        self._told_absent: dict[Name, list[Name]] = {}
        """For each waiting party, those whom it was last told that it waits for."""
        self._held_rounds = False
        self._refusals: dict[Name, str] = {}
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
                if self._standing:
                    await self._tell_who_is_awaited()
                ready = [peer for peer, held in self._held.items() if not self._awaited(peer, held)]
                if ready:
                    await self._handle(ready[0], self._held.pop(ready[0]))
                else:
                    await self._handle(*await me.mailbox.listen(REQUESTS))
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
        plan = self._plan
        key = self._store.key
        expect(peer not in self._held, peer, "it did not wait for its answer")
        match request:
            case _ if isinstance(request, Held) and self._awaited(peer, request):
                self._held[peer] = request
            case m.KeyRequest():
                await self._send_key(peer)
            case m.Deal() if peer == plan.dealer and key is None:
                self._keep_deal(request)
                await self._send_key(peer)
            case m.UploadStart() if peer in plan.owners and key and peer not in self._intakes:
                self._start_upload(peer, key, request)
            case m.UploadPart() if peer in self._intakes:
                self._intakes[peer].add(request)
            case m.UploadEnd() if peer in self._intakes:
                await self._finish_upload(peer, request)
            case m.Query() if peer in plan.researchers:
                await self._answer(peer, request)
            case m.RoundsRequest() if peer == plan.coordinator:
                await self._hold_rounds(peer)
            case _:
                raise ProtocolViolation(peer, f"it sent {type(request).__name__} out of turn")

    def _awaited(self, peer: Name, request: Held) -> list[Name]:
        """The parties that must come before this request can be served."""
        plan = self._plan
        if isinstance(request, m.KeyRequest):
            return [plan.dealer] if self._store.key is None and peer != plan.dealer else []
        # Within one run, an answer is from that run's uploads, whatever the store held before.
        present = self._store.owners() if self._standing else self._uploaded
        if isinstance(request, m.RoundsRequest) and not self._transcripts(peer):
            present = self._staying
        return [owner for owner in plan.owners if owner not in present]

    async def _tell_who_is_awaited(self) -> None:
        """Tell each waiting party of any change in whom it waits for, and when that is nobody."""
        plan = self._plan
        absent = {peer: self._awaited(peer, held) for peer, held in self._held.items()}
        if plan.coordinator:
            present = self._staying | (self._held.keys() & {plan.coordinator})
            needed = [name for name in (*plan.owners, plan.coordinator) if name not in present]
            absent |= dict.fromkeys(self._staying, needed)
        for peer, names in absent.items():
            if names != self._told_absent.get(peer):
                await self._me.send(peer, m.Waiting(tuple(names)))
        self._told_absent = absent

    def _transcripts(self, recipient: Name) -> tuple[Letter, ...]:
        """Within one run several owners always hold their rounds anew: if one of them left on the
        strength of a transcript, the next one's upload could still make it void."""
        plan, key = self._plan, self._store.key
        if key is None or not (self._standing or self._held_rounds or len(plan.owners) == 1):
            return ()
        kept = self._store.transcripts(recipient, topic(key, plan.rounds))
        return tuple(Letter(*each) for each in kept)

    def _is_needed(self, peer: Name) -> bool:
        plan = self._plan
        if peer in plan.owners and peer not in self._uploaded:
            return True
        owners_to_come = self._staying or len(self._uploaded) < len(plan.owners)
        if peer in self._staying or (peer == plan.coordinator and owners_to_come):
            return True
        return peer == plan.dealer and self._store.key is None

    def _dismiss(self, peers: Sequence[Name], cause: object, *, transient: bool = False) -> None:
        self._tell_operator(f"hung up on {', '.join(peers)}: {cause}")
        for peer in peers:
            self._me.mailbox.link.hang_up(peer, str(cause), transient=transient)
            self._forget(peer)

    def _forget(self, peer: Name) -> None:
        self._expected.discard(peer)
        self._held.pop(peer, None)
        self._staying.discard(peer)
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

    def _start_upload(self, owner: Name, key: PublicKey, start: m.UploadStart) -> None:
        try:
            blocks = self._service.blocks(start)
        except Malformed as error:
            raise ProtocolViolation(owner, str(error)) from None
        self._intakes[owner] = Intake(self._plan, self._store, key, owner, start, blocks)
        self._tell_operator(f"receiving the upload of {owner}")

    async def _finish_upload(self, owner: Name, end: m.UploadEnd) -> None:
        plan = self._plan
        try:
            self._intakes[owner].finish(end)
        except Refused as refusal:
            del self._intakes[owner]
            await self._refuse(owner, str(refusal))
            return
        del self._intakes[owner]
        self._uploaded.add(owner)
        self._tell_operator(f"stored the upload of {owner}")
        transcripts = self._transcripts(owner)
        if plan.coordinator and len(plan.owners) > 1 and not transcripts:
            self._staying.add(owner)
            self._tell_operator(f"{owner} stays online for {plan.coordinator}")
        await self._me.send(owner, m.UploadStored(transcripts))

    async def _answer(self, researcher: Name, query: m.Query) -> None:
        pair = self._pair(researcher)
        with self._surviving(researcher):
            try:
                await self._service.answer(pair, query.where)
                self._tell_operator(f"answered {researcher}")
            except Refused as refusal:
                await self._refuse(researcher, str(refusal))

    async def _hold_rounds(self, coordinator: Name) -> None:
        pair, owners = self._pair(coordinator), sorted(self._staying)
        with self._surviving(coordinator, owners):
            try:
                self._service.admit_to_rounds(coordinator)
                if not (transcripts := self._transcripts(coordinator)):
                    transcripts = await relay_rounds(self._me, self._plan, pair.key, self._store)
                    self._staying.clear()
                    self._held_rounds = True
                await self._me.send(coordinator, m.RoundsStart(transcripts))
                self._tell_operator(f"answered {coordinator}")
            except Refused as refusal:
                await self._refuse(coordinator, str(refusal))

    def _pair(self, researcher: Name) -> Pair:
        share = self._store.share(researcher)
        if share is None:
            raise ProtocolViolation(researcher, "it sent a query but holds no key share")
        return Pair(self._me, researcher, share)

    @contextmanager
    def _surviving(self, researcher: Name, owners: Sequence[Name] = ()) -> Iterator[None]:
        """A standing cloud outlives a failure of its work with these peers.

        It hangs up on them all, so that no message of that work is taken for one of the next.
        """
        try:
            yield
        except RunFailed as failure:
            if not self._standing:
                raise
            if owners and isinstance(failure, PeerSilent):
                cause = f"the rounds were interrupted: {failure}"
                self._dismiss([researcher, *owners], cause, transient=True)
            else:
                self._dismiss([researcher, *owners], failure)

    async def _refuse(self, peer: Name, rule: str) -> None:
        self._tell_operator(f"refused {peer}: {rule}")
        self._refusals[peer] = rule
        await self._me.send(peer, m.Refusal(rule))
        if peer == self._plan.coordinator and self._staying:  # or they would wait on for it
            owners, reason = sorted(self._staying), f"{peer} was refused: {rule}"
            for owner in owners:
                await self._me.send(owner, m.Refusal(reason))
            self._dismiss(owners, reason)

    def _tell_operator(self, text: str) -> None:
        if self._standing:
            self._me.observer.note(self._me.name, text)
