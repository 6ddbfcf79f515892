"""UNPACK: from a packed ciphertext to one ciphertext for each slot, in one round.

The researcher sees the block under a statistical mask. The cloud sees only ciphertexts.
"""

from collections import Counter
from collections.abc import Sequence

from wardsum.actors.codec import message
from wardsum.crypto.packing import Packing, block_bits
from wardsum.crypto.paillier import Ciphertext
from wardsum.crypto.randomness import SIGMA
from wardsum.crypto.split_key import Partial
from wardsum.protocols.blocks.pair import Pair


@message
class UnpackRequest:
    masked: Partial
    slots: int
    width: int


@message
class UnpackReply:
    digits: tuple[Ciphertext, ...]
    top_bits_clear: tuple[Ciphertext, ...]


async def unpack(pair: Pair, blocks: Sequence[Ciphertext], packing: Packing) -> list[Ciphertext]:
    """As the cloud. The slots must be of one width, and hold nothing negative."""
    (width,) = set(packing.widths)
    slots = Counter(block for block, _ in packing.places)
    return [x for at, block in enumerate(blocks) for x in await _one(pair, block, slots[at], width)]


async def _one(pair: Pair, block: Ciphertext, slots: int, width: int) -> list[Ciphertext]:
    mask = pair.me.random.bits(slots * width + SIGMA, "unpack mask")
    (masked,) = await pair.begin_opening([block + mask])
    await pair.me.send(pair.peer, UnpackRequest(masked, slots, width))
    reply = await pair.me.receive(UnpackReply, pair.peer)
    pair.expect_ciphertexts(reply.digits, slots)
    pair.expect_ciphertexts(reply.top_bits_clear, slots)

    # A slot's own top bit is clear. So it carries exactly when the mask's is set and the sum's not.
    values, carry = [], pair.key.constant(0)
    for r, z, clear in zip(
        _digits(mask, slots, width), reply.digits, reply.top_bits_clear, strict=True
    ):
        next_carry = clear if r >> (width - 1) else pair.key.constant(0)
        values.append(z - r - carry + (next_carry << width))
        carry = next_carry
    return values


async def help_unpack(pair: Pair, request: UnpackRequest) -> None:
    """As the researcher."""
    slots, width = request.slots, request.width
    fits = slots > 0 and width > 0 and slots * width <= block_bits(pair.key.bits)
    pair.expect(fits, "it asked for slots that do not fit a block")
    (masked,) = await pair.finish_opening([request.masked])
    digits = _digits(masked, slots, width)
    encrypted = await pair.encryption.encrypt(digits + [1 - (z >> (width - 1)) for z in digits])
    await pair.me.send(pair.peer, UnpackReply(encrypted[:slots], encrypted[slots:]))


def _digits(value: int, count: int, width: int) -> list[int]:
    return [value >> (at * width) & ((1 << width) - 1) for at in range(count)]
