"""Products, signs and rounding on shares. Each has the supplier's part, and then the holders'.

Products use Beaver's triples. Signs and rounding follow Catrina and de Hoogh: the holders open
c = x + r for a uniform r, and then find the borrow in x = c - r by a `comparison` of r with c.
"""

from math import prod

import numpy as np

from wardsum.circuits import gates
from wardsum.circuits.fixed_point import FRACTION_BITS, Fixed, Shape, signed, to_digits, truncate
from wardsum.protocols.shares.comparison import (
    Digits,
    as_number,
    is_greater,
    supply_comparison,
    supply_conversion,
)
from wardsum.protocols.shares.holder import Exchanges, Holder
from wardsum.protocols.shares.randomness import Supply

_ROUNDED_DIGITS = slice(FRACTION_BITS // 4 - 8, FRACTION_BITS // 4)
"""The eight digits that rounding compares. It can err only within 2⁻³² of a whole number."""


def supply(gate: gates.Gate, random: Supply) -> None:
    """Make all the randomness that `evaluate` uses on this gate."""
    match gate:
        case gates.Product():
            random.share_numbers(gate.of([random.uniform_numbers(x.shape) for x in gate.inputs]))
        case gates.Negative():
            rows = _rows(gate)
            top, below = _split_at_the_top_bit(random.uniform_numbers((rows[0], 1)))
            random.share_bits(top)
            supply_comparison(below, rows, gate.group_sizes, random)
            supply_conversion(rows, random)
        case gates.Floor():
            r = random.uniform_numbers((prod(gate.shape),))
            random.share_numbers(truncate(r))
            supply_comparison(to_digits(r)[:, _ROUNDED_DIGITS], r.shape, gate.group_sizes, random)
            supply_conversion(r.shape, random)
        case _:
            raise TypeError(f"no supplier knows the gate {type(gate).__name__}")


def evaluate(gate: gates.Gate, inputs: list[Fixed], me: Holder) -> Exchanges[Fixed]:
    """This holder's share of a gate, from its shares of the gate's inputs."""
    match gate:
        case gates.Product():
            return _product(gate, inputs, me)
        case gates.Negative():
            return _negative(gate, inputs[0], me)
        case gates.Floor():
            return _floor(gate, inputs[0], me)
    raise TypeError(f"no holder knows the gate {type(gate).__name__}")


def _product(gate: gates.Product, inputs: list[Fixed], me: Holder) -> Exchanges[Fixed]:
    """With E = X - U and F = Y - V open: X·Y = U·V + E·(V + F) + U·F.

    If X is multiplied by itself, then V is U and F is E, so only E is opened.
    """
    masks = [me.random.uniform.numbers(each.shape) for each in inputs]
    uv = me.random.shared.numbers(gate.shape)
    opened = yield from me.open_numbers(*(x - u for x, u in zip(inputs, masks, strict=True)))
    u, v, e, f = masks[0], masks[-1], opened[0], opened[-1]
    return truncate(uv + gate.multiply(e, v + f if me.leads else v) + gate.multiply(u, f))


def _negative(gate: gates.Negative, values: Fixed, me: Holder) -> Exchanges[Fixed]:
    """The top bit of x = c - r is that of c, plus that of r, plus the borrow from below it.

    Only the first of each row is opened. Adding the public offsets to its c gives the others' c,
    under the same r.
    """
    x = values.reshape(_rows(gate))[:, :1]
    r = me.random.uniform.numbers(x.shape)
    r_top = me.random.shared.bits(x.shape)
    (c,) = yield from me.open_numbers(x + r)
    c_top, c_below = _split_at_the_top_bit(c + gate.offsets)
    borrow = yield from is_greater((*x.shape, c_below.shape[-1]), c_below, gate.group_sizes, me)
    top = yield from as_number(np.asarray((c_top & me.leads) ^ (r_top & 1) ^ borrow, np.uint8), me)
    return (top << FRACTION_BITS).reshape(gate.shape)


def _floor(gate: gates.Floor, values: Fixed, me: Holder) -> Exchanges[Fixed]:
    """⌊x⌋ = ⌊c⌋ - ⌊r⌋ - the borrow from their fractions."""
    x = values.ravel()
    r = me.random.uniform.numbers(x.shape)
    r_whole = me.random.shared.numbers(x.shape)
    (c,) = yield from me.open_numbers(x + r)
    digits = to_digits(c)[:, _ROUNDED_DIGITS]
    borrow = yield from is_greater(digits.shape, digits, gate.group_sizes, me)
    whole = me.leads * truncate(c) - r_whole - (yield from as_number(borrow, me))
    return signed(whole << FRACTION_BITS).reshape(gate.shape)


def _rows(gate: gates.Negative) -> Shape:
    """The shape of the gate's values, with a row for each hidden number."""
    return prod(gate.shape) // len(gate.offsets), len(gate.offsets)


def _split_at_the_top_bit(values: Fixed) -> tuple[Digits, Digits]:
    """Return each value's top bit, and the digits of all the rest."""
    digits = to_digits(values)
    top = (digits[..., -1] >= 8).astype(np.uint8)
    digits[..., -1] &= 7
    return top, digits
