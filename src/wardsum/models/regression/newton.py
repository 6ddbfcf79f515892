"""Newton's method on shares. The loss, the gradient g and the Hessian H are never opened.

A step opens one bit: did the loss rise, by more than the last rounding explains? If so, the last
move is shortened. If not, it opens β + H⁻¹g rounded to a grid, and the size of H's diagonal.

The grid starts coarse, and is then about an eighth of the last move. So the steps of a fit that has
no finite estimate stay coarse. Once a move is only that of the rounding, the grid goes to its last
step, which is a 64th of a standard error or a little finer.

Under *separation*, some patients' outcomes can be predicted perfectly, and the likelihood has no
maximum. Each step then takes those patients' risks nearer to 0 or 1, and their weight in H falls
until H is singular. So the test for separation is made on H. It is not made on the size of the
coefficients or of the gain in the loss, which depend on the grid, and so on `min_cell`.
"""

from math import fsum, log, sqrt
from typing import Literal

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from wardsum.circuits.algebra import solve
from wardsum.circuits.secret import Secret, stack
from wardsum.errors import Withheld
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal
from wardsum.models.regression.objective import POWERS_OF_FOUR, Objective, Sizes

MOST_STEPS = 60

_COARSEST = 1 / 16
"""In a coefficient's unit."""
_FIRST_REACH = 3.0
"""The longest first move, in units. A rare level with a high risk throws it far past the fit."""
_LOSS_ROUNDING = 2.0**-12
_SINGULAR = 1 / 8
"""The solver adds a tiny ridge to H. If this share of a variance is due to it, H is singular."""
_NO_INFORMATION = 2.0**12
"""The scale of a coefficient whose entry on H's diagonal is below all that can be opened."""
_STEEP = 256
"""A coefficient, in its unit."""
_FEW_UNCERTAIN = 5 * log(2)
"""The loss of five patients whose outcome is a coin toss, in logistic or Cox regression."""


@frozen
class Precision:
    """How closely a fit is opened. Steps are in standard errors, with the other terms fixed."""

    last_step: float
    tolerance: float
    """A move that counts as none. The error that is left after it is about its square."""
    noise: float
    """A move that counts as none if it only swings back, by about as much as the one before."""
    coarsest: float
    """The first grid, in a coefficient's unit."""
    is_reported: bool = True
    """If not, the fit may end before its grid has come down to `last_step`."""

    @classmethod
    def under(cls, min_cell: int, spread: float | None = None) -> "Precision":
        """`spread` is that of the residuals, where the standard errors are proportional to it."""
        if min_cell == 1:
            return cls(2.0**-28, 2.0**-14, 2.0**-3, 0).times(spread or 1)
        return cls(2.0**-6, 2.0**-3, 2.0**-3, _COARSEST).times(spread or 1)

    def times(self, factor: float) -> "Precision":
        return evolve(
            self,
            last_step=self.last_step * factor,
            tolerance=self.tolerance * factor,
            noise=self.noise * factor,
        )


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
    """Each coefficient's last move, in its unit. It is 0 for one that has settled."""
    status: Literal["moving", "converged", "separated", "exact"] = "moving"
    """An exact fit leaves residuals that are too small to work with."""

    @classmethod
    def at_the_start(
        cls, intercept: float, sizes: Sizes, withheld: NDArray[np.bool_], precision: Precision
    ) -> "Progress":
        coefficients = np.zeros(len(withheld))
        coefficients[0] = round(intercept / _COARSEST) * _COARSEST
        return cls(coefficients, sizes, withheld, precision.coarsest, np.zeros(len(withheld)))

    @property
    def longest_move(self) -> float:
        return float(np.abs(self.movement).max())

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

        loss, gradient, hessian = objective.at(trial)
        loss = loss.kept()
        separated = evolve(at, movement=(trial - before) / at.sizes.units, status="separated")
        if (yield from _is_all_but_perfect(objective, trial, at.sizes, loss)):
            return separated
        rose = loss > (loss if ceiling is None else ceiling)
        # Nothing else is told of a point at which the loss rose, so `fell` blanks each output.
        fell = 1 - rose
        # Scaling by the diagonal keeps H well conditioned when a term is rare.
        scaled = hessian * np.outer(scales, scales)
        downhill = gradient * scales
        heading = _normalised((trial - before) / scales)
        move, response = _solve_both(scaled, downhill, heading)
        # H turns singular along the heading u of the last move. With z = (H + ε)⁻¹·u, the variance
        # in that direction is u'z, of which z'Hz is from the data and the rest from the ridge ε.
        from_the_ridge = ((1 - _SINGULAR) * Secret.of(heading) - scaled @ response) @ response
        overshot, moved, diagonal, is_singular, is_level = yield from reveal(
            "fitting",
            rose,
            Figure(fell * (trial + move * scales), steps),
            POWERS_OF_FOUR.below(fell * hessian.diagonal()),
            fell * from_the_ridge > 0,
            fell * (downhill @ move) < 1 + _rounding_loss(steps, scales),
        )

        if overshot:
            # Where H is nearly singular, a move can be too long by a factor of millions. Taking the
            # root of its length mends that in a few tries, where halving would use up the steps.
            length = np.abs((trial - before) / at.sizes.units).max()
            trial = before + (trial - before) / max(2, sqrt(length))
            continue
        sizes = evolve(at.sizes, scales=1 / np.sqrt(POWERS_OF_FOUR.next_above(diagonal)))
        # H is also singular after a move far past the fit. But there the loss is not level: the
        # next step still promises to lower it by more than the rounding explains.
        if is_level and (is_singular or sizes.scales.max() >= _NO_INFORMATION):
            return separated
        at = _after(evolve(at, sizes=sizes), trial, moved, steps, precision)
        if at.status == "converged":
            break
        ceiling = loss + (_rounding_loss(steps, sizes.scales) + _LOSS_ROUNDING)
        before = trial
        trial = moved
        if number == 0 and at.longest_move > _FIRST_REACH:
            trial = before + (moved - before) * (_FIRST_REACH / at.longest_move)
    return at


