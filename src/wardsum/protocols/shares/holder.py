"""One of the two holders of shares, and how the two open a masked value.

A holder's work on a gate is a generator. It yields bytes for the other holder, and is sent as many
back. Whatever it sends is under a mask that only the supplier knows, and that is used once.
"""

from collections.abc import Generator
from typing import TypeVar

import numpy as np
from attrs import frozen

from wardsum.circuits.fixed_point import Fixed, integers, to_bytes
from wardsum.protocols.shares.randomness import Bits, Source, Supplied

T = TypeVar("T")
Exchanges = Generator[bytes, bytes, T]


@frozen(repr=False)
class Holder:
    """One of the two holders, with its shares of one gate's randomness."""

    leads: int
    """1 for the leader, which alone adds public terms to its share, and 0 for the other."""
    random: Supplied

    def open_numbers(self, *shares: Fixed) -> Exchanges[list[Fixed]]:
        theirs = Source.sent((yield b"".join(map(to_bytes, shares))))
        return [integers(own + theirs.numbers(np.shape(own))) for own in shares]

    def open_bits(self, share: Bits) -> Exchanges[Bits]:
        theirs = Source.sent((yield share.tobytes()))
        return share ^ theirs.bits(share.shape)
