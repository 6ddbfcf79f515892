"""Covariances that do not trust the model's own variance, or its rows to be independent.

With H for the Hessian, and u for a row's part of the gradient:

| `robust`    | H⁻¹·(Σ u·u')·H⁻¹, with no correction for small samples (HC0)                      |
| `clustered` | The same, with u summed within each of G clusters, and times G/(G - 1)            |
| `jackknife` | (G - 1)/G · Σ d·d', where d is how far the fit moves if one of G sites is left out |

The sandwich is too small if its clusters are few and unequal, as sites are. The jackknife is not.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from attrs import frozen

from wardsum.circuits.algebra import solve, triangle_size
from wardsum.circuits.secret import Secret, stack
from wardsum.models.data.clusters import cluster_codes
from wardsum.models.data.patients import sums_by
from wardsum.models.data.recipe import SITES, Clusters
from wardsum.models.data.site import Site
from wardsum.models.questions.revealing import shared
from wardsum.models.regression.optimum import Optimum
from wardsum.models.regression.rubin import Reweighting
from wardsum.models.regression.sums import FRACTION_BITS, as_integers, symmetric

MOST_DELETIONS = 100
"""Each deletion costs a solve on shares. Past this many sites, several are left out at a time."""
_PROBE = 2.0**-20
"""Small enough that the solver's ridge, of 2⁻³⁶, does not take its square out of range."""


@frozen
class StandardErrors:
    """How a fit's standard errors are worked out."""

    is_robust: bool = False
    clusters: Clusters | None = None
    count: int = 0
    """G, the number of clusters that have patients."""
    sites: Sequence[str] = ()
    """All the study's sites, if they are the clusters."""
    imputations: int = 0
    """How many imputed copies of the patients the fit is of, if any."""
    reweighting: Reweighting | None = None
    """It is there if the fit's weights come from a model of the same patients."""

    @classmethod
    def by_site(cls, with_patients: int, sites: Sequence[str]) -> "StandardErrors":
        return cls(True, SITES, min(with_patients, MOST_DELETIONS), sites)

    @property
    def method(self) -> Literal["model", "robust", "clustered", "jackknife"]:
        if self.clusters is None:
            return "robust" if self.is_robust else "model"
        return "jackknife" if self.clusters == SITES else "clustered"

    @property
    def degrees_of_freedom(self) -> int | None:
        """Those of Student's t, which takes the normal distribution's place beside clusters."""
        return None if self.clusters is None else self.count - 1


MODEL_ERRORS = StandardErrors()


def sandwich(optimum: Optimum, errors: StandardErrors) -> Secret:
    """The robust or the clustered covariance, in the coefficients' scales."""
    objective, scales = optimum.objective, optimum.scales

    def tally(site: Site) -> list[int]:
        patients = objective.patients(site)
        parts = objective.likelihood.gradients(patients, optimum.coefficients, np.diag(scales))
        if errors.clusters is not None:
            parts = sums_by(cluster_codes(site, errors.clusters)[patients.rows], parts)
        return as_integers((parts @ parts.T)[np.triu_indices(len(scales))])

    products = symmetric(shared(tally, triangle_size(len(scales)), FRACTION_BITS), len(scales))
    if errors.clusters is not None and objective.likelihood.corrects_for_few_clusters:
        products = products * (errors.count / (errors.count - 1))
    return optimum.inverse @ products @ optimum.inverse


def jackknife(optimum: Optimum, errors: StandardErrors) -> tuple[Secret, Secret]:
    """The covariance by site, and a matrix M that tells which contrasts rest on one site.

    No fit without a site is made. With that site's own gradient gₛ and Hessian Hₛ, one Newton step
    gives d = (H - Hₛ)⁻¹·gₛ. Each site shares its sums in slots of its own, and none is opened.

    If only one site tells anything of a contrast c, H - Hₛ is singular, and d misses that site's
    error altogether. So each system is also solved for a tiny fixed vector. Only the solver's ridge
    bounds that solution z in a singular direction. With M = Σ z·z', c'·M·c is then far above 1.
    """
    objective, scales = optimum.objective, optimum.scales
    size, parameters = len(scales), len(optimum.coefficients)
    width = parameters + triangle_size(parameters)
    deletions = min(len(errors.sites), MOST_DELETIONS)
    places = {name: at % deletions for at, name in enumerate(errors.sites)}

    def tally(site: Site) -> list[int]:
        _, *own = objective.own_sums(site, optimum.coefficients)
        before = places[site.name]
        return [0] * (width * before) + own + [0] * (width * (deletions - 1 - before))

    by_site = shared(tally, deletions * width, FRACTION_BITS).reshape(deletions, width)
    # Roots of different whole numbers, so that it is at right angles to no simple contrast.
    probe = _PROBE * np.sqrt(np.arange(2, size + 2))
    solutions = []
    for own in (by_site[at] for at in range(deletions)):
        hessian = symmetric(own[parameters:], parameters)[:size, :size] * np.outer(scales, scales)
        # The gradient at the true optimum. A singular system would magnify the rounding.
        gradient = own[:size] * scales - hessian @ optimum.step
        solutions.append(solve(optimum.hessian - hessian, stack([gradient, probe]).T))
    solved = stack(solutions)
    moves, probed = solved[:, :, 0], solved[:, :, 1]
    return moves.T @ moves * ((errors.count - 1) / errors.count), probed.T @ probed
