"""A model to validate, with all that a site needs to score its own patients held out."""

from collections.abc import Sequence
from functools import cached_property

from attrs import frozen

from wardsum.models.data.parts import Parts
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.fits.family import Family, Refits, ScoringModel
from wardsum.models.validation.scores import Scores


@frozen(repr=False, eq=False)
class Folds:
    """With no `refits`, the model was fitted elsewhere, and every patient is new to it."""

    family: Family
    table: PooledTable
    model: ScoringModel
    refits: Refits | None
    count: int

    @property
    def recipe(self) -> Recipe:
        return self.table.schema.recipe

    @cached_property
    def grid(self) -> Sequence[float]:
        return self.model.grid()

    def parts(self, site: Site) -> Parts:
        return site.once(self._deal)

    def held_out(self, site: Site) -> Scores:
        """The site's patients, each scored by the model that was fitted without its part."""
        return site.once(self._score_held_out if self.refits else self._score_final)

    def final(self, site: Site) -> Scores:
        """The same parts, scored by the model that was fitted to everyone."""
        return site.once(self._score_final)

    def holds_all(self, site: Site) -> bool:
        return site.rows == sum(self.table.class_counts)

    def _deal(self, site: Site) -> Parts:
        return Parts.deal(site, self.count or 1, holds_all=self.holds_all(site))

    def _score_held_out(self, site: Site) -> Scores:
        assert self.refits is not None
        parts = self.parts(site)
        return Scores(self.recipe, parts, self.refits.without_parts(site, parts), self.grid)

    def _score_final(self, site: Site) -> Scores:
        parts = self.parts(site)
        return Scores(self.recipe, parts, [self.model] * parts.count, self.grid)
