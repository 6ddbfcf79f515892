"""The blind test between the cloud and a researcher. `protocols.checks` says what it answers.

The cloud holds [x], and builds each slot under Paillier as rho·(x - v + p) + p·eta. The researcher
referees. A slot shows it nothing but its residue modulo p, since eta masks the quotient.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

from attrs import frozen
from gmpy2 import next_prime

from wardsum.actors.codec import message
from wardsum.crypto.packing import Packing, block_bits
from wardsum.crypto.paillier import Ciphertext, PublicKey
from wardsum.crypto.randomness import SIGMA, Randomness
from wardsum.crypto.split_key import Partial
from wardsum.protocols.batches import batched, read_totals
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.checks import Check, any_zero, pairs

LARGEST_SUM = 2**60
_BLOCKS_IN_A_PART = 64


@message
class BlindTestStart:
    """The prime, and how many slots each check has."""

    prime: int
    sizes: tuple[int, ...]


@message
class BlindTestPart:
    blocks: tuple[Partial, ...]


@message
class BlindTestBits:
    hits: tuple[bool, ...]


@frozen(repr=False)
class Slot:
    """One pair (x, v), with all that the cloud draws for it."""

    x: Ciphertext
    v: int
    scale: int
    padding: int

    @classmethod
    def draw(cls, x: Ciphertext, v: int, prime: int, random: Randomness) -> "Slot":
        scale = 1 + random.below(prime - 1, "test scale")
        return cls(x, v, scale, random.below(2 * prime << SIGMA, "test padding"))

    def blinded(self, prime: int) -> Ciphertext:
        return (self.x + (prime - self.v)) * self.scale + prime * self.padding


def slot_packing(key_bits: int, prime: int, slots: int) -> Packing:
    return Packing(key_bits, [2 * prime**2 * (2**SIGMA + 1)] * slots)


def slots_in_a_block(key_bits: int, prime: int) -> int:
    return block_bits(key_bits) // slot_packing(key_bits, prime, 1).widths[0]


async def blind_test(
    pair: Pair, sums: Sequence[Ciphertext], checks: Sequence[Check], largest: int
) -> list[bool]:
    """As the cloud: each check's bit. No sum is past ± `largest`.

    The checks are shuffled too, so that the researcher does not know which of them a bit is for.
    """
    me, key_bits = pair.me, pair.key.bits
    prime = int(next_prime(largest + max(abs(v) for _, values in checks for v in values)))
    by_check, order = pairs(sums, checks), me.random.shuffled(range(len(checks)), "test order")
    shuffled = [me.random.shuffled(by_check[at], "test shuffle") for at in order]
    await me.send(pair.peer, BlindTestStart(prime, tuple(map(len, shuffled))))

    def pack(slots: Sequence[Slot]) -> Ciphertext:
        packing = slot_packing(key_bits, prime, len(slots))
        return packing.pack_encrypted([slot.blinded(prime) for slot in slots])[0]

    slots = (Slot.draw(x, v, prime, me.random) for x, v in chain.from_iterable(shuffled))
    for part in batched(batched(slots, slots_in_a_block(key_bits, prime)), _BLOCKS_IN_A_PART):
        blocks = await me.map(pack, part, "testing for small counts")
        await me.send(pair.peer, BlindTestPart(await pair.begin_opening(blocks)))
    hits = (await me.receive(BlindTestBits, pair.peer)).hits
    pair.expect(len(hits) == len(checks), "its verdicts do not fit the test")
    return [hit for _, hit in sorted(zip(order, hits, strict=True))]


async def referee(pair: Pair, start: BlindTestStart) -> None:
    """As the researcher."""
    prime, count = start.prime, sum(start.sizes)
    modest = 2 <= prime < 2 * LARGEST_SUM and all(size > 0 for size in start.sizes)
    pair.expect(modest, "it asked for an impossible test")
    slots: list[int] = []
    while len(slots) < count:
        part = await pair.me.receive(BlindTestPart, pair.peer)
        pair.expect(part.blocks, "it sent an empty part of a test")
        slots += read_slots(pair.key, prime, await pair.finish_opening(part.blocks))
    await pair.me.send(pair.peer, BlindTestBits(tuple(any_zero(slots, start.sizes, prime))))


def read_slots(key: PublicKey, prime: int, blocks: Iterable[int]) -> list[int]:
    """The slots of some opened blocks. A test's last block is filled up with zeros."""
    packing = slot_packing(key.bits, prime, slots_in_a_block(key.bits, prime))
    return [slot for block in blocks for slot in read_totals(packing, key, [block])]
