"""The sum of a model's table: masked blocks inside Paillier, which the leader decrypts.

It is the masks that resist collusion. Paillier hides the total from the relays until the leader
announces it, and stands behind the masks in case they are flawed.
"""

from collections.abc import Sequence

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.crypto.packing import Residue
from wardsum.crypto.paillier import Ciphertext
from wardsum.protocols.batches import blindings, expect_ciphertexts
from wardsum.protocols.sum.keys import Session
from wardsum.protocols.sum.routes import Addition, Route


@message
class MaskedSum:
    """On the ring, the sum so far. On the star, one hospital's own part."""

    blocks: tuple[Ciphertext, ...]


@message
class SumTotals:
    blocks: tuple[Residue, ...]


async def add_encrypted(route: Route, session: Session, masked: Sequence[int]) -> list[int]:
    """Return Σ xᵢ = D(Π E(mᵢ)) to the leader, and nothing to the others."""
    key, count = session.key, len(masked)
    sends = not route.leading or route.leader_sends_its_part
    # These are the slow part, so they are made while the sum is still on its way here.
    factors = await blindings(route.me, key, count if sends else 0)

    def read(content: MaskedSum, sender: Name) -> list[Ciphertext]:
        expect_ciphertexts(content.blocks, count, key, sender)
        return list(content.blocks)

    async def write(sums: list[Ciphertext]) -> MaskedSum:
        return MaskedSum(tuple(map(Ciphertext.refreshed, sums, factors)))

    addition = Addition(MaskedSum, read, lambda a, b: list(map(Ciphertext.__add__, a, b)), write)
    own = [key.constant(each) for each in masked]
    sums = await route.add_up(addition, own, route.roster.present, route.leader)
    if sums is None:
        return []
    assert session.private is not None
    return await route.me.map(session.private.decrypt, sums, "decrypting")


async def share_totals(route: Route, session: Session, totals: list[int]) -> list[int]:
    """Return the leader's `totals` to every hospital."""
    if route.leading:
        await route.announce(SumTotals(tuple(Residue(session.key, value) for value in totals)))
        return totals
    return [block.value for block in (await route.hear(SumTotals)).blocks]
