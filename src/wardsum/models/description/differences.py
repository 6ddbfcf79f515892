"""Where one site's patients differ grossly from all the others'. Such a site has often misread a
code or a unit. It can work this out from the opened table, and tells nobody."""

from collections.abc import Iterator, Sequence
from math import sqrt

from wardsum.models.data.site import Site
from wardsum.models.data.totals import Counts, Moments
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
            differs = _means_differ(sum(here[1:], here[0]), sum(there[1:], there[0]))
        if differs:
            yield name


def _shares_differ(one: Sequence[int], other: Sequence[int]) -> bool:
    sizes = sum(one), sum(other)
    if min(sizes) < max(_ENOUGH_PATIENTS, 2 * len(one)):
        return False
    return (
        sum(abs(x / sizes[0] - y / sizes[1]) for x, y in zip(one, other, strict=True)) > 2 * _APART
    )


def _means_differ(one: Moments, other: Moments) -> bool:
    if min(one.count, other.count) < _ENOUGH_PATIENTS:
        return False
    return abs(one.mean - other.mean) > _DEVIATIONS * sqrt((one.variance + other.variance) / 2)
