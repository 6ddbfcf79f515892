"""What a likelihood must provide: its loss, gradient and matrix for one site's patients."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.models.data.arrays import groups_of
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.sums import CrossProducts, batches, linear_predictor, weighted_sums

_LARGEST_LOSS = 2**10
"""For one patient. It keeps the sums in bounds after a step that overshoots."""


@frozen(repr=False, eq=False)
class Patients:
    """A site's patients as a regression sees them. They lie along the last axis."""

    columns: Array
    """A row for each coefficient. The entries are of about unit size."""
    outcomes: Array

    def __len__(self) -> int:
        return int(self.columns.shape[1])

    def __getitem__(self, rows: slice) -> "Patients":
        return Patients(self.columns[:, rows], self.outcomes[..., rows])

    def where(self, keep: NDArray[np.bool_]) -> "Patients":
        return Patients(self.columns.compress(keep, -1), self.outcomes.compress(keep, -1))


class Derivatives(NamedTuple):
    """Each patient's part of a likelihood, as a function of its linear predictor η."""

    loss: Array
    """Minus the log-likelihood."""
    score: Array
    """The log-likelihood's derivative by η."""
    weight: Array
    """Minus the second derivative, or its expectation. It is never negative."""


class Likelihood(ABC):
    """A likelihood in which each patient has a part of their own, as in a generalised linear
    model."""

    is_logit: ClassVar[bool] = False
    """Whether η is a log-odds, so that each coefficient gives an odds ratio."""
    needs_patients_in: ClassVar[tuple[int, ...]] = (0, 1)
    """The outcome's groups, by position, of which a level needs `min_cell` patients to be shown."""

    def outcomes(self, site: Site) -> Array:
        """Return what `derivatives` is given of each patient: by default 1 for a positive one."""
        return groups_of(site).astype(float)

    def start(self, class_counts: Sequence[int]) -> float:
        """Return the intercept from which the fit sets out."""
        return 0.0

    @abstractmethod
    def derivatives(self, eta: Array, outcomes: Array) -> Derivatives: ...

    def sums(self, patients: Patients, coefficients: Array) -> list[int]:
        """Return the loss, the gradient and the matrix's upper triangle, as exact `sums`."""
        loss_and_gradient = np.zeros(1 + len(coefficients), dtype=object)
        matrix = CrossProducts(len(coefficients))
        for batch in map(patients.__getitem__, batches(len(patients))):
            own = self.derivatives(linear_predictor(batch.columns, coefficients), batch.outcomes)
            loss_and_gradient[:1] += weighted_sums(np.minimum(own.loss, _LARGEST_LOSS)[None], 1)
            loss_and_gradient[1:] += weighted_sums(batch.columns, own.score)
            matrix.add(batch.columns, own.weight)
        return [*loss_and_gradient, *matrix.upper_triangle()]
