"""Choosing the groups of patients that have curves: the levels of one category.

A level with too few events joins its neighbour, and is not just left out. Where nobody is lost to
follow-up, a curve counts its events, and the other curves could be subtracted from the total.
"""

from collections.abc import Sequence
from itertools import chain, pairwise

import numpy as np
from attrs import frozen

from wardsum.models.data.arrays import values_of
from wardsum.models.data.dictionary import Category
from wardsum.models.data.patients import RowCounts
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.runs import join_runs, singly
from wardsum.models.disclosure.threshold import Count, Requirement, are_empty
from wardsum.models.fits.curves import EVERYONE
from wardsum.models.questions.kinds import Program
from wardsum.models.survival.episodes import Integers, is_first_event_by_the_horizon
from wardsum.models.survival.groups import ONE_GROUP, PatientGroups
from wardsum.text import listed

NO_VALUE = "no value"


@frozen(repr=False)
class CurveGroups:
    """The groups that have curves, which hold every patient between them."""

    names: Sequence[str]
    groups: PatientGroups
    cells: Sequence[Sequence[int]] = ()
    """The positions of each group's levels. The one after the last level is for no value."""
    joined: Sequence[str] = ()
    """For each group that has several levels, those in words."""


def choose_curve_groups(
    table: PooledTable, category: str | None, privacy: Privacy
) -> Program[CurveGroups]:
    """Return a group for each level of a category or, without one, a group of everyone."""
    recipe = table.schema.recipe
    if category is None:
        return CurveGroups([EVERYONE], ONE_GROUP)
    at = recipe.dictionary.position(category)
    feature = recipe.dictionary.features[at]
    assert isinstance(feature, Category)
    labels = [*(level.name for level in feature.levels), NO_VALUE]
    size = len(labels)

    def cell_of_each(site: Site) -> Integers:
        return np.asarray(np.nan_to_num(values_of(site)[at], nan=size - 1), dtype=int)

    def counts(site: Site) -> RowCounts:
        """Each cell's first events by the horizon, and then each one's rows."""
        own = cell_of_each(site)
        by_horizon = is_first_event_by_the_horizon(site)
        parts = [RowCounts.by_cell(site, own, size, by_horizon), RowCounts.by_cell(site, own, size)]
        return RowCounts.end_to_end(parts)

    empty = yield from are_empty([Count.at(size + cell) for cell in range(size)], counts)
    families = [[x for x in cells if not empty[x]] for cells in _in_the_table(table, at, size)]
    # Within the table's own groups first, so that the two never differ by a small level.
    levels = [[[cell] for cell in cells] for cells in families if cells]
    for _ in range(2):

        def enough(row: int, run: range, rows: list[list[list[int]]] = levels) -> Requirement:
            cells = chain(*rows[row][run.start : run.stop])
            # A published level needs enough patients, however few its events are.
            count = Count.at(*cells).moved(size if category in recipe.published else 0)
            return Requirement((count,), may_be_zero=False)

        starts = [singly(range(len(row))) for row in levels]
        joined = yield from join_runs(starts, enough, counts, privacy)
        pairs = zip(levels, joined, strict=True)
        levels = [[list(chain(*row[x.start : x.stop])) for row, runs in pairs for x in runs]]

    (members,) = levels
    group_of_cell = np.zeros(size, dtype=int)
    for group, cells in enumerate(members):
        group_of_cell[cells] = group
    words = [[labels[cell] for cell in sorted(cells)] for cells in members]
    joined_levels = [listed(own, size) for own in words if own[1:]]
    groups = PatientGroups(len(members), lambda site: group_of_cell[cell_of_each(site)])
    names = [listed(own, size, joint="or") for own in words]
    return CurveGroups(names, groups, members, joined_levels)


def _in_the_table(table: PooledTable, feature: int, size: int) -> list[list[int]]:
    """The cells in each of a category's groups in the opened table. The last has no value."""
    groups = table.grouping.features[feature]
    no_value = size - 1
    if not groups.starts:
        return [list(range(size))]
    first, *others = (list(range(*ends)) for ends in pairwise([*groups.starts, no_value]))
    return [[no_value, *first], *others] if groups.with_missing else [first, *others, [no_value]]
