"""Setting the patients of several analyses side by side, by their rows in a site's file."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.arrays import Mask, identifiers_of, numbered, row_numbers_of
from wardsum.models.data.patients import Codes, count_patients
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import any_too_few
from wardsum.models.questions.kinds import Program

ABSENT = -1
"""Stands for the class or the group of a patient who is not in an analysis."""

Integers = NDArray[np.intp]


class Aligned:
    """One site's rows that are in any of some analyses.

    If each of the analyses has only the patients' first rows, they are lined up by patient instead.
    Two tables can have different rows of one patient, and still count that patient alike.
    """

    def __init__(self, site: Site, analyses: Sequence[PlannedAnalysis]) -> None:
        self.sites = [each.at(site) for each in analyses]
        """The site as each analysis has it."""
        column = site.schema.recipe.patient
        nobody = np.zeros(0, np.int64)
        patients = [identifiers_of(own).get(column, nobody) for own in self.sites] if column else []
        is_by_patient = patients and all(each.sample.first_rows for each in analyses)
        keys = patients if is_by_patient else list(map(row_numbers_of, self.sites))
        everyone = keys[0]
        if not all(np.array_equal(each, everyone) for each in keys[1:]):
            # Rows' numbers are in order already. So to merge them is far quicker than `np.union1d`.
            merged = np.sort(np.concatenate(keys), kind="stable")
            everyone = merged.compress(np.diff(merged, prepend=-1) != 0)
        self.size = len(everyone)
        self.places = [
            np.arange(self.size) if np.array_equal(x, everyone) else np.searchsorted(everyone, x)
            for x in keys
        ]
        """For each analysis, the position of each of its rows among all of them."""
        self.patients: Codes | None = None
        """The patient of each of those, unless each is a patient of its own."""
        if patients and not is_by_patient:
            identifiers = np.empty(self.size, np.int64)
            identifiers[np.concatenate(self.places)] = np.concatenate(patients)
            self.patients = numbered(identifiers)

    def count(self, among: Mask | None = None) -> int:
        """How many patients there are: in all, or with a row `among` these."""
        return count_patients(self.patients, np.ones(self.size, bool) if among is None else among)

    def spread(self, analysis: int, values: NDArray[Any], absent: float = ABSENT) -> NDArray[Any]:
        """Some values of one analysis's rows, with `absent` for all the other rows."""
        spread = np.full(self.size, absent, dtype=values.dtype)
        spread[self.places[analysis]] = values
        return spread

    def members(self, analysis: int) -> NDArray[np.bool_]:
        return self.spread(analysis, np.ones(self.sites[analysis].rows, dtype=bool), False)

    def in_just_one(self, first: Integers, second: Integers, sizes: tuple[int, int]) -> Integers:
        """For each group of one way to sort the rows and each group of another: how many patients
        have a row in just one of the two. `sizes` are the numbers of groups, and ABSENT is in none.
        """
        if self.patients is not None:
            pairs = product(*map(range, sizes))
            return np.reshape([self.count((first == x) != (second == y)) for x, y in pairs], sizes)
        # That is the sum of the two groups' sizes, less twice the patients who are in both.
        rows, columns = sizes[0] + 1, sizes[1] + 1
        crossed = np.bincount((first + 1) * columns + second + 1, minlength=rows * columns)
        both = crossed.reshape(rows, columns)
        return np.asarray((both.sum(axis=1, keepdims=True) + both.sum(axis=0) - 2 * both)[1:, 1:])


def any_too_few_between(
    size: int,
    counts: Callable[[Aligned], Iterable[int]],
    first: PlannedAnalysis,
    second: PlannedAnalysis,
    privacy: Privacy,
) -> Program[bool]:
    """Whether any of `size` counts, of two analyses side by side, is too few."""

    def tally(site: Site) -> list[int]:
        return list(map(int, counts(Aligned(site, [first, second]))))

    return any_too_few(size, tally, privacy)
