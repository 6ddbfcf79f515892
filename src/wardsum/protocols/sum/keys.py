"""The start of an attempt: the leader's Paillier key, and a seed for every pair of hospitals."""

from collections.abc import Sequence

from attrs import evolve, frozen

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.actors.party import expect
from wardsum.crypto import masks
from wardsum.crypto.paillier import PrivateKey, PublicKey
from wardsum.errors import ProtocolViolation
from wardsum.protocols.batches import generate_key
from wardsum.protocols.sum.routes import Route


@frozen
class KeyOffer:
    """A hospital's new X25519 key, signed for this attempt."""

    exchange_key: bytes
    signature: bytes
    has_patients: bool = True
    answered: tuple[bytes, ...] = ()
    """A digest of each analysis that it has answered before, with this same roster."""


@message
class SumKey:
    key: PublicKey


@message
class KeyOffers:
    items: tuple[KeyOffer, ...]


@message
class AllKeyOffers:
    offers: tuple[KeyOffer, ...]


@frozen(repr=False)
class Session:
    """What one attempt's exchange of keys leaves a hospital with."""

    id: bytes
    key: PublicKey
    private: PrivateKey | None
    """The leader alone has it."""
    position: int
    pair_seeds: dict[int, bytes]
    """By the other hospital's position in the roster."""
    with_patients: tuple[Name, ...]
    answered_by_all: frozenset[bytes] = frozenset()
    """The digests that are in every hospital's offer."""

    def stream(self, seed: bytes, round_number: int, block: int) -> int:
        return masks.expand(seed, self.id, round_number, block, self.key.n)

    def sign(self, other: int) -> int:
        """Of each pair, the earlier hospital adds their shared stream and the later subtracts."""
        return 1 if other > self.position else -1

    def masked(self, blocks: Sequence[int], round_number: int) -> list[int]:
        """mᵢ = xᵢ + Σ ±PRG(kᵢⱼ) mod n, over every other hospital j."""
        pairs = self.pair_seeds.items()
        return [
            (x + sum(self.sign(j) * self.stream(k, round_number, at) for j, k in pairs))
            % self.key.n
            for at, x in enumerate(blocks)
        ]


def session_id(
    study: bytes, roster: Sequence[Name], key: PublicKey, exchange_keys: Sequence[bytes]
) -> bytes:
    return masks.digest([*_attempt(study, roster, key), *exchange_keys])


def _attempt(study: bytes, roster: Sequence[Name], key: PublicKey) -> list[bytes]:
    return [b"secure sum", study, masks.digest(map(str.encode, roster)), f"{key.n:x}".encode()]


class KeyExchange:
    """One hospital's part in making a `Session`. `study` is the fingerprint that all share."""

    def __init__(self, route: Route, study: bytes, key_bits: int, *, has_patients: bool) -> None:
        self._route = route
        self._study = study
        self._key_bits = key_bits
        self._has_patients = has_patients
        self._answered: tuple[bytes, ...] = ()

    async def run(self, answered: tuple[bytes, ...] = ()) -> Session:
        self._answered = answered
        return await (self._lead() if self._route.leading else self._follow())

    async def _lead(self) -> Session:
        route = self._route
        private = await generate_key(route.me, self._key_bits)
        await route.announce(SumKey(private.public))
        secret, offer = self._offer(private.public)
        offers = await route.gather(KeyOffers, offer)
        await route.announce(AllKeyOffers(offers))
        return self._session(private.public, private, secret, offers)

    async def _follow(self) -> Session:
        route = self._route
        key = (await route.hear(SumKey)).key
        expect(key.bits == self._key_bits, route.leader, "its key is not of the agreed size")
        secret, offer = self._offer(key)
        await route.contribute(KeyOffers, offer)
        return self._session(key, None, secret, (await route.hear(AllKeyOffers)).offers)

    def _statement(self, key: PublicKey, offer: KeyOffer) -> list[bytes]:
        """What an offer's signature is of."""
        attempt = _attempt(self._study, self._route.roster.present, key)
        return [*attempt, offer.exchange_key, bytes([offer.has_patients]), *offer.answered]

    def _offer(self, key: PublicKey) -> tuple[bytes, KeyOffer]:
        me = self._route.me
        secret = me.random.token("exchange key")
        offer = KeyOffer(masks.exchange_key(secret), b"", self._has_patients, self._answered)
        return secret, evolve(offer, signature=me.identity.sign(*self._statement(key, offer)))

    def _session(
        self, key: PublicKey, private: PrivateKey | None, secret: bytes, offers: Sequence[KeyOffer]
    ) -> Session:
        me, leader, roster = self._route.me, self._route.leader, self._route.roster.present
        expect(len(offers) == len(roster), leader, "it relayed the wrong number of keys")
        for name, offer in zip(roster, offers, strict=True):
            statement = self._statement(key, offer)
            signed = me.directory[name].has_signed(offer.signature, *statement)
            expect(signed, leader, f"it relayed a key that {name} did not sign for this sum")
        keys, position = [offer.exchange_key for offer in offers], roster.index(me.name)
        is_new = keys[position] == masks.exchange_key(secret)
        expect(is_new, leader, "it replayed an earlier exchange of keys")
        session = session_id(self._study, roster, key, keys)
        try:
            seeds = masks.pair_seeds(secret, position, keys, session)
        except ValueError:
            raise ProtocolViolation(leader, "it relayed an unusable X25519 key") from None
        me.holds("pair seeds", [keys[position].hex(), {j: k.hex() for j, k in seeds.items()}])
        holding = (name for name, offer in zip(roster, offers, strict=True) if offer.has_patients)
        answered = frozenset(offers[0].answered).intersection(*(each.answered for each in offers))
        return Session(session, key, private, position, seeds, tuple(holding), answered)
