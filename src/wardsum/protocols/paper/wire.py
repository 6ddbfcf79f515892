"""How the printed protocols put long lists of values on the wire."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from attrs import evolve

from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.crypto.packing import Residue
from wardsum.crypto.paillier import Ciphertext, PublicKey
from wardsum.protocols.batches import batched

V = TypeVar("V", Ciphertext, Residue)
V_co = TypeVar("V_co", covariant=True)

BATCH = 1024
"""Values in a message. Twice as many ciphertexts under the largest key fill half a frame."""


class Carrier(Protocol[V_co]):
    @property
    def values(self) -> tuple[V_co, ...]: ...


def leak_without_rerandomising(ciphertext: Ciphertext) -> Ciphertext:
    """Get a derived ciphertext past rule Z as it is. Its receiver can tell where it came from."""
    return evolve(ciphertext, fresh=True)


async def send_all(
    me: Party, receiver: Name, kind: Callable[[tuple[V, ...]], object], values: Iterable[V]
) -> None:
    for batch in batched(values, BATCH):
        await me.send(receiver, kind(tuple(batch)))


async def receive_all(
    me: Party, sender: Name, kind: type[Carrier[V]], count: int, key: PublicKey
) -> list[V]:
    """What `send_all` sent: exactly `count` values under `key`."""
    values: list[V] = []
    while len(values) < count:
        batch: Sequence[V] = (await me.receive(kind, sender)).values
        due = min(BATCH, count - len(values))
        expect(len(batch) == due, sender, f"it sent {len(batch)} values, not {due}")
        expect(all(each.key == key for each in batch), sender, "it used another key")
        values += batch
    return values
