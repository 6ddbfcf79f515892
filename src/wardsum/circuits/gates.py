"""The kinds of gate that a circuit is made of. Each gate stands for an array of numbers."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.circuits.fixed_point import Fixed, Shape, integers


@frozen(eq=False, repr=False)
class Gate:
    """An array, and the gates from which it is worked out."""

    shape: Shape
    inputs: tuple["Gate", ...]

    exchanges: ClassVar[int] = 0
    """How many times the two holders of shares must talk to evaluate it."""


@frozen(eq=False, repr=False)
class Sum(Gate):
    """A vector of integers summed over all the sites, and divided by 2 to the `fraction_bits`."""

    tally: Callable[[Any], Any]
    """Gives one site's vector."""
    fraction_bits: int

    def part_of(self, site: Any) -> Fixed:
        """One site's vector, as Python integers."""
        return integers(list(map(int, self.tally(site)))).reshape(self.shape)


@frozen(eq=False, repr=False)
class Constant(Gate):
    """Public numbers."""

    value: NDArray[np.float64]


@frozen(eq=False, repr=False)
class Linear(Gate):
    """A public linear function of the inputs, which each holder applies to its own shares."""

    function: Callable[..., Fixed]


@frozen(eq=False, repr=False)
class Kept(Gate):
    """Its input, remembered so that later circuits need not work it out again."""


@frozen(eq=False, repr=False)
class Product(Gate):
    """The product of two secrets, by element or as matrices."""

    multiply: Callable[[Fixed, Fixed], Fixed]
    exchanges = 1


@frozen(eq=False, repr=False)
class Negative(Gate):
    """1 where the input is below zero, and 0 elsewhere."""

    exchanges = 10


@frozen(eq=False, repr=False)
class Floor(Gate):
    """The input rounded down to a whole number."""

    exchanges = 7
