"""Choosing the terms of an interaction, under the same rules as a category's.

Two features divide the patients into cells. Where a cell has few patients, neighbouring levels of
one feature are joined, in the interaction alone. A cell with few of some class is withheld.

The features' own terms already fit some of the cells, usually the references' row and column. Any
cells will do that link all the levels with no loop. So cells that are shown are taken for this, and
each withheld cell is left a term of its own, whose rounding harms no other patients.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, compress, product

import numpy as np
from attrs import evolve

from wardsum.models.data.arrays import values_of
from wardsum.models.data.patients import differs, patient_codes
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.level_counts import (
    NOT_ZERO,
    ZERO,
    Integers,
    LevelCounts,
    Margin,
    headcount,
)
from wardsum.models.disclosure.runs import Runs, join_runs, singly
from wardsum.models.disclosure.threshold import Requirement, all_failing, are_empty, failing
from wardsum.models.questions.kinds import Program
from wardsum.models.regression.formula import Axis, Cells, Pair
from wardsum.models.regression.terms import Factor, Term

_Level = tuple[int, Cells]
"""A level, with its axis: 0 or 1."""

ANY_VALUE = (ZERO, NOT_ZERO)
"""The one level of a smooth number. Here NOT_ZERO stands for an uncommon value."""


class Crossing:
    """The cells of two features. `settle` finds out which of them can be fitted and shown."""

    def __init__(
        self, level_counts: LevelCounts, privacy: Privacy, first: Axis, second: Axis
    ) -> None:
        self.axes = (first, second)
        self.empty: list[Pair] = []
        self.withheld: list[Pair] = []
        self.has_small_counts = False
        self._level_counts = level_counts
        self._privacy = privacy
        self._width = level_counts.missing_cell(second.feature) + 1
        height = level_counts.missing_cell(first.feature) + 1
        self._margin = Margin(level_counts.likelihood, 0, height * self._width)
        # A spline needs enough patients for each of its terms.
        self._few = privacy.min_cell * max(1, first.smooth_terms) * max(1, second.smooth_terms)

    def settle(self, *, is_published: bool) -> Program[bool]:
        """Return whether enough patients are left for any term.

        An interaction `is_published` if one of its features is. A few events in a cell then do.
        """
        enough = yield from self._join()
        if not enough:
            return False
        cells = self._pairs()
        counts = [self._margin.count(self._cells(each)) for each in cells]
        self.empty = list(compress(cells, (yield from are_empty(counts, self._counts))))
        if self._level_counts.likelihood.needed:
            cells = [each for each in cells if each not in self.empty]
            asked = [
                self._margin.to_be_shown(self._cells(each), is_published=is_published)
                for each in cells
            ]
            fails = yield from all_failing(asked, self._counts, self._privacy)
            self.withheld = list(compress(cells, fails))
            self.has_small_counts = any(fails) and not is_published
        return True

    def withheld_levels(self) -> list[tuple[int, Cells]]:
        """The levels, with their features, that only withheld cells link to most of the others."""
        links = _Links()
        for cell in self._pairs():
            if cell not in self.empty and cell not in self.withheld:
                links.add(cell)
        levels = [(side, x) for side, axis in enumerate(self.axes) for x in axis.levels]
        largest = max(map(links.group, levels), key=len)
        apart = {(side, cell[side]) for cell in self.withheld for side in (0, 1)}
        apart -= largest if len(largest) > 1 else set()
        return [(self.axes[side].feature, x) for side, x in levels if (side, x) in apart]

    def terms(
        self, references: Sequence[Cells], factors: Callable[[int, Cells], Sequence[Factor]]
    ) -> list[Term]:
        """`references` are the two features', and `factors` gives those of a feature's level."""

        def is_own(cell: Pair) -> bool:
            """Whether the features' own terms would usually stand for it."""
            sides = zip(self.axes, references, cell, strict=True)
            return any(not axis.smooth_terms and x[0] in level for axis, x, level in sides)

        cells = [each for each in self._pairs() if each not in self.empty]
        in_turn = sorted(cells, key=lambda cell: (cell in self.withheld, not is_own(cell)))
        smooth = sum(bool(axis.smooth_terms) for axis in self.axes)
        # The number's own terms are its slope in one level.
        links = _Links()
        linking = in_turn[: 2 - smooth] if smooth else [x for x in in_turn if links.add(x)]
        headcounts = tuple(
            headcount(self._margin.count(self._varying(cell)), self._counts) for cell in cells
        )
        return [
            Term(pair, cell in self.withheld, headcounts)
            for cell in cells
            if cell not in linking
            for pair in product(*map(factors, (axis.feature for axis in self.axes), cell))
        ]

    def _join(self) -> Program[bool]:
        """Join the levels of whichever feature leaves more terms."""
        privacy = self._privacy
        if not privacy.is_exact:
            privacy = evolve(privacy, min_cell=self._few)
        sides = [side for side, axis in enumerate(self.axes) if not axis.smooth_terms]
        if not sides:
            asked = [self._margin.enough(self._varying(each)) for each in self._pairs()]
            return not any((yield from failing(asked, self._counts, privacy)))

        def joined(side: int, runs: Runs) -> tuple[Axis, Axis]:
            axis = self.axes[side]
            axis = evolve(axis, levels=[sum(axis.levels[x.start : x.stop], ()) for x in runs])
            return (self.axes[0], axis) if side else (axis, self.axes[1])

        def requirement(row: int, run: range) -> Requirement:
            cells = product(*(axis.levels for axis in joined(sides[row], [run])))
            each = (self._margin.enough(self._varying((a, b))).counts for a, b in cells)
            return Requirement(tuple(chain.from_iterable(each)))

        def terms(axes: tuple[Axis, Axis]) -> int:
            first, second = (axis.smooth_terms or len(axis.levels) - 1 for axis in axes)
            return first * second

        rows = [singly(range(len(self.axes[side].levels))) for side in sides]
        runs = yield from join_runs(rows, requirement, self._counts, privacy)
        self.axes = max(reversed(list(map(joined, sides, runs))), key=terms)
        return terms(self.axes) > 0

    def _pairs(self) -> list[Pair]:
        return list(product(self.axes[0].levels, self.axes[1].levels))

    def _cells(self, pair: Iterable[Cells]) -> Cells:
        return tuple(row * self._width + column for row, column in product(*pair))

    def _varying(self, pair: Pair) -> Cells:
        """A slope rests on the patients whose value is not their level's commonest."""
        sides = zip(self.axes, pair, strict=True)
        return self._cells((NOT_ZERO,) if axis.smooth_terms else level for axis, level in sides)

    def _counts(self, site: Site) -> list[int]:
        return site.once(self._tally)

    def _tally(self, site: Site) -> list[int]:
        first, second = self.axes
        rows = self._along(site, first, second)
        return self._margin.tally(site, rows * self._width + self._along(site, second, first))

    def _along(self, site: Site, axis: Axis, other: Axis) -> Integers:
        """Each patient's cell of one feature."""
        if not axis.smooth_terms:
            return self._level_counts.cells(site, axis.feature)
        values = values_of(site)[axis.feature]
        cells = np.zeros(site.rows, dtype=int)
        levels = (
            cells.copy() if other.smooth_terms else self._level_counts.cells(site, other.feature)
        )
        for level in np.unique(levels):
            in_level = np.where(levels == level, values, np.nan)
            cells[differs(in_level, self._few, patient_codes(site))] = NOT_ZERO
        return cells


class _Links:
    """The groups of levels that some cells link together."""

    def __init__(self) -> None:
        self._groups: dict[_Level, set[_Level]] = {}

    def group(self, level: _Level) -> set[_Level]:
        return self._groups.get(level, {level})

    def add(self, cell: Pair) -> bool:
        """Link a cell's two levels. Returns False if they were linked already."""
        row, column = map(self.group, enumerate(cell))
        self._groups |= dict.fromkeys(row | column, row | column)
        return row != column
