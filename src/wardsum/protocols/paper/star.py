"""Section II-B of the naive Bayes paper, in two readings. Both are reconstructions.

One level turns Σx_i into y_k·Σy_i, mod a public prime p. The hub Pk splits its value into a share
s_i for each spoke, and picks y_k. Each spoke ends with y_i = (x_i + s_i)/y_k. The paper stops
there, with a product that is not the total. `RecursiveStar` goes on as Samet and Miri do, and
`FlatStar` has the spokes hand their y_i to the hub.
"""

from collections.abc import Mapping, Sequence

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.actors.party import Party
from wardsum.crypto.packing import Residue
from wardsum.crypto.paillier import Ciphertext, PrivateKey, PublicKey
from wardsum.crypto.randomness import SIGMA
from wardsum.protocols.batches import generate_key, refresh
from wardsum.protocols.paper.addition import Addition, AdditionPlan
from wardsum.protocols.paper.wire import receive_all, send_all


@message
class SpokeValues:
    """Spoke to hub, under the spoke's key: [x_i mod p] for each value of the batch.

    Below the first level of the recursion, x_i is the y_i of the level before.
    """

    values: tuple[Ciphertext, ...]


@message
class HubQuotients:
    """Hub to spoke: [a·x_i + (a·s_i mod p) + p·rho] for each value, where a = 1/y_k mod p.

    Reduced mod p, the plaintext is y_i.
    """

    values: tuple[Ciphertext, ...]


@message
class HubFactors:
    """In the recursion, each hub to P1 once its level is done: its y_k for each value."""

    values: tuple[Residue, ...]


@message
class SpokeQuotients:
    """In the flat reading, spoke to hub: y_i for each value, in the clear."""

    values: tuple[Residue, ...]


class _Star(Addition):
    _private: PrivateKey

    def __init__(self, me: Party, plan: AdditionPlan, leader: Name, hubs: Sequence[Name]) -> None:
        """A hub's spokes are the hospitals before it."""
        super().__init__(me, plan, leader)
        self._hubs = [hub for hub in hubs if plan.hospitals.index(hub) > self.position]
        self._spokes = plan.hospitals[: self.position] if me.name in hubs else ()
        self._keys: dict[Name, PublicKey] = {}
        self._require_room(self.modulus**2 * (2**SIGMA + 2))

    async def exchange_keys(self) -> None:
        if self._hubs:
            self._private = await generate_key(self.me, self.plan.key_bits)
        for hub in self._hubs:
            await self._send_key(hub, self._private.public)
        for spoke in self._spokes:
            self._keys[spoke] = await self._receive_key(spoke)

    def _key_with(self, peer: Name) -> PublicKey:
        return self._private.public if peer in self._hubs else self._keys[peer]

    async def _as_spoke(self, hub: Name, x: Sequence[int]) -> list[int]:
        """This spoke's y_i."""
        me, key = self.me, self._private.public
        await send_all(me, hub, SpokeValues, await refresh(me, list(map(key.constant, x))))
        reply = await receive_all(me, hub, HubQuotients, len(x), key)
        return [y % self.modulus for y in await me.map(self._private.decrypt, reply, "decrypting")]

    async def _as_hub(self, x: Sequence[int]) -> list[int]:
        """This hub's y_k."""
        me, p = self.me, self.modulus
        y = [1 + me.random.below(p - 1, "star factor") for _ in x]
        inverses = [pow(each, -1, p) for each in y]
        for spoke, shares in self._split(x).items():
            theirs = await receive_all(me, spoke, SpokeValues, len(x), self._keys[spoke])
            # p·rho hides how often a·x_i passes p, which would tell the spoke about a.
            jobs = [
                (value, a, a * s % p + p * me.random.below(p << SIGMA, "star mask rho"))
                for value, a, s in zip(theirs, inverses, shares, strict=True)
            ]
            quotients = await me.map(lambda job: job[0] * job[1] + job[2], jobs)
            await send_all(me, spoke, HubQuotients, await refresh(me, quotients))
        return y

    def _split(self, x: Sequence[int]) -> Mapping[Name, Sequence[int]]:
        """Each spoke's s_i: uniform, but the last spoke's makes up the hub's value."""
        p, (*others, last) = self.modulus, self._spokes
        shares = {spoke: [self.me.random.below(p, "star share") for _ in x] for spoke in others}
        rest = [(own - sum(given)) % p for own, *given in zip(x, *shares.values(), strict=True)]
        return shares | {last: rest}

    async def _tell(
        self, peer: Name, kind: type[HubFactors | SpokeQuotients], values: Sequence[int]
    ) -> None:
        key = self._key_with(peer)
        await send_all(self.me, peer, kind, (Residue(key, value) for value in values))

    async def _hear(
        self, peer: Name, kind: type[HubFactors | SpokeQuotients], count: int
    ) -> list[int]:
        residues = await receive_all(self.me, peer, kind, count, self._key_with(peer))
        return [each.value for each in residues]


class RecursiveStar(_Star):
    """Pk, then Pk-1, and so on to P2 each take a turn as hub. P1 multiplies the factors."""

    def __init__(self, me: Party, plan: AdditionPlan) -> None:
        super().__init__(me, plan, leader=plan.hospitals[0], hubs=plan.hospitals[:0:-1])

    async def _add_batch(self, values: Sequence[int]) -> Sequence[int]:
        for hub in self._hubs:
            values = await self._as_spoke(hub, values)
        if self._spokes:
            await self._tell(self.leader, HubFactors, await self._as_hub(values))
            return []
        for hub in self._hubs:
            factors = await self._hear(hub, HubFactors, len(values))
            values = [x * y % self.modulus for x, y in zip(values, factors, strict=True)]
        return values


class FlatStar(_Star):
    """One level. The hub computes y_k·Σy_i, and could as well compute each y_k·y_i - s_i."""

    def __init__(self, me: Party, plan: AdditionPlan) -> None:
        super().__init__(me, plan, leader=plan.hospitals[-1], hubs=plan.hospitals[-1:])

    async def _add_batch(self, values: Sequence[int]) -> Sequence[int]:
        if self._hubs:
            await self._tell(self.leader, SpokeQuotients, await self._as_spoke(self.leader, values))
            return []
        factors = await self._as_hub(values)
        quotients = [await self._hear(spoke, SpokeQuotients, len(values)) for spoke in self._spokes]
        return [y_k * sum(y) for y_k, *y in zip(factors, *quotients, strict=True)]
