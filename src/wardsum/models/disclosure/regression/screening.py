"""Finding, before the first step, the terms that cannot be fitted and the fits that are not safe.

Both tests invert X'X on shares, and open at most a bit for each term. In a stratified fit, X'X is
the sum of the sites' own matrices, each about its own means.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from attrs import evolve

from wardsum.circuits.algebra import inverse, triangle_size
from wardsum.circuits.fixed_point import integers
from wardsum.circuits.secret import Condition, Secret, concatenate, product, stack
from wardsum.errors import Withheld
from wardsum.models.data.arrays import Mask
from wardsum.models.data.hashing import row_hashes
from wardsum.models.data.patients import Codes, headcount
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.collinearity import are_inflated, find_mixing
from wardsum.models.disclosure.regression.dominance import refuse_before_the_fit
from wardsum.models.disclosure.rule import SampleSize
from wardsum.models.questions.kinds import Array, BlindTest, Check, Program
from wardsum.models.questions.revealing import reveal, shared
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.objective import Sizes, find_sizes
from wardsum.models.regression.sums import (
    FRACTION_BITS,
    CrossProducts,
    batches,
    symmetric,
    without_first,
)
from wardsum.text import listed

_PURPOSE = "looking for a lone patient"
_PARTS = 5
_DEALS = 2
"""Two patients who decide a term fall in one part by chance, but seldom twice."""
_GROWTH = 100
_SHRINKAGE = 10
"""Of the residuals' sum of squares. Past it, the estimates' errors are mostly one patient's row."""
_EVEN_TRACE = 1 / 4
"""Under this, no fifth has 85% of any information. Leaving one out then makes no variance grow, and
no sum of squares shrink, by as much as seven times, which is under both of the limits above."""
_UNRESOLVED = 1 / 32
"""The share of a variance that may be due to the ridge ε, and not to the data."""


def screened(
    design: DesignMatrix, size: SampleSize, privacy: Privacy, *, has_ridge: bool
) -> Program[tuple[DesignMatrix, Sizes]]:
    """Return the design without the terms that follow from others, and its columns' sizes.

    With a ridge such terms can be fitted, and so they stay. Terms that only nearly follow from
    others are taken apart. Raises Withheld if there are too few patients, or if one of them decides
    an estimate.
    """
    yield from _require_enough(design, size.patients, privacy)
    _require_a_term(design)
    sizes = yield from find_sizes(design.columns, len(design.terms))
    screening = _screening_of(design, sizes, size.rows)
    while (found := (yield from screening.collinear())).dependent.any() and not has_ridge:
        last = int(np.flatnonzero(found.dependent).max())
        design = design.without(last)
        _require_a_term(design)
        sizes = Sizes(np.delete(sizes.units, last), np.delete(sizes.scales, last))
        screening = _screening_of(design, sizes, size.rows)
    if privacy.is_exact:
        return design, sizes
    yield from _require_no_lone_patient(design, screening)
    # A withheld column would take its earlier ones' estimates with it, and is opened coarsely
    # anyway. Of a dependent one, nothing would be left.
    fixed = design.basis.withheld[design.free] | found.dependent
    if (found.inflated & ~fixed).any():
        mixing = yield from find_mixing(screening.matrix, sizes.scales, found.inflated, fixed)
        design = design.mixed(mixing)
        sizes = yield from find_sizes(design.columns, len(design.terms))
    return design, sizes


def _require_a_term(design: DesignMatrix) -> None:
    if not design.terms:
        raise Withheld(
            "no feature is left that varies among patients who can be compared within a site, "
            "so there is nothing to estimate"
        )


def _screening_of(design: DesignMatrix, sizes: Sizes, rows: int) -> "Screening":
    likelihood = design.likelihood
    outcome = None
    if likelihood.spread:

        def residuals(site: Site) -> Array:
            unweighted = evolve(design.patients(site), weights=None)
            return likelihood.residuals(unweighted, design.start).score

        outcome = OutcomeColumn(residuals, 1 / (likelihood.spread * np.sqrt(rows)))
    return Screening(
        design.columns,
        sizes.scales,
        outcome,
        patients=design.patient_codes,
        within_sites=likelihood.is_stratified,
        weights=lambda site: design.patients(site).weights,
        # A patient must be in the same fifth of every imputed copy, to be left out of them all.
        dealt_by=lambda site: design.columns(site.observed),
    )


def _require_no_lone_patient(design: DesignMatrix, screening: "Screening") -> Program[None]:
    """Raises Withheld if one patient decides an estimate, or the residuals' spread."""
    suspects = yield from screening.decided_by_one_patient()
    if terms := list(compress(design.terms, suspects)):
        names = [term.name for term in terms if term.factors]
        raise Withheld(
            f"one patient alone decides the estimate for {listed(names, 20)}, which would give "
            "that patient's outcome away. Check these columns for an extreme value, or for a "
            "mistake in one that should follow from the others"
        )
    if suspects.any():  # it can only be the outcome's own column
        yield from refuse_before_the_fit(design, design.start, screening.residual_squares())


