"""Finding two terms that differ in only a few patients, such as "diagnosed" and "treated".

Each term's estimate tells the sum of its patients' outcomes. So the difference between two such
terms is the outcomes of the few patients in whom they differ.
"""

from collections.abc import Callable, Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.arrays import values_of
from wardsum.models.data.bins import Bins
from wardsum.models.data.dictionary import Feature, Number
from wardsum.models.data.patients import first_rows
from wardsum.models.data.site import Site
from wardsum.models.disclosure.differencing.alignment import Aligned, Integers
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import Count, Requirement, failing
from wardsum.models.questions.kinds import Array, Program

MAX_COLUMNS = 600
"""Of one analysis, since the pairs grow with their square. A regression never has more."""

_CELLS_AT_A_TIME = 2**22
_FIRST_ROWS = 64


class TermColumn(NamedTuple):
    """A column that an analysis could fit or tabulate, before any of its levels are joined."""

    feature: Feature
    bounds: tuple[float, float] | None = None
    """For the indicator of a level or a bin: it is 1 for the values in [low, high)."""
    is_for_no_value: bool = False
    is_reversed: bool = False
    """It is 1 minus a number, since a 0/1 number may be another one's opposite."""

    @property
    def is_flag(self) -> bool:
        return self.is_for_no_value or self.bounds is not None

    def of(self, values: Array) -> Array:
        """Its entries, from the feature's values. A number is in its own unit, and 0 if missing."""
        if self.is_for_no_value:
            return np.isnan(values).astype(float)
        if self.bounds is not None:
            return np.asarray((self.bounds[0] <= values) & (values < self.bounds[1]), dtype=float)
        assert isinstance(self.feature, Number)
        number = np.where(np.isnan(values), 0, values) / float(self.feature.scale)
        return np.asarray(1 - number if self.is_reversed else number)


def columns_of(analysis: PlannedAnalysis) -> list[TermColumn]:
    """A column for each level, bin and number, and for each feature's having no value."""
    recipe = analysis.recipe
    required = {each.name for each in analysis.required}
    columns = []
    for feature in analysis.features:
        if recipe.is_binned(feature) and feature not in recipe.without_public_bins:
            edges = [-np.inf, *Bins.public(feature).thresholds, np.inf]
            columns += [TermColumn(feature, pair) for pair in pairwise(edges)]
        else:
            columns.append(TermColumn(feature))
        if feature.name not in required:
            columns.append(TermColumn(feature, is_for_no_value=True))
    return columns


Pairs = Sequence[tuple[TermColumn, TermColumn]]


def nearly_equal(
    first: PlannedAnalysis, second: PlannedAnalysis, pairs: Pairs, privacy: Privacy
) -> Program[list[tuple[Feature, Feature]]]:
    """Return the features of those pairs of columns that differ in too few of the patients whom
    the two analyses share. Each pair has a column of the first and a column of the second."""
    numbers = [(x, y) for x, y in pairs if not (x.is_flag or y.is_flag)]
    opposites = {id(y): y._replace(is_reversed=True) for _, y in numbers}
    pairs = [*pairs, *((x, opposites[id(y)]) for x, y in numbers)]

    def counts(site: Site, pairs: Pairs, test: _Test) -> list[int]:
        return list(_count(site, (first, second), pairs, test, privacy.min_cell).tolist())

    each = [Requirement((Count.at(at),)) for at in range(len(pairs))]
    are_near = yield from failing(each, lambda site: counts(site, pairs, np.not_equal), privacy)
    near = list(compress(pairs, are_near))

    # Any two rare flags differ in few patients, as do any two that nearly everyone has. But such a
    # level is joined to another, and has no estimate. So the two must also share enough patients.
    def in_common(site: Site) -> list[int]:
        ones = counts(site, near, lambda x, y: (x != 0) & (y != 0))
        return ones + counts(site, near, lambda x, y: (x == 0) & (y == 0))

    requirements = []
    for at, (one, other) in enumerate(near):
        slots = [at, at + len(near)] if one.is_flag or other.is_flag else [at]
        requirements.append(Requirement(tuple(map(Count.at, slots)), may_be_zero=False))
    are_rare = yield from failing(requirements, in_common, privacy.pooled)
    found = (
        (x.feature, y.feature) for (x, y), rare in zip(near, are_rare, strict=True) if not rare
    )
    return list(dict.fromkeys(found))


_Test = Callable[[Array, Array], Array]


def _count(
    site: Site,
    analyses: tuple[PlannedAnalysis, PlannedAnalysis],
    pairs: Pairs,
    test: _Test,
    enough: int,
) -> Integers:
    """For each pair of columns, how many of a site's patients pass a test on their two entries.

    A blind test needs a count only as far as `enough`. Most pairs reach that within the first few
    rows, so the work hardly grows with the number of patients.
    """
    if not pairs:
        return np.zeros(0, np.intp)
    aligned = Aligned(site, analyses)
    in_both = np.flatnonzero(aligned.members(0) & aligned.members(1))
    # Where each patient's rows start, once they stand together.
    starts = np.arange(len(in_both) + 1)
    if aligned.patients is not None:
        in_both = in_both[np.argsort(aligned.patients[in_both], kind="stable")]
        starts = np.flatnonzero(np.append(first_rows(aligned.patients[in_both]), True))
    sides = [
        _Side(own, [pair[at] for pair in pairs], aligned.spread(at, np.arange(own.rows))[in_both])
        for at, own in enumerate(aligned.sites)
    ]
    counts = np.zeros(len(pairs), dtype=np.intp)
    done = 0
    while len(short := np.flatnonzero(counts < enough)) and done < len(starts) - 1:
        patients = min(done + _FIRST_ROWS, 1 + _CELLS_AT_A_TIME // len(short))
        edges = starts[done : done + patients + 1]
        passes = test(*(side.entries(short, slice(edges[0], edges[-1])) for side in sides))
        counts[short] += np.logical_or.reduceat(passes, edges[:-1] - edges[0], axis=1).sum(axis=1)
        done += patients
    return counts


class _Side:
    """One analysis's column in each of some pairs, for the rows at some positions."""

    def __init__(self, site: Site, columns: Sequence[TermColumn], patients: Integers) -> None:
        # By identity, since to hash a feature for each of very many pairs would be slow.
        self._distinct = list({id(each): each for each in columns}.values())
        places = {id(each): at for at, each in enumerate(self._distinct)}
        self._of_each_pair = np.array([places[id(each)] for each in columns], dtype=np.intp)
        self._site = site
        self._patients = patients

    def entries(self, pairs: Integers, rows: slice) -> Array:
        """A row of entries for each of these pairs."""
        position = self._site.schema.recipe.dictionary.position
        values, patients = values_of(self._site), self._patients[rows]
        needed, places = np.unique(self._of_each_pair[pairs], return_inverse=True)
        columns = (self._distinct[at] for at in needed)
        return np.array([x.of(values[position(x.feature.name), patients]) for x in columns])[places]
