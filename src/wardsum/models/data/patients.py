"""Telling patients from rows, in a study whose `patient` key lets a patient have several rows.

A model is fitted to rows, but every privacy rule is about patients: five rows can be one person's.
So whatever a rule tests is counted here. In a study with no such key, each row is a patient.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from wardsum.models.data.arrays import Mask, codes_of, firsts_and_ranks
from wardsum.models.data.site import Site

Codes = NDArray[np.intp]
"""For each row, a number that it shares with the other rows of its patient or its group."""

_FEW_ROWS = 2_000
_NOBODY: Codes = np.zeros(0, np.intp)


def patient_codes(site: Site) -> Codes | None:
    """Each row's patient, numbered from 0. None if every row is a patient of its own."""
    column = site.schema.recipe.patient
    return None if column is None else codes_of(site, column)


def count_patients(patients: Codes | None, among: Mask) -> int:
    """How many patients have a row `among` some rows, given each row's patient."""
    return int(among.sum()) if patients is None else len(_distinct(patients[among]))


def headcount(site: Site, rows: NDArray[np.intp] | None = None) -> int:
    """How many patients a site has: in all, or in the rows at these positions."""
    if (patients := patient_codes(site)) is None:
        return site.rows if rows is None else len(rows)
    return len(_distinct(patients if rows is None else patients[rows]))


def first_rows(patients: Codes) -> Mask:
    """Which rows are the first of their patient's."""
    is_first = np.zeros(len(patients), dtype=bool)
    is_first[firsts_and_ranks(patients)[0]] = True
    return is_first


def sums_by(codes: Codes | None, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Add up the values of the rows that share a code. The rows lie along the last axis."""
    if codes is None:
        return values
    sums = np.array([np.bincount(codes, each) for each in np.atleast_2d(values)], dtype=float)
    return sums if values.ndim > 1 else np.asarray(sums[0])


def differs(values: NDArray[np.float64], few: int, patients: Codes | None) -> Mask:
    """Which rows' values differ from the commonest.

    The rules need to know the commonest value only if under `few` patients differ from it, and then
    the first 4·`few` patients are enough to find it. A patient with several rows has one vote if
    those all have one value, and otherwise none, since that patient differs from every value.
    """
    is_known = ~np.isnan(values)
    votes = values[is_known]
    if patients is not None and len(votes):
        own = patients[is_known]
        any_of_own = np.empty(own.max() + 1)
        any_of_own[own] = votes
        can_vote = np.bincount(own, votes != any_of_own[own]) == 0
        votes = any_of_own[can_vote & (np.bincount(own) > 0)]
    distinct, counts = np.unique(votes[: 4 * few], return_counts=True)
    return np.asarray(is_known & (values != distinct[counts.argmax()]) if len(counts) else is_known)


class RowCounts(list[int]):
    """How many of a site's rows are in each of some cells, with the patients whose rows they are.

    One patient can have rows in two cells. So when a rule joins cells, their rows add up but their
    patients do not, and `patients_in` counts those afresh.
    """

    def __init__(self, rows: Iterable[int], patients: Sequence[Codes] | None) -> None:
        """`patients` has each cell's distinct patients, or is None if each row is a patient."""
        super().__init__(rows)
        self._patients = patients

    @classmethod
    def by_cell(
        cls, site: Site, cells: NDArray[np.intp], size: int, among: Mask | slice = slice(None)
    ) -> "RowCounts":
        """From each row's cell, which is one of `size`. Only the rows `among` these count."""
        cells = cells[among]
        rows = np.bincount(cells, minlength=size)
        if (patients := patient_codes(site)) is None:
            return cls(rows.tolist(), None)
        # In their smallest type, since numpy sorts those without comparing them.
        in_order = patients[among][cells.astype(np.min_scalar_type(size)).argsort(kind="stable")]
        return cls(rows.tolist(), list(map(_distinct, np.split(in_order, rows.cumsum()[:-1]))))

    @classmethod
    def where(cls, site: Site, masks: Iterable[Mask]) -> "RowCounts":
        """With a cell for each mask of the site's rows."""
        patients = patient_codes(site)
        rows, behind = [], []
        for mask in masks:
            rows.append(int(mask.sum()))
            behind.append(_NOBODY if patients is None else _distinct(patients[mask]))
        return cls(rows, None if patients is None else behind)

    @classmethod
    def end_to_end(cls, parts: Sequence["RowCounts"]) -> "RowCounts":
        """The cells of several counts of one site, in a row."""
        patients = [each._patients for each in parts if each._patients is not None]
        return cls(chain(*parts), list(chain(*patients)) if patients else None)

    def patients_in(self, cells: Iterable[int]) -> int:
        """How many patients have a row in any of these cells."""
        if self._patients is None:
            return sum(self[at] for at in cells)
        parts = [self._patients[at] for at in cells if self[at]]
        return len(_distinct(np.concatenate(parts))) if parts[1:] else sum(map(len, parts))


def _distinct(codes: Codes) -> Codes:
    """As `np.unique`. Codes are small numbers, so on a long array marking them beats sorting."""
    if len(codes) <= _FEW_ROWS:
        return np.unique(codes)
    is_there = np.zeros(codes.max() + 1, dtype=bool)
    is_there[codes] = True
    return np.flatnonzero(is_there)
