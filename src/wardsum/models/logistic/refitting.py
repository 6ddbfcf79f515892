"""Refitting a regression at one site, without some of its patients and with no message.

The site has its own patients exactly. For the other sites' likelihood it stands in a quadratic: the
pooled gradient and matrix, less its own. That serves near the fit, and so not for leaving a whole
site out.
"""

from collections.abc import Sequence

import numpy as np
from attrs import frozen

from wardsum.models.logistic.estimates import Estimates
from wardsum.models.logistic.model import Logistic
from wardsum.models.parts import Parts
from wardsum.models.regression.sums import Array, Patients, expit
from wardsum.models.site import Site

_MOST_STEPS = 25
_SMALLEST_STEP = 1e-6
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
        maximum, patients = self.estimates.maximum, self.estimates.design.patients(site)
        centre, sums = maximum.coefficients, maximum.last_sums
        own_information = sums.read(sums.tally(site)).information
        assert own_information is not None
        own_gradient = patients.columns @ (patients.outcomes - expit(centre @ patients.columns))
        others = Quadratic(
            centre, maximum.penalties * centre - own_gradient, maximum.information - own_information
        )
        return self._refits(patients, parts, others, maximum.penalties)

    def alone(self, site: Site, parts: Parts) -> Sequence[Logistic]:
        maximum, patients = self.estimates.maximum, self.estimates.design.patients(site)
        size = len(maximum.coefficients)
        nobody = Quadratic(np.zeros(size), np.zeros(size), np.zeros((size, size)))
        penalties = np.maximum(maximum.penalties, _OWN_RIDGE * patients.columns.var(axis=1))
        return self._refits(patients, parts, nobody, penalties)

    def without_site(self, site: Site) -> None:
        return None

    def _refits(
        self, patients: Patients, parts: Parts, others: Quadratic, penalties: Array
    ) -> list[Logistic]:
        used = [at for at in range(len(penalties)) if at not in self.estimates.maximum.left_out]
        dealt = np.array(parts.of_each_row)
        return [
            self.estimates.model(_maximise(patients, dealt != part, others, penalties, used))
            for part in range(parts.count)
        ]


def _maximise(
    patients: Patients,
    kept: np.typing.NDArray[np.bool_],
    others: Quadratic,
    penalties: Array,
    used: Sequence[int],
) -> Array:
    columns, outcomes = patients.columns[:, kept], patients.outcomes[kept]
    coefficients, penalties = others.centre.copy(), penalties + _SLIGHT_RIDGE
    for _ in range(_MOST_STEPS):
        risks = expit(coefficients @ columns)
        gradient = columns @ (outcomes - risks) - penalties * coefficients
        gradient += others.gradient - others.information @ (coefficients - others.centre)
        information = (columns * (risks * (1 - risks))) @ columns.T
        information += others.information + np.diag(penalties)
        step = np.linalg.solve(information[np.ix_(used, used)], gradient[used])
        length = np.abs(step).max()
        coefficients[used] += step / max(1, length / _LONGEST_STEP)
        if length < _SMALLEST_STEP:
            break
    return coefficients
