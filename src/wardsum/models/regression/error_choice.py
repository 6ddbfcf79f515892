"""Choosing a regression's standard errors: those that its scenario asks for, unless the data shows
that they would be too small. The result then says so."""

from collections.abc import Iterator, Mapping, Sequence, Set
from math import sqrt

from attrs import evolve, frozen

from wardsum.models.data.clusters import FEWEST_CLUSTERS
from wardsum.models.data.recipe import SITES, Clusters, Recipe
from wardsum.models.fits.coefficients import Findings
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.revealing import reveal
from wardsum.models.regression import wording
from wardsum.models.regression.fitting import Estimate
from wardsum.models.regression.sandwich import StandardErrors

_OVERDISPERSION = 1.25
"""Counts whose variance is more than this many times the model's make its errors too small."""


@frozen(repr=False, eq=False)
class ErrorChoice:
    """What the choice depends on, for all the fits of one analysis."""

    recipe: Recipe
    site_level: Set[int]
    """The features that are constant within each site, and do not merely name the site."""
    counts: Mapping[Clusters, int]
    """How many clusters there are of each kind."""
    rows: int
    sites: Sequence[str]
    imputations: int = 0

    @property
    def without_errors(self) -> Set[int]:
        """The features that need errors by site, if the sites are too few for those."""
        has_too_few = self._needs_sites and self.counts[SITES] < FEWEST_CLUSTERS
        return self.site_level if has_too_few else frozenset()

    def of(self, estimate: Estimate) -> Program[StandardErrors]:
        """Return the errors for one fit. For counts with a random intercept, this opens one bit."""
        recipe = self.recipe
        clusters = recipe.error_clusters
        if self._needs_sites and not self.without_errors:
            clusters = SITES
        elif recipe.random and estimate.spread and not (clusters or recipe.errors):
            squares, weights = estimate.residual_sums()
            # Four standard errors of the dispersion, so that chance alone seldom passes it.
            most = max(_OVERDISPERSION, 1 + 4 * sqrt(2 / self.rows))
            (is_overdispersed,) = yield from reveal("fitting", squares > weights * most)
            clusters = recipe.random if is_overdispersed else None
        errors = StandardErrors(recipe.robust_errors)
        if clusters == SITES:
            errors = StandardErrors.by_site(self.counts[SITES], self.sites)
        elif clusters is not None:
            errors = StandardErrors(True, clusters, self.counts[clusters])
        return evolve(errors, imputations=self.imputations)

    def warnings(self, errors: StandardErrors, findings: Findings) -> Iterator[str]:
        """How the errors that were chosen differ from those that were asked for."""
        if self._needs_sites:
            features = [self.recipe.dictionary.features[at] for at in sorted(self.site_level)]
            yield wording.site_level_warning(features, self.counts[SITES])
        is_unasked = errors.clusters != self.recipe.error_clusters
        if is_unasked and errors.clusters == self.recipe.random:
            yield wording.OVERDISPERSED
        if errors.clusters == SITES:
            yield from wording.one_site_warning(findings)

    @property
    def _needs_sites(self) -> bool:
        """Whether a feature is constant within each site, and the sites are not clusters yet."""
        return bool(self.site_level) and SITES not in self.recipe.clusters
