"""The kinds of gate that a circuit is made of. Each gate stands for an array of numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.circuits.fixed_point import Fixed, Shape, integers

_FEW_THRESHOLDS = 48
"""So many comparisons in large groups take about 40 kB."""


@frozen(eq=False, repr=False)
class Gate:
    """An array, and the gates from which it is worked out."""

    shape: Shape
    inputs: tuple["Gate", ...]

    @property
    def exchanges(self) -> int:
        """How many times the two holders of shares must talk to evaluate it."""
        return 0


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
    """The product of two secrets, or of one secret with itself, which costs less."""

    multiply: Callable[[Fixed, Fixed], Fixed]
    """Any function that is linear in each of its two arguments, such as the matrix product."""

    @property
    def exchanges(self) -> int:
        return 1

    def of(self, inputs: Sequence[Fixed]) -> Fixed:
        """The product of some values of its one or two inputs, with no truncation."""
        return self.multiply(inputs[0], inputs[-1])


@frozen(eq=False, repr=False)
class Comparison(Gate, ABC):
    """A gate for which the holders compare two numbers digit by digit."""

    @property
    @abstractmethod
    def group_sizes(self) -> tuple[int, ...]:
        """How many neighbouring results are joined into one by each exchange, until one is left."""

    @property
    def exchanges(self) -> int:
        # One exchange before the joins opens the masked input, and one after them gives a number.
        return len(self.group_sizes) + 2


@frozen(eq=False, repr=False)
class Negative(Comparison):
    """1 where the input is below zero, and 0 elsewhere."""

    offsets: Fixed
    """The input is in rows of this length, each of which is its first entry plus these public
    numbers. So a secret that is compared with many thresholds is masked and opened only once."""

    @property
    def group_sizes(self) -> tuple[int, ...]:
        """Larger groups save an exchange, but take five times the bytes. They suit a lone number,
        such as a matrix's trace, for which all the rest of a circuit often waits."""
        is_lone = prod(self.shape) == len(self.offsets) <= _FEW_THRESHOLDS
        return (8, 8) if is_lone else (4, 4, 4)


@frozen(eq=False, repr=False)
class Floor(Comparison):
    """The input rounded down to a whole number."""

    @property
    def group_sizes(self) -> tuple[int, ...]:
        return (8,)
