"""Which cluster each of a site's rows is in."""

import numpy as np

from wardsum.models.data.arrays import codes_of
from wardsum.models.data.patients import Codes
from wardsum.models.data.recipe import Clusters
from wardsum.models.data.site import Site

FEWEST_CLUSTERS = 6
"""For clustered errors, or for a random intercept."""


def cluster_codes(site: Site, clusters: Clusters) -> Codes:
    """Each row's cluster, numbered from 0 within the site."""
    if clusters.column is None:
        return np.zeros(site.rows, np.intp)
    return codes_of(site, clusters.column)
