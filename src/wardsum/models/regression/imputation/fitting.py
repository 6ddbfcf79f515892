"""Fitting the imputation models on shares.

A model's predictors are themselves incomplete, so the fit goes in *sweeps*. In each, every site
imputes its missing values by the models as they stand. All the models then take one Newton step,
and are opened on a coarse grid. The sweeps end when no step promises a gain that is worth having.
"""

from collections.abc import Sequence
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve

from wardsum.circuits.algebra import reciprocal, short_solve
from wardsum.circuits.secret import Secret
from wardsum.models.questions.kinds import Figure, Output, Program
from wardsum.models.questions.revealing import reveal
from wardsum.models.questions.rounding import Rounding
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.fitting import power_of_two_above
from wardsum.models.regression.imputation.equations import (
    MOST_CYCLES,
    Equations,
)
from wardsum.models.regression.imputation.spread import constant_spread, fitted_spread
from wardsum.models.regression.imputation.sweep import PURPOSE, Estimates, Sweep
from wardsum.models.regression.objective import POWERS_OF_FOUR

_FEWEST_SWEEPS = 3
MOST_SWEEPS = 20
_SETTLED = 1 / 8
"""A step is slight if its squared length in standard errors is under this for each coefficient.
Rounding to the grid alone causes up to a third as much."""
_SMALL_MODEL = 256
"""In patients who have the value."""
_LEAST_VARIANCE = 2.0**-20


class Fitted(NamedTuple):
    """The end of the sweeps."""

    last: Sweep
    estimates: Sequence[Estimates]
    """After the last sweep's step."""
    hessians: Sequence[Secret]
    """In the `scales` of those."""
    has_settled: bool
    unmixed: Sequence[int]
    """The features whose chains were still too short."""


def fit_equations(
    equations: Equations, rows: int, rounding: Rounding, *, has_site_effects: bool
) -> Program[Fitted]:
    """Sweep until the models have settled. `rows` is the size of the whole analysis."""
    unsized = []
    for each in equations.all:
        size = len(each.predictors)
        spread = constant_spread(len(equations.factors.spread_predictors(each.predictors)))
        unsized.append(Estimates(np.zeros(size), 1, spread, np.ones(size), rows))
    sweep = Sweep(equations, has_site_effects, unsized)
    places = range(len(unsized))
    estimates = yield from side_by_side([_with_sizes(sweep, at) for at in places])
    for number in range(1, MOST_SWEEPS + 1):
        steps: list[Program[Any]] = [_step(sweep, x, estimates[x], rows, rounding) for x in places]
        unmixed, *stepped = yield from side_by_side([sweep.needs_more_cycles(), *steps])
        estimates, hessians, are_slight = map(list, zip(*stepped, strict=True))
        has_settled = all(are_slight) and number >= _FEWEST_SWEEPS
        lengthens = bool(unmixed) and equations.cycles < MOST_CYCLES
        if (has_settled and not lengthens) or number == MOST_SWEEPS:
            break
        equations = evolve(equations, cycles=4 * equations.cycles) if lengthens else equations
        sweep = Sweep(equations, has_site_effects, estimates, sweep)
    return Fitted(sweep, estimates, hessians, has_settled, unmixed)


def _with_sizes(sweep: Sweep, at: int) -> Program[Estimates]:
    """Open an equation's first scales, and the rough number of its patients."""
    patients, _, _, hessian = sweep.pooled(at)
    sizes = POWERS_OF_FOUR.below(hessian.diagonal()), POWERS_OF_FOUR.below(patients)
    diagonal, count = map(POWERS_OF_FOUR.next_above, (yield from reveal(PURPOSE, *sizes)))
    return evolve(sweep.estimates[at], scales=1 / np.sqrt(diagonal), patients=float(count))


def _step(
    sweep: Sweep, at: int, before: Estimates, rows: int, rounding: Rounding
) -> Program[tuple[Estimates, Secret, bool]]:
    """Take one equation's Newton step. Returns its end, the Hessian, and whether it was slight."""
    patients, squares, gradient, hessian = sweep.pooled(at)
    scales, size = before.scales, len(before.scales)
    # A short solve leaves out only the directions in which the predictors hardly vary, and those
    # add nothing to a prediction.
    move, _ = short_solve(hessian * np.outer(scales, scales), gradient * scales)
    gain = (gradient * scales) @ move
    # One patient moves a coefficient by about 1/√n of its standard error, which shows more readily
    # in a small model. So that gets a coarser grid.
    coarseness = 2 if before.patients <= _SMALL_MODEL else 1
    spacings = coarseness * rounding.imputation_step * scales * power_of_two_above(before.variance)
    outputs: list[Output] = [
        Figure(before.coefficients + move * scales, spacings),
        POWERS_OF_FOUR.below(hessian.diagonal()),
        gain < _SETTLED * coarseness**2 * size * before.variance,
    ]
    equation = sweep.equations.all[at]
    is_linear = equation.levels is None
    # The relative error of σ² is √(2/n), so this is at most the same share of its standard error.
    step = rounding.imputation_step * power_of_two_above(before.variance**2 / before.patients)
    if is_linear:
        over_freedom = reciprocal((patients - size) / rows, 1 / rows) / rows
        own_scales = scales[sweep.equations.factors.spread_predictors(equation.predictors)]
        own_scales[0] = 1 / sqrt(before.patients)  # the sites' own intercepts have no part here
        over_patients = reciprocal(patients / rows, 1 / rows) / rows
        spread = fitted_spread(sweep.pooled_spread(at), own_scales, over_patients, before.patients)
        # A squared residual has the variance 2, so these steps are a little coarser than the rest.
        spread_steps = 2 * coarseness * rounding.imputation_step * own_scales
        outputs += (Figure((squares - gain) * over_freedom, step), Figure(spread, spread_steps))
    coefficients, diagonal, is_slight, *found = yield from reveal(PURPOSE, *outputs)
    variance = max(float(found[0]), step / 2, _LEAST_VARIANCE) if is_linear else 1
    scales = 1 / np.sqrt(POWERS_OF_FOUR.next_above(diagonal))
    # Once σ² has fallen, the coefficients can be opened more closely.
    is_settled = bool(is_slight) and variance > before.variance / 2
    after = evolve(before, coefficients=coefficients, variance=variance, scales=scales)
    after = evolve(after, spread=found[1]) if is_linear else after
    return after, hessian * np.outer(scales, scales), is_settled
