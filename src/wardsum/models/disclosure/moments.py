"""Opening a number's mean and standard deviation, without opening its sums.

An exact sum and sum of squares can be solved for the values in them. So both stay on shares, as
does the count of values, and only the two finished figures are opened. Each is rounded to the power
of ten that is nearest to a tenth of the mean's standard error.

A number can be of any size, which fixed-point arithmetic cannot follow. So there are three steps:

1. Comparisons find the power of ten above the values' root mean square. That becomes their unit.
2. In that unit, the mean and variance are worked out. Comparisons find the size of the standard
   error, and with it the step to round to.
3. The mean and the standard deviation are opened in that step.

Large values that lie close together, such as timestamps, lose their variance in step 2. Their mean
is then opened to seven digits, which is still coarser than step 3 would give it, and the steps are
repeated on the values' distances from that centre.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import compress

import numpy as np
from attrs import evolve, frozen

from wardsum.circuits.algebra import inverse_root, reciprocal
from wardsum.circuits.fixed_point import FRACTION_BITS, integers
from wardsum.circuits.secret import Condition, Secret, stack
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Moments
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import reveal, shared

PURPOSE = "finding means and spreads"

_UNITS = range(-5, 20)
"""The exponents of ten with which a root mean square is compared. Scaled values are whole numbers,
so even one of them among four billion zeros gives more than the first."""
_STEPS = range(-7, 0)
"""The exponents of ten that a step can have, in the values' unit."""
_SQUARED_ERRORS = 1.03 * np.array([float(Fraction(10) ** (2 * step + 1)) for step in _STEPS])
"""The least squared standard error for each step. Round data often gives an exact power of ten,
where the last bit would decide, so these lie a little above."""
_SPARE_BITS = 48
"""A sum of squares can outgrow the whole part of a shared number, so it is shifted down."""


@frozen(repr=False, eq=False)
class Group:
    """Some patients' values of one number, such as the ages of those who died."""

    sums: Callable[[Site], Moments]
    """Gives one site's exact sums of them."""
    decimals: int
    """The values are whole numbers, since they were multiplied by ten to this power."""
    patients: int
    count: int | None
    """How many of the patients have a value, or None if that may not be opened."""
    is_coarse: bool = False
    """Its figures are to have one digit fewer than usual."""
    centre: int = 0
    unit: Fraction = Fraction(1)
    """On shares, a value is its distance from `centre`, measured in this unit."""

    def about_the_centre(self, site: Site) -> tuple[int, Fraction, Fraction]:
        """One site's count, sum and sum of squares of those distances."""
        own = self.sums(site)
        total = own.total - own.count * self.centre
        squares = own.squares - self.centre * (own.total + total)
        return own.count, total / self.unit, squares / self.unit**2

    def opened(self, mean: Fraction, deviation: Fraction, step: int | None) -> Moments:
        """Its moments, from figures that were rounded to ten to the power of `step`."""
        return Moments.of_figures(
            self.count or self.patients,
            mean,
            deviation,
            10**self.decimals,
            decimals=None if step is None else self.decimals - step,
            is_counted=self.count is not None,
        )


def open_moments(groups: Sequence[Group]) -> Program[list[Moments]]:
    """Return each group's rounded moments. The caller has tested that enough patients are in it."""
    found: dict[int, Moments] = {}
    waiting = dict(enumerate(groups))
    while waiting:
        exponents, has_values = yield from _find_sizes([*waiting.values()])
        varying = {}
        for (at, group), exponent, has_any in zip(
            waiting.items(), exponents, has_values, strict=True
        ):
            if not has_any:
                found[at] = Moments(0, 0, 0, 10**group.decimals)
            elif exponent is None:  # every value is the centre
                found[at] = group.opened(Fraction(group.centre), Fraction(0), None)
            else:
                varying[at] = evolve(group, unit=Fraction(10) ** exponent)
        results = dict(zip(varying, (yield from _open_figures([*varying.values()])), strict=True))
        found |= {at: each for at, each in results.items() if isinstance(each, Moments)}
        waiting = {at: each for at, each in results.items() if isinstance(each, Group)}
    return [found[at] for at in range(len(groups))]


def hidden_moments(groups: Sequence[Group]) -> tuple[Secret, Secret, Secret]:
    """Each group's mean, variance and squared standard error, about its centre and in its unit."""

    def tally(site: Site) -> list[int]:
        sums = (each for group in groups for each in group.about_the_centre(site))
        return [round(each * 2**FRACTION_BITS) for each in sums]

    sums = shared(tally, 3 * len(groups), FRACTION_BITS).reshape(len(groups), 3)
    count, total, squares = (sums[:, at] for at in range(3))
    # Dividing by a power of two is exact, and brings every count under 1 for `reciprocal`.
    most = 2 ** max(group.patients for group in groups).bit_length()
    over = reciprocal(stack([count, count - 1]) / most, 1 / most) / most
    mean = total * over[0]
    variance = (squares - total * mean) * over[1]
    return mean.kept(), variance.kept(), variance * over[0]


