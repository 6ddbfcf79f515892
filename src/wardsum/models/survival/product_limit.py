"""Kaplan and Meier's curve and Breslow's baseline, on shares.

With d events among the n patients at risk in each step,

    S = Π (1 - d/n)        var S = S²·Σ (1/(n - d) - 1/n)        H = Σ d/Σexp(η).

The second is Greenwood's variance. No d or n is ever opened.
"""

from collections.abc import Callable, Iterator, Sequence
from math import frexp, log, sqrt

import numpy as np

from wardsum.circuits.algebra import divide, reciprocal
from wardsum.circuits.secret import Secret, concatenate, stack
from wardsum.models.data.exact import VALUE_BOUND
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.fits.risk import as_written
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import (
    as_decimal,
    reveal,
    reveal_significant,
    round_step,
    shared,
    shared_reals,
)
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.likelihood import Mask
from wardsum.models.survival.timeline import Integers, Timeline, follow_up

PURPOSE = "finding the curves"

_VARIANCE_BITS = 6
_EXACT_VARIANCE_STEP = 2.0**-52
_EXACT_STEP = 1e-12
_ROUND_DIGITS = (1, 1.5, 2, 3, 5, 7)
_NEARLY = 2.0**-40
"""A curve this near one half is at it."""
_LARGEST_ETA = 20
_LEAST_HAZARD = 2.0**-16
"""Of the patients at risk at an event, against the mean of all."""
_LEAST_BASELINE = 2.0**-40


class PatientGroups:
    """Some groups of patients, as a function that gives each of a site's patients theirs."""

    def __init__(self, count: int, of_each: Callable[[Site], Integers]) -> None:
        self.count = count
        self.of_each = of_each

    def follow_ups(self, site: Site) -> Iterator[tuple[Array, Mask]]:
        """Each group's times at one site, and which of them are events."""
        times, is_event = follow_up(site)
        own = site.once(self.of_each)
        return ((times[own == at], is_event[own == at]) for at in range(self.count))

    def shared(self, tally: Callable[[Array, Mask], Array | Integers], size: int) -> Secret:
        """The pooled sums of some counts, with a row for each group."""

        def of_all(site: Site) -> Array:
            return np.concatenate([tally(*each) for each in self.follow_ups(site)])

        return shared(of_all, self.count * size).reshape(self.count, size)


