"""The penalty on a regression's coefficients: the study's ridge, and a prior for withheld terms."""

import numpy as np

from wardsum.circuits.secret import Secret
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array
from wardsum.models.questions.revealing import shared
from wardsum.models.regression.basis import Basis
from wardsum.models.regression.sums import FRACTION_BITS, batches, weighted_sums

PRIOR_DEVIATION = 10
"""Of a withheld column's coefficient. It keeps that finite, and hardly moves the others."""


def penalty(basis: Basis, ridge: float, patients: int) -> Secret:
    """The matrix P of the penalty β'·P·β/2, for the coefficients β of the basis's columns."""
    if np.array_equal(basis.mixing, np.eye(len(basis))):
        return _penalty(basis, ridge, patients)
    of_unmixed = _penalty(Basis(basis.terms), ridge, patients)
    return (basis.mixing.T @ of_unmixed @ basis.mixing).kept()


def _penalty(basis: Basis, ridge: float, patients: int) -> Secret:
    """The same for a basis with no mixing.

    The ridge is on the terms, and term k's coefficient is B[k]·β. Each row of B is first divided
    by its diagonal entry, which makes the term of about unit size.
    """
    prior = Secret.of(np.diag(basis.withheld / (PRIOR_DEVIATION * PRIOR_DEVIATION)))
    if not ridge:
        return prior
    rows = basis.weights / basis.weights.diagonal()[:, None]
    rows[0] = 0  # the intercept is free
    precisions = ridge * _variances(basis, rows, patients)
    return (prior + rows.T @ (precisions[:, None] * rows)).kept()


def _variances(basis: Basis, rows: Array, patients: int) -> Secret:
    """The variance of each term, once it is of unit size."""

    def tally(site: Site) -> Array:
        sums = np.zeros((2, len(basis)), dtype=object)
        for batch in batches(site.rows):
            terms = basis.columns(site)[:, batch].copy()
            for at in range(len(basis)):
                for earlier in np.flatnonzero(rows[:at, at]):
                    terms[at] -= rows[earlier, at] * terms[earlier]
            sums += [weighted_sums(terms, 1), weighted_sums(terms, terms)]
        return sums.ravel()

    moments = shared(tally, 2 * len(basis), FRACTION_BITS).reshape(2, len(basis)) / patients
    return moments[1] - moments[0] * moments[0]