class OutcomeColumn(NamedTuple):
    """An outcome whose spread is free, which is screened as one more column after the terms'."""

    values: Callable[[Site], Array]
    scale: float


class Collinear(NamedTuple):
    """Which columns follow from the others: exactly, and exactly or nearly."""

    dependent: Mask
    inflated: Mask


class Screening:
    """The tests on some columns X, whose `scales` bring X'X to about a unit diagonal."""

    def __init__(
        self,
        columns: Callable[[Site], Array],
        scales: Array,
        outcome: OutcomeColumn | None = None,
        *,
        patients: Callable[[Site], Codes | None],
        within_sites: bool,
        weights: Callable[[Site], Array | None] = lambda _: None,
        dealt_by: Callable[[Site], Array] | None = None,
    ) -> None:
        """`patients` gives the patient of each of the columns' entries, if some have several. The
        patients are dealt into fifths by a hash of their columns, or of those of `dealt_by`."""
        self._dealt_by = dealt_by or columns
        self._columns = columns
        self._patients = patients
        self._weights = weights
        self._outcome = outcome
        self._within_sites = within_sites
        self._size = len(scales)
        scales = np.append(scales, outcome.scale) if outcome else scales
        self._scaling = np.outer(scales, scales)
        self._whole, *self._rests = self._dealt(0)
        self.matrix = self._of_terms(self._whole)
        self._inverse = inverse(self.matrix).kept()

    def last_dependent(self) -> Program[int | None]:
        """Return the last column that follows from the others, if any does."""
        (bits,) = yield from reveal("checking the terms", self._are_dependent())
        return max(np.flatnonzero(bits).tolist(), default=None)

    def collinear(self) -> Program[Collinear]:
        inflated = are_inflated(self.matrix, self._inverse)
        bits = yield from reveal("checking the terms", self._are_dependent(), inflated)
        return Collinear(*(each > 0 for each in bits))

    def _are_dependent(self) -> Condition:
        """With X = (H + ε)⁻¹, the part of a variance that ε causes is the diagonal of X - X·H·X."""
        variances = self._inverse.diagonal()
        from_the_data = (self._inverse * (self.matrix @ self._inverse).T).sum(axis=1)
        return variances - from_the_data > _UNRESOLVED * variances

    def residual_squares(self) -> Secret:
        """The outcome's residual sum of squares after least squares, in the outcome's own unit."""
        return self._residual_squares(self._whole, self._inverse) / float(self._scaling[-1, -1])

    def decided_by_one_patient(self) -> Program[Array]:
        """Return a bit for each column. The costly search is made only if it could find one."""
        if (yield from self.is_evenly_spread()):
            return np.zeros(len(self._scaling))
        return (yield from self.suspects())

    def suspects(self) -> Program[Array]:
        """Return a bit for each column: does its variance grow a hundredfold without some fifth of
        the patients, in each of two deals? For the outcome: do its residuals nearly vanish?"""
        suspects = np.ones(len(self._scaling))
        for deal in range(_DEALS):
            rests = self._dealt(deal)[1:] if deal else self._rests
            inverses = [inverse(self._of_terms(rest)) for rest in rests]
            # The sum over the parts hides which of them it was.
            without = sum(each.diagonal() for each in inverses)
            margins = (_GROWTH + _PARTS) * self._inverse.diagonal() - without
            if len(suspects) > self._size:
                left = stack(list(map(self._residual_squares, rests, inverses)))
                has_shrunk = _SHRINKAGE * left < self._residual_squares(self._whole, self._inverse)
                margins = concatenate([margins, 0.5 - has_shrunk.sum()[None]])
            (bits,) = yield from reveal(_PURPOSE, margins < 0)
            suspects *= bits
            if not suspects.any():
                break
        return suspects

    def is_evenly_spread(self) -> Program[bool]:
        """Whether no fifth of the patients has most of the information on any sum of the columns.

        That rules a lone patient out, and spares most studies the five inverses that it takes to
        look for one. With H for everyone's cross products and P for a fifth's, the eigenvalues of
        G = H⁻¹·P are that fifth's shares of the information. The trace of G⁸ is the sum of their
        eighth powers, and so bounds the largest.
        """
        whole_inverted = inverse(self._whole) if self._outcome else self._inverse
        size = len(self._whole)
        # The five matrices stand side by side, so that the inverse is sent only once.
        fifths = concatenate([self._whole - rest for rest in self._rests], axis=1)
        shares = (whole_inverted @ fifths).reshape(size, _PARTS, size)
        traces = []
        for part in range(_PARTS):
            power = shares[:, part]
            for _ in range(2):
                power = power @ power
            traces.append(product(lambda x, y: integers((x * y.T).sum()), (), power, power))
        (is_even,) = yield from reveal(_PURPOSE, stack(traces).sum() < _EVEN_TRACE)
        return bool(is_even)

    def _of_terms(self, matrix: Secret) -> Secret:
        return matrix[: self._size, : self._size]

    def _residual_squares(self, matrix: Secret, of_terms_inverted: Secret) -> Secret:
        """y'y - y'X·(X'X)⁻¹·X'y."""
        products = matrix[-1, :-1]
        return matrix[-1, -1] - products @ (of_terms_inverted @ products)

    def _dealt(self, deal: int) -> list[Secret]:
        """The cross products of all the patients, and then of all but each fifth."""
        size = len(self._scaling)
        sums = shared(
            partial(self._tally, deal=deal), (1 + _PARTS) * triangle_size(size), FRACTION_BITS
        )
        by_part = sums.reshape(1 + _PARTS, triangle_size(size))
        return [symmetric(by_part[at], size) * self._scaling for at in range(1 + _PARTS)]

    def _tally(self, site: Site, deal: int) -> list[int]:
        terms = self._columns(site)
        patients = terms.shape[1]
        # A column of ones comes first if the others are to be centred within the site.
        before = np.ones((int(self._within_sites), patients))
        after = self._outcome.values(site)[None] if self._outcome else np.zeros((0, patients))
        size = len(before) + len(self._scaling)
        parts = [CrossProducts(size) for _ in range(_PARTS)]
        part_of_each = _deal(self._dealt_by(site), self._patients(site), deal)
        weights = self._weights(site)
        for at, part in enumerate(parts):
            rows = np.flatnonzero(part_of_each == at)
            for batch in batches(len(rows)):
                columns = np.vstack([x.take(rows[batch], 1) for x in (before, terms, after)])
                part.add(columns, 1 if weights is None else weights[rows[batch]])
        by_part = np.array([part.upper_triangle() for part in parts], dtype=object)
        whole = by_part.sum(axis=0)
        matrices = [whole, *(whole - by_part)]
        if self._within_sites:
            matrices = [without_first(each, size) for each in matrices]
        return [entry for matrix in matrices for entry in matrix]


