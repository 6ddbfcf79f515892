"""Setting the patients of several analyses side by side, by their rows in a site's file."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.arrays import row_numbers_of
from wardsum.models.data.site import Site

ABSENT = -1
"""Stands for the class or the group of a patient who is not in an analysis."""

Integers = NDArray[np.intp]


class Aligned:
    """One site's patients who are in any of some analyses."""

    def __init__(self, site: Site, analyses: Sequence[PlannedAnalysis]) -> None:
        self.sites = [each.at(site) for each in analyses]
        """The site as each analysis has it."""
        numbers = list(map(row_numbers_of, self.sites))
        # Each list is in order already. So to merge them is far quicker than `np.union1d`.
        merged = np.sort(np.concatenate(numbers), kind="stable")
        everyone = merged[np.diff(merged, prepend=-1) > 0]
        self.size = len(everyone)
        self.places = [
            np.arange(self.size) if len(each) == self.size else np.searchsorted(everyone, each)
            for each in numbers
        ]
        """For each analysis, the position of each of its patients among all of them."""

    def spread(self, analysis: int, values: NDArray[Any], absent: float = ABSENT) -> NDArray[Any]:
        """Some values of one analysis's patients, with `absent` for all the other patients."""
        spread = np.full(self.size, absent, dtype=values.dtype)
        spread[self.places[analysis]] = values
        return spread

    def members(self, analysis: int) -> NDArray[np.bool_]:
        return self.spread(analysis, np.ones(self.sites[analysis].rows, dtype=bool), False)


def in_just_one(first: Integers, second: Integers, sizes: tuple[int, int]) -> Integers:
    """For each group of one way to sort patients and each group of another: how many patients are
    in just one of the two. `sizes` are the numbers of groups, and ABSENT is in none.

    That is the sum of the two groups' sizes, less twice the patients who are in both.
    """
    rows, columns = sizes[0] + 1, sizes[1] + 1
    crossed = np.bincount((first + 1) * columns + second + 1, minlength=rows * columns)
    both = crossed.reshape(rows, columns)
    return np.asarray((both.sum(axis=1, keepdims=True) + both.sum(axis=0) - 2 * both)[1:, 1:])
