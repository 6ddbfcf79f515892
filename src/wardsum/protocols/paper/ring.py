"""Section II-A of the naive Bayes paper: a sum round a ring, under P1's key.

Each hospital adds its value and a mask X·r. The masks vanish mod X, so whoever has P1's key reads
the running total on any link that it sees.
"""

from collections.abc import Sequence

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.actors.party import Party
from wardsum.crypto.paillier import Ciphertext, PrivateKey, PublicKey
from wardsum.protocols.batches import blindings, generate_key
from wardsum.protocols.paper.addition import Addition, AdditionPlan
from wardsum.protocols.paper.wire import receive_all, send_all


@message
class RingPrefix:
    """Pi to the next hospital: for each value of the batch, [Σ (x_j mod X + X·r_j)] over j ≤ i."""

    values: tuple[Ciphertext, ...]


class PrintedRing(Addition):
    _key: PublicKey
    _private: PrivateKey

    def __init__(self, me: Party, plan: AdditionPlan) -> None:
        super().__init__(me, plan, leader=plan.hospitals[0])
        self._previous = plan.hospitals[self.position - 1]
        self._next = plan.hospitals[(self.position + 1) % len(plan.hospitals)]
        self._require_room(len(plan.hospitals) * self.modulus)

    async def exchange_keys(self) -> None:
        if self.position == 0:
            self._private = await generate_key(self.me, self.plan.key_bits)
            self._key = self._private.public
        else:
            self._key = await self._receive_key(self._previous)
        if self._next != self.leader:
            await self._send_key(self._next, self._key)

    async def _add_batch(self, values: Sequence[int]) -> Sequence[int]:
        me, key, count = self.me, self._key, len(values)
        room = key.n // (len(self.plan.hospitals) * self.modulus)  # so that no sum wraps round n
        masked = [x + self.modulus * me.random.below(room, "ring mask r") for x in values]
        factors = await blindings(me, key, count)
        if self.position == 0:
            so_far = [key.constant(0)] * count
        else:
            so_far = await receive_all(me, self._previous, RingPrefix, count, key)
        # Adding x and then a new r^n is multiplying by E(x), as printed.
        sums = map(Ciphertext.refreshed, map(Ciphertext.__add__, so_far, masked), factors)
        await send_all(me, self._next, RingPrefix, sums)
        if self.position > 0:
            return []
        totals = await receive_all(me, self._previous, RingPrefix, count, key)
        return await me.map(self._private.decrypt, totals, "decrypting")

    def _key_with(self, peer: Name) -> PublicKey:
        return self._key
