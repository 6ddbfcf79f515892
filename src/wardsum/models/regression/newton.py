"""Newton's method on secret shares. The loss, the gradient g and the Hessian H are never opened.

Here g is the gradient of the log-likelihood, so each step goes from the coefficients β to

    β + H⁻¹·g.

The sites need the new β to work out their next sums, so it is opened, rounded to a grid. The grid
starts coarse, and is then about an eighth of the last move. Once a move is no larger than the
rounding itself, the grid goes to its finest spacing, which is a small part of a standard error. A
fit that has no finite estimate keeps moving, so its grid stays coarse.

A step also opens the size of each entry of H's diagonal, to a power of four, and three bits:

- Did the loss rise? Then the last move overshot, and it is shortened.
- Is H singular in the direction of the last move?
- Is the loss flat, so that another step would gain almost nothing?

The last two together detect *separation*. Under separation some patients' outcomes can be predicted
perfectly, and the likelihood has no maximum. Each step takes those patients' risks nearer to 0 or
1, so their weight in H falls until H is singular. The test is made on H, and not on the size of the
coefficients, since those depend on the grid.

Most Hessians are far from singular, and a short solve is enough for them. So a fit begins with
short solves, and its second bit then says whether H is too ill conditioned for one. If it is, that
step is taken again with a full solve, as are all the later ones.

Two yardsticks for a coefficient are used throughout, and both are in `Sizes`. Its *unit* is the
change that moves the linear predictor by about 1. Its *scale* is about 1/√Hⱼⱼ, which is its
standard error with the other terms fixed. So "3 units" and "0.1 scales" are lengths of a move.
"""

from functools import partial
from math import fsum, log, sqrt
from typing import Literal, NamedTuple

import numpy as np
from attrs import evolve, frozen
from numpy.typing import NDArray

from wardsum.circuits.algebra import short_solve, solve
from wardsum.circuits.secret import Condition, Secret, stack
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.objective import POWERS_OF_FOUR, HiddenSums, Objective, Sizes

MOST_STEPS = 60
"""A separated fit is found in about 20. The rest is room for moves that must be shortened."""

COARSEST_SPACING = 1 / 16
"""The widest spacing of the grid, in a coefficient's units, however large its standard error is.
A coefficient that is withheld from the result gets twice this."""
_LONGEST_FIRST_MOVE = 3.0
"""In units. A rare level with a high risk would throw the first move far past the fit."""
_LOSS_ROUNDING = 2.0**-12
"""More than the rounding of the sites' sums can add to the loss."""
_SINGULAR = 1 / 8
"""The solver adds a tiny ridge to H. If this fraction of a variance is due to it, H is singular."""
_SHORT_SOLVE_ERROR = 2.0**-13
"""The relative error that a short solve may leave in a move. The next move takes it out."""
_NO_INFORMATION = 2.0**12
"""The scale of a coefficient whose entry on H's diagonal is below all that can be opened."""
_STEEP = 256
"""A coefficient of so many units makes the risk jump from 0 to 1 between neighbouring patients."""
_FEW_UNCERTAIN = 5 * log(2)
"""The loss of five patients whose outcome is a coin toss, in logistic or Cox regression."""


@frozen
class Precision:
    """How closely Newton's method approaches the fit."""

    finest_spacing: float
    """The spacing of the last grid, in each coefficient's scales."""
    tolerance: float
    """A move of fewer scales than this counts as none. The method converges quadratically, so the
    error that is left after such a move is about its square."""
    noise: float
    """A move of fewer scales than this also counts as none, if it only undoes the one before."""
    first_grid: float
    """The spacing of the first grid, in each coefficient's units."""
    is_reported: bool = True
    """If not, the fit may end before its grid has come down to `finest_spacing`."""

    @classmethod
    def of(cls, rounding: Rounding, spread: float | None = None) -> "Precision":
        """`spread` is that of the residuals, where the standard errors are proportional to it."""
        factor = rounding.coarseness * (spread or 1)
        step = rounding.estimate_step
        # An eighth of a standard error is too little to matter, and more than rounding can cause.
        return cls(step * factor, sqrt(step) * factor, factor / 8, rounding.first_grid)


