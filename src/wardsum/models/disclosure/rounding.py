"""Rounding an owner's values before it uploads their sums to a cloud.

With the owners offline, a mean and a spread can only come from an exact sum and sum of squares. For
a value with many digits, such as a BMI that was worked out from a height and a weight, those two
sums can be solved for each of a few patients. Once the values are rounded, very many sets of values
have the same sums.
"""

from collections.abc import Iterator, Mapping
from math import isqrt

from attrs import evolve, frozen

from wardsum.models.data.columns import to_multiples
from wardsum.models.data.records import Batches, Records
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Counts, Moments, pooled

_STEPS_IN_A_DEVIATION = 10
_DIGITS_OF_FEW_VALUES = 3


def with_rounded_values(site: Site) -> Site:
    """The same patients, with each number rounded to a power of ten under a tenth of its spread."""
    recipe = site.schema.recipe
    steps = {
        recipe.dictionary.position(name): _step(pooled(by_class), recipe.min_cell)
        for name, by_class in site.schema.read(site.vector).features.items()
        if not isinstance(by_class, Counts)
    }
    return Site.of(site.name, recipe, _RoundedRows(site.table, steps))


def _step(own: Moments, min_cell: int) -> int:
    """The power of ten to which an owner rounds the scaled values that have these moments."""
    deviation = isqrt(int(own.variance * own.scale**2)) if own.count > 1 else 0
    step = _power_of_ten_under(deviation // _STEPS_IN_A_DEVIATION)
    if not 0 < own.count < min_cell:
        return step
    # A few values show no true spread. If they kept digits that the other owners' values have lost,
    # the last digits of the pooled sums would be theirs alone. Their whole parts are always kept.
    size = isqrt(int(own.squares) // own.count)
    return max(step, min(own.scale, _power_of_ten_under(size // 10 ** (_DIGITS_OF_FEW_VALUES - 1))))


def _power_of_ten_under(value: int) -> int:
    """The largest that is at most `value`, or else 1."""
    return int(10 ** (len(str(value)) - 1))


@frozen(repr=False)
class _RoundedRows:
    """A table whose numbers are rounded as it is read. `steps` are by the feature's position."""

    table: Batches
    steps: Mapping[int, int]

    def __iter__(self) -> Iterator[Records]:
        for records in self.table:
            columns = [
                to_multiples(column, self.steps[at]) if at in self.steps else column
                for at, column in enumerate(records.columns)
            ]
            yield evolve(records, columns=columns)
