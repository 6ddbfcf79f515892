"""Putting a program's questions to all the imputed copies of the patients at once.

Each hidden sum becomes its mean over the m copies, which is the sum over the copies stacked
together, each with the weight 1/m. So a regression needs no change to be fitted to imputed data,
and no figure of a single copy can come out. That matters, since two copies differ only in the
patients who lack a value. Counts and their tests are still of the values that were observed.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from attrs import frozen

from wardsum.circuits.fixed_point import FRACTION_BITS
from wardsum.circuits.gates import Sum
from wardsum.circuits.secret import Secret
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Program, Reveal
from wardsum.models.questions.other_sums import OtherSums
from wardsum.models.questions.revealing import shared
from wardsum.models.questions.running import rephrased, total

T = TypeVar("T")


class OnImputations:
    """Runs programs on `count` imputed copies. `copies` makes a site's, one at a time."""

    def __init__(self, count: int, copies: Callable[[Site], Iterable[Site]]) -> None:
        def replace(gate: Sum) -> Sum:
            # The new sum must not refer to the old gate, or neither would ever be forgotten.
            tally, bits = gate.tally, gate.fraction_bits

            def side_by_side(site: Site) -> list[int]:
                return [x for copy in copies(site) for x in tally(copy)]

            def mean(site: Site) -> list[int]:
                totals = total(list(map(int, tally(copy))) for copy in copies(site))
                return [(each << (FRACTION_BITS - bits)) // count for each in totals]

            if isinstance(tally, _OfEachCopy):
                return Sum(gate.shape, (), side_by_side, bits)
            return Sum(gate.shape, (), mean, FRACTION_BITS)

        self._sums = OtherSums(replace)

    def __call__(self, program: Program[T]) -> Program[T]:
        return rephrased(program, lambda x: self._sums.question(x) if isinstance(x, Reveal) else x)


def shared_by_copy(
    tally: Callable[[Site], Sequence[int]], size: int, copies: int, fraction_bits: int
) -> Secret:
    """A hidden sum with a row for each imputed copy, for a program that is run on those."""
    return shared(_OfEachCopy(tally), copies * size, fraction_bits).reshape(copies, size)


@frozen
class _OfEachCopy:
    """Marks a tally whose values for the copies are set side by side, and are not averaged."""

    tally: Callable[[Site], Sequence[int]]

    def __call__(self, site: Site) -> Sequence[int]:
        return self.tally(site)
