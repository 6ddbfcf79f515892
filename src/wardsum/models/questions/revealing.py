"""Computing on sums that nobody sees, and opening only what is finished.

    sums = shared(tally, 2)                       # a handle: no party has these sums
    ratio = divide(sums[0], sums[1])              # nor this
    (found,) = yield from reveal("a ratio", Figure(ratio, step=0.01))

A figure's step must be one that its own sampling error dwarfs. Rounding is exact and never random,
or reruns could be averaged.
"""

from collections.abc import Callable
from decimal import Context, Decimal
from itertools import islice
from math import ldexp
from typing import Any, TypeVar

import numpy as np
from attrs import frozen

from wardsum.circuits.gates import Sum
from wardsum.circuits.secret import Condition, Secret
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Figure, Output, Program, Reveal, shape_of

T = TypeVar("T")

_REAL_BITS = 48
_FINEST_STEP = 2.0**-56
"""Anything finer would show the errors of truncation, which differ from run to run."""
_OFF_THE_POWER = 1 + 2.0**-5
"""Sums often come to an exact power, where the last bit of a float would decide."""
_DIGITS = Context(prec=15)


def shared(tally: Callable[[Site], Any], size: int, fraction_bits: int = 0) -> Secret:
    """The sum over all the sites of a vector of integers, divided by 2 to the `fraction_bits`."""
    return Secret(Sum((size,), (), tally, fraction_bits))


def shared_reals(tally: Callable[[Site], Any], size: int) -> Secret:
    """The sum over all the sites of a vector of floats."""

    def scaled(site: Site) -> list[int]:
        return [round(ldexp(each, _REAL_BITS)) for each in tally(site)]

    return shared(scaled, size, _REAL_BITS)


def reveal(purpose: str, *outputs: Output) -> Program[list[Array]]:
    """Open some outputs. Returns an array for each: a figure's values, or 1 where a condition holds
    and 0 elsewhere."""
    question = Reveal(outputs, purpose)
    answer = iter((yield question) if any(question.sizes) else ())
    found = []
    for output, size in zip(outputs, question.sizes, strict=True):
        values = np.array(list(islice(answer, size)), dtype=float).reshape(shape_of(output))
        found.append(values * output.step if isinstance(output, Figure) else values)
    return found


@frozen
class Powers:
    """The powers of two with these exponents, by which a hidden number's size is told."""

    exponents: range

    def below(self, values: Secret) -> Condition:
        """Which of the powers lie below each value."""
        return values[..., None] > _OFF_THE_POWER * self._powers[:-1]

    def next_above(self, below: Array) -> Array:
        """For each value, the first power that is not below it, from the opened comparisons."""
        return np.asarray(self._powers[below.sum(axis=-1).astype(int)])

    @property
    def _powers(self) -> Array:
        return np.asarray(np.ldexp(1.0, np.array(self.exponents)))


def reveal_significant(purpose: str, values: Secret, bits: int) -> Program[Array]:
    """Open numbers from 0 to 2⁴⁰, each to so many significant bits. Their sizes come first."""
    powers = Powers(range(-40, 41))
    values = values.kept()
    (below,) = yield from reveal(purpose, powers.below(values))
    steps = np.maximum(np.ldexp(powers.next_above(below), -bits), _FINEST_STEP)
    (found,) = yield from reveal(purpose, Figure(values, steps))
    return found


def round_step(most: float) -> float:
    """The largest of 1, 2, 5, 10 and so on, times any power of ten, that is at most `most`."""
    exact = Decimal(most)
    steps = (Decimal(digit).scaleb(exact.adjusted()) for digit in (5, 2, 1))
    return float(next(step for step in steps if step <= exact))


def as_decimal(value: float | Array) -> float:
    """An opened figure without the noise of binary arithmetic: 0.3, and not 0.30000000000000004."""
    return float(_DIGITS.create_decimal_from_float(float(value)))