def converged(fit: Progress, what: str) -> Progress:
    """Return a fit that is sure to have a maximum. Raises Withheld if it was not reached."""
    if fit.status != "converged":
        raise Withheld(f"the fit of {what} did not converge. Check the data for extreme values")
    return fit


def _solve_both(matrix: Secret, first: Secret, second: Array) -> tuple[Secret, Secret]:
    """Two solutions, in the rounds of one."""
    both = solve(matrix, stack([first, second]).T)
    return both[:, 0], both[:, 1]


def _normalised(vector: Array) -> Array:
    """The vector scaled so that its largest entry is 1 in size. Zeros stay as they are."""
    return np.asarray(vector / (np.abs(vector).max() or 1))


def _rounding_loss(steps: Array, scales: Array) -> float:
    """More than rounding the coefficients to these steps can add to the loss."""
    return float(np.square(steps / scales).sum())


def _is_all_but_perfect(
    objective: Objective, coefficients: Array, sizes: Sizes, loss: Secret
) -> Program[bool]:
    """Whether a fit of risks or hazards has become a sharp line between the outcomes, which leaves
    only a few patients uncertain for each coefficient.

    It ends there, since further steps would give those patients' values to ever more digits.
    """
    is_of_a_number = objective.likelihood.spread is not None
    if is_of_a_number or np.abs(coefficients / sizes.units).max() <= _STEEP:
        return False
    (is_tiny,) = yield from reveal("fitting", loss < _FEW_UNCERTAIN * len(coefficients))
    return bool(is_tiny)


def _after(at: Progress, start: Array, end: Array, steps: Array, precision: Precision) -> Progress:
    """The progress after a move from `start` to `end`, which was rounded to `steps`."""
    move = end - start
    is_moving = np.abs(move) > at.limited(precision.tolerance, 2 * _COARSEST)
    movement = np.where(is_moving, move / at.sizes.units, 0)
    longest = np.abs(movement).max()
    # Nearly collinear terms magnify any rounding, so that a fit can swing to and fro for ever. A
    # finer grid stops that, unless it is the sums' own rounding. A separated fit never swings back.
    swings_back = fsum(movement * at.movement) < 0
    is_small = (np.abs(move) <= at.limited(precision.noise, 2 * _COARSEST)).all()
    is_noise = swings_back and is_small and longest > at.longest_move / 2
    is_finest = (steps <= 2 * at.limited(precision.last_step, _COARSEST)).all()
    has_ended = (is_noise or not longest) and (is_finest or not precision.is_reported)
    coarsest = at.grid / 2 if swings_back else at.grid
    beyond_rounding = longest if longest > 2 * at.grid else 0
    return evolve(
        at,
        coefficients=end,
        movement=movement,
        grid=min(coarsest, _power_of_two_under(beyond_rounding / 8)),
        status="converged" if has_ended else "moving",
    )


def _power_of_two_under(value: float) -> float:
    return float(np.ldexp(0.5, np.frexp(value)[1])) if value else 0.0
