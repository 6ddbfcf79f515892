"""The counts and sums from which a regression's terms are chosen. No count of it is opened."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.models.data.arrays import Mask, values_of
from wardsum.models.data.dictionary import Category, Number
from wardsum.models.data.patients import RowCounts, differs, patient_codes
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.threshold import Count, CountsOf, Requirement
from wardsum.models.regression.formula import Cells
from wardsum.models.regression.likelihood import Likelihood

Integers = NDArray[np.intp]

ZERO = 0
NOT_ZERO = 1
"""The cells of a number's known values."""


class _Minority(Count):
    """A site's patients in some cells (`plus`) or in all the others (`minus`), whichever are fewer.
    These are the patients who differ from their site's commonest value of a 0/1 term."""

    def patients(self, vector: Sequence[int]) -> int:
        return min(Count(side).patients(vector) for side in self)


@frozen(repr=False)
class Margin:
    """One way to sort patients into *cells*, as some slots of a vector from `first` on.

    The first slots count all the patients of each cell. The rest count those who are *compared*, by
    cell and then by class. Within sites, a patient is compared only if they add to the gradient,
    and their site, or their stratum there, has some in another cell.
    """

    likelihood: Likelihood
    first: int
    size: int

    @property
    def end(self) -> int:
        return self.first + self.size * (1 + self.likelihood.classes)

    def count(self, cells: Iterable[int]) -> Count:
        return Count.at(*(self.first + cell for cell in cells))

    def compared(self, cells: Iterable[int], classes: Iterable[int] | None = None) -> Count:
        """The compared patients in some cells: all of them, or those of some classes."""
        width = self.likelihood.classes
        pairs = product(cells, range(width) if classes is None else classes)
        return Count.at(*(self.first + self.size + width * cell + x for cell, x in pairs))

    def enough(self, cells: Cells) -> Requirement:
        """What some cells need to have a term, whatever their patients' outcomes."""
        own = self.count(cells)
        if not self.likelihood.is_stratified:
            return Requirement((own,))
        others = self.count(cell for cell in range(self.size) if cell not in cells)
        return Requirement((own, _Minority(own.plus, others.plus)))

    def to_be_shown(self, cells: Cells, *, is_published: bool) -> list[Requirement]:
        """What they need for their estimate not to be withheld: enough patients on each side of a
        cut between the outcome's classes. There is a requirement for each cut, and one will do.

        If it is published, one patient on each side is enough. With none, the estimate would not
        be finite.
        """
        classes = range(self.likelihood.classes)
        requirements = []
        for cut in classes[1:]:
            sides = {False: classes[:cut], True: classes[cut:]}
            counts = (self.compared(cells, sides[event]) for event in self.likelihood.needed)
            requirements.append(Requirement(tuple(counts), False, may_be_few=is_published))
        return requirements

    def tally(self, site: Site, cells: Integers) -> RowCounts:
        """Return one site's slots, from each row's cell."""
        width = self.likelihood.classes
        is_compared: Mask | slice = slice(None)
        if self.likelihood.is_stratified:
            adds = site.once(self.likelihood.adds_to_the_gradient)
            strata = self.likelihood.strata(site)
            any_cell = np.zeros(strata.max(initial=0) + 1, int)
            any_cell[strata[adds]] = cells[adds]
            is_mixed = np.zeros(len(any_cell), bool)
            is_mixed[strata[adds & (cells != any_cell[strata])]] = True
            is_compared = adds & is_mixed[strata]
        slots = width * cells + site.once(self.likelihood.classes_of)
        compared = RowCounts.by_cell(site, slots, width * self.size, is_compared)
        return RowCounts.end_to_end([RowCounts.by_cell(site, cells, self.size), compared])


def headcount(count: Count, source: CountsOf) -> Callable[[Site], int]:
    return lambda site: count.patients(source(site))


class LevelCounts:
    """Each feature's `Margin`, as one vector.

    A category has a cell for each level, and a number has two. Each then has one for no value.
    """

    def __init__(self, recipe: Recipe, likelihood: Likelihood) -> None:
        features = recipe.dictionary.features
        self._min_cell = recipe.min_cell
        self.likelihood = likelihood
        self.numbers = [at for at, each in enumerate(features) if isinstance(each, Number)]
        self.margins: list[Margin] = []
        for feature in features:
            first = self.margins[-1].end if self.margins else 0
            known = len(feature.levels) if isinstance(feature, Category) else 2
            self.margins.append(Margin(likelihood, first, known + 1))

    def missing_cell(self, feature: int) -> int:
        return self.margins[feature].size - 1

    def cells(self, site: Site, feature: int) -> Integers:
        """Each patient's cell."""
        values = values_of(site)[feature]
        known = values != 0 if feature in self.numbers else values
        return np.where(np.isnan(values), self.missing_cell(feature), known).astype(int)

    def differing(self, feature: int) -> Count:
        """The patients who differ from their own site's commonest value."""
        return Count.at(self.margins[-1].end + feature)

    def counts(self, site: Site) -> Sequence[int]:
        return site.once(self._counts)

    def _counts(self, site: Site) -> RowCounts:
        margins = [x.tally(site, self.cells(site, at)) for at, x in enumerate(self.margins)]
        differing = (self._differs(site, at, own) for at, own in enumerate(margins))
        return RowCounts.end_to_end([*margins, RowCounts.where(site, differing)])

    def _differs(self, site: Site, feature: int, counts: RowCounts) -> Mask:
        values = values_of(site)[feature]
        if feature in self.numbers:
            return differs(values, self._min_cell, patient_codes(site))
        commonest = np.argmax(counts[: self.missing_cell(feature)])
        return np.asarray(~np.isnan(values) & (values != commonest))
