"""What the ring and the star of Sumana and Hareesha's naive Bayes have in common.

A run adds twice, and its leader announces twice:

1. The first sum has each class's count. Then, feature by feature, a category has a count for each
   level (outer) and class (inner), and a number has each class's count and sum of known values.
2. The leader announces ClassMeans.
3. The second sum has, for each number (outer) and class (inner), Σ(x - mean)².
4. The leader announces PooledStatistics.

Each value has a ciphertext of its own. A sum goes through its protocol one batch at a time.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from attrs import frozen
from gmpy2 import next_prime

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.crypto.packing import Residue
from wardsum.crypto.paillier import PublicKey
from wardsum.errors import Refused
from wardsum.protocols.batches import batched
from wardsum.protocols.paper.wire import BATCH, receive_all, send_all


@frozen
class AdditionPlan:
    hospitals: tuple[Name, ...]
    key_bits: int
    bound: int
    """No total is larger than this in magnitude."""

    @property
    def modulus(self) -> int:
        """The ring's X and the star's p: a public prime, with room for a total and its sign."""
        return int(next_prime(2 * self.bound))


@message
class AdditionKey:
    """A public key, and the public modulus (X or p).

    On the ring it is P1's key, and each hospital forwards it to the next. On the star it is the
    sender's own, and goes to each of its hubs.
    """

    key: PublicKey
    modulus: Residue


@message
class ClassMeans:
    """Leader to each other hospital: for each number (outer) and class (inner), the pooled mean.

    It is in the feature's scaled units, rounded down, and 0 where no value is known. Signed, mod n.
    """

    values: tuple[Residue, ...]


@message
class PooledStatistics:
    """Leader to each other hospital: the first sum's totals, then the second's. Signed, mod n."""

    values: tuple[Residue, ...]


class Addition(ABC):
    """One hospital's part in a series of sums. Only the leader learns a total."""

    def __init__(self, me: Party, plan: AdditionPlan, leader: Name) -> None:
        self.me = me
        self.plan = plan
        self.leader = leader
        self.modulus = plan.modulus
        self.position = plan.hospitals.index(me.name)

    @abstractmethod
    async def exchange_keys(self) -> None:
        """Comes before the first sum."""

    @abstractmethod
    async def _add_batch(self, values: Sequence[int]) -> Sequence[int]:
        """Residues of the modulus in. Out, numbers congruent to the totals, at the leader alone."""

    @abstractmethod
    def _key_with(self, peer: Name) -> PublicKey:
        """The key that this hospital and `peer` both know."""

    async def add(self, vector: Sequence[int]) -> list[int]:
        """The totals at the leader, and an empty list elsewhere."""
        me, modulus, half = self.me, self.modulus, self.modulus // 2
        totals: list[int] = []
        done = 0
        for batch in batched(vector, BATCH):
            totals += await self._add_batch([value % modulus for value in batch])
            done += len(batch)
            me.observer.progress(me.name, "adding", done, len(vector))
        return [int((total + half) % modulus - half) for total in totals]

    async def announce(
        self, kind: type[ClassMeans | PooledStatistics], values: Sequence[int], count: int
    ) -> list[int]:
        """The leader's `count` values, at every hospital."""
        me = self.me
        if me.name != self.leader:
            key = self._key_with(self.leader)
            residues = await receive_all(me, self.leader, kind, count, key)
            return [key.centred(each.value) for each in residues]
        for peer in self.plan.hospitals:
            if peer != me.name:
                key = self._key_with(peer)
                await send_all(me, peer, kind, (Residue(key, value % key.n) for value in values))
        return list(values)

    def _require_room(self, largest_plaintext: int) -> None:
        if (needed := largest_plaintext.bit_length() + 1) > self.plan.key_bits:
            raise Refused(
                f"key_bits = {self.plan.key_bits} is too small for the printed sum, whose masked "
                f"values would overflow; it needs key_bits = {needed} or more"
            )

    async def _send_key(self, receiver: Name, key: PublicKey) -> None:
        await self.me.send(receiver, AdditionKey(key, Residue(key, self.modulus)))

    async def _receive_key(self, sender: Name) -> PublicKey:
        sent = await self.me.receive(AdditionKey, sender)
        agreed = sent.key.bits == self.plan.key_bits and sent.modulus.value == self.modulus
        expect(agreed, sender, "its key or its modulus is not of the agreed size")
        return sent.key
