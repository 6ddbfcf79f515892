"""Curves of patients who have weights, with robust variances.

The curves are those of `product_limit`, with n, d and e as sums of weights w. Write n₂, d₂ and e₂
for the same sums of w², and h = e/n and k = d/n for the hazards. A patient's influence on a figure
is w times a sum over their steps at risk:

    Σ (-W·(had any event - h)/(n - e) + L·S₋·(had the event - k)/n).

The variance is the sum of the squared influences, as in R's survfit. The products within one step
give new values for g, a and b. The products between two steps cancel if the weights are equal, but
not if the patients with large weights have another hazard than the rest. They add

    -2·Σ (L·r' - W·r)·(the sum of L·q' - W·q over the earlier steps),

where r = (e₂ - n₂·h)/(n - e), q = h/(n - e), r' = S₋·(d₂ - n₂·k)/n and q' = S₋·k/n. That is exact
if whoever is at risk in a step was at risk in all the earlier ones. With late entry, an earlier
step counts only for the share of n₂ that has been at risk since then. That takes a patient's hazard
not to depend on when they entered, as the curve itself does.
"""

# the equations' own letters

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from wardsum.circuits.algebra import divide, reciprocal
from wardsum.circuits.secret import Secret, concatenate
from wardsum.models.data.arrays import Mask
from wardsum.models.questions.kinds import Array
from wardsum.models.survival.episodes import Episodes
from wardsum.models.survival.product_limit import Places, ProductLimit

_LEAST_WEIGHT = 2.0**-12
"""Of a whole risk set, beside a mean weight of about 1. A lighter one gets too small a hazard."""


class WeightedProductLimit(ProductLimit):
    """The same hidden curves, for groups whose `weights` have a mean of at most about 1."""

    def _at_risk(self, power: int = 1) -> Secret:
        timeline = self.timeline
        return self.groups.shared_reals(
            lambda x: timeline.at_risk(x, x.weights**power), len(timeline)
        )

    def _events(self, kind: Callable[[Episodes], Mask], power: int = 1) -> Secret:
        def tally(own: Episodes) -> Array:
            rows = kind(own)
            return self.timeline.count(own.times[rows], own.weights[rows] ** power).astype(float)

        return self._counted.sums(self.groups.shared_reals, tally)

    def _one_over(self, counts: Secret) -> Secret:
        most = 2 * self.patients
        return reciprocal(counts / most, _LEAST_WEIGHT / most) / most

    @cached_property
    def _n2(self) -> Secret:
        return self._at_risk(2)

    @cached_property
    def _e2(self) -> Secret:
        return self._events(lambda own: ~own.is_censored, 2)

    @cached_property
    def _d2(self) -> Secret:
        return self._events(lambda own: own.is_event, 2)

    @cached_property
    def _per_event(self) -> Secret:
        """S₋/n, which is what an event of weight 1 adds to an incidence."""
        return (self._before * self._over_n).kept()

    @cached_property
    def _r_and_q(self) -> tuple[Secret, Secret]:
        excess = self._e2 - self._n2 * self._hazard
        return (excess * self._over_outliving).kept(), (self._hazard * self._over_outliving).kept()

    @cached_property
    def _own_r_and_q(self) -> tuple[Secret, Secret]:
        """r' and q'."""
        excess = self._d2 - self._n2 * self._own_hazard
        return (excess * self._per_event).kept(), (self._own_hazard * self._per_event).kept()

    @cached_property
    def _g(self) -> Secret:
        products = self._products(self._e2, self._hazard, self._e2, self._hazard)
        return (products * self._over_outliving * self._over_outliving).kept()

    @cached_property
    def _b(self) -> Secret:
        products = self._products(self._d2, self._own_hazard, self._e2, self._hazard)
        return (products * self._per_event * self._over_outliving).kept()

    @cached_property
    def _a(self) -> Secret:
        products = self._products(self._d2, self._own_hazard, self._d2, self._own_hazard)
        return (products * self._per_event * self._per_event).kept()

    def _products(self, inner: Secret, its_hazard: Secret, outer: Secret, hazard: Secret) -> Secret:
        """Σ w²·(x - its hazard)·(y - its hazard), where whoever has the event x has y too. `inner`
        and `outer` are Σ w²·x and Σ w²·y."""
        return inner * (1 - hazard) + its_hazard * (self._n2 * hazard - outer)

    @cached_property
    def _stayed(self) -> list[Secret]:
        """The shares of each step's n₂ that were already at risk 1, 2, 4, … steps before it."""

        def tally(own: Episodes) -> Array:
            squares = own.weights**2
            entered = -np.diff(self.timeline.yet_to_enter(own, squares), prepend=0)
            return np.asarray(self.timeline.at_risk(own, squares) - entered.clip(0)).clip(0)

        shares = [divide(self.groups.shared_reals(tally, len(self.timeline)), self._n2).kept()]
        while 2 ** len(shares) < len(self.timeline):
            shares.append((shares[-1] * _delayed(shares[-1], 2 ** (len(shares) - 1))).kept())
        return shares

    def _before_each(self, values: Secret, groups: int | slice = slice(None)) -> Secret:
        """For each step, the sum of some values over the earlier steps that its patients were at
        risk in, as a mean over those patients."""
        if not self._outcome.entry:
            return values.cumsum() - values
        stayed = [each[groups, : values.shape[-1]] for each in self._stayed]
        # Each turn doubles the number of earlier steps in the sums, so the rounds are few.
        sums = stayed[0] * _delayed(values, 1)
        for turn, share in enumerate(stayed):
            sums += share * _delayed(sums, 2**turn)
        return sums

    @cached_property
    def _between_steps(self) -> Secret:
        """What the products between two steps add to the variance of the risk, at each step."""
        r, q = self._r_and_q
        earlier_q = self._before_each(q)
        quadratic = (r * earlier_q).cumsum()
        if not self.is_incidence:
            return (-2 * self._survival * self._survival * quadratic).kept()
        # Here W is F at the end less F at the step, so this too is a quadratic in F at the end.
        own_r, own_q = self._own_r_and_q
        rest_of_r, rest_of_q = own_r + self.risk * r, self._before_each(own_q + self.risk * q)
        linear = (r * rest_of_q + rest_of_r * earlier_q).cumsum()
        constant = (rest_of_r * rest_of_q).cumsum()
        return (-2 * (self.risk * (self.risk * quadratic - linear) + constant)).kept()

    def variance(self, groups: Places, steps: Places) -> Secret:
        return super().variance(groups, steps) + self._between_steps[groups, steps]

    def _variance_of_an_area(self, group: int, after: Secret, left: Array | None) -> Secret:
        within = super()._variance_of_an_area(group, after, left)
        at = group, slice(len(after))
        r, q = (-after * each[at] for each in self._r_and_q)
        if left is not None:
            r, q = (x + left * own[at] for x, own in zip((r, q), self._own_r_and_q, strict=True))
        return within - 2 * (r @ self._before_each(q, group))

    def _rise_by_an_event(self, group: int, steps: Sequence[int]) -> Secret:
        """An event has the weight n₂/n, which leans towards the heavier patients."""
        weight = self._n2[group, steps] * self._over_n[group, steps]
        return weight * super()._rise_by_an_event(group, steps)


def _delayed(values: Secret, steps: int) -> Secret:
    """Each row's values, so many steps later. The first steps get zeros."""
    *rows, length = values.shape
    return concatenate([np.zeros((*rows, steps)), values], axis=len(rows))[..., :length]
