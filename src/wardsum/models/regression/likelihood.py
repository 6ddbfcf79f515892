"""What a likelihood must provide: its loss, gradient and Hessian for one site's patients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from math import inf
from typing import ClassVar, NamedTuple

import numpy as np
from attrs import evolve, field, frozen
from numpy.typing import NDArray

from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.fits.coefficients import Ratio
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.response import classes_of
from wardsum.models.regression.sums import CrossProducts, batches, with_ones

Mask = NDArray[np.bool_]


@frozen(repr=False, eq=False)
class Patients:
    """A site's patients as a regression sees them. They lie along the last axis.

    A patient who has several rows stands here once for each.
    """

    columns: Array
    """The design matrix, transposed: `columns[j]` is coefficient j's column, scaled to about 1."""
    outcomes: Array
    offsets: Array = field()
    """What is added to each patient's linear predictor η, with no coefficient."""
    rows: NDArray[np.intp] = field()
    """Each patient's position among all those of the site."""
    weights: Array | None = None
    """How much each patient counts in the likelihood, if not equally."""

    @offsets.default
    def _no_offsets(self) -> Array:
        return np.zeros(len(self))

    @rows.default
    def _every_row(self) -> NDArray[np.intp]:
        return np.arange(len(self))

    def __len__(self) -> int:
        return int(self.columns.shape[1])

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> "Patients":
        return Patients(
            self.columns[:, rows],
            self.outcomes[..., rows],
            self.offsets[rows],
            self.rows[rows],
            self.weights_of(rows),
        )

    def weights_of(self, rows: slice | NDArray[np.intp] | Mask) -> Array | None:
        return None if self.weights is None else self.weights[rows]

    def where(self, keep: Mask) -> "Patients":
        if keep.all():
            return self
        return Patients(
            self.columns.compress(keep, -1),
            self.outcomes.compress(keep, -1),
            self.offsets[keep],
            self.rows[keep],
            self.weights_of(keep),
        )

    @cached_property
    def cross_products(self) -> list[int]:
        """The upper triangle of X'WX as exact `sums`, where X is the columns `with_ones`."""
        products = CrossProducts(1 + len(self.columns))
        for batch in batches(len(self)):
            weights = 1 if self.weights is None else self.weights[batch]
            products.add(with_ones(self.columns[:, batch]), weights)
        return products.upper_triangle()


class Residuals(NamedTuple):
    """How each patient bears on a fit. Both are multiplied by any `Patients.weights`."""

    score: Array
    """The log-likelihood's derivative by the patient's η, such as observed less expected."""
    weight: Array
    """The patient's weight in the Hessian."""


class Extra(NamedTuple):
    """A parameter that no column has, such as a variance. These follow the coefficients."""

    name: str
    """What a message calls it."""
    start: float
    unit: float = 1 / 2
    """A change in it that counts as large. It is a power of two."""
    limits: tuple[float, float] = (-inf, inf)
    """A fit that goes past one of these has no finite estimate."""


PatientsOf = Callable[[Site], Patients]
"""The patients that each site gives to a fit."""
ByRow = Callable[[Site], Array]
"""Gives a number for each of a site's rows."""