@frozen(repr=False, eq=False)
class Progress:
    """Where Newton's method stands. All of it is public."""

    coefficients: Array
    sizes: Sizes
    """Its `scales` are brought up to date from H's diagonal at each step."""
    is_coarse: NDArray[np.bool_]
    """Which coefficients stay on a coarse grid to the end."""
    grid: float
    """The present grid, in units. At 0 it has come down to `Precision.finest_spacing`."""
    movement: Array
    """Each coefficient's last move, in its unit. It is 0 for one that has settled."""
    status: Literal["moving", "converged", "separated", "perfect"] = "moving"
    """A perfect fit leaves residuals that are too small to work with."""
    is_ill_conditioned: bool = False
    """Whether some step's H has needed a full solve."""

    @property
    def longest_move(self) -> float:
        return float(np.abs(self.movement).max())

    def distance(self, scales: float, most_units: float) -> Array:
        """For each coefficient j, the length min(`scales`·scaleⱼ, `most_units`·unitⱼ).

        The limit is needed under separation, where the standard errors grow without end. A coarse
        coefficient gets twice the limit, so that it tells less of its few patients.
        """
        most = most_units * self.sizes.units
        return np.where(self.is_coarse, 2 * most, np.minimum(scales * self.sizes.scales, most))


def minimise(
    objective: Objective, progress: Progress, precision: Precision, most_steps: int = MOST_STEPS
) -> Program[Progress]:
    """Take steps until the fit has converged or is separated, or `most_steps` are used up."""
    trial = progress.coefficients
    previous = trial  # the last point at which the loss fell
    highest_loss: Secret | None = None  # what the loss may be at `trial`, unless it overshot
    for number in range(most_steps):
        scales = progress.sizes.scales
        spacings = np.maximum(
            progress.distance(precision.finest_spacing, COARSEST_SPACING),
            progress.grid * progress.sizes.units,
        )
        sums = objective.for_a_step(trial, scales)
        loss = sums.loss.kept()
        separated = evolve(
            progress, movement=(trial - previous) / progress.sizes.units, status="separated"
        )
        if (yield from _is_all_but_perfect(objective, trial, progress.sizes, loss)):
            return separated
        rose = loss > (loss if highest_loss is None else highest_loss)
        take_step = partial(_open_a_step, sums, rose, previous, trial, scales, spacings)
        step = yield from take_step(is_short=not progress.is_ill_conditioned)
        if step.is_singular and not progress.is_ill_conditioned:
            progress = evolve(progress, is_ill_conditioned=True)
            step = yield from take_step(is_short=False)

        if step.overshot:
            # Where H is nearly singular, a move can be too long by a factor of millions. Taking the
            # root of its length mends that in a few tries, where halving would use up the steps.
            length = np.abs((trial - previous) / progress.sizes.units).max()
            trial = previous + (trial - previous) / max(2, sqrt(length))
            continue
        sizes = evolve(progress.sizes, scales=1 / np.sqrt(POWERS_OF_FOUR.next_above(step.diagonal)))
        # H is also singular after a move far past the fit. But there the loss is not flat.
        if step.is_flat and (step.is_singular or sizes.scales.max() >= _NO_INFORMATION):
            return separated
        extras = zip(reversed(objective.likelihood.extras), reversed(trial), strict=False)
        if any(not extra.limits[0] < value < extra.limits[1] for extra, value in extras):
            return separated
        moved = step.end
        progress = _after_a_move(evolve(progress, sizes=sizes), trial, moved, spacings, precision)
        if progress.status == "converged":
            break
        # Even a good step can raise the loss a little, since its end was rounded to the grid.
        highest_loss = loss + (_rounding_loss(spacings, sizes.scales) + _LOSS_ROUNDING)
        previous = trial
        trial = moved
        if number == 0 and progress.longest_move > _LONGEST_FIRST_MOVE:
            trial = previous + (moved - previous) * (_LONGEST_FIRST_MOVE / progress.longest_move)
    return progress


class _Step(NamedTuple):
    """All that one step opens. If it `overshot`, the rest is blanked, and means nothing."""

    overshot: Array
    end: Array
    """The new coefficients, on the grid."""
    diagonal: Array
    """Which powers of four lie below each entry of H's diagonal."""
    is_singular: Array
    is_flat: Array


