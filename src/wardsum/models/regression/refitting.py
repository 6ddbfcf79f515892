"""Refitting a regression without some of its patients, for validation.

The difference between two fits is a sum over the patients who were left out. For a term that
concerns very few of them, it would be their outcomes. Such a term keeps its final value. Which
terms those are is decided on shares, and is not opened.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from attrs import evolve, frozen

from wardsum.circuits.secret import Secret
from wardsum.models.data.parts import Parts
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.fits.family import ModelsOfParts, ScoringModel
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, shared, side_by_side
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.glm import Glm
from wardsum.models.regression.likelihood import Patients, Sample
from wardsum.models.regression.newton import Precision, Progress, maximise
from wardsum.models.regression.objective import Objective

WITHOUT_A_SITE = "leaving each site out"
"""The purpose of the only figures that may depend on which site is which."""

_STEPS = 3
"""A fold's fit is near the final one, from which it starts."""
_MOST_STEPS = 25
_SLIGHT_RIDGE = 1e-4
"""Takes a coefficient to zero if all its patients are held out."""
_COARSER_WITHOUT_A_SITE = 16
"""Everyone knows whose patients these refits lack. So they go in steps of a quarter of an error."""
_OWN_RIDGE = 1.0
"""One site alone often has too few patients for a finite fit."""
_OWN_TOLERANCE = 1e-3
_LONGEST_OWN_STEP = 2.0


@frozen(repr=False, eq=False)
class RegressionRefits:
    """The `Refits` of a regression."""

    design: DesignMatrix
    objective: Objective
    final: Progress
    intercept: float
    """The final model's, which a stratified fit's folds keep."""
    precision: Precision
    model_of: Callable[[Array], ScoringModel]
    recipe: Recipe

    def without_parts(self, parts: Callable[[Site], Parts], folds: int) -> Program[ModelsOfParts]:
        """Fit the model without each fold, on shares and all at once.

        A fold is one part of each site's patients.
        """

        def others(site: Site, fold: int) -> Patients:
            return self.design.everyone(site).where(_folds(site, parts(site), folds) != fold)

        min_cell = self.recipe.min_cell
        free = None
        if min_cell > 1 and not self.recipe.dictionary.outcome.classes:
            free = self._free(_are_small(self._headcounts(lambda site: True), min_cell * folds))
        steps = _STEPS if min_cell > 1 else _MOST_STEPS
        fits = yield from side_by_side(
            [
                self._refit(partial(others, fold=x), free, self.precision, steps)
                for x in range(folds)
            ]
        )
        kept = [self.intercept] * self.design.free.start
        models = [self.model_of(np.append(kept, fit.coefficients)) for fit in fits]
        return lambda site: [models[_fold(site, at, folds)] for at in range(parts(site).count)]

    def without_sites(self, names: Sequence[str]) -> Program[dict[str, ScoringModel]]:
        """Fit the model without each of these sites, on shares and all at once. A site is
        not in the answer if the others give no estimate."""
        models = yield from side_by_side(
            [self._without_site(name) for name in names], WITHOUT_A_SITE
        )
        return {name: model for name, model in zip(names, models, strict=True) if model}

    def alone(self, site: Site, parts: Parts) -> Sequence[ScoringModel]:
        patients = self.design.everyone(site)
        part_of_each = np.array(parts.of_each_row)
        rests = (patients.where(part_of_each != part) for part in range(parts.count))
        return [self.model_of(self._fit_in_the_clear(rest)) for rest in rests]

    def without_site(self, site: Site) -> None:
        return None

    def _without_site(self, name: str) -> Program[ScoringModel | None]:
        def others(site: Site) -> Patients:
            return self.design.everyone(site)[: 0 if site.name == name else None]

        min_cell = self.recipe.min_cell
        rest = shared(lambda site: [len(self.design.patients(site)) * (site.name != name)], 1)
        (are_enough,) = yield from reveal(WITHOUT_A_SITE, rest[0] > len(self.design.terms))
        if not are_enough:
            return None
        free = None
        precision = self.precision
        design = self.design
        if min_cell > 1:
            inside = self._headcounts(lambda site: site.name == name)
            outside = self._headcounts(lambda site: site.name != name)
            free = self._free(_are_small(inside, min_cell) + _are_small(outside, min_cell))
            precision = precision.times(_COARSER_WITHOUT_A_SITE)
            # The grid of a stratified fit's pooled intercept follows this.
            spread = (design.likelihood.spread or 1) * _COARSER_WITHOUT_A_SITE
            design = evolve(design, likelihood=evolve(design.likelihood, spread=spread))
        fit = yield from self._refit(others, free, precision, _MOST_STEPS)
        if fit.status != "converged":
            return None
        return self.model_of((yield from design.with_intercept(fit.coefficients, min_cell, others)))

    def _refit(
        self, sample: Sample, free: Secret | None, precision: Precision, steps: int
    ) -> Program[Progress]:
        likelihood = self.design.likelihood
        slight = _SLIGHT_RIDGE * np.diag([bool(term.factors) for term in self.design.terms])
        objective = Objective(
            likelihood,
            lambda site: likelihood.fitted(sample(site)),
            self.objective.penalty + slight,
            free,
            held_sizes=1 / np.square(self.final.sizes.scales),
        )
        start = evolve(self.final, status="moving")
        return (yield from maximise(objective, start, evolve(precision, is_reported=False), steps))

    def _headcounts(self, includes: Callable[[Site], bool]) -> Secret:
        """The patients, at some of the sites, in each group that some term compares."""
        groups = self._groups()
        return shared(lambda site: [x(site) * includes(site) for x in groups], len(groups))

    def _free(self, are_small: Secret) -> Secret | None:
        """1 for each term that has no small group, and 0 for the others."""
        if not (groups := self._groups()):
            return None
        has_group = np.array([[x in term.headcounts for x in groups] for term in self.design.terms])
        return (are_small @ has_group.T.astype(int) < 0.5).kept()

    def _groups(self) -> list[Callable[[Site], int]]:
        return list(dict.fromkeys(x for term in self.design.terms for x in term.headcounts))

    def _fit_in_the_clear(self, patients: Patients) -> Array:
        """A site's own fit, which never leaves it."""
        likelihood = self.design.likelihood
        assert isinstance(likelihood, Glm)
        columns = patients.columns
        penalties = _OWN_RIDGE * columns.var(axis=1) + _SLIGHT_RIDGE
        coefficients = np.zeros(len(columns))
        for _ in range(_MOST_STEPS):
            own = likelihood.derivatives(coefficients @ columns, patients.outcomes)
            matrix = (columns * own.weight) @ columns.T + np.diag(penalties)
            step = np.linalg.solve(matrix, columns @ own.score - penalties * coefficients)
            length = np.abs(step).max()
            coefficients += step / max(1, length / _LONGEST_OWN_STEP)
            if length < _OWN_TOLERANCE:
                break
        return coefficients


def _are_small(counts: Secret, enough: int) -> Secret:
    return (counts > 0.5) - (counts > enough - 0.5)


def _fold(site: Site, part: int, folds: int) -> int:
    """Small sites have few parts. They start at different folds, or all would crowd the first."""
    return (site.rows + part) % folds


def _folds(site: Site, parts: Parts, folds: int) -> Array:
    by_part = np.array([_fold(site, part, folds) for part in range(parts.count)])
    return np.asarray(by_part[np.array(parts.of_each_row, dtype=int)])
