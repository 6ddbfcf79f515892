"""The counts and sums from which a regression's terms are chosen. No count of it is opened."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.models.data.arrays import differs, values_of
from wardsum.models.data.dictionary import Category, Number
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.threshold import Count, CountsOf, Requirement
from wardsum.models.regression.formula import Cells
from wardsum.models.regression.likelihood import Likelihood
from wardsum.models.regression.response import has_event

Integers = NDArray[np.intp]

ZERO = 0
NOT_ZERO = 1
"""The cells of a number's known values."""

_SLOTS = 3


class _Minority(Count):
    """A site's patients in some cells (`plus`) or in all the others (`minus`), whichever are fewer.
    These are the patients who differ from their site's commonest value of a 0/1 term."""

    def of(self, vector: Sequence[int]) -> int:
        return int(min(Count(side).of(vector) for side in self))


@frozen(repr=False)
class Margin:
    """One way to sort patients into *cells*, as some slots of a vector from `first` on.

    A cell has three: all its patients, and then those who are *compared*, with no event and with
    one. Within sites, a patient is compared only if they add to the gradient, and their site has
    some in another cell.
    """

    likelihood: Likelihood
    first: int
    size: int

    @property
    def end(self) -> int:
        return self.first + _SLOTS * self.size

    def count(self, cells: Iterable[int]) -> Count:
        return self._at(cells, [0])

    def compared(self, cells: Iterable[int], events: Iterable[bool] = (False, True)) -> Count:
        return self._at(cells, [1 + event for event in events])

    def enough(self, cells: Cells) -> Requirement:
        """What some cells need to have a term, whatever their patients' outcomes."""
        own = self.count(cells)
        if not self.likelihood.is_stratified:
            return Requirement((own,))
        others = self.count(cell for cell in range(self.size) if cell not in cells)
        return Requirement((own, _Minority(own.plus, others.plus)))

    def to_be_shown(self, cells: Cells, *, is_published: bool) -> Requirement:
        """What they need for their estimate not to be withheld: enough patients with each outcome.

        If it is published, one of each will do. With none, the estimate would not be finite.
        """
        counts = (self.compared(cells, [event]) for event in self.likelihood.needed)
        return Requirement(tuple(counts), may_be_zero=False, may_be_few=is_published)

    def tally(self, site: Site, cells: Integers) -> list[int]:
        """Return one site's slots, from each patient's cell."""
        slots = 2 * cells + site.once(has_event)
        if self.likelihood.is_stratified:
            slots = slots[site.once(self._adds_to_the_gradient)]
        compared = np.bincount(slots, minlength=2 * self.size).reshape(self.size, 2)
        if self.likelihood.is_stratified and np.count_nonzero(compared.any(axis=1)) < 2:
            compared[:] = 0
        everyone = np.bincount(cells, minlength=self.size)
        return list(np.column_stack([everyone, compared]).ravel().tolist())

    def _adds_to_the_gradient(self, site: Site) -> NDArray[np.bool_]:
        patients = self.likelihood.patients(site, np.zeros((0, site.rows)))
        return self.likelihood.informative(patients.outcomes)

    def _at(self, cells: Iterable[int], slots: Sequence[int]) -> Count:
        return Count.at(*(self.first + _SLOTS * cell + slot for cell in cells for slot in slots))


def headcount(count: Count, source: CountsOf) -> Callable[[Site], int]:
    return lambda site: int(count.of(source(site)))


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

    def _counts(self, site: Site) -> list[int]:
        vector = []
        differing = []
        for at, margin in enumerate(self.margins):
            own = margin.tally(site, self.cells(site, at))
            known = own[:-_SLOTS:_SLOTS]
            vector += own
            if at in self.numbers:
                differing.append(int(differs(values_of(site)[at], self._min_cell).sum()))
            else:
                differing.append(sum(known) - max(known))
        return vector + differing