def _open_a_step(
    sums: HiddenSums,
    rose: Condition,
    previous: Array,
    trial: Array,
    scales: Array,
    spacings: Array,
    *,
    is_short: bool,
) -> Program[_Step]:
    """Take a step from `trial`, which the last move reached from `previous`."""
    # A point that overshot is of no use, so nothing more is revealed of it: `fell` is then 0.
    fell = 1 - rose
    # Measured in scales, H has a diagonal of about 1. That keeps it well conditioned when a
    # term is rare, and keeps every number within the range of fixed-point arithmetic.
    hessian = sums.hessian * np.outer(scales, scales)
    gradient = sums.gradient * scales
    if is_short:
        move, error = short_solve(hessian, gradient)
        singularity = error - _SHORT_SOLVE_ERROR
    else:
        direction = _normalised((trial - previous) / scales)
        both = solve(hessian, stack([gradient, direction]).T)
        move, solved = both[:, 0], both[:, 1]
        # Let u be the direction of the last move, ε the solver's ridge, and z = (H + ε)⁻¹·u. The
        # variance in that direction is u'z. The data account for z'Hz of it, and ε for the rest.
        # So this is above zero if ε accounts for more than the fraction `_SINGULAR`.
        singularity = ((1 - _SINGULAR) * Secret.of(direction) - hessian @ solved) @ solved
    # g'·H⁻¹·g is twice what the next step promises to take off the loss. It is also that step's
    # squared length in standard errors. So under 1, the loss counts as flat.
    promised = (fell * gradient) @ move
    opened = yield from reveal(
        "fitting",
        rose,
        Figure(fell * (trial + move * scales), spacings),
        POWERS_OF_FOUR.below(fell * sums.hessian.diagonal()),
        fell * singularity > 0,
        promised < 1 + _rounding_loss(spacings, scales),
    )
    return _Step(*opened)


def _normalised(vector: Array) -> Array:
    """The vector scaled so that its largest entry is 1 in size. Zeros stay as they are."""
    return np.asarray(vector / (np.abs(vector).max() or 1))


def _rounding_loss(spacings: Array, scales: Array) -> float:
    """A generous allowance for what rounding the coefficients to the grid adds to the loss.

    Near the fit the loss is quadratic, so an error of d scales adds about d²/2, and d is at most
    half a spacing. This allows eight times that, since the errors of correlated terms can add up.
    """
    return float(np.square(spacings / scales).sum())


def _is_all_but_perfect(
    objective: Objective, coefficients: Array, sizes: Sizes, loss: Secret
) -> Program[bool]:
    """Whether a fit of risks or hazards has become a sharp line between the outcomes.

    Only the few patients next to that line are then uncertain, so further steps would do nothing
    but find their values to ever more digits. Such a fit counts as separated.
    """
    has_a_dispersion = objective.likelihood.spread is not None
    if has_a_dispersion or np.abs(coefficients / sizes.units).max() <= _STEEP:
        return False
    (is_tiny,) = yield from reveal("fitting", loss < _FEW_UNCERTAIN * len(coefficients))
    return bool(is_tiny)


def _after_a_move(
    progress: Progress, start: Array, end: Array, spacings: Array, precision: Precision
) -> Progress:
    """Return the progress after a move from `start` to `end`, which was rounded to `spacings`.

    This decides whether the fit has converged and, if not, the next grid.
    """
    move = end - start
    is_moving = np.abs(move) > progress.distance(precision.tolerance, 2 * COARSEST_SPACING)
    movement = np.where(is_moving, move / progress.sizes.units, 0)
    longest = np.abs(movement).max()

    # Nearly collinear terms magnify any rounding, so that a fit can swing to and fro for ever. A
    # finer grid stops that, unless it is the sums' own rounding. So a small move that swings back,
    # and is no less than half the one before, also ends the fit. A separated fit never swings back.
    swings_back = fsum(movement * progress.movement) < 0
    is_small = (np.abs(move) <= progress.distance(precision.noise, 2 * COARSEST_SPACING)).all()
    is_noise = swings_back and is_small and longest > progress.longest_move / 2
    is_finest = (
        spacings <= 2 * progress.distance(precision.finest_spacing, COARSEST_SPACING)
    ).all()
    has_ended = (is_noise or not longest) and (is_finest or not precision.is_reported)

    # The grid never grows. A move of two spacings or less may be nothing but rounding, and then the
    # grid goes straight to its finest.
    coarsest = progress.grid / 2 if swings_back else progress.grid
    beyond_rounding = longest if longest > 2 * progress.grid else 0
    return evolve(
        progress,
        coefficients=end,
        movement=movement,
        grid=min(coarsest, power_of_two_under(beyond_rounding / 8)),
        status="converged" if has_ended else "moving",
    )


def power_of_two_under(value: float) -> float:
    return float(np.ldexp(0.5, np.frexp(value)[1])) if value else 0.0
