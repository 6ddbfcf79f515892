"""Newton's method on shares. The loss, the gradient g and the matrix H are never opened.

A step opens one bit: did the loss rise, by more than the last rounding explains? If so, the last
move is halved. If not, it opens β + H⁻¹g rounded to a grid, and the size of H's diagonal.

The grid starts coarse, and is then about an eighth of the last move. So the steps of a fit that has
no finite estimate stay coarse. Once a move is only that of the rounding, the grid goes to its last
step, which is a 64th of a standard error or a little finer.
"""

from typing import Literal

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from wardsum.circuits.algebra import solve
from wardsum.circuits.secret import Secret
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal
from wardsum.models.regression.objective import POWERS_OF_FOUR, Objective, Sizes

MOST_STEPS = 60

_COARSEST = 1 / 16
"""In a coefficient's unit."""
_FIRST_REACH = 3.0
"""The longest first move, in units. A rare level with a high risk throws it far past the fit."""
_HUGE = 256
_FEW_PATIENTS_ERROR = 1 / 4
"""A coefficient and a standard error, in units."""
_LOSS_ROUNDING = 2.0**-12
_LONG_MOVE = 1 / 8
_NO_GAIN = 2.0**-20
_NO_CURVATURE = 2.0**-26
"""Long moves that gain so little, or have so little curvature, and do not shrink, have no end."""


@frozen
class Precision:
    """How closely a fit is opened. Steps are in standard errors, with the other terms fixed."""

    last_step: float
    tolerance: float
    """A move that counts as none. The error that is left after it is about its square."""
    coarsest: float
    """The first grid, in a coefficient's unit."""
    is_reported: bool = True
    """If not, the fit may end before its grid has come down to `last_step`."""

    @classmethod
    def under(cls, min_cell: int, spread: float | None = None) -> "Precision":
        """`spread` is that of the residuals, where the standard errors are proportional to it."""
        if min_cell == 1:
            return cls(2.0**-28, 2.0**-14, 0)
        return cls(2.0**-6, 2.0**-3, _COARSEST).times(spread or 1)

    def times(self, factor: float) -> "Precision":
        return evolve(self, last_step=self.last_step * factor, tolerance=self.tolerance * factor)


@frozen(repr=False, eq=False)
class Progress:
    """Where Newton's method stands. All of it is public."""

    coefficients: Array
    sizes: Sizes
    """Its `scales` follow H's diagonal, and so are about the standard errors."""
    withheld: NDArray[np.bool_]
    """The coefficients that stay on a coarse grid."""
    grid: float
    movement: Array
    """How far each coefficient last moved, in its unit. It is 0 for one that has settled."""
    status: Literal["moving", "converged", "separated"] = "moving"

    @classmethod
    def at_the_start(
        cls, intercept: float, sizes: Sizes, withheld: NDArray[np.bool_], precision: Precision
    ) -> "Progress":
        coefficients = np.zeros(len(withheld))
        coefficients[0] = round(intercept / _COARSEST) * _COARSEST
        return cls(coefficients, sizes, withheld, precision.coarsest, np.zeros(len(withheld)))

    def limited(self, standard_errors: float, units: float) -> Array:
        """So many standard errors, but at most so many units. The errors grow under separation."""
        most = units * self.sizes.units
        return np.where(
            self.withheld, 2 * most, np.minimum(standard_errors * self.sizes.scales, most)
        )


def maximise(
    objective: Objective, at: Progress, precision: Precision, most_steps: int = MOST_STEPS
) -> Program[Progress]:
    """Step from `at` until the fit has converged or is separated, or the steps are used up."""
    trial = at.coefficients
    before = trial
    ceiling: Secret | None = None
    for number in range(most_steps):
        scales = at.sizes.scales
        steps = np.maximum(at.limited(precision.last_step, _COARSEST), at.grid * at.sizes.units)

        loss, gradient, matrix = objective.at(trial)
        loss = loss.kept()
        rose = loss > (loss if ceiling is None else ceiling)
        fell = 1 - rose
        # Scaling by the diagonal keeps H well conditioned when a term is rare.
        downhill = gradient * scales
        move = solve(matrix * np.outer(scales, scales), downhill)
        is_flat = fell * ((downhill - _NO_CURVATURE * move) @ move) < _NO_GAIN
        overshot, moved, diagonal, flat = yield from reveal(
            "fitting",
            rose,
            Figure(fell * (trial + move * scales), steps),
            POWERS_OF_FOUR.below(fell * matrix.diagonal()),
            is_flat,
        )

        if overshot:
            trial = (before + trial) / 2
            continue
        sizes = evolve(at.sizes, scales=1 / np.sqrt(POWERS_OF_FOUR.next_above(diagonal)))
        last_move = at.movement.max()
        at = _after(evolve(at, sizes=sizes), trial, moved, steps, precision)
        if flat and at.movement.max() > max(_LONG_MOVE, last_move / 2):
            return evolve(at, status="separated")
        if at.status == "converged":
            break
        if precision.coarsest and _has_run_off(at):
            return evolve(at, status="separated")
        ceiling = loss + (np.square(steps / sizes.scales).sum() + _LOSS_ROUNDING)
        before = trial
        trial = moved
        if number == 0 and at.movement.max() > _FIRST_REACH:
            trial = before + (moved - before) * (_FIRST_REACH / at.movement.max())
    return at


def _after(at: Progress, start: Array, end: Array, steps: Array, precision: Precision) -> Progress:
    """The progress after a move from `start` to `end`, which was rounded to `steps`."""
    move = np.abs(end - start)
    is_moving = move > at.limited(precision.tolerance, 2 * _COARSEST)
    movement = np.where(is_moving, move / at.sizes.units, 0)
    is_finest = (steps <= 2 * at.limited(precision.last_step, _COARSEST)).all()
    has_ended = not is_moving.any() and (is_finest or not precision.is_reported)
    beyond_rounding = movement.max() if movement.max() > 2 * at.grid else 0
    return evolve(
        at,
        coefficients=end,
        movement=movement,
        grid=min(precision.coarsest, _power_of_two_under(beyond_rounding / 8)),
        status="converged" if has_ended else "moving",
    )


def _has_run_off(at: Progress) -> bool:
    """Whether the coefficients are huge, and few patients still have any weight.

    Further steps would give, to ever more digits, the line that those few patients fix.
    """
    units = at.sizes.units
    is_huge = np.abs(at.coefficients / units).max() > _HUGE
    return bool(is_huge and np.median(at.sizes.scales / units) >= _FEW_PATIENTS_ERROR)


def _power_of_two_under(value: float) -> float:
    return float(np.ldexp(0.5, np.frexp(value)[1])) if value else 0.0
