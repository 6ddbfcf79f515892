"""A model to validate, with all that a site needs to score its own patients held out."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from wardsum.circuits.algebra import divide
from wardsum.models.data.bins import Bins
from wardsum.models.data.parts import Parts
from wardsum.models.data.patients import patient_codes, sums_by
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.refits import RegressionRefits
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.fits.family import Family, Refits, ScoringModel
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal_significant, shared_reals
from wardsum.models.regression.leave_one_out import Shifts
from wardsum.models.regression.model import RegressionModel
from wardsum.models.validation.refitting import TableRefits
from wardsum.models.validation.scores import Scores, applied

_OWN_PARTS = 5
"""The parts in which a site tries a regression of its own patients alone."""
_DESIGN_EFFECT_BITS = 5


@frozen(repr=False, eq=False)
class Folds:
    """The model, and the way in which its patients are held out.

    A model of the table is refitted by each site without each of its parts. A regression leaves
    out one patient at a time, with no refit. With no `refits`, the model was fitted elsewhere and
    `count` is 0.
    """

    family: Family
    table: PooledTable
    model: ScoringModel
    refits: Refits | None
    count: int
    privacy: Privacy
    shifts: Shifts | None = None
    """For a regression, once it is `prepared`."""
    design_effect: float = 1
    """How many times the variance of a figure grows, because a patient's rows are alike."""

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

    def prepared(self) -> Program["Folds"]:
        """Return the same folds, once the sites have what they need to hold their patients out."""
        folds = self
        if self.recipe.patient and self.recipe.dictionary.outcome.classes:
            folds = evolve(folds, design_effect=(yield from self._open_design_effect()))
        if not isinstance(self.refits, RegressionRefits):
            return folds
        return evolve(folds, shifts=(yield from self.refits.held_out_shifts()))

    def _open_design_effect(self) -> Program[float]:
        """The variance of the residuals' sum if a patient's rows go together, over that if they
        were independent. It is never taken to be under 1."""

        def squares(site: Site) -> list[float]:
            own = self.final(site)
            residuals = own.is_positive - applied(self.model.score_at, own.ranks)
            by_patient = sums_by(patient_codes(site), residuals)
            return [float(by_patient @ by_patient), float(residuals @ residuals)]

        sums = shared_reals(squares, 2)
        bits = self.privacy.rounding.bits(_DESIGN_EFFECT_BITS)
        found = yield from reveal_significant("validating", divide(sums[0], sums[1]), bits)
        return max(1, float(found))

    def parts(self, site: Site) -> Parts:
        """The parts that a site's own refits hold out in turn."""
        return site.once(self._deal)

    def held_out(self, site: Site) -> Scores:
        """The site's patients, each scored by a model that was fitted without them."""
        return site.once(self._score_held_out) if self.refits else self.final(site)

    def final(self, site: Site) -> Scores:
        """The same patients, scored by the model that was fitted to everyone."""
        return site.once(self._score_final)

    def shown(self, site: Site) -> Scores:
        """The scores by which patients are counted, for the ROC curve and the calibration groups.

        A regression's held-out score depends on its patient's own outcome, so a band of such
        scores could hold one class alone. Its final scores are used instead.
        """
        return self.final(site) if self.shifts else self.held_out(site)

    def linear_predictors(self, site: Site) -> Array:
        """Each patient's η by the final model, which is a regression."""
        return site.once(self._linear_predictors)

    def shifts_of(self, site: Site) -> Array:
        """How far each patient's η moves when they are held out. In a finished model none does."""
        return self.shifts(site) if self.shifts else np.zeros(site.rows)

    @property
    def _groups(self) -> Sequence[Bins | None]:
        """The groups of a model that was fitted to the table.

        If the few patients with no value were scored apart from the group that counts them, a band
        of scores could be subtracted from that group.
        """
        return self.table.groups.bins if isinstance(self.refits, TableRefits) else ()

    def _deal(self, site: Site) -> Parts:
        count = _OWN_PARTS if self.shifts else self.count
        return Parts.deal(site, count, holds_all=site.rows == sum(self.sizes))

    def _linear_predictors(self, site: Site) -> Array:
        assert isinstance(self.model, RegressionModel)
        return self.model.linear_predictors(site.table)

    def _score_held_out(self, site: Site) -> Scores:
        if isinstance(self.refits, TableRefits):
            parts = self.parts(site)
            models = self.refits.without_parts(site, parts)
            return Scores.of(self.recipe, parts, models, self._groups)
        assert isinstance(self.model, RegressionModel)
        final = self.final(site)
        log_odds = self.model.log_odds(self.linear_predictors(site) + self.shifts_of(site))
        return evolve(final, ranks=log_odds, points=log_odds, ties=final.ranks)

    def _score_final(self, site: Site) -> Scores:
        if not isinstance(self.refits, TableRefits):
            return evolve(Scores.by_one_model(self.model, site), design_effect=self.design_effect)
        parts = self.parts(site)
        return Scores.of(self.recipe, parts, [self.model] * parts.count, self._groups)
