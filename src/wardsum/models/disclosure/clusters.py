"""Requiring enough clusters, before an analysis that rests on them opens anything.

A clustered error, and the spread of a random intercept, treat each cluster as one observation. From
very few they are unreliable. They would also let a site that subtracts its own clusters read off
the others'.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from wardsum.circuits.secret import Secret
from wardsum.errors import Withheld
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.clusters import FEWEST_CLUSTERS, cluster_codes
from wardsum.models.data.patients import first_rows, patient_codes
from wardsum.models.data.recipe import Clusters
from wardsum.models.data.site import Site
from wardsum.models.disclosure.opening import open_counts
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import Count, Requirement, are_empty
from wardsum.models.questions.kinds import Figure, Program
from wardsum.models.questions.revealing import reveal, shared


def require_enough_clusters(analysis: PlannedAnalysis, privacy: Privacy) -> Program[None]:
    """Raises Withheld if there are too few of some kind. This opens one bit for each."""
    recipe = analysis.recipe
    for clusters in recipe.clusters if analysis.kind == "regression" else ():
        is_random = clusters == recipe.random
        if not (yield from _are_enough(clusters, privacy, is_random=is_random)):
            raise Withheld(_too_few(clusters, privacy, is_random=is_random))


def count_clusters(clusters: Clusters, privacy: Privacy) -> Program[int]:
    """Open how many have patients. `require_enough_clusters` must have passed those of a column."""
    counts = partial(_counts, clusters)
    if clusters.column is None:
        # Every party knows which sites have patients, but a program is not told.
        (sites,) = yield from reveal("finding standard errors", Figure(shared(counts, 2)[0], 1))
        return int(sites)
    (found,) = yield from open_counts([Requirement((Count.at(0),))], counts, privacy.pooled)
    assert found is not None
    return found[0]


def divide_a_patient(clusters: Clusters) -> Program[bool]:
    """Whether any patient has rows in two of these groups. This opens one bit."""

    def has_one(site: Site) -> list[int]:
        patients, groups = patient_codes(site), cluster_codes(site, clusters)
        assert patients is not None
        return [int((groups != groups[first_rows(patients)][patients]).any())]

    return not any((yield from are_empty([Count.at(0)], has_one)))


class _Counts(NamedTuple):
    """One site's clusters."""

    with_patients: int
    with_several_rows: int
    """Only such a group tells its own intercept from its rows' noise."""


def _counts(clusters: Clusters, site: Site) -> _Counts:
    sizes = np.bincount(cluster_codes(site, clusters))
    return _Counts(len(sizes), int((sizes > 1).sum()))


def _are_enough(clusters: Clusters, privacy: Privacy, *, is_random: bool) -> Program[bool]:
    """The groups of a column must also number `min_cell` outside the site that has most.

    Let site i have nᵢ. For any limit c, at least Σ min(nᵢ, c) - c lie outside that site, and some c
    up to `min_cell` shows that there are enough, if there are.
    """
    limits = np.arange(1, privacy.min_cell + 1)

    def limited(site: Site) -> list[int]:
        counts = _counts(clusters, site)
        own = counts.with_several_rows if is_random else counts.with_patients
        return [own, *np.minimum(own, limits)]

    sums = shared(limited, 1 + len(limits))
    shortfalls: Secret = sums[0] < FEWEST_CLUSTERS - 0.5
    if clusters.column is not None and not privacy.is_exact:
        outside = sums[1:] - limits * bool(privacy.insiders)
        shortfalls += (outside > privacy.min_cell - 0.5).sum() < 0.5
    (are_enough,) = yield from reveal("checking the terms", shortfalls < 0.5)
    return bool(are_enough)


def _too_few(clusters: Clusters, privacy: Privacy, *, is_random: bool) -> str:
    what = "a random intercept needs" if is_random else "clustered errors need"
    rows = " of more than one row each" if is_random else " with patients"
    if clusters.column is None:
        return (
            f"{what} at least {FEWEST_CLUSTERS} sites{rows}, and this analysis has fewer. "
            'Use site = "adjusted", which suits a few sites'
        )
    outside = ""
    if not privacy.is_exact:
        outside = f", with privacy.min_cell = {privacy.min_cell} of them outside any one site"
    return (
        f"{what} at least {FEWEST_CLUSTERS} groups{rows}{outside}, and {clusters.column} has "
        "fewer. With so few, make that column a feature instead"
    )
