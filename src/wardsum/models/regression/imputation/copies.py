"""The imputed copies of a site.

The imputation models are themselves only estimates, and the analysis's intervals must allow for
that. So each copy is imputed by its own random draw of their parameters: the fitted coefficients
plus Z·ε, where Z·Z' is their covariance and ε is standard normal. Z is opened roughly, and ε is
public, so the draws tell nothing more of any patient.
"""

# ruff: noqa: RUF003  # the equations' own letters

from collections.abc import Iterator, Sequence
from math import sqrt
from zlib import crc32

import numpy as np
from attrs import frozen

from wardsum.models.data.arrays import values_of, with_values
from wardsum.models.data.hashing import made_distinct, normals, row_hashes
from wardsum.models.data.site import Site
from wardsum.models.fits.risk import expits
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.rounding import Rounding
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.imputation.equations import Parameters
from wardsum.models.regression.imputation.fitting import Fitted
from wardsum.models.regression.imputation.sweep import PURPOSE
from wardsum.models.regression.roots import open_root, root_step


@frozen(repr=False, eq=False)
class ImputedCopies:
    """All that a site needs to make `count` copies of its patients, with no value missing."""

    fitted: Fitted
    roots: Sequence[Array]
    """Each equation's Z, for residuals of unit variance."""
    count: int

    @classmethod
    def of(cls, fitted: Fitted, count: int, rounding: Rounding) -> Program["ImputedCopies"]:
        opening = [open_root(PURPOSE, x, root_step(len(x), rounding)) for x in fitted.hessians]
        scaled = zip((yield from side_by_side(opening)), fitted.estimates, strict=True)
        return cls(fitted, [root * each.scales[:, None] for root, each in scaled], count)

    def __call__(self, site: Site) -> Iterator[Site]:
        """Make a site's copies, one at a time. The site keeps only the imputed cells of each."""
        cells = site.once(self._cells)
        lacking = self.fitted.last.equations.lacking(site)
        for copy in np.roll(range(self.count), -site.first_copy):
            values = values_of(site).copy()
            for (feature, imputed), rows in zip(cells.items(), lacking, strict=True):
                values[feature, rows] = imputed[copy]
            yield with_values(site, values)

    def _cells(self, site: Site) -> dict[int, Array]:
        """For each imputed feature, its values by copy and then by the rows that lack it."""
        equations = self.fitted.last.equations
        parameters = [self._parameters(site, at) for at in range(len(self.roots))]
        batches = [each.values for each in equations.chains(site, parameters)]
        none = np.zeros((self.count, 0))
        return {
            x: np.hstack([none, *(each.pop(x) for each in batches)]) for x in equations.features
        }

    def _parameters(self, site: Site, at: int) -> Parameters:
        """Each copy's draws of one equation's parameters.

        The coefficients are drawn anew in each cycle, as in the usual method. If they were not, the
        errors of two equations that predict each other would build up from cycle to cycle.
        """
        sweep, estimates = self.fitted.last, self.fitted.estimates[at]
        cycles, size = sweep.equations.cycles, len(estimates.coefficients)
        deviations = np.ones(self.count)
        if sweep.equations.all[at].levels is None:
            # The logarithm of σ is nearly normal, with the variance 1/2n. `patients` is about 2n.
            errors = self._normals(at, "deviation", 1)[0]
            deviations = sqrt(estimates.variance) * np.exp(errors / sqrt(estimates.patients))
        moves = self.roots[at] @ self._errors(at).reshape(cycles, size, self.count)
        coefficients = estimates.coefficients[:, None] + moves * deviations
        if sweep.has_site_effects:
            errors = self._normals(at, f"site {site.imputation_seed}", cycles)
            coefficients[:, 0] += sweep.own_intercepts(site, at, coefficients)
            coefficients[:, 0] += errors * deviations / sqrt(sweep.own_precision(site, at))
        return Parameters(coefficients, deviations, estimates.spread)

    def _errors(self, at: int) -> Array:
        """One equation's ε: a row for each cycle and coefficient, and a column for each copy.

        The equations of one category all compare with the same patients of its commonest level. So
        they share a part of their errors, which is larger for a level that is more common itself.
        """
        equations, coefficients = self.fitted.last.equations, self.fitted.estimates[at].coefficients
        rows, own = equations.cycles * len(coefficients), equations.all[at]
        errors = self._normals(at, "own", rows)
        if own.levels is None:
            return errors
        alike = ((x.feature, x.predictors) == (own.feature, own.predictors) for x in equations.all)
        common = self._normals(list(alike).index(True), "common", rows)
        share = float(expits(coefficients[:1])[0])
        return _standardised(sqrt(share) * common + sqrt(1 - share) * errors)

    def _normals(self, at: int, use: str, rows: int) -> Array:
        """Some rows of public normal numbers for one equation, with a column for each copy.

        They follow from its opened fit, so that no one unlucky set serves every study.
        """
        fit = self.fitted.estimates[at].coefficients + 0.0  # adding 0 turns -0 into 0
        seed = row_hashes(fit[:, None], 1, crc32(f"{at} {use}".encode()))
        return _standardised(normals(made_distinct(seed.repeat(rows)), self.count, 0).T)


def _standardised(rows: Array) -> Array:
    """A mean of 0 and a variance of 1 in each row take out most of the chance in a few draws."""
    rows = rows - rows.mean(axis=1, keepdims=True)
    return np.asarray(rows / rows.std(axis=1, ddof=1, keepdims=True))
