"""Many signed integers in one plaintext, so that one addition of ciphertexts adds them all."""

from collections.abc import Iterable, Mapping, Sequence
from operator import index
from typing import SupportsIndex

from attrs import frozen

from wardsum.crypto.paillier import Ciphertext, PublicKey
from wardsum.crypto.randomness import SIGMA


@frozen(repr=False)
class Residue:
    """A plaintext modulo n. On the wire it is as long as n, so its size shows nothing."""

    key: PublicKey
    value: int


def block_bits(key_bits: int) -> int:
    """The room in one plaintext, leaving space for a statistical mask and a sign."""
    return key_bits - SIGMA - 2


class Packing:
    """Slots for the sum of `addends` vectors, each within ±`bounds`, slot by slot.

    No sum can overflow: every slot is as wide as the largest total, and `pack` refuses a value
    past its bound. `unpack` refuses what no such sum could have produced.
    """

    def __init__(self, key_bits: int, bounds: Sequence[int], addends: int = 1) -> None:
        self.bounds = bounds
        self._addends = addends
        self.widths = [(bound * addends).bit_length() + 1 for bound in bounds]
        self.places: list[tuple[int, int]] = []
        """Each slot's block, and its lowest bit there."""
        room, block, used = block_bits(key_bits), 0, 0
        for width in self.widths:
            if width > room:
                raise OverflowError(f"a slot of {width} bits does not fit a {key_bits}-bit key")
            if used + width > room:
                block, used = block + 1, 0
            self.places.append((block, used))
            used += width
        self.blocks = block + 1

    def pack(self, values: Sequence[SupportsIndex]) -> list[int]:
        if len(values) != len(self.bounds):
            raise ValueError(f"expected {len(self.bounds)} values, not {len(values)}")
        return self.pack_sparse(dict(enumerate(values)))

    def pack_sparse(self, values: Mapping[int, SupportsIndex]) -> list[int]:
        """Pack the given slots, and zero in all the others."""
        blocks = [0] * self.blocks
        for slot, given in values.items():
            value = index(given)
            if abs(value) > self.bounds[slot]:
                raise OverflowError(f"slot {slot} is past its bound of ±{self.bounds[slot]}")
            block, shift = self.places[slot]
            blocks[block] += value << shift
        return blocks

    def pack_encrypted(self, slots: Sequence[Ciphertext]) -> list[Ciphertext]:
        """Pack under encryption, by Horner's rule. The caller answers for the bounds."""
        blocks = [slots[0].key.constant(0)] * self.blocks
        for slot, width, (block, _) in reversed(
            list(zip(slots, self.widths, self.places, strict=True))
        ):
            blocks[block] = (blocks[block] << width) + slot
        return blocks

    def unpack(self, blocks: Iterable[int]) -> list[int]:
        """The totals, from blocks that are signed (see `PublicKey.centred`)."""
        rest = list(blocks)
        if len(rest) != self.blocks:
            raise OverflowError(f"expected {self.blocks} blocks, not {len(rest)}")
        totals: list[int] = []
        for (block, _), width, bound in zip(self.places, self.widths, self.bounds, strict=True):
            half = 1 << (width - 1)
            rest[block], digit = divmod(rest[block] + half, 1 << width)
            if abs(digit - half) > bound * self._addends:
                raise OverflowError(f"slot {len(totals)} is past the bound of its total")
            totals.append(digit - half)
        if any(rest):
            raise OverflowError("a block holds more than its slots")
        return totals