def _find_sizes(groups: Sequence[Group]) -> Program[tuple[list[int | None], Array]]:
    """Step 1. Return each group's exponent, which is None if all its values are at its centre,
    and whether it has any values."""

    def tally(site: Site) -> list[int]:
        slots = []
        for group in groups:
            count, _, squares = evolve(group, unit=Fraction(1)).about_the_centre(site)
            slots += [count, int(squares)]
        return slots

    sums = shared(tally, 2 * len(groups), _SPARE_BITS).reshape(len(groups), 2)
    count, squares = sums[:, :1], sums[:, 1:]
    # Both sides are multiplied up to whole numbers, so that nothing is rounded.
    powers = integers([100 ** (exponent - _UNITS.start) for exponent in _UNITS])
    is_larger = squares * 100**-_UNITS.start > count * powers
    larger, has_values = yield from reveal(PURPOSE, is_larger, count[:, 0] > 0)
    passed = larger.sum(axis=1).astype(int).tolist()
    return [_UNITS.start + each if each else None for each in passed], has_values


def _open_figures(groups: Sequence[Group]) -> Program[list[Moments | Group]]:
    """Steps 2 and 3. Return each group's moments, or else the group with a better centre."""
    if not groups:
        return []
    mean, variance, squared_error = hidden_moments(groups)
    uncounted = [group for group in groups if group.count is None]
    larger, would_count = yield from reveal(
        PURPOSE, squared_error[:, None] > _SQUARED_ERRORS, _would_count(uncounted)
    )
    would_count_in = dict(zip(uncounted, would_count, strict=True))

    # Each group's place in `_STEPS`. It is -1 if the variance is too small to be seen.
    places = larger.sum(axis=1).astype(int) - 1
    has_spread = places >= 0
    steps = []
    for group, place in zip(groups, places.tolist(), strict=True):
        is_coarse = group.is_coarse or (group.count is None and would_count_in[group][place])
        steps.append(_STEPS[place] + int(is_coarse) if place >= 0 else _STEPS[0])
    sizes = [Fraction(10) ** step for step in steps]
    # A centre need not be a whole number of steps, but the mean must end up as one.
    offsets = [x.centre / x.unit % size for x, size in zip(groups, sizes, strict=True)]
    deviation = _roots(variance[has_spread], list(compress(groups, has_spread)), places[has_spread])
    in_floats = np.array(sizes, dtype=float)
    means, deviations = yield from reveal(
        PURPOSE,
        Figure((mean + np.array(offsets, dtype=float)) / in_floats, 1),
        Figure(deviation / in_floats[has_spread], 1),
    )

    results: list[Moments | Group] = []
    each_deviation = iter(deviations)
    for at, group in enumerate(groups):
        centre = group.centre + (int(means[at]) * sizes[at] - offsets[at]) * group.unit
        if has_spread[at]:
            spread = max(1, int(next(each_deviation))) * sizes[at] * group.unit
            results.append(group.opened(centre, spread, steps[at] + _exponent(group.unit)))
        else:
            results.append(evolve(group, centre=round(centre)))
    return results


def _roots(variances: Secret, groups: Sequence[Group], places: Array) -> Secret:
    """The standard deviations. Step 2 has given bounds on each variance, as the root needs."""
    least = _SQUARED_ERRORS[places.astype(int)]
    lowest = least * np.array([group.count or 2 for group in groups])
    highest = 101 * least * np.array([group.patients for group in groups])
    scaled = variances / highest
    roots: Secret = (
        scaled * inverse_root(scaled, (lowest / highest).min(initial=1)) * np.sqrt(highest)
    )
    return roots


def _would_count(groups: Sequence[Group]) -> Condition:
    """For each group and step: would a mean in that step show how many values it is the mean of?

    The mean of n whole numbers is a multiple of 1/n. So if the step is finer than that, as it can
    be for a flag or a score, the mean's digits give n away. A site tells from its own sums whether
    its values are all multiples of a power of ten that is large enough for this.
    """

    def tally(site: Site) -> list[bool]:
        is_finer = []
        for group in groups:
            own = group.sums(site)
            for step in _STEPS:
                span = Fraction(10) ** step * group.unit * group.patients / 2
                spacing = 10 ** len(str(int(span))) if span >= 1 else 1
                is_finer.append(own.total % spacing != 0 or own.squares % spacing**2 != 0)
        return is_finer

    return shared(tally, len(groups) * len(_STEPS)).reshape(len(groups), len(_STEPS)) < 0.5


def _exponent(power_of_ten: Fraction) -> int:
    return len(str(power_of_ten.numerator)) - len(str(power_of_ten.denominator))
