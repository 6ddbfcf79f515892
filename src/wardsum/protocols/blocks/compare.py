"""GE: the encrypted bit [d ≥ 0], by the comparison of Damgård, Geisler, Krøigaard and Veugen.

Its zero test runs on packed Paillier slots, modulo a small public prime, in place of their second
cryptosystem. The researcher sees d under a statistical mask, and a fair coin. The cloud sees only
ciphertexts.
"""

from collections.abc import Sequence

from attrs import frozen
from gmpy2 import next_prime

from wardsum.actors.codec import message
from wardsum.crypto.packing import Packing
from wardsum.crypto.paillier import Ciphertext
from wardsum.crypto.randomness import SIGMA, Randomness
from wardsum.crypto.split_key import Partial
from wardsum.protocols.batches import batched, read_totals
from wardsum.protocols.blocks.pair import Pair

MAX_BITS = 100
_COMPARISONS_IN_A_REQUEST = 32


@message
class CompareRequest:
    masked: tuple[Partial, ...]
    bits: int


@message
class CompareBits:
    """For each masked value z: its low bits, least first, and then z >> bits."""

    values: tuple[Ciphertext, ...]


@message
class ZeroTests:
    blocks: tuple[Partial, ...]


@message
class ZeroVerdicts:
    found: tuple[Ciphertext, ...]


@frozen(repr=False)
class Coins:
    """All that the cloud draws for one comparison."""

    mask: int
    sign: int
    scales: Sequence[int]
    paddings: Sequence[int]
    order: Sequence[int]

    @classmethod
    def draw(cls, random: Randomness, bits: int) -> "Coins":
        prime, slots = zero_test_prime(bits), range(bits + 1)
        return cls(
            mask=random.bits(bits + 1 + SIGMA, "compare mask"),
            sign=2 * random.below(2, "compare sign") - 1,
            scales=[1 + random.below(prime - 1, "compare scale") for _ in slots],
            paddings=[random.below(2 * prime << SIGMA, "compare padding") for _ in slots],
            order=random.shuffled(slots, "compare order"),
        )


def zero_test_prime(bits: int) -> int:
    return int(next_prime(3 * bits + 2))


def zero_test_packing(key_bits: int, bits: int) -> Packing:
    return Packing(key_bits, [2 * zero_test_prime(bits) ** 2 * (2**SIGMA + 1)] * (bits + 1))


async def at_least_zero(pair: Pair, values: Sequence[Ciphertext], bits: int) -> list[Ciphertext]:
    """As the cloud: [d ≥ 0] for each [d] with |d| < 2^bits."""
    batches = batched(values, _COMPARISONS_IN_A_REQUEST)
    return [bit for batch in batches for bit in await _compare(pair, batch, bits)]


async def _compare(pair: Pair, values: Sequence[Ciphertext], bits: int) -> list[Ciphertext]:
    me = pair.me
    coins = [Coins.draw(me.random, bits) for _ in values]
    masked = [d + ((1 << bits) + each.mask) for d, each in zip(values, coins, strict=True)]
    await me.send(pair.peer, CompareRequest(await pair.begin_opening(masked), bits))
    reply = await me.receive(CompareBits, pair.peer)
    pair.expect_ciphertexts(reply.values, len(values) * (bits + 1))
    splits = list(zip(batched(reply.values, bits + 1), coins, strict=True))

    tests = await me.map(lambda split: _zero_test(split[0][:bits], split[1]), splits)
    blocks = await pair.begin_opening([block for test in tests for block in test])
    await me.send(pair.peer, ZeroTests(blocks))
    verdicts = await me.receive(ZeroVerdicts, pair.peer)
    pair.expect_ciphertexts(verdicts.found, len(values))

    results = []
    for (z, each), found in zip(splits, verdicts.found, strict=True):
        borrow = found if each.sign < 0 else 1 - found  # whether z's low bits are below the mask's
        results.append(z[bits] - (each.mask >> bits) - borrow)
    return results


def _zero_test(low_bits: Sequence[Ciphertext], coins: Coins) -> list[Ciphertext]:
    """Slots of which one is 0 mod the prime if, and only if, sign·(beta - alpha) > 0."""
    key, bits = low_bits[0].key, len(low_bits)
    prime = zero_test_prime(bits)
    alpha = [0, *(coins.mask >> at & 1 for at in range(bits))]  # even, while beta is odd:
    beta = [key.constant(1), *low_bits]  # so the two are never equal
    slots, differences_above = [], key.constant(0)
    for at in reversed(range(bits + 1)):
        negated = -beta[at]
        c = (differences_above << 1) + differences_above + negated + (coins.sign + alpha[at])
        slots.append((c + prime) * coins.scales[at] + prime * coins.paddings[at])
        differences_above += 1 + negated if alpha[at] else beta[at]
    return zero_test_packing(key.bits, bits).pack_encrypted([slots[at] for at in coins.order])


async def help_compare(pair: Pair, request: CompareRequest) -> None:
    """As the researcher."""
    me, bits, count = pair.me, request.bits, len(request.masked)
    modest = 0 < bits <= MAX_BITS and 0 < count <= _COMPARISONS_IN_A_REQUEST
    pair.expect(modest, "it asked for an impossible comparison")
    splits = []
    for z in await pair.finish_opening(request.masked):
        splits += [*(z >> at & 1 for at in range(bits)), z >> bits]
    await me.send(pair.peer, CompareBits(await pair.encryption.encrypt(splits)))

    prime, packing = zero_test_prime(bits), zero_test_packing(pair.key.bits, bits)
    tests = await me.receive(ZeroTests, pair.peer)
    pair.expect(len(tests.blocks) == count * packing.blocks, "it sent too many tests, or too few")
    found = [
        int(any(slot % prime == 0 for slot in read_totals(packing, pair.key, blocks)))
        for blocks in batched(await pair.finish_opening(tests.blocks), packing.blocks)
    ]
    await me.send(pair.peer, ZeroVerdicts(await pair.encryption.encrypt(found)))
