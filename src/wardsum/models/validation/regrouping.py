"""Choosing a table's groups again, once some patients are held out of it.

The opened groups were chosen from every outcome, those of the held-out patients too. So a count
that passed at 0 or at `min_cell` says something of them: with 18 events, a model of pure noise that
keeps those groups has a held-out AUC of anything from 0.4 to 0.65.
"""

from collections.abc import Sequence

from wardsum.models.disclosure.joining import join_in_the_clear
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Count
from wardsum.models.totals import Totals


def regroup(rest: PooledTable) -> Totals:
    """The totals once groups are joined further, where a class is small or is absent by chance."""
    schema, vector = rest.groups, rest.grouping.compact(rest.vector)
    min_cell, classes = schema.recipe.min_cell, rest.class_counts
    if min_cell == 1:
        return rest.totals()

    def fails(counts: Sequence[Count]) -> bool:
        found = [count.of(vector) for count in counts]
        expected = [sum(found) * size / (sum(classes) or 1) for size in classes]
        return any(0 < (n or mean) < min_cell for n, mean in zip(found, expected, strict=True))

    grouping = join_in_the_clear(schema.shape, fails)
    return PooledTable(schema, grouping, grouping.join(vector)).totals()
