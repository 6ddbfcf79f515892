"""Generalised linear models, whose log-likelihood is a sum of independent patients' contributions.

To stratify one is to give each site an intercept. The site maximises that itself, at every step,
and gives the gradient and the Hessian that are left for the other coefficients. So no intercept of
a site is ever shared, and a site whose intercept would be infinite simply adds nothing.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np
from attrs import evolve, frozen

from wardsum.circuits.algebra import triangle_size
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.fitting import fit
from wardsum.models.regression.likelihood import Likelihood, Patients, PatientsOf, Residuals
from wardsum.models.regression.objective import Objective
from wardsum.models.regression.response import log_exposures, responses
from wardsum.models.regression.sums import (
    FRACTION_BITS,
    CrossProducts,
    batches,
    exact_sum,
    linear_predictor,
    weighted_sums,
    with_ones,
    without_first,
)

_LARGEST_LOSS = 2**24
"""Of a batch. Only a step that overshoots has more, and its other sums could leave their bounds."""
_OVERSHOT = 2 ** (32 + FRACTION_BITS)
"""The loss that a site then reports. It is above any true one, so that the step is shortened."""
_LEAST_WEIGHT = 2.0**-32
"""A smaller weight counts as 0. Under separation a patient's score and weight both fall towards 0.
If the score rounded to 0 first, the fit would stop moving and seem to have converged. With this
floor the weight goes first, so that H becomes singular and the separation is detected."""
MOST_OWN_STEPS = 100
SETTLED = 1e-7
"""A Newton step this short leaves an error of about its square."""


class Derivatives(NamedTuple):
    """Each patient's part of a likelihood, as a function of its linear predictor η."""

    loss: Array
    """Minus the log-likelihood."""
    score: Array
    """The log-likelihood's derivative by η."""
    weight: Array
    """Minus the second derivative, or its expectation. It is never negative."""

    def times(self, weights: Array | None) -> "Derivatives":
        """The same for patients who count with these weights, if they have any."""
        return self if weights is None else Derivatives(*(each * weights for each in self))


@frozen(kw_only=True, repr=False, eq=False)
class Glm(Likelihood):
    """A likelihood that is a sum of `derivatives`."""

    has_unit_weights: ClassVar[bool] = False
    """Every patient's weight is 1, so that the Hessian is the same at any coefficients."""

    @abstractmethod
    def derivatives(self, eta: Array, outcomes: Array) -> Derivatives: ...

    @abstractmethod
    def own_intercept(self, eta: Array, outcomes: Array) -> float:
        """Return what to add to η so that these `informative` patients' scores add up to 0."""

    def patients(self, site: Site, columns: Array) -> Patients:
        outcomes = (responses(site) - self.centre) * (self.loss_scale / self.unit)
        return Patients(columns, outcomes, log_exposures(site))

    def residuals(self, patients: Patients, coefficients: Array) -> Residuals:
        own = self.derivatives(self.eta(patients, coefficients), patients.outcomes)
        own = own.times(patients.weights)
        return Residuals(own.score, own.weight)

    def gradients(self, patients: Patients, coefficients: Array, directions: Array) -> Array:
        own = self.residuals(patients, coefficients)
        # In place, since each copy would be as large as all the columns.
        found: Array = directions.T @ patients.columns
        found -= (directions.T @ self.centres(patients, own))[:, None]
        found *= own.score
        return found

    def sums(self, patients: Patients, coefficients: Array) -> list[int]:
        return exact_sums(
            self.derivatives,
            patients,
            self.eta(patients, coefficients),
            has_own_intercept=self.is_stratified,
            has_unit_weights=self.has_unit_weights,
        )

    def latent_variance(self, mean: float) -> float | None:
        """Return a row's own variance on the scale of η, given the outcome's mean, if it has one.
        The intraclass correlation sets a random intercept's variance against this."""
        return None

    def pooled_intercept(
        self, everyone: PatientsOf, extras: Array, rounding: Rounding
    ) -> Program[float | None]:
        objective = Objective(evolve(self, is_stratified=False), everyone)
        estimate = yield from fit(objective, [self.start], rounding)
        return float(estimate.coefficients[0]) if estimate.has_converged else None

    def centres(self, patients: Patients, own: Residuals) -> Array:
        """A site's own intercept takes up the weighted mean of each column."""
        if not (self.is_stratified and own.weight.any()):
            return np.zeros(len(patients.columns))
        return np.asarray(patients.columns @ own.weight / own.weight.sum())

    def eta(self, patients: Patients, coefficients: Array) -> Array:
        """Each patient's linear predictor, with any intercept of their site's own."""
        eta = linear_predictor(patients.columns, coefficients) + patients.offsets
        if self.is_stratified and len(patients):
            eta += self.own_intercept(eta, patients.outcomes)
            if patients.weights is not None:
                eta += self._change_for_weights(eta, patients)
        return eta

    def _change_for_weights(self, eta: Array, patients: Patients) -> float:
        """How far weights move a site's own intercept, by Newton's method in short steps."""
        change = 0.0
        for _ in range(MOST_OWN_STEPS):
            own = self.derivatives(eta + change, patients.outcomes).times(patients.weights)
            step = own.score.sum() / max(own.weight.sum(), _LEAST_WEIGHT)
            change += float(np.clip(step, -1, 1))
            if abs(step) < SETTLED:
                break
        return change


def exact_sums(
    derivatives: Callable[[Array, Array], Derivatives],
    patients: Patients,
    eta: Array,
    *,
    has_own_intercept: bool = False,
    has_unit_weights: bool = False,
) -> list[int]:
    """The `sums` of a likelihood that has these derivatives, given each patient's η."""
    size = len(patients.columns)
    loss = 0
    gradient = np.zeros(size, dtype=object)
    products = CrossProducts(has_own_intercept + size)
    for batch in batches(len(patients)):
        own = derivatives(eta[batch], patients.outcomes[batch]).times(patients.weights_of(batch))
        if own.loss.sum() > _LARGEST_LOSS:
            return [_OVERSHOT] + [0] * (size + triangle_size(size))
        columns = patients.columns[:, batch]
        loss += exact_sum(own.loss)
        gradient += weighted_sums(columns, own.score)
        if not has_unit_weights:
            weights = own.weight * (own.weight > _LEAST_WEIGHT)
            products.add(with_ones(columns) if has_own_intercept else columns, weights)
    hessian = patients.cross_products if has_unit_weights else products.upper_triangle()
    if has_own_intercept:
        return [loss, *gradient, *without_first(hessian, 1 + size)]
    # A triangle ends with that of its last columns, so this drops the row of any column of ones.
    return [loss, *gradient, *hessian[len(hessian) - triangle_size(size) :]]
