"""The secure sum among hospitals: pairwise X25519 masks inside Paillier, on a ring or a star.

Every hospital learns the total. A coalition of up to k - 2, with or without the Paillier key,
learns only the sum over the others. It is the masks that resist collusion; Paillier only hides
the total from the relays until the leader announces it.
"""

from collections.abc import Sequence
from typing import Literal

from attrs import frozen

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.crypto import masks
from wardsum.crypto.packing import Packing, Residue
from wardsum.crypto.paillier import PrivateKey, PublicKey
from wardsum.errors import ProtocolViolation, RunFailed
from wardsum.protocols.batches import generate_key, read_totals
from wardsum.protocols.sum.routes import Dropout, Ring, Star
from wardsum.store.hospital import Commitment, Roster


@frozen
class SumPlan:
    topology: Literal["ring", "star"]
    hospitals: tuple[Name, ...]
    key_bits: int
    study: bytes
    """The fingerprint of all that the hospitals have agreed on."""
    patience: float
    """Seconds of silence after which the transport gives a peer up."""


@frozen
class KeyOffer:
    exchange_key: bytes
    signature: bytes


@message
class SumKey:
    key: PublicKey


@message
class KeyOffers:
    items: tuple[KeyOffer, ...]


@message
class AllKeyOffers:
    offers: tuple[KeyOffer, ...]


@message
class Commit:
    """Every contribution is in. From here on the roster cannot change."""


@message
class SelfSeeds:
    items: tuple[bytes, ...]


@message
class SumTotals:
    blocks: tuple[Residue, ...]


@frozen(repr=False)
class Session:
    """What one attempt's exchange of keys leaves a hospital with."""

    id: bytes
    key: PublicKey
    private: PrivateKey | None
    position: int
    pair_seeds: dict[int, bytes]

    def stream(self, seed: bytes, round_number: int, block: int) -> int:
        return masks.expand(seed, self.id, round_number, block, self.key.n)

    def mask(self, self_seed: bytes, round_number: int, block: int) -> int:
        """Of each pair, the earlier hospital adds their shared stream and the later subtracts."""
        return self.stream(self_seed, round_number, block) + sum(
            self.stream(seed, round_number, block) * (1 if other > self.position else -1)
            for other, seed in self.pair_seeds.items()
        )


def session_id(
    study: bytes, roster: Sequence[Name], key: PublicKey, exchange_keys: Sequence[bytes]
) -> bytes:
    return masks.digest([*_attempt(study, roster, key), *exchange_keys])


def _attempt(study: bytes, roster: Sequence[Name], key: PublicKey) -> list[bytes]:
    return [b"secure sum", study, masks.digest(map(str.encode, roster)), f"{key.n:x}".encode()]


class SecureSum:
    """One hospital's part in a series of sums, all over the roster that commits to the first."""

    def __init__(self, me: Party, plan: SumPlan, commitment: Commitment) -> None:
        self._me = me
        self._plan = plan
        self._commitment = commitment
        route = Ring if plan.topology == "ring" else Star
        self._route = route(
            me, plan.hospitals, setup=(SumKey, KeyOffers, AllKeyOffers), patience=plan.patience
        )
        self._committed: Session | None = None
        self._round = 0

    @property
    def roster(self) -> tuple[Name, ...]:
        return self._route.roster

    async def add(self, vector: Sequence[int], bounds: Sequence[int]) -> list[int]:
        """The sum of every hospital's vector. Each value lies within ± its public bound."""
        packing = Packing(self._plan.key_bits, bounds, addends=len(self._plan.hospitals))
        blocks = packing.pack(vector)
        self._round += 1
        while True:
            try:
                session = self._committed or await self._exchange_keys()
                return read_totals(packing, session.key, await self._sum(session, blocks))
            except Dropout as dropout:
                if self._committed:
                    raise RunFailed(
                        f"{', '.join(sorted(dropout.gone - self._route.gone))} fell silent after "
                        f"the sum was committed; only the same roster ({', '.join(self.roster)}) "
                        "may try again"
                    ) from None
                await self._route.regroup(dropout.gone)

    async def _exchange_keys(self) -> Session:
        me, route, plan = self._me, self._route, self._plan
        self._commitment.check(self._keyed_roster())
        private = await generate_key(me, plan.key_bits) if route.leading else None
        key = (await route.broadcast(SumKey, SumKey(private.public) if private else None)).key
        expect(key.bits == plan.key_bits, route.leader, "its key is not of the agreed size")

        attempt, secret = _attempt(plan.study, route.roster, key), me.random.token("exchange key")
        public = masks.exchange_key(secret)
        offers = await route.gather(KeyOffers, KeyOffer(public, me.identity.sign(*attempt, public)))
        offers = (
            await route.broadcast(AllKeyOffers, AllKeyOffers(offers) if offers else None)
        ).offers
        expect(
            len(offers) == len(route.roster), route.leader, "it relayed the wrong number of keys"
        )
        for name, offer in zip(route.roster, offers, strict=True):
            signed = me.directory[name].has_signed(offer.signature, *attempt, offer.exchange_key)
            expect(signed, route.leader, f"it relayed a key that {name} did not sign for this sum")

        keys, position = [offer.exchange_key for offer in offers], route.roster.index(me.name)
        expect(keys[position] == public, route.leader, "it replayed an earlier exchange of keys")
        session = session_id(plan.study, route.roster, key, keys)
        try:
            seeds = masks.pair_seeds(secret, position, keys, session)
        except ValueError:
            raise ProtocolViolation(route.leader, "it relayed an unusable X25519 key") from None
        return Session(session, key, private, position, seeds)

    async def _sum(self, session: Session, blocks: Sequence[int]) -> list[int]:
        me, route, key = self._me, self._route, session.key
        # The self mask keeps a late contribution hidden if its sender is given up for lost.
        self_seed = me.random.token("self seed")
        masked = await me.compute.run(
            lambda: [x + session.mask(self_seed, self._round, at) for at, x in enumerate(blocks)]
        )
        sums = await route.add(key, masked)

        await route.broadcast(Commit, Commit() if route.leading else None)
        self._commitment.bind(self._keyed_roster())
        self._committed, route.committed = session, True
        seeds = await route.gather(SelfSeeds, self_seed)

        totals = None
        if session.private is not None:
            opened = await me.map(session.private.decrypt, sums, "decrypting")
            unmasked = [
                (value - sum(session.stream(seed, self._round, at) for seed in seeds)) % key.n
                for at, value in enumerate(opened)
            ]
            totals = SumTotals(tuple(Residue(key, value) for value in unmasked))
        return [block.value for block in (await route.broadcast(SumTotals, totals)).blocks]

    def _keyed_roster(self) -> Roster:
        return {name: self._me.directory[name].verifying_key.hex() for name in self.roster}
