"""Kaplan and Meier's curve, and Aalen and Johansen's cumulative incidence, on shares.

In each step, n patients are at risk. Of them d have the event, and e have an event of any kind. The
share with no event is S, and S₋ is that before the step. The *risk* F of the event by some time is

    S = Π (1 - e/n)        F = Σ S₋·d/n,

which is 1 - S if no event competes. Its variance, by the delta method, is a sum over the steps:

    var F = Σ (W²·g + L²·a - 2·W·L·b)      g = e/(n·(n - e))    a = S₋²·d·(n - d)/n³    b = S₋·d/n².

Here W is how much F rises after the step, and L is 1. For the area under F, W is the area of that
rise, and L is the time that is left. With no competing event it is Greenwood's S²·Σg, in which the
area under S after each step takes the place of S. No d, e or n is ever opened.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from wardsum.circuits.algebra import reciprocal
from wardsum.circuits.fixed_point import Fixed
from wardsum.circuits.secret import Secret, concatenate, product, stack
from wardsum.models.data.arrays import Mask
from wardsum.models.data.outcomes import TimeOutcome
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.survival.late_entry import CountedEvents
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import as_decimal, reveal, reveal_significant, round_step
from wardsum.models.survival.episodes import Episodes, Integers
from wardsum.models.survival.groups import PatientGroups
from wardsum.models.survival.timeline import Timeline

PURPOSE = "finding the curves"

Places = int | Sequence[int]

_MOST_WITH_EVERY_STEP = 3
"""Each step of each curve takes about 5 kB of messages, so more curves than this have fewer."""
_FEWEST_STEPS = 150
_VARIANCE_BITS = 6
_EXACT_VARIANCE_STEP = 2.0**-52
_EXACT_STEP = 1e-12
_ROUND_DIGITS = (1, 1.5, 2, 3, 5, 7)


class ProductLimit:
    """The hidden curves of some groups, at the end of every step. `patients` bounds their sizes.

    If the curves are to be `opened_at` only some ticks, their `timeline` may have fewer steps than
    the one that was given. That hardly changes a risk or an area, but a median needs `close_up`.
    """

    def __init__(
        self,
        groups: PatientGroups,
        timeline: Timeline,
        outcome: TimeOutcome,
        patients: int,
        privacy: Privacy,
        opened_at: Sequence[int] = (),
    ) -> None:
        self._every_step = timeline
        if opened_at and groups.count > _MOST_WITH_EVERY_STEP and not privacy.is_exact:
            thinned = timeline.thinned(_FEWEST_STEPS, patients // groups.count)
            timeline = thinned.with_ends(opened_at)
        self._outcome = outcome
        self.groups = groups
        self.timeline = timeline
        self.patients = patients
        self.privacy = privacy
        self.is_incidence = bool(outcome.competing)

        self._counted = CountedEvents(groups, timeline, outcome, privacy)
        at_risk, ended = self._at_risk(), self._events(lambda own: ~own.is_censored)
        over = self._one_over(stack([at_risk, at_risk - ended])).kept()
        self._over_n, self._over_outliving = over[0], over[1]
        self._hazard = (ended * self._over_n).kept()
        self._survival = _running_product(1 - self._hazard).kept()
        self._before = concatenate([np.ones((groups.count, 1)), self._survival[:, :-1]], axis=1)
        self.risk = 1 - self._survival
        """F, with a row for each group."""
        if self.is_incidence:
            self._own_hazard = self._events(lambda own: own.is_event) * self._over_n
            self._jumps = self._before * self._own_hazard
            self.risk = self._jumps.cumsum().kept()

    def _at_risk(self) -> Secret:
        """n, with a row for each group."""
        return self._counted.at_risk

    def _events(self, kind: Callable[[Episodes], Mask]) -> Secret:
        """The episodes of some kind that end in each step."""
        count = self.timeline.count
        return self._counted.sums(self.groups.shared, lambda own: count(own.times[kind(own)]))

    def _one_over(self, counts: Secret) -> Secret:
        return reciprocal(counts / self.patients, 1 / self.patients) / self.patients

    @cached_property
    def _g(self) -> Secret:
        return (self._hazard * self._over_outliving).kept()

    @cached_property
    def _b(self) -> Secret:
        return (self._jumps * self._over_n).kept()

    @cached_property
    def _a(self) -> Secret:
        return (self._b * (self._before - self._jumps)).kept()

    @cached_property
    def _linear_and_constant(self) -> tuple[Secret, Secret]:
        """W is F at the end less F at the step. So the variance of an incidence is a quadratic in F
        at the end, whose coefficients are running sums."""
        risk_g = self.risk * self._g
        constant = self.risk * (risk_g + 2 * self._b) + self._a
        return (risk_g + self._b).cumsum().kept(), constant.cumsum().kept()

    @cached_property
    def _time_to_spare(self) -> Secret:
        """For each step, the time from its events to its end, as a share of the whole timeline."""

        def tally(own: Episodes) -> Array:
            spare = self.timeline.time_to_spare(own.times[own.is_event], own.weights[own.is_event])
            return np.asarray(spare / self.timeline.times[-1])

        return self._counted.sums(self.groups.shared_reals, tally)

    def close_up(self, group: int, first: int, last: int) -> "Stretch":
        """One group's curve from the end of one step to that of another, in steps that are short
        enough to find a time in."""
        if len(self.timeline) == len(self._every_step) or first == last:
            return Stretch(self, group, first, last)
        after, end = self.timeline.ends[first], self.timeline.ends[last]
        closer = self._every_step.between(after, end).thinned(_FEWEST_STEPS)
        timeline = self.timeline.between(-1, after) + closer
        alone = self.groups.only(group)
        curve = type(self)(alone, timeline, self._outcome, self.patients, self.privacy)
        return Stretch(curve, 0, first, len(timeline) - 1)

    def variance(self, groups: Places, steps: Places) -> Secret:
        """That of the risk, for each pair of a group and a step."""
        at = groups, steps
        greenwood = self._g.cumsum()[at]
        if not self.is_incidence:
            return self._survival[at] * self._survival[at] * greenwood
        risk, (linear, constant) = self.risk[at], self._linear_and_constant
        return risk * (risk * greenwood - 2 * linear[at]) + constant[at]

    def _rise_by_an_event(self, group: int, steps: Sequence[int]) -> Secret:
        """How much one more event would add to the risk, at each of some steps."""
        return self._survival[group, steps] * self._over_outliving[group, steps]

    def at(self, groups: Places, steps: Places) -> Program[tuple[Array, Array]]:
        """Open the risk and its standard error, for each pair of a group and a step."""
        variance = self.variance(groups, steps)
        return self._opened(self.risk[groups, steps], variance, _VARIANCE_BITS, 1)

    def roughly_at(self, group: int, steps: Sequence[int]) -> Program[tuple[Array, Array]]:
        """Open one group's risk at some steps, too roughly to count the events between them.

        Each value is rounded to the rise that `min_cell` more events would make there, or to a
        tenth of its standard error if that is more. That size is opened first, and is returned too.
        """
        sizes = np.full(len(steps), _EXACT_STEP)
        if not self.privacy.is_exact:
            min_cell, at = self.privacy.min_cell, (group, steps)
            rise = min_cell * self._rise_by_an_event(*at)
            choices = _outline_steps(min_cell / self.patients)
            # A rise is often a round number itself, where the last bit must not decide.
            limits = choices[:-1] * (1 + 2.0**-20)
            is_too_fine = (rise[:, None] > limits) + (
                self.variance(*at)[:, None] > np.square(10 * limits)
            )
            (too_fine,) = yield from reveal(PURPOSE, is_too_fine > 0.5)
            sizes = choices[too_fine.sum(axis=1).astype(int)]
        (risks,) = yield from reveal(PURPOSE, Figure(self.risk[group, steps], sizes))
        return risks.clip(0, 1), sizes

    def area(self, group: int, last: int) -> Program[tuple[float, float]]:
        """Open the area under one group's curve up to the `last` step's end, and its standard
        error. The curve is of the incidence if an event competes, and otherwise of survival."""
        timeline, at = self.timeline, (group, slice(last + 1))
        end = float(timeline.times[last])
        # Times are shares of the whole, so that no product grows with the unit.
        left = 1 - timeline.times[: last + 1] / end
        risk = self.risk[at]
        area_after = (risk * -np.diff(left, append=0))[::-1].cumsum()[::-1]
        # The curve takes an event at its step's end, so add the time from the event until then.
        spare = self._time_to_spare[at] * (float(timeline.times[-1]) / end)
        area = area_after[0] + (self._before[at] * self._over_n[at]) @ spare
        if self.is_incidence:
            variance = self._variance_of_an_area(group, area_after - risk * left, left)
        else:
            area, variance = 1 - area, self._variance_of_an_area(group, left - area_after, None)
        bits = self.privacy.rounding.variance_bits
        found, errors = yield from self._opened(area[None], variance[None], bits, end)
        return float(found[0]), float(errors[0])

    def _variance_of_an_area(self, group: int, after: Secret, left: Array | None) -> Secret:
        """`after` is W in each step, and `left` is L, which only an incidence has."""
        at = group, slice(len(after))
        if left is None:
            return (after * after) @ self._g[at]
        return after @ (after * self._g[at] - 2 * left * self._b[at]) + self._a[at] @ np.square(
            left
        )

    def _opened(
        self, shares: Secret, variances: Secret, bits: int, unit: float
    ) -> Program[tuple[Array, Array]]:
        """Open some numbers from 0 to 1, and their standard errors, each times a `unit`.

        The variance is opened first, to so many bits, and the number in steps of a tenth of its
        standard error.
        """
        if self.privacy.is_exact:
            (opened,) = yield from reveal(PURPOSE, Figure(variances, _EXACT_VARIANCE_STEP))
            errors = unit * np.sqrt(opened.clip(0))
            sizes = np.full(len(errors), round_step(unit) * _EXACT_STEP)
        else:
            errors = unit * np.sqrt(
                (yield from reveal_significant(PURPOSE, variances, bits)).clip(0)
            )
            sizes = np.array([round_step(max(x, unit / self.patients) / 10) for x in errors])
            errors = np.array([float(f"{each:.{1 + bits // 3}g}") for each in errors])
        (steps,) = yield from reveal(PURPOSE, Figure(shares * (unit / sizes), 1))
        return np.array(list(map(as_decimal, (steps * sizes).clip(0, unit)))), errors


class Stretch(NamedTuple):
    """One of some hidden curves, from the end of its step `first` to that of its step `last`."""

    curves: ProductLimit
    group: int
    first: int
    last: int


def _outline_steps(least: float) -> Array:
    """The round steps that an outline can have, rising to 1. None is below `least`."""
    steps = (float(f"{digits}e{power}") for power in range(-12, 0) for digits in _ROUND_DIGITS)
    return np.array([*(step for step in steps if step >= least), 1.0])


def _running_product(factors: Secret) -> Secret:
    """Along each row, by Sklansky's method.

    Each turn joins blocks of entries in pairs. The last entry of the earlier block is the product
    of all that block, so it multiplies every entry of the later one.
    """
    length = factors.shape[1]
    block = 1
    while block < length:
        later = np.flatnonzero(np.arange(length) // block % 2)
        lasts = factors[:, block - 1 :: 2 * block]
        by_block = partial(_times_by_block, later // (2 * block))
        longer = product(by_block, (len(factors), len(later)), lasts, factors[:, later])
        places = np.arange(length)
        places[later] = length + np.arange(len(later))
        factors = concatenate([factors, longer], axis=1)[:, places]
        block *= 2
    return factors


def _times_by_block(blocks: Integers, lasts: Fixed, entries: Fixed) -> Fixed:
    return lasts[:, blocks] * entries
