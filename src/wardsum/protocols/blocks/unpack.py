"""UNPACK: from packed ciphertexts to one ciphertext for each slot, in one round.

The researcher sees each block under a statistical mask. The cloud sees only ciphertexts.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from wardsum.actors.codec import message
from wardsum.crypto.packing import Packing, block_bits
from wardsum.crypto.paillier import Ciphertext
from wardsum.crypto.randomness import SIGMA
from wardsum.crypto.split_key import Partial
from wardsum.protocols.batches import batched
from wardsum.protocols.blocks.pair import Pair

_BLOCKS_AT_A_TIME = 32


@message
class UnpackRequest:
    """Cut a masked block into digits of these widths, from its low end, and then the rest."""

    masked: Partial
    widths: tuple[int, ...]


@message
class UnpackReply:
    digits: tuple[Ciphertext, ...]
    top_bits_clear: tuple[Ciphertext, ...]


async def unpack(
    pair: Pair,
    tables: Sequence[Sequence[Ciphertext]],
    packing: Packing,
    *,
    signed: Collection[int] = (),
    first: int | None = None,
) -> list[list[Ciphertext]]:
    """As the cloud: the slots of each packed table, or only the `first` so many.

    A block can be cut only above a slot that is not negative. So each of the `signed` slots comes
    out with the next one on top of it, which must be positive if it is not zero itself, and that
    next one comes out as zero. To pack the slots again undoes this.
    """
    wanted = len(packing.widths) if first is None else first
    slots = [[pair.key.constant(0)] * wanted for _ in tables]
    cuts = list(_cuts(packing, signed, wanted))
    work = [(own, table, *cut) for own, table in zip(slots, tables, strict=True) for cut in cuts]
    for batch in batched(work, _BLOCKS_AT_A_TIME):
        masks = [pair.me.random.bits(bits + SIGMA, "unpack mask") for *_, bits in batch]
        masked = [table[at] + mask for (_, table, at, *_), mask in zip(batch, masks, strict=True)]
        for opening, (*_, widths, _) in zip(await pair.begin_opening(masked), batch, strict=True):
            await pair.me.send(pair.peer, UnpackRequest(opening, widths))
        for mask, (own, _, _, starts, widths, _) in zip(masks, batch, strict=True):
            reply = await pair.me.receive(UnpackReply, pair.peer)
            for slot, value in zip(starts, _unmasked(pair, reply, mask, widths), strict=False):
                own[slot] = value
    return slots


def _cuts(
    packing: Packing, signed: Collection[int], wanted: int
) -> Iterator[tuple[int, list[int], tuple[int, ...], int]]:
    """For each block that is needed: its position, the wanted slots at which a digit starts, the
    widths of its digits, and its own width."""
    for block, members in groupby(range(len(packing.widths)), lambda slot: packing.places[slot][0]):
        first, *others = members
        starts = [first, *(slot for slot in others if slot - 1 not in signed)]
        needed = [slot for slot in starts if slot < wanted]
        if needed:
            edges = [packing.places[slot][1] for slot in starts[: len(needed) + 1]]
            bits = sum(packing.widths[slot] for slot in (first, *others))
            yield block, needed, tuple(map(int.__sub__, edges[1:], edges)), bits


def _unmasked(pair: Pair, reply: UnpackReply, mask: int, widths: Sequence[int]) -> list[Ciphertext]:
    """xⱼ = zⱼ - rⱼ - cⱼ + 2^w·cⱼ₊₁, for the digits z of the masked block and r of the mask."""
    pair.expect_ciphertexts(reply.digits, len(widths) + 1)
    pair.expect_ciphertexts(reply.top_bits_clear, len(widths))
    *digits, rest = _digits(mask, widths)
    values, carry = [], pair.key.constant(0)
    # A slot's own top bit is clear. So it carries exactly when the mask's is set and the sum's not.
    for r, z, clear, width in zip(digits, reply.digits, reply.top_bits_clear, widths, strict=False):
        next_carry = clear if r >> (width - 1) else pair.key.constant(0)
        values.append(z - r - carry + (next_carry << width))
        carry = next_carry
    return [*values, reply.digits[-1] - rest - carry]


async def help_unpack(pair: Pair, request: UnpackRequest) -> None:
    """As the researcher."""
    widths = request.widths
    fits = all(width > 0 for width in widths) and sum(widths) <= block_bits(pair.key.bits)
    pair.expect(fits, "it asked for slots that do not fit a block")
    (masked,) = await pair.finish_opening([request.masked])
    digits = _digits(masked, widths)
    clear = [1 - (z >> (width - 1)) for z, width in zip(digits, widths, strict=False)]
    encrypted = await pair.encryption.encrypt(digits + clear)
    await pair.me.send(pair.peer, UnpackReply(encrypted[: len(digits)], encrypted[len(digits) :]))


def _digits(value: int, widths: Sequence[int]) -> list[int]:
    digits = []
    for width in widths:
        value, digit = divmod(value, 1 << width)
        digits.append(digit)
    return [*digits, value]
