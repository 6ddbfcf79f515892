"""Refitting a regression at one site, without some of its patients and with no message.

The site has its own patients exactly. For the other sites' likelihood it stands in a quadratic: the
pooled gradient and matrix, less its own. That serves near the fit, and so not for leaving a whole
site out.
"""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from wardsum.models.data.parts import Parts
from wardsum.models.data.site import Site
from wardsum.models.families.logistic.estimates import Estimates
from wardsum.models.families.logistic.model import Logistic
from wardsum.models.regression.algebra import invert, times
from wardsum.models.regression.sums import Array, Likelihood, LikelihoodSums, Patients

_MOST_STEPS = 25
_SMALLEST_STEP = 1e-3
"""The error that is left after it is about its square."""
_LONGEST_STEP = 2.0
_SLIGHT_RIDGE = 1e-6
"""Takes a coefficient to zero if all its patients are held out."""
_OWN_RIDGE = 1.0
"""One site alone often has too few patients for a finite fit."""


@frozen(repr=False, eq=False)
class Quadratic:
    """A log-likelihood near `centre`."""

    centre: Array
    gradient: Array
    information: Array


@frozen(repr=False, eq=False)
class LogisticRefits:
    """The `Refits` of a regression."""

    estimates: Estimates

    def without_parts(self, site: Site, parts: Parts) -> Sequence[Logistic]:
        maximum, patients = self.estimates.maximum, self.estimates.design(site)
        centre, sums = maximum.coefficients, maximum.last_sums
        own_gradient = LikelihoodSums(sums.patients, centre, False).of(patients).gradient
        others = Quadratic(
            centre,
            maximum.penalties * centre - own_gradient,
            maximum.information - _information(sums.of(patients)),
        )
        return self._refits(patients, parts, others, maximum.penalties)

    def alone(self, site: Site, parts: Parts) -> Sequence[Logistic]:
        maximum, patients = self.estimates.maximum, self.estimates.design(site)
        size = len(maximum.coefficients)
        nobody = Quadratic(np.zeros(size), np.zeros(size), np.zeros((size, size)))
        penalties = np.maximum(maximum.penalties, _OWN_RIDGE * patients.columns.var(axis=1))
        return self._refits(patients, parts, nobody, penalties)

    def without_site(self, site: Site) -> None:
        return None

    def _refits(
        self, patients: Patients, parts: Parts, others: Quadratic, penalties: Array
    ) -> list[Logistic]:
        kept = (np.array(parts.of_each_row) != part for part in range(parts.count))
        rests = (Patients(patients.columns[:, each], patients.outcomes[each]) for each in kept)
        return [self.estimates.model(self._maximise(x, others, penalties)) for x in rests]

    def _maximise(self, patients: Patients, others: Quadratic, penalties: Array) -> Array:
        coefficients, penalties = others.centre, penalties + _SLIGHT_RIDGE
        for _ in range(_MOST_STEPS):
            own = LikelihoodSums(self.estimates.design, coefficients).of(patients)
            gradient = own.gradient - penalties * coefficients + others.gradient
            gradient -= times(others.information, coefficients - others.centre)
            information = _information(own) + others.information + np.diag(penalties)
            step = times(invert(information, self.estimates.maximum.left_out)[0], gradient)
            length = np.abs(step).max()
            coefficients = coefficients + step / max(1, length / _LONGEST_STEP)
            if length < _SMALLEST_STEP:
                break
        return coefficients


def _information(sums: Likelihood) -> Array:
    assert sums.information is not None
    return sums.information
