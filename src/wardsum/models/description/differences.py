"""Where one site's patients differ grossly from all the others'. Such a site has often misread a
code or a unit. It can work this out from the opened table, and tells nobody."""

from collections.abc import Iterator, Sequence
from math import sqrt

from wardsum.models.data.site import Site
from wardsum.models.data.totals import Counts, Moments, pooled
from wardsum.models.disclosure.rule import PooledTable

_ENOUGH_PATIENTS = 20
_APART = 0.6
"""The share of a site's patients who would have to move, to be spread as the others' are."""
_DEVIATIONS = 2


def gross_differences(table: PooledTable, site: Site) -> Iterator[str]:
    """The columns that differ."""
    others = table.less(site.vector).totals()
    own = PooledTable(table.schema, table.grouping, table.grouping.join(site.vector)).totals()
    if _shares_differ(own.class_counts, others.class_counts):
        yield table.schema.recipe.dictionary.outcome.column
    for name, here in own.features.items():
        there = others.features[name]
        if isinstance(here, Counts) and isinstance(there, Counts):
            differs = _shares_differ(here.sizes, there.sizes)
        else:
            assert isinstance(here, tuple)
            assert isinstance(there, tuple)
            differs = _means_differ(pooled(here), pooled(there), _rounding(table.by_class[name]))
        if differs:
            yield name


def _shares_differ(one: Sequence[int], other: Sequence[int]) -> bool:
    sizes = sum(one), sum(other)
    if min(sizes) < max(_ENOUGH_PATIENTS, 2 * len(one)):
        return False
    return (
        sum(abs(x / sizes[0] - y / sizes[1]) for x, y in zip(one, other, strict=True)) > 2 * _APART
    )


def _rounding(classes: Sequence[Moments]) -> float:
    """The most by which the sum of all the values can be off, given that its means were rounded."""
    return sum(x.count * 10.0**-x.decimals / 2 for x in classes if x.decimals is not None)


def _means_differ(one: Moments, other: Moments, rounding: float) -> bool:
    """`other` is what a subtraction left, so all the `rounding` of the pooled sum falls on it."""
    if min(one.count, other.count) < _ENOUGH_PATIENTS:
        return False
    gap = abs(one.mean - other.mean) - rounding / other.count
    return gap > _DEVIATIONS * sqrt((one.variance + other.variance) / 2)
