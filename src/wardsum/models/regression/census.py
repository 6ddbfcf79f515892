"""The counts and sums from which a regression's terms are chosen. No count of it is opened."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np

from wardsum.models.data.arrays import groups_of, values_of
from wardsum.models.data.dictionary import Category, Number
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.description.together import own_moments
from wardsum.models.disclosure.opening import OwnMoments
from wardsum.models.disclosure.threshold import Count

ZERO = 0
NOT_ZERO = 1
"""The cells of a number's known values."""


class Census:
    """Each feature's patients by *cell* and by the outcome's group, as one vector.

    A category has a cell for each level, and a number has two. Each then has one for no value.
    """

    def __init__(self, recipe: Recipe) -> None:
        features = recipe.dictionary.features
        self._groups = len(recipe.classes)
        self._cells = [1 + (len(x.levels) if isinstance(x, Category) else 2) for x in features]
        self._starts = list(accumulate(self._cells, initial=0))
        self.numbers = [at for at, each in enumerate(features) if isinstance(each, Number)]

    def missing_cell(self, feature: int) -> int:
        return self._cells[feature] - 1

    def count(self, feature: int, cells: Iterable[int], group: int | None = None) -> Count:
        """The patients in some of a feature's cells: of one group, or of all."""
        groups = range(self._groups) if group is None else [group]
        firsts = ((self._starts[feature] + cell) * self._groups for cell in cells)
        return Count.at(*(first + each for first in firsts for each in groups))

    def counts(self, site: Site) -> Sequence[int]:
        return site.once(self._counts)

    def moments(self, site: Site) -> Sequence[OwnMoments]:
        """Those of each of `numbers`, over all the outcome's groups."""
        return site.once(self._moments)

    def _counts(self, site: Site) -> list[int]:
        vector = []
        for at, values in enumerate(values_of(site)):
            known = values != 0 if at in self.numbers else values
            cells = np.where(np.isnan(values), self.missing_cell(at), known).astype(int)
            slots = cells * self._groups + groups_of(site)
            vector += np.bincount(slots, minlength=self._cells[at] * self._groups).tolist()
        return vector

    def _moments(self, site: Site) -> list[OwnMoments]:
        return own_moments(self.numbers, site)
