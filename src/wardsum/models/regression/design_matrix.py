"""A likelihood and a basis together: the patients and the columns that are fitted."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.patients import Codes, patient_codes
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.basis import Basis
from wardsum.models.regression.likelihood import ByRow, Likelihood, Patients, PatientsOf
from wardsum.models.regression.sums import linear_predictor
from wardsum.models.regression.terms import Term


@frozen(repr=False, eq=False)
class DesignMatrix:
    """A basis always has the intercept, but a stratified likelihood fits only its other columns."""

    likelihood: Likelihood
    basis: Basis
    weights: ByRow | None = None
    """How much each row counts in the fit, if not equally."""

    @property
    def free(self) -> slice:
        """The positions in the basis of the coefficients that are fitted."""
        return slice(int(self.likelihood.is_stratified), None)

    @property
    def terms(self) -> Sequence[Term]:
        return self.basis.terms[self.free]

    @property
    def start(self) -> Array:
        """The coefficients from which a fit sets out: only any intercept is not zero."""
        return np.append(self.likelihood.start, np.zeros(len(self.basis) - 1))[self.free]

    def without(self, position: int) -> "DesignMatrix":
        """The same without one of its `terms`."""
        return evolve(self, basis=self.basis.without(self.free.start + position))

    @property
    def mixing(self) -> Array:
        """The basis's, for the columns that are fitted."""
        return self.basis.mixing[self.free, self.free]

    def mixed(self, mixing: Array) -> "DesignMatrix":
        """The same model, with the columns that are fitted multiplied by this matrix."""
        whole = np.eye(len(self.basis))
        whole[self.free, self.free] = mixing
        return evolve(self, basis=Basis(self.basis.terms, whole))

    def everyone(self, site: Site) -> Patients:
        """All of a site's patients, with all the basis's columns.

        A stratified fit works on a centred copy of those columns. So the site does not keep these
        too, which are as large, and are seldom needed again.
        """
        if self.likelihood.is_stratified:
            return self._with_columns(site, self.basis.new_columns(site))
        return site.once(self._everyone)

    def patients(self, site: Site) -> Patients:
        """Those who are fitted, with a column for each of `terms`."""
        return site.once(self._patients)

    def columns(self, site: Site) -> Array:
        return self.patients(site).columns

    def patient_codes(self, site: Site) -> Codes | None:
        """The patient of each row that is fitted, or None if each is a patient of its own."""
        codes = patient_codes(site)
        return None if codes is None else codes[self.patients(site).rows]

    def with_zero_intercept(self, fitted: Array) -> Array:
        """Return all the basis's coefficients, with 0 for the intercept if it was not fitted."""
        fitted = fitted[: len(self.terms)]
        return np.append(0, fitted) if self.likelihood.is_stratified else fitted

    def with_intercept(
        self, fitted: Array, rounding: Rounding, sample: PatientsOf | None = None
    ) -> Program[Array | None]:
        """Return all the basis's coefficients. A stratified fit gets one intercept for `everyone`,
        or for a `sample` of them. The result is None if that intercept is not finite."""
        if not self.likelihood.is_stratified:
            return self.with_zero_intercept(fitted)
        coefficients = self.basis.rounded(self.with_zero_intercept(fitted))

        def scored(site: Site) -> Patients:
            own = (sample or self.everyone)(site)
            eta = linear_predictor(own.columns, coefficients)
            return evolve(own, columns=np.ones((1, len(own))), offsets=own.offsets + eta)

        slopes, extras = np.split(fitted, [len(self.terms)])
        everyone = partial(Site.once, work=scored)
        intercept = yield from self.likelihood.pooled_intercept(everyone, extras, rounding)
        return None if intercept is None else np.append(intercept, slopes)

    def _everyone(self, site: Site) -> Patients:
        return self._with_columns(site, self.basis.columns(site))

    def _with_columns(self, site: Site, columns: Array) -> Patients:
        patients = self.likelihood.patients(site, columns)
        return evolve(patients, weights=self.weights(site)) if self.weights else patients

    def _patients(self, site: Site) -> Patients:
        return self.likelihood.prepared(self.everyone(site))
