"""Finding whether the supplier's mask r is greater than an opened number c, without opening r.

Both are written in hexadecimal digits. As in Rathee and others' CrypTFlow2, each pair of digits is
compared first, and neighbouring results are then joined. Each step uses a *one-time truth table*
(Ishai and others): the supplier shares a table of bits between the holders, and each reads its own
share at a place that both know. That place is uniform, so it tells nothing.

1. For each digit of r, the supplier shares whether it is greater than 0, than 1, and so on. The
   holders read that table at c's digit, and so have shares of two bits: *greater* and *equal*.
2. A group of digits is greater if one of them is greater and all those above it are equal. It is
   equal if all of them are. The holders open the group's bits under a mask. For each such
   conjunction, the supplier has shared a table with a single 1, at the place that the opened bits
   give if the true bits are all 1. At most one digit decides, so exclusive or adds the cases up.
3. Step 2 is repeated on the groups, until one bit is left. That becomes a shared number.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wardsum.circuits.fixed_point import Fixed, Shape, integers
from wardsum.protocols.shares.holder import Exchanges, Holder
from wardsum.protocols.shares.randomness import Bits, Supply

Digits = NDArray[np.uint8]


def supply_comparison(r: Digits, shape: Shape, group_sizes: Sequence[int], random: Supply) -> None:
    """Make the tables for an array of comparisons of this shape, to which `r` is broadcast."""
    greater_than_each = (1 << r[..., None].astype(np.uint16)) - 1
    random.share_bits(greater_than_each.astype("<u2").view(np.uint8))
    groups = r.shape[-1]
    for size in group_sizes:
        groups //= size
        masks = random.uniform_bits((*shape, groups, 2 * size // 8))
        tables = np.zeros((*shape, groups, 3 << size), dtype=bool)
        np.put_along_axis(tables, _places(~masks, size), True, axis=-1)
        random.share_bits(_packed(tables))


def is_greater(
    r_shape: Shape, c: Digits, group_sizes: Sequence[int], me: Holder
) -> Exchanges[Digits]:
    """This holder's share of whether r > c, as a 0 or a 1 for each number. `r_shape` is that of
    r's digits."""
    tables = me.random.shared.bits((*r_shape, 2)).view("<u2")[..., 0]
    # "Greater than c - 1" is "at least c". A public 1 goes before the table, to serve for c = 0.
    entries = (tables.astype(np.uint32) << 1 | me.leads) >> c
    at_least, greater = ((each & 1).astype(np.uint8) for each in (entries, entries >> 1))
    equal = at_least ^ greater
    for size in group_sizes:
        greater, equal = yield from _joined(greater, equal, size, me)
    return np.asarray(greater[..., 0])


def _joined(
    greater: Digits, equal: Digits, size: int, me: Holder
) -> Exchanges[tuple[Digits, Digits]]:
    """Step 2: shares of the same two bits, for each group of `size` neighbours."""
    groups = (*greater.shape[:-1], greater.shape[-1] // size)
    own = _packed(np.concatenate([x.reshape(*groups, size) for x in (greater, equal)], axis=-1))
    masks = me.random.uniform.bits(own.shape)
    tables = me.random.shared.bits((*groups, (3 << size) // 8))
    places = _places((yield from me.open_bits(own ^ masks)), size)
    in_bytes = np.take_along_axis(tables, places // 8, axis=-1)
    entries = (in_bytes >> (places % 8) & 1).astype(np.uint8)
    return np.bitwise_xor.reduce(entries[..., :-1], axis=-1), entries[..., -1]


def _places(bits: Bits, size: int) -> NDArray[np.int32]:
    """Where to read a group's tables, given its *greater* bits and then its *equal* bits.

    There is a place for each digit that could decide, and a last one for the group being equal. A
    digit's place is its own *greater* bit under the *equal* bits of those above it. The tables lie
    end to end, and a leading 1 in the place says which of them is meant.
    """
    word = bits.view(f"<u{bits.shape[-1]}").astype(np.int32)
    equal = word >> size
    digits = np.arange(size, dtype=np.int32)
    above = (equal | 1 << size) >> (digits + 1)
    return np.concatenate([above << 1 | (word >> digits) & 1, equal | 2 << size], axis=-1)


def _packed(bits: NDArray[np.uint8] | NDArray[np.bool_]) -> Bits:
    """The last axis is a whole number of bytes, so all can be packed at once, which is quicker."""
    packed = np.packbits(bits, bitorder="little")
    return packed.reshape(*bits.shape[:-1], bits.shape[-1] // 8)


def supply_conversion(shape: Shape, random: Supply) -> None:
    """Make a random bit for each element, shared both as a bit and as a number."""
    random.share_numbers((random.uniform_bits(shape) & 1).astype(object))


def as_number(bit: Digits, me: Holder) -> Exchanges[Fixed]:
    """A shared bit as a shared integer. With d = bit ⊕ b open, it is d + (1 - 2d)·b."""
    b = me.random.uniform.bits(bit.shape)
    b_number = me.random.shared.numbers(bit.shape)
    d = ((yield from me.open_bits(bit ^ b)) & 1).astype(object)
    return integers(me.leads * d + (1 - 2 * d) * b_number)
