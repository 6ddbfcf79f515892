"""Where one site's patients differ grossly from all the others'.

Such a site has often misread a code or a unit. It can work this out from what was opened, and is
told on its own terminal. The others learn only whether some site's outcome differs in this way.
"""

from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.models.data.arrays import measures_of
from wardsum.models.data.dictionary import Measure
from wardsum.models.data.patients import count_patients, patient_codes
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Counts, Moments, pooled
from wardsum.models.disclosure.numbers import overall_sums
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, shared

_PURPOSE = "comparing the sites"
_ENOUGH_PATIENTS = 20
_APART = 0.6
"""The share of a site's patients who would have to move, to be spread as the others' are."""
_DEVIATIONS = 2
_ON_ONE_SIDE = 0.9
"""The share of a site's values that must lie to one side of the pooled median."""
_SIZES = np.ldexp([1, 1.19, 1.41, 1.68], np.arange(-1, 64)[:, None]).ravel()
"""Every size that a scaled value can have lies between two of these, which are a fifth apart."""


@frozen(repr=False)
class OutcomeComparison:
    """What a site needs to set its times, exposures or numeric outcomes against the others'.

    They are often skewed, and a wrong unit multiplies them. So the test is on their sizes, against
    the pooled median. Unlike a mean, that stays among the right values if one site's are wrong.
    """

    table: PooledTable
    medians: Sequence[int]
    """For each of the outcome's measures, how many of `_SIZES` lie at or below its median size."""

    def differing(self, site: Site) -> list[str]:
        """The outcome's columns in which this site differs grossly."""
        measures = self.table.schema.recipe.dictionary.outcome.measures
        return [
            measure.number.name
            for at, measure in enumerate(measures)
            if self._sizes_differ(site, at) or self._mean_differs(site, measure)
        ]

    def _sizes_differ(self, site: Site, measure: int) -> bool:
        places = site.once(_size_places)[measure]
        sides = (places < self.medians[measure]).sum(), (places > self.medians[measure]).sum()
        return bool(max(sides) >= _ON_ONE_SIDE * len(places) > 0)

    def _mean_differs(self, site: Site, measure: Measure) -> bool:
        if (everyone := self.table.overall.get(measure.number.name)) is None:
            return False
        (own,) = overall_sums(site, measure.number)
        return _means_differ(own, everyone - own, _rounding([everyone]))


def compare_outcomes(table: PooledTable) -> Program[tuple[OutcomeComparison, list[str]]]:
    """Return the comparison, and the outcome's columns in which some site differs grossly.

    It opens each median to within a fifth, and then one bit for each column.
    """
    names = [each.number.name for each in table.schema.recipe.dictionary.outcome.measures]

    def balances(site: Site) -> Array:
        """For each of `_SIZES`, how many more of the values reach it than fall short of it."""
        found = []
        for places in site.once(_size_places):
            below = np.bincount(places, minlength=len(_SIZES) + 1).cumsum()[:-1]
            found.append(len(places) - 2 * below)
        return np.ravel(found)

    hidden = shared(balances, len(names) * len(_SIZES)).reshape(len(names), len(_SIZES))
    (is_reached,) = yield from reveal(_PURPOSE, hidden > 0)
    comparison = OutcomeComparison(table, is_reached.sum(axis=1).astype(int).tolist())
    sites = shared(lambda site: np.isin(names, comparison.differing(site)), len(names))
    (bits,) = yield from reveal(_PURPOSE, sites > 0)
    return comparison, [name for name, differs in zip(names, bits, strict=True) if differs]


def _size_places(site: Site) -> list[NDArray[np.intp]]:
    """For each of the outcome's measures, how many of `_SIZES` each value other than 0 reaches.

    A site with few such values gives none, so that the median is never that of a few patients.
    """
    recipe = site.schema.recipe
    enough = max(_ENOUGH_PATIENTS, 2 * recipe.min_cell)
    places = []
    for measure, values in zip(recipe.dictionary.outcome.measures, measures_of(site), strict=True):
        sizes = np.abs(values[values != 0]) * measure.number.scale
        is_enough = count_patients(patient_codes(site), values != 0) >= enough
        places.append(np.searchsorted(_SIZES, sizes if is_enough else [], "right"))
    return places


def gross_differences(table: PooledTable, site: Site) -> Iterator[str]:
    """The columns of the opened table in which this site differs grossly."""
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
