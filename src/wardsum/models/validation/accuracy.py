"""Validating a model of a number: its errors, and its calibration slope.

As for a class, each patient takes the score of their band, moved as far as holding them out moves
their own, and every figure is found on shares.

A band's width would add to the errors, so each patient's gap from their band's score is taken off
again. That gap never meets the patient's outcome, and counts for at most one standard deviation.
"""

from collections.abc import Callable
from functools import partial
from math import sqrt
from typing import Any

import numpy as np
from attrs import evolve

from wardsum.models.data.patients import patient_codes, sums_by
from wardsum.models.data.recipe import Clusters
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.response import open_response
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, shared_reals
from wardsum.models.questions.rounding import Rounding
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.family import RegressionFamily
from wardsum.models.regression.fitting import fit
from wardsum.models.regression.likelihood import Likelihood, Patients
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.objective import Objective
from wardsum.models.regression.response import log_exposures, responses
from wardsum.models.regression.sandwich import StandardErrors
from wardsum.models.validation.bands import Grid, Scoring, find_bands
from wardsum.models.validation.figures import Figures
from wardsum.models.validation.held_out import Folds
from wardsum.models.validation.intervals import wald_interval
from wardsum.models.validation.metrics import Accuracy

_PURPOSE = "validating"
_GRID = tuple(np.arange(-16, 17) / 4)
"""Of η, about the outcome's mean and in the likelihood's unit."""
_SCORE_UNIT = 16
_LARGEST_ERROR = 2**10
"""In standard deviations of the outcome. These two keep a wild model's sums in bounds."""
_LONE_SHARE = 0.8
"""Σe⁴ is past this share of (Σe²)² if one patient has nine tenths of the squared errors."""
_ALL_ALIKE = 1e-9


def measure_accuracy(folds: Folds, privacy: Privacy) -> Program[Accuracy]:
    """Return the figures of the held-out patients, or of all if the model was fitted elsewhere."""
    assert isinstance(folds.family, RegressionFamily)
    model = folds.model
    assert isinstance(model, RegressionModel)
    patients = sum(folds.sizes)
    response = yield from open_response(folds.table)
    likelihood = folds.family.likelihood(folds.recipe, response)
    origin = likelihood.centre + round(likelihood.start * 16) / 16

    def exact(site: Site) -> Array:
        return (folds.linear_predictors(site) - origin) / likelihood.unit

    grid = Grid.refining(_GRID, patients)
    (bands,) = yield from find_bands([Scoring(exact, grid, [range(len(grid))])], privacy)

    def shifts(site: Site) -> Array:
        return folds.shifts_of(site) / likelihood.unit

    def scores(site: Site) -> Array:
        return bands.coarsened(exact(site)) + shifts(site)

    def expected(site: Site, standardised: Array) -> Array:
        return model.population_mean(origin + likelihood.unit * standardised + log_exposures(site))

    def errors(site: Site) -> Array:
        own = (responses(site) - expected(site, scores(site))) / response.deviation
        return np.asarray(own.clip(-_LARGEST_ERROR, _LARGEST_ERROR))

    def gaps(site: Site) -> Array:
        own = expected(site, exact(site) + shifts(site)) - expected(site, scores(site))
        return np.asarray((own / response.deviation).clip(-1, 1))

    def squared_errors(site: Site) -> Array:
        return np.asarray(np.square(errors(site)) - np.square(gaps(site)))

    def explained(site: Site) -> Array:
        """R² is a figure of its own, since the opened variance is too coarse to subtract from."""
        own = (responses(site) - float(response.moments.mean)) / response.deviation
        return np.asarray(np.square(own) - squared_errors(site))

    figures = Figures(*folds.sizes, privacy)
    programs: list[Program[Any]] = [
        figures.mean(lambda site: errors(site) - gaps(site)),
        figures.mean(squared_errors),
        figures.mean(explained),
        _slope(likelihood, scores, errors, folds.table, privacy.rounding),
    ]
    mean, mean_square, share, slope = yield from side_by_side(programs)
    mean_square = max(0, mean_square)

    def written(figure: float) -> float:
        """Its further digits would be those of the rounding."""
        return figure if privacy.is_exact else float(f"{figure:.4g}")

    return Accuracy(
        r_squared=written(min(1, share * patients / (patients - 1))),
        rmse=written(sqrt(mean_square) * response.deviation),
        mean_error=written(mean * response.deviation),
        calibration_slope=slope and slope[0],
        calibration_slope_interval=slope and wald_interval(*slope),
    )


def _slope(
    likelihood: Likelihood,
    scores: Callable[[Site], Array],
    errors: Callable[[Site], Array],
    table: PooledTable,
    rounding: Rounding,
) -> Program[tuple[float, float] | None]:
    """The slope of the outcome on the scores, with its robust error.

    It is None if the scores are all alike, or if one patient's error dwarfs the rest: the slope
    would then tell that patient's band.
    """

    rows, patients = table.size
    column = table.schema.recipe.patient

    def powers(site: Site) -> list[float]:
        squares = sums_by(patient_codes(site), np.square(errors(site)))
        own = scores(site)
        return [squares.sum(), float(squares @ squares), own.sum(), float(own @ own)]

    means = shared_reals(powers, 4) / rows
    is_lone = means[1] / rows > _LONE_SHARE * means[0] * means[0]
    are_alike = means[3] - means[2] * means[2] < _ALL_ALIKE
    (has_none,) = yield from reveal(
        _PURPOSE, is_lone * int(not rounding.is_exact) + are_alike > 0.5
    )
    if has_none:
        return None

    def own_patients(site: Site) -> Patients:
        return pooled.patients(site, np.vstack([np.ones(site.rows), scores(site) / _SCORE_UNIT]))

    pooled = evolve(likelihood, is_stratified=False)
    objective = Objective(pooled, partial(Site.once, work=own_patients))
    estimate = yield from fit(objective, [pooled.start, 0], rounding)
    if not estimate.has_converged:
        return None
    robust = StandardErrors(True, Clusters(column) if column else None, patients)
    (error,) = yield from estimate.covariance(robust).errors(np.eye(2)[1:])
    return float(estimate.coefficients[1]) / _SCORE_UNIT, float(error) / _SCORE_UNIT