def _deal(columns: Array, patients: Codes | None, deal: int) -> Array:
    """Each row's part. Whole patients are dealt in turn by a hash, which keeps equal ones apart."""
    hashes = row_hashes(columns, columns.shape[1], deal)
    of_each_row: Codes | slice = slice(None)
    if patients is not None:
        distinct, of_each_row = np.unique(patients, return_inverse=True)
        of_rows, hashes = hashes, np.zeros(len(distinct), dtype=np.uint64)
        np.add.at(hashes, of_each_row, of_rows)
    parts = np.empty(len(hashes))
    first = int(hashes.sum()) % _PARTS  # or every small site would start with the same part
    parts[np.argsort(hashes)] = (first + np.arange(len(hashes))) % _PARTS
    return parts[of_each_row]


class _LeavesTooFew:
    """The statistic that is 1 at a site outside which there are too few patients."""

    def __init__(self, patients: int, needed: int) -> None:
        self._most_at_one_site = patients - needed

    def tally(self, site: Site) -> Sequence[int]:
        return [int(headcount(site) > self._most_at_one_site)]


def _require_enough(design: DesignMatrix, patients: int, privacy: Privacy) -> Program[None]:
    """Raises Withheld unless there are `min_cell` patients for each coefficient, outside any one
    site. With fewer, the estimates could be solved for their records."""
    coefficients = len(design.terms)
    needed = privacy.min_cell * coefficients
    if privacy.is_exact:
        return
    too_few = patients < needed
    which = "patients"
    if design.likelihood.is_stratified:
        # One patient of each site goes to its intercept. If no site gives more than is needed,
        # and all give twice that, there is enough outside each.
        which = "patients with others at their own site to be compared with,"
        own = shared(
            lambda site: [np.clip(headcount(site, design.patients(site).rows) - 1, 0, needed)], 1
        )
        enough = needed * (2 if privacy.insiders else 1)
        (hit,) = yield from reveal("checking the terms", own[0] < enough - 0.5)
        too_few = bool(hit)
    elif privacy.insiders and not too_few:
        any_site = Check(1, range(1, privacy.insiders + 1))
        too_few = any((yield BlindTest(_LeavesTooFew(patients, needed), [any_site])))
    if too_few:
        where = " outside any one site," if privacy.insiders else ""
        raise Withheld(
            f"{coefficients} coefficients need {needed} {which}{where} at privacy.min_cell = "
            f"{privacy.min_cell}, or the estimates could give their records away. Use fewer "
            "features, levels or knots, or add sites"
        )
