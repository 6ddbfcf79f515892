"""The correlated randomness for one gate: as the supplier makes it, and as a holder has it.

The supplier shares a seed with each holder. A uniform value then costs no message: each holder
reads its share from its own stream. For a value that depends on others, one holder reads its share
from its stream too, and the other is sent the *correction* that makes the two add up.

Numbers are shared by addition modulo 2²⁵⁶, and bits by exclusive or.
"""

from collections.abc import Callable
from itertools import count
from math import prod

import numpy as np
from numpy.typing import NDArray

from wardsum.circuits.fixed_point import BYTES, Fixed, Shape, from_bytes, to_bytes
from wardsum.errors import Malformed

Bits = NDArray[np.uint8]
"""Bits, eight to an element."""

Expand = Callable[[str, int], bytes]
"""So many bytes from a seed that two hospitals share. Each use has bytes of its own."""


class Source:
    """Numbers and bits, read one after another from some bytes."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read

    @classmethod
    def seeded(cls, expand: Expand, gate: int) -> "Source":
        draws = count()
        return cls(lambda size: expand(f"gate {gate} draw {next(draws)}", size))

    @classmethod
    def sent(cls, raw: bytes) -> "Source":
        """Reading past the end raises Malformed."""
        place = 0

        def read(size: int) -> bytes:
            nonlocal place
            place += size
            if place > len(raw):
                raise Malformed("its randomness does not fit the circuit")
            return raw[place - size : place]

        return cls(read)

    def numbers(self, shape: Shape) -> Fixed:
        return from_bytes(self._read(BYTES * prod(shape)), shape)

    def bits(self, shape: Shape) -> Bits:
        return np.frombuffer(self._read(prod(shape)), np.uint8).reshape(shape)


class Supply:
    """The supplier's side. `corrected` is the stream of the holder that is sent corrections."""

    def __init__(self, corrected: Source, other: Source) -> None:
        self._corrected = corrected
        self._other = other
        self.corrections = bytearray()

    def uniform_numbers(self, shape: Shape) -> Fixed:
        return np.asarray(self._corrected.numbers(shape) + self._other.numbers(shape), object)

    def uniform_bits(self, shape: Shape) -> Bits:
        return self._corrected.bits(shape) ^ self._other.bits(shape)

    def share_numbers(self, values: Fixed) -> None:
        self.corrections += to_bytes(values - self._other.numbers(np.shape(values)))

    def share_bits(self, bits: Bits) -> None:
        self.corrections += (bits ^ self._other.bits(bits.shape)).tobytes()


class Supplied:
    """A holder's side: its shares of what `Supply` made, in the same order."""

    def __init__(self, stream: Source, corrections: bytes | None) -> None:
        self.uniform = stream
        self.shared = stream if corrections is None else Source.sent(corrections)
