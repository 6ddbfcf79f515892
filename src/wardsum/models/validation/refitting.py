"""Refitting a model of the table at one site, by subtracting some of its own patients.

The opened groups were chosen from every outcome, those of the held-out patients too. So a count
that passed at 0 or at `min_cell` says something of them: with 18 events, a model of pure noise that
keeps those groups has a held-out AUC of anything from 0.4 to 0.65. So each refit joins them
further.
"""

from collections.abc import Sequence
from operator import sub
from typing import cast

from attrs import frozen

from wardsum.models.data.parts import Parts
from wardsum.models.data.records import Batches
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Totals
from wardsum.models.disclosure.bin_joining import join_in_the_clear
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable, join_alone, with_groups
from wardsum.models.disclosure.threshold import Count
from wardsum.models.fits.family import ScoringModel, TableFamily


@frozen(repr=False, eq=False)
class TableRefits:
    """The `Refits` of a `TableFamily`."""

    family: TableFamily
    table: PooledTable
    sole: bool

    def without_parts(self, site: Site, parts: Parts) -> Sequence[ScoringModel]:
        """For each of a site's parts, the pooled model that was fitted without it."""
        if self.sole:  # it chose the bins from its rows, so it chooses them again
            return [self._of_rows(parts.all_but(part)) for part in range(parts.count)]
        return [self._refit(_regroup(self.table.less(own))) for own in parts.tables]

    def alone(self, site: Site, parts: Parts) -> Sequence[ScoringModel]:
        rests = (list(map(sub, site.vector, own)) for own in parts.tables)
        return [self._refit(site.schema.read(rest)) for rest in rests]

    def without_site(self, site: Site) -> ScoringModel | None:
        others = self.table.less(site.vector)
        return self._refit(_regroup(others)) if sum(map(bool, others.class_counts)) > 1 else None

    def _of_rows(self, rows: Batches) -> ScoringModel:
        rest = Site.of("", self.table.schema.recipe, rows)
        joined = with_groups(rest, join_alone(rest))
        return self._refit(joined.schema.read(joined.vector))

    def _refit(self, totals: Totals) -> ScoringModel:
        return cast("ScoringModel", self.family.fit(self.table.schema.recipe, totals).model)


def _regroup(rest: PooledTable) -> Totals:
    """The totals once groups are joined further, where a class is small or is absent by chance."""
    schema, vector = rest.groups, rest.grouping.compact(rest.vector)
    min_cell, classes = schema.recipe.min_cell, rest.class_counts
    if Privacy.of(schema.recipe).is_exact:
        return rest.totals()

    def fails(counts: Sequence[Count]) -> bool:
        found = [count.of(vector) for count in counts]
        expected = [sum(found) * size / (sum(classes) or 1) for size in classes]
        return any(0 < (n or mean) < min_cell for n, mean in zip(found, expected, strict=True))

    grouping = join_in_the_clear(schema.shape, fails)
    return PooledTable(schema, grouping, grouping.join(vector), rest.by_class).totals()
