"""Arrays of fixed-point numbers: integers modulo 2²⁵⁶, of which 72 bits are the fraction.

Each element is a Python integer. It is reduced only when it is truncated or written as bytes.
"""

from collections.abc import Iterable
from itertools import repeat
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Fixed = NDArray[Any]
Shape = tuple[int, ...]

BITS = 256
BYTES = BITS // 8
FRACTION_BITS = 72

_MASK = (1 << BITS) - 1
_HALF = 1 << (BITS - 1)
_LITTLE_ENDIAN: "repeat[Literal['little']]" = repeat("little")
_LIMB_BITS = 16
_LIMBS = BITS // _LIMB_BITS
_SHORTEST_SIDE_FOR_LIMBS = 8
"""Below this, splitting into limbs costs more than it saves."""
_LONGEST_EXACT_SUM = 2**53 // (_LIMBS << 2 * _LIMB_BITS)
"""The largest inner size at which a float still holds a sum of products of limbs exactly."""


def integers(values: ArrayLike) -> Fixed:
    """An array of Python integers, even where numpy gives a bare number of its own."""
    return np.asarray(values.item() if isinstance(values, np.generic) else values, dtype=object)


def from_real(values: NDArray[np.float64]) -> Fixed:
    scaled = np.rint(np.ldexp(values, FRACTION_BITS)).ravel().tolist()
    return np.fromiter(map(int, scaled), object).reshape(values.shape)


def signed(values: Fixed) -> Fixed:
    """Each value reduced to the range from -2²⁵⁵ up to 2²⁵⁵."""
    return integers(((values + _HALF) & _MASK) - _HALF)


def truncate(values: Fixed) -> Fixed:
    """Drop the extra fraction bits that a product has.

    Two holders of shares each do this alone, as in Mohassel and Zhang's SecureML. The result is
    then off by at most one unit, unless the shares of x wrap round. That has a chance of |x|/2¹¹¹.
    """
    return integers(signed(values) >> FRACTION_BITS)


def to_bytes(values: Fixed) -> bytes:
    reduced = (integers(values).ravel() & _MASK).tolist()
    return b"".join(map(int.to_bytes, reduced, repeat(BYTES), _LITTLE_ENDIAN))


def from_bytes(raw: bytes, shape: Shape) -> Fixed:
    pieces = np.frombuffer(raw, f"V{BYTES}").tolist()
    return np.fromiter(map(int.from_bytes, pieces, _LITTLE_ENDIAN), np.object_).reshape(shape)


def to_digits(values: Fixed) -> NDArray[np.uint8]:
    """Each value's 64 hexadecimal digits along a new last axis, the lowest first."""
    raw = np.frombuffer(to_bytes(values), np.uint8)
    return np.stack([raw & 0xF, raw >> 4], axis=1).reshape(*np.shape(values), 2 * BYTES)


def matmul(left: Fixed, right: Fixed) -> Fixed:
    """The matrix product modulo 2²⁵⁶, with no truncation.

    Large matrices are split into limbs of 16 bits. Floating point holds the sums of their products
    exactly, so the linear algebra library can do the work, in whatever order it likes.
    """
    if min(left.ndim, right.ndim) < 2 or min(*left.shape, *right.shape) < _SHORTEST_SIDE_FOR_LIMBS:
        return integers(left @ right)
    if len(right) > _LONGEST_EXACT_SUM:
        half = len(right) // 2
        return matmul(left[:, :half], right[:half]) + matmul(left[:, half:], right[half:])
    # Limb k of the product is the sum of left's limb k - i times right's limb i. With left's limbs
    # side by side from the highest, and right's stacked from the lowest, that is one product.
    inner = len(right)
    falling = _limbs(left)[..., ::-1].swapaxes(1, 2).astype(float, "C").reshape(len(left), -1)
    rising = np.moveaxis(_limbs(right), -1, 0).astype(float, "C").reshape(-1, right.shape[1])
    sums = np.empty((_LIMBS, len(left), right.shape[1]))
    for place in range(_LIMBS):
        reach = (place + 1) * inner
        np.matmul(falling[:, -reach:], rising[:reach], out=sums[place])
    return from_bytes(_carry(sums.astype(np.int64)), sums.shape[1:])


def sum_of_bytes(added: Iterable[bytes], less: Iterable[bytes] = ()) -> bytes:
    """The sum of some vectors less some others, each as `to_bytes` writes it."""

    def limbs(vectors: Iterable[bytes]) -> Any:
        return sum(np.frombuffer(each, "<u2").astype(np.int64) for each in vectors)

    return _carry((limbs(added) - limbs(less)).reshape(-1, _LIMBS).T)


def _carry(limbs: NDArray[np.int64]) -> bytes:
    """The numbers whose limbs, along the first axis, have outgrown their 16 bits."""
    for place in range(1, _LIMBS):
        limbs[place] += limbs[place - 1] >> _LIMB_BITS
    return np.moveaxis(limbs, 0, -1).astype("<u2").tobytes()


def _limbs(matrix: Fixed) -> NDArray[np.uint16]:
    return np.frombuffer(to_bytes(matrix), "<u2").reshape(*matrix.shape, _LIMBS)


def whole_numbers(arrays: Iterable[Fixed]) -> list[int]:
    """The elements of some opened arrays in a row, without their fractions."""
    return [each >> FRACTION_BITS for array in arrays for each in array.ravel().tolist()]
