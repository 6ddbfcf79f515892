"""The three kinds of question. Each says what it opens, and each answer is a list of integers.

| `BlindTest` | A bit for each check on some counts                        |
| `Total`     | An exact sum, of a kind that is `Openable`                 |
| `Reveal`    | Bits and rounded figures, worked out from unopened sums    |
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from math import prod
from typing import ClassVar, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
from attrs import field, frozen, validators
from numpy.typing import NDArray

from wardsum.circuits.gates import Gate
from wardsum.circuits.secret import Condition, Secret
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.site import Site

T = TypeVar("T")

Array = NDArray[np.float64]

_TIE = 2.0**-20
"""The part of a step that is added before rounding, so that a tie does not hang on the last bit."""


Parts = tuple[tuple[PlannedAnalysis, "Question"], ...]
"""In a plan, the analyses' own questions from which a question was made. An audit judges those."""


class Statistic(Protocol):
    """A vector of integers, of which each site has a part."""

    def tally(self, site: Site) -> Sequence[int]:
        """Return one site's part."""


class Check(NamedTuple):
    """One bit of a blind test: does any of the next `sums` sums equal one of `values`?"""

    sums: int
    values: Sequence[int]


@frozen(repr=False)
class BlindTest:
    """Test a statistic's sum without opening it. The answer is a bit for each check."""

    statistic: Statistic
    checks: Sequence[Check]
    parts: Parts = ()


class Openable(ABC):
    """A statistic whose exact sum may be opened.

    An exact sum of values that differ by patient encodes those patients. So the only such
    statistics are counts, which `disclosure` makes once they have passed their test, and the
    figures that a site has rounded and chosen to publish. Moments are opened exactly only if
    `min_cell` is 1. The auditor checks each by kind.
    """

    kind: ClassVar[Literal["table", "counts", "moments", "own figures", "of a plan"]]

    @abstractmethod
    def tally(self, site: Site) -> Sequence[int]:
        """Return one site's part."""

    @abstractmethod
    def bounds(self, max_rows: int) -> Sequence[int]:
        """Return, for each slot, the largest magnitude that a site with so many rows can add."""


@frozen(repr=False)
class Total:
    """Open a statistic exactly. The answer is its sum over all the sites."""

    statistic: Openable = field(validator=validators.instance_of(Openable))  # type: ignore[type-abstract]
    parts: Parts = ()


@frozen(repr=False, eq=False)
class Figure:
    """Hidden numbers, each to be opened as the nearest multiple of its public `step`."""

    value: Secret
    step: Array | float

    def in_steps(self) -> Secret:
        return (self.value / self.step + (0.5 + _TIE)).floor()


Output = Figure | Condition


@frozen(repr=False, eq=False)
class Reveal:
    """Evaluate a circuit on shares, and open only its outputs.

    The answer has 0 or 1 for each element of a condition, and a number of steps for a figure's.
    """

    outputs: Sequence[Output] = field(
        validator=validators.deep_iterable(validators.instance_of((Figure, Condition)))
    )
    purpose: str
    """What it is for, in words that a progress bar can show."""
    parts: Parts = ()

    def gates(self) -> list[Gate]:
        return [(x.in_steps() if isinstance(x, Figure) else x).gate for x in self.outputs]

    @property
    def sizes(self) -> list[int]:
        return [prod(shape_of(each)) for each in self.outputs]


def shape_of(output: Output) -> tuple[int, ...]:
    return output.value.shape if isinstance(output, Figure) else output.shape


Question = BlindTest | Total | Reveal
Program = Generator[Question, Sequence[int], T]
