"""A sum under the pairwise masks alone, for the rounds that follow a model's table."""

from collections.abc import Sequence

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.actors.party import expect
from wardsum.crypto.packing import Residue
from wardsum.protocols.sum.keys import Session
from wardsum.protocols.sum.routes import Addition, Route


@message
class MaskedPart:
    """On the ring, the sum so far. On the star, one hospital's own part."""

    blocks: tuple[Residue, ...]


async def add_masked(route: Route, session: Session, masked: Sequence[int]) -> list[int]:
    """Σ mᵢ = Σ xᵢ mod n, for the leader. The others get nothing."""
    key = session.key

    def read(content: MaskedPart, sender: Name) -> list[int]:
        fits = len(content.blocks) == len(masked) and all(x.key == key for x in content.blocks)
        expect(fits, sender, "its part does not fit the sum")
        return [block.value for block in content.blocks]

    def add(one: list[int], other: list[int]) -> list[int]:
        return [(x + y) % key.n for x, y in zip(one, other, strict=True)]

    async def write(values: list[int]) -> MaskedPart:
        return MaskedPart(tuple(Residue(key, value) for value in values))

    addition = Addition(MaskedPart, read, add, write)
    return await route.add_up(addition, list(masked), route.roster.present, route.leader) or []
