"""Products, signs and rounding on shares. Each has the supplier's part, and then the holders'.

Products use Beaver's triples. Signs and rounding follow Catrina and de Hoogh: the holders open
c = x + r for a uniform r, and then find the borrow in x = c - r by comparing their bits in a tree.
Whatever a holder sends is under a mask that only the supplier knows, and that is used once.

A holder's part is a generator. It yields bytes for the other holder, and is sent as many back.
"""

from collections.abc import Generator
from typing import TypeVar

import numpy as np
from attrs import frozen

from wardsum.circuits import gates
from wardsum.circuits.fixed_point import (
    BITS,
    FRACTION_BITS,
    Fixed,
    Shape,
    integers,
    signed,
    to_bits,
    to_bytes,
    truncate,
)
from wardsum.protocols.shares.randomness import Bits, Source, Supplied, Supply, pack_bits

T = TypeVar("T")
Exchanges = Generator[bytes, bytes, T]

_COMPARED = slice(FRACTION_BITS - 32, FRACTION_BITS)
"""The bits that rounding compares. It can err only within 2⁻³² of a whole number."""


@frozen(repr=False)
class Holder:
    """One of the two holders, with its shares of one gate's randomness."""

    leads: int
    """1 for the leader, which alone adds public terms to its share, and 0 for the other."""
    random: Supplied


def supply(gate: gates.Gate, random: Supply) -> None:
    """Make all the randomness that `evaluate` uses on this gate."""
    match gate:
        case gates.Product():
            u, v = (random.uniform_numbers(each.shape) for each in gate.inputs)
            random.share_numbers(gate.multiply(u, v))
        case gates.Negative():
            random.share_bits(to_bits(random.uniform_numbers(gate.shape)))
            _supply_borrow((*gate.shape, BITS), random)
            _supply_conversion(gate.shape, random)
        case gates.Floor():
            r = random.uniform_numbers(gate.shape)
            compared = to_bits(r)[..., _COMPARED]
            random.share_numbers(truncate(r))
            random.share_bits(compared)
            _supply_borrow(compared.shape, random)
            _supply_conversion(gate.shape, random)
        case _:
            raise TypeError(f"no supplier knows the gate {type(gate).__name__}")


def evaluate(gate: gates.Gate, inputs: list[Fixed], me: Holder) -> Exchanges[Fixed]:
    """This holder's share of a gate, from its shares of the gate's inputs."""
    match gate:
        case gates.Product():
            return _product(gate, inputs[0], inputs[1], me)
        case gates.Negative():
            return _negative(inputs[0], me)
        case gates.Floor():
            return _floor(inputs[0], me)
    raise TypeError(f"no holder knows the gate {type(gate).__name__}")


def open_numbers(*shares: Fixed) -> Exchanges[list[Fixed]]:
    theirs = Source.sent((yield b"".join(map(to_bytes, shares))))
    return [integers(own + theirs.numbers(np.shape(own))) for own in shares]


def _open_bits(*shares: Bits) -> Exchanges[list[Bits]]:
    theirs = Source.sent((yield b"".join(map(pack_bits, shares))))
    return [own ^ theirs.bits(np.shape(own)) for own in shares]


def _product(gate: gates.Product, x: Fixed, y: Fixed, me: Holder) -> Exchanges[Fixed]:
    """With E = X - U and F = Y - V open: X·Y = U·V + E·(V + F) + U·F."""
    u = me.random.uniform.numbers(x.shape)
    v = me.random.uniform.numbers(y.shape)
    uv = me.random.shared.numbers(gate.shape)
    e, f = yield from open_numbers(x - u, y - v)
    return truncate(uv + gate.multiply(e, v + f if me.leads else v) + gate.multiply(u, f))


def _negative(x: Fixed, me: Holder) -> Exchanges[Fixed]:
    """The top bit of x = c - r is that of c, plus that of r, plus the borrow from below it."""
    r = me.random.uniform.numbers(x.shape)
    r_bits = me.random.shared.bits((*x.shape, BITS))
    (c,) = yield from open_numbers(x + r)
    c_bits = to_bits(c)
    tops = (c_bits[..., -1] & me.leads) ^ r_bits[..., -1]
    c_bits[..., -1] = 0
    r_bits[..., -1] = 0
    borrow = yield from _borrow(c_bits, r_bits, me)
    return integers((yield from _as_number(tops ^ borrow, me)) << FRACTION_BITS)


def _floor(x: Fixed, me: Holder) -> Exchanges[Fixed]:
    """⌊x⌋ = ⌊c⌋ - ⌊r⌋ - the borrow from their fractions."""
    r = me.random.uniform.numbers(x.shape)
    r_whole = me.random.shared.numbers(x.shape)
    r_bits = me.random.shared.bits((*x.shape, _COMPARED.stop - _COMPARED.start))
    (c,) = yield from open_numbers(x + r)
    borrow = yield from _borrow(to_bits(c)[..., _COMPARED], r_bits, me)
    whole = me.leads * truncate(c) - r_whole - (yield from _as_number(borrow, me))
    return signed(whole << FRACTION_BITS)


def _supply_borrow(shape: Shape, random: Supply) -> None:
    *values, width = shape
    while width := width // 2:
        a = random.uniform_bits((*values, width))
        b = random.uniform_bits((2, *values, width))
        random.share_bits(a & b)


def _borrow(c: Bits, r: Bits, me: Holder) -> Exchanges[Bits]:
    """Whether r > c, from c's open bits and r's shared ones. Each turn joins neighbouring runs.

    A run of r is the greater if its high half is, or if that is equal and its low half is greater.
    """
    greater = r & (1 - c)
    equal = r ^ ((1 - c) & me.leads)
    low = np.s_[..., 0::2]
    high = np.s_[..., 1::2]
    while greater.shape[-1] > 1:
        carried, equal = yield from _and(equal[high], np.stack([greater[low], equal[low]]), me)
        greater = greater[high] ^ carried
    return np.asarray(greater[..., 0], np.uint8)


def _and(x: Bits, y: Bits, me: Holder) -> Exchanges[Bits]:
    """Beaver's product again, on bits."""
    a = me.random.uniform.bits(x.shape)
    b = me.random.uniform.bits(y.shape)
    ab = me.random.shared.bits(y.shape)
    e, f = yield from _open_bits(x ^ a, y ^ b)
    return ab ^ (e & (b ^ f if me.leads else b)) ^ (a & f)


def _supply_conversion(shape: Shape, random: Supply) -> None:
    random.share_numbers(integers(np.asarray(random.uniform_bits(shape), int)))


def _as_number(bit: Bits, me: Holder) -> Exchanges[Fixed]:
    """A shared bit as a shared integer. With d = bit ⊕ b open, it is d + (1 - 2d)·b."""
    b = me.random.uniform.bits(np.shape(bit))
    b_number = me.random.shared.numbers(np.shape(bit))
    (opened,) = yield from _open_bits(bit ^ b)
    d = integers(np.asarray(opened, int))
    return integers(me.leads * d + (1 - 2 * d) * b_number)
