"""A model to validate, with all that a site needs to score its own patients held out."""

from collections.abc import Sequence

from attrs import evolve, frozen

from wardsum.models.data.bins import Bins
from wardsum.models.data.parts import Parts
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.fits.family import Family, ModelsOfParts, Refits, ScoringModel
from wardsum.models.questions.kinds import Program
from wardsum.models.validation.refitting import TableRefits
from wardsum.models.validation.scores import Scores


@frozen(repr=False, eq=False)
class Folds:
    """The model and its folds. With no `refits`, it was fitted elsewhere and `count` is 0."""

    family: Family
    table: PooledTable
    model: ScoringModel
    refits: Refits | None
    count: int
    models: ModelsOfParts | None = None
    """Set by `refitted`."""

    @property
    def recipe(self) -> Recipe:
        return self.table.schema.recipe

    @property
    def sizes(self) -> tuple[int, int]:
        """How many negative and positive patients there are in all."""
        positive = self.recipe.positive
        positives = 0 if positive is None else self.table.class_counts[positive]
        return sum(self.table.class_counts) - positives, positives

    @property
    def has_two_classes(self) -> bool:
        return sum(map(bool, self.table.class_counts)) == 2

    def refitted(self) -> Program["Folds"]:
        """Return the same folds, once the model has been fitted without each."""
        if self.refits is None:
            return self
        return evolve(self, models=(yield from self.refits.without_parts(self.parts, self.count)))

    def parts(self, site: Site) -> Parts:
        return site.once(self._deal)

    def held_out(self, site: Site) -> Scores:
        """The site's patients, each scored by the model that was fitted without its part."""
        return site.once(self._score_held_out) if self.models else self.final(site)

    def final(self, site: Site) -> Scores:
        """The same parts, scored by the model that was fitted to everyone."""
        return site.once(self._score_final)

    @property
    def _groups(self) -> Sequence[Bins | None]:
        """The groups of a model that was fitted to the table.

        If the few patients with no value were scored apart from the group that counts them, a band
        of scores could be subtracted from that group.
        """
        return self.table.groups.bins if isinstance(self.refits, TableRefits) else ()

    def _deal(self, site: Site) -> Parts:
        return Parts.deal(site, self.count or 1, holds_all=site.rows == sum(self.sizes))

    def _score_held_out(self, site: Site) -> Scores:
        assert self.models is not None
        return Scores.of(self.recipe, self.parts(site), self.models(site), self._groups)

    def _score_final(self, site: Site) -> Scores:
        parts = self.parts(site)
        return Scores.of(self.recipe, parts, [self.model] * parts.count, self._groups)
