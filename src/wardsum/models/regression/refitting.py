"""Refitting a regression without some of its patients, for validation."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.parts import Parts
from wardsum.models.data.site import Site
from wardsum.models.fits.family import ModelsOfParts, ScoringModel
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import side_by_side
from wardsum.models.regression.likelihood import Patients
from wardsum.models.regression.newton import Precision, Progress, maximise
from wardsum.models.regression.objective import Objective

_STEPS = 3
"""A fold's fit is near the final one, from which it starts."""
_STEPS_WHEN_EXACT = 25
_SLIGHT_RIDGE = 1e-4
"""Takes a coefficient to zero if all its patients are held out."""
_OWN_RIDGE = 1.0
"""One site alone often has too few patients for a finite fit."""
_OWN_TOLERANCE = 1e-3
_LONGEST_OWN_STEP = 2.0


@frozen(repr=False, eq=False)
class RegressionRefits:
    """The `Refits` of a regression."""

    objective: Objective
    final: Progress
    model_of: Callable[[Array], ScoringModel]
    min_cell: int

    def without_parts(self, parts: Callable[[Site], Parts], folds: int) -> Program[ModelsOfParts]:
        """Fit the model without each fold, on shares and all at once.

        A fold is one part of each site's patients.
        """

        def others(site: Site, fold: int) -> Patients:
            return self.objective.patients(site).where(_folds(site, parts(site), folds) != fold)

        slight = _SLIGHT_RIDGE * np.diag(np.arange(len(self.final.coefficients)) > 0)
        penalty = self.objective.penalty + slight
        objectives = (
            evolve(self.objective, patients=partial(others, fold=fold), penalty=penalty)
            for fold in range(folds)
        )
        start = evolve(self.final, status="moving")
        precision = Precision.under(self.min_cell)
        steps = _STEPS if self.min_cell > 1 else _STEPS_WHEN_EXACT
        fits = yield from side_by_side([maximise(x, start, precision, steps) for x in objectives])
        models = [self.model_of(fit.coefficients) for fit in fits]
        return lambda site: [models[_fold(site, at, folds)] for at in range(parts(site).count)]

    def alone(self, site: Site, parts: Parts) -> Sequence[ScoringModel]:
        patients = self.objective.patients(site)
        part_of_each = np.array(parts.of_each_row)
        rests = (patients.where(part_of_each != part) for part in range(parts.count))
        return [self.model_of(self._fit_in_the_clear(rest)) for rest in rests]

    def without_site(self, site: Site) -> None:
        return None

    def _fit_in_the_clear(self, patients: Patients) -> Array:
        """A site's own fit, which never leaves it."""
        columns = patients.columns
        penalties = _OWN_RIDGE * columns.var(axis=1) + _SLIGHT_RIDGE
        coefficients = np.zeros(len(columns))
        for _ in range(_STEPS_WHEN_EXACT):
            own = self.objective.likelihood.derivatives(coefficients @ columns, patients.outcomes)
            matrix = (columns * own.weight) @ columns.T + np.diag(penalties)
            step = np.linalg.solve(matrix, columns @ own.score - penalties * coefficients)
            length = np.abs(step).max()
            coefficients += step / max(1, length / _LONGEST_OWN_STEP)
            if length < _OWN_TOLERANCE:
                break
        return coefficients


def _fold(site: Site, part: int, folds: int) -> int:
    """Small sites have few parts. They start at different folds, or all would crowd the first."""
    return (site.rows + part) % folds


def _folds(site: Site, parts: Parts, folds: int) -> Array:
    by_part = np.array([_fold(site, part, folds) for part in range(parts.count)])
    return np.asarray(by_part[np.array(parts.of_each_row, dtype=int)])
