"""A likelihood and a basis together: the patients and the columns that are fitted."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve, frozen

from wardsum.errors import Withheld
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.regression.basis import Basis
from wardsum.models.regression.likelihood import Likelihood, Patients, Sample
from wardsum.models.regression.sums import linear_predictor
from wardsum.models.regression.terms import Term


@frozen(repr=False, eq=False)
class DesignMatrix:
    """A basis always has the intercept, but a stratified likelihood fits only its other columns."""

    likelihood: Likelihood
    basis: Basis

    @property
    def free(self) -> slice:
        """The positions in the basis of the coefficients that are fitted."""
        return slice(int(self.likelihood.is_stratified), None)

    @property
    def terms(self) -> Sequence[Term]:
        return self.basis.terms[self.free]

    def without(self, position: int) -> "DesignMatrix":
        """The same without one of its `terms`."""
        return evolve(self, basis=self.basis.without(self.free.start + position))

    def require_a_term(self) -> None:
        if not self.terms:
            raise Withheld(
                "no feature is left that varies among patients who can be compared within a site, "
                "so there is nothing to estimate"
            )

    def everyone(self, site: Site) -> Patients:
        """All of a site's patients, with all the basis's columns."""
        return site.once(self._everyone)

    def patients(self, site: Site) -> Patients:
        """Those who are fitted, with a column for each of `terms`."""
        return site.once(self._patients)

    def columns(self, site: Site) -> Array:
        return self.patients(site).columns

    def with_intercept(
        self, fitted: Array, min_cell: int, sample: Sample | None = None
    ) -> Program[Array]:
        """Return all the basis's coefficients. A stratified fit gets one intercept for `everyone`,
        or for a `sample` of them."""
        if not self.likelihood.is_stratified:
            return fitted
        coefficients = self.basis.rounded(np.append(0, fitted))

        def scored(site: Site) -> Patients:
            own = (sample or self.everyone)(site)
            eta = linear_predictor(own.columns, coefficients)
            return Patients(own.columns[:1], own.outcomes, own.offsets + eta)

        intercept = yield from self.likelihood.pooled_intercept(lambda x: x.once(scored), min_cell)
        return np.append(intercept, fitted)

    def _everyone(self, site: Site) -> Patients:
        return self.likelihood.patients(site, self.basis.columns(site))

    def _patients(self, site: Site) -> Patients:
        return self.likelihood.fitted(self.everyone(site))