@frozen(kw_only=True, repr=False, eq=False)
class Likelihood(ABC):
    """One study's likelihood, in units that keep its sums of modest size. Its fields are public."""

    ratio: ClassVar[Ratio | None] = None
    """What the exponential of a coefficient is, if anything."""

    estimates_variance: ClassVar[bool] = False
    """The model's own standard errors are proportional to the residuals' spread."""
    ends_in_a_variance: ClassVar[bool] = False
    """The last of its `extras` cannot be negative, and the loss need not be convex in that one."""
    corrects_for_few_clusters: ClassVar[bool] = True
    """Its clustered covariance is multiplied by G/(G - 1)."""

    classes: int = 2
    """How many ordered classes its outcome has. A count has two: no event, and any."""
    is_stratified: bool = False
    """It compares patients only within their own site, and so has no intercept."""
    needed: Mapping[bool, str] = field(factory=dict)
    """A level's estimate is shown only if the level has `min_cell` patients of each kind listed
    here. The key True means patients with an event, and False means patients with none. Each value
    names that kind in a message, as in "in the class died"."""
    start: float = 0
    """The intercept from which a fit sets out."""
    centre: float = 0
    unit: float = 1
    """The model's linear predictor is `centre` + `unit`·η."""
    loss_scale: float = 1
    """The `sums` are those of the log-likelihood times this, which keeps them from overflowing."""
    spread: float | None = None
    """A power of two above the residuals' spread at the start, or None if the likelihood has no
    dispersion to estimate. The standard errors are about that many times those of the Hessian."""

    @property
    def extras(self) -> tuple[Extra, ...]:
        return ()

    @abstractmethod
    def patients(self, site: Site, columns: Array) -> Patients:
        """Return all of a site's patients, with these columns."""

    @abstractmethod
    def sums(self, patients: Patients, coefficients: Array) -> list[int]:
        """Return the loss, the gradient and the Hessian's upper triangle, as exact `sums`.

        The loss is minus the log-likelihood. The patients come from `prepared`, and may be none.
        """

    @abstractmethod
    def residuals(self, patients: Patients, coefficients: Array) -> Residuals:
        """Return each patient's residual and weight at these coefficients."""

    @abstractmethod
    def gradients(self, patients: Patients, coefficients: Array, directions: Array) -> Array:
        """Return each patient's gradient u, projected on some directions.

        `directions` has the shape (coefficients, k), and the result has the shape (k, patients).
        """

    @abstractmethod
    def informative(self, outcomes: Array) -> Mask:
        """Return which of a site's patients tell anything of the slopes, once the site has its own
        intercept. None does at a site with no events, for example."""

    @abstractmethod
    def pooled_intercept(
        self, everyone: PatientsOf, extras: Array, rounding: Rounding
    ) -> Program[float | None]:
        """Return the one intercept by which a stratified model scores new patients.

        Each patient's offset includes their η, and their only column is 1. `extras` are as they
        were fitted. The intercept is None if there is no finite one.
        """

    def classes_of(self, site: Site) -> NDArray[np.intp]:
        """Return which of its `classes` each of a site's rows is in."""
        return classes_of(site)

    def follow_up_predictors(self, recipe: Recipe) -> Mapping[str, ByRow]:
        """Return what an imputation model must know of each patient's follow-up, by name.

        The first is the cumulative hazard of the event."""
        return {}

    def strata(self, site: Site) -> NDArray[np.intp]:
        """Return each row's stratum within its site, numbered from 0. Usually there is just one."""
        return np.zeros(site.rows, np.intp)

    def adds_to_the_gradient(self, site: Site) -> Mask:
        """Return which of all a site's rows are `informative`."""
        return self.informative(self.patients(site, np.zeros((0, site.rows))).outcomes)

    def constant(self, site: Site) -> float:
        """Return the part of a site's log-likelihood that `sums` leaves out, as no fit moves it."""
        return 0

    def more_exact(self, coefficients: Array) -> "Likelihood | None":
        """Return a costlier form of it, if this one is too rough an approximation at a fit."""
        return None

    def held_in_errors(self, *, is_robust: bool) -> int:
        """Return how many of the last `extras` the standard errors treat as known."""
        return 0

    def prepared(self, patients: Patients) -> Patients:
        """Return the patients as `sums` takes them. The first of their columns is the intercept's.

        A stratified fit drops that column and the patients who are not `informative`. It centres
        the other columns within the site, which changes no slope and keeps the sums small.
        """
        if not self.is_stratified:
            return patients
        own = patients.where(self.informative(patients.outcomes))
        columns = own.columns[1:]
        means = columns.sum(axis=1, keepdims=True) / max(1, len(own))
        return evolve(own, columns=columns - means)