class ProductLimit:
    """The hidden curves of some groups, at the end of every step. `patients` bounds their sizes."""

    def __init__(
        self, groups: PatientGroups, timeline: Timeline, patients: int, privacy: Privacy
    ) -> None:
        events = groups.shared(timeline.events, len(timeline))
        at_risk = groups.shared(lambda *own: np.rint(timeline.at_risk(*own)), len(timeline))
        over = reciprocal(stack([at_risk, at_risk - events]) / patients, 1 / patients) / patients
        over = over.kept()
        self._survival = _running_product(1 - events * over[0]).kept()
        self._greenwood = (over[1] - over[0]).cumsum()
        self._over_outliving = over[1]
        self._groups = groups
        self.timeline = timeline
        self._patients = patients
        self._privacy = privacy

    def at(self, groups: Sequence[int], steps: Sequence[int]) -> Program[tuple[Array, Array]]:
        """Open the survival and its standard error, for each pair of a group and a step.

        The error is opened first, to a few bits, and the survival in steps of a tenth of it.
        """
        survival = self._survival[groups, steps]
        variance = survival * survival * self._greenwood[groups, steps]
        if self._privacy.is_exact:
            (variances,) = yield from reveal(PURPOSE, Figure(variance, _EXACT_VARIANCE_STEP))
        else:
            variances = yield from reveal_significant(PURPOSE, variance, _VARIANCE_BITS)
        errors = np.sqrt(variances.clip(0))
        sizes = np.full(len(errors), _EXACT_STEP)
        if not self._privacy.is_exact:
            sizes = np.array([round_step(max(x, 1 / self._patients) / 10) for x in errors])
            errors = np.array([float(f"{each:.3g}") for each in errors])
        (found,) = yield from reveal(PURPOSE, Figure(survival, sizes))
        return np.array(list(map(as_decimal, found.clip(0, 1)))), errors

    def roughly_at(self, group: int, steps: Sequence[int]) -> Program[Array]:
        """Open one group's survival at some steps, too roughly to count the events between them.

        Each value is rounded to the drop that `min_cell` more events would make there, or to a
        tenth of its standard error if that is more. The size of that is opened first.
        """
        survival = self._survival[group, steps]
        sizes = np.full(len(steps), _EXACT_STEP)
        if not self._privacy.is_exact:
            drop = self._privacy.min_cell * survival * self._over_outliving[group, steps]
            variance = survival * survival * self._greenwood[group, steps]
            choices = _outline_steps(self._privacy.min_cell / self._patients)
            # A drop is often a round number itself, where the last bit must not decide.
            limits = choices[:-1] * (1 + 2.0**-20)
            is_too_fine = (drop[:, None] > limits) + (variance[:, None] > np.square(10 * limits))
            (too_fine,) = yield from reveal(PURPOSE, is_too_fine > 0.5)
            sizes = choices[too_fine.sum(axis=1).astype(int)]
        # It is the fall from 1 that is rounded, so that a curve with no events stays at 1.
        (fallen,) = yield from reveal(PURPOSE, Figure(1 - survival, sizes))
        return np.array([round(1 - each, 12) for each in fallen.clip(0, 1).tolist()])

    def median(self, group: int, last: int, step: float) -> Program[float | None]:
        """Open a curve's median to the nearest `step`, if it is reached by the `last` step's end.

        For a curve that rests at one half, it is the middle of that stretch, as in R. The stretch
        ends at the next event, which may come after the `last` step.
        """
        survival = self._survival[group, : last + 1]
        gaps = np.diff(self.timeline.times[: last + 1]) / step
        is_above = survival > 0.5 + _NEARLY
        is_not_below = survival > 0.5 - _NEARLY
        reaching = is_above[:-1] @ gaps
        leaving = is_not_below[:-1] @ gaps
        middle = reaching + (leaving - reaching) * (1 - is_not_below[-1]) / 2
        in_steps = (middle + self.timeline.times[0] / step) * (1 - is_above[-1])
        is_not_reached, is_not_past, found = yield from reveal(
            PURPOSE, is_above[-1] > 0.5, is_not_below[-1] > 0.5, Figure(in_steps, 1)
        )
        if is_not_reached:
            return None
        median = min(float(found) * step, self.timeline.times[last])
        if is_not_past and (leaves := (yield from self._next_event(group, last, step))):
            median = (median + leaves) / 2
        return as_decimal(median)

    def _next_event(self, group: int, last: int, step: float) -> Program[float | None]:
        """Open the time of a group's first event after the `last` step, rounded up to a `step`.

        The first round finds the power of ten above the wait, and each further one a digit of it.
        """
        start = self.timeline.ends[last]
        finest = max(1, round(step * self.timeline.ticks_in_a_unit))

        def waits_with_no_event(waits: Sequence[int]) -> Program[int]:
            until = self.timeline.only_at([start, *(start + wait for wait in waits)])
            events = self._groups.shared(until.events, len(until))[group, 1:].cumsum()
            (are_empty,) = yield from reveal(PURPOSE, events < 0.5)
            return int(are_empty.sum())

        strides = [finest * 10**power for power in range(len(str(VALUE_BOUND // finest)) + 1)]
        digits = yield from waits_with_no_event(strides)
        if digits == len(strides):
            return None
        waited = 0
        for stride in reversed(strides[:digits]):
            waits = [waited + stride * digit for digit in range(1, 10)]
            waited += stride * (yield from waits_with_no_event(waits))
        return float(self.timeline.in_units([start + waited + finest])[0])


def _outline_steps(least: float) -> Array:
    """The round steps that an outline can have, rising to 1. None is below `least`."""
    steps = (float(f"{digits}e{power}") for power in range(-12, 0) for digits in _ROUND_DIGITS)
    return np.array([*(step for step in steps if step >= least), 1.0])


def log_baseline(
    eta: Callable[[Site], Array], timeline: Timeline, sizes: Sequence[int], rounding: Rounding
) -> Program[float]:
    """Open the logarithm of the cumulative hazard by the horizon, of a patient whose η is 0.

    It is Breslow's, over all the sites together. `sizes` are the censored patients and the events.
    """
    patients = sum(sizes)

    def hazards(site: Site) -> Array:
        weights = np.exp(eta(site).clip(-_LARGEST_ETA, _LARGEST_ETA))
        return np.append(weights.sum(), timeline.at_risk(*follow_up(site), weights))

    events = shared(lambda site: timeline.events(*follow_up(site)), len(timeline)) / patients
    sums = shared_reals(hazards, 1 + len(timeline)) / patients
    over_mean = divide(1, sums[0])
    total = events @ reciprocal(sums[1:] * over_mean, _LEAST_HAZARD / patients) * over_mean
    # Its relative error is about one over the root of the events, and it is opened to a tenth.
    bits = rounding.bits(frexp(10 * sqrt(sizes[1]))[1] + 1)
    found = yield from reveal_significant("finding the baseline", total, bits)
    return float(as_written(log(max(float(found), _LEAST_BASELINE))))


def _running_product(factors: Secret) -> Secret:
    """Along each row. Each turn doubles the number of factors that every entry has."""
    reach = 1
    while reach < factors.shape[1]:
        longer = factors[:, reach:] * factors[:, :-reach]
        factors = concatenate([factors[:, :reach], longer], axis=1)
        reach *= 2
    return factors
