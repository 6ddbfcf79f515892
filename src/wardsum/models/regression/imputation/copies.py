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
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.rounding import Rounding
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.imputation.equations import Parameters
from wardsum.models.regression.imputation.sweeps import PURPOSE, Fitted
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
        """Each copy's draw of one equation's parameters."""
        sweep, estimates = self.fitted.last, self.fitted.estimates[at]
        errors = self._errors(at, None, 1 + len(estimates.coefficients))
        deviations = np.ones(self.count)
        if sweep.equations.all[at].levels is None:
            # The logarithm of σ is nearly normal, with the variance 1/2n. `patients` is about 2n.
            deviations = sqrt(estimates.variance) * np.exp(errors[0] / sqrt(estimates.patients))
        coefficients = estimates.coefficients[:, None] + self.roots[at] @ errors[1:] * deviations
        own = sweep.own_intercepts(site, at, coefficients)
        if sweep.has_site_effects:
            (own_errors,) = self._errors(at, site.imputation_seed, 1)
            own += own_errors * deviations / sqrt(sweep.own_precision(site, at))
        coefficients[0] += own
        return Parameters(coefficients, deviations, sweep.variance_slopes(site, at))

    def _errors(self, at: int, site_seed: int | None, rows: int) -> Array:
        """Some rows of ε, with a column for each copy. They are all the sites', or else one's own.

        They follow from the opened fit, so that no one unlucky set serves every study. Each row is
        made to have a mean of 0 and a variance of 1, which takes out most of the chance in a few.
        """
        fit = self.fitted.estimates[at].coefficients + 0.0  # adding 0 turns -0 into 0
        seed = row_hashes(fit[:, None], 1, crc32(f"{at} {site_seed}".encode()))
        errors = normals(made_distinct(seed.repeat(rows)), self.count, 0).T
        errors = errors - errors.mean(axis=1, keepdims=True)
        return np.asarray(errors / errors.std(axis=1, ddof=1, keepdims=True))
