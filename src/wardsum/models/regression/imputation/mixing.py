"""Whether the chains run for enough cycles to forget where they started.

A chain starts from each feature's mean. If two values that go closely together are both missing,
each draw stays near the last, and a short chain ends near that start. That would bias the analysis.
Its sign is that a patient's chains differ from each other at the end much as they did halfway.
"""

import numpy as np

from wardsum.models.data.arrays import Mask
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.imputation.equations import Chains, Equations

_MOST_CORRELATION = 0.15
"""Between halfway and the end. The start then accounts for its square, or about 2%, of the end."""


def excess_covariances(equations: Equations, chains: Chains, lacking: Mask) -> Array:
    """For each imputed feature, how far one batch's covariance is above what is allowed.

    It is negative if the chains are long enough, and it can be added up over batches and sites.
    """
    lacks_several = lacking.sum(axis=0) > 1
    count = chains.factors.shape[1]
    found = []
    for feature, lacks_it in zip(equations.features, lacking, strict=True):
        positions = equations.factors.positions(feature)
        states = (
            x[positions][..., lacks_it & lacks_several] for x in (chains.halfway, chains.factors)
        )
        halfway, end = (each - each.mean(axis=1, keepdims=True) for each in states)
        variances = np.square(end).sum(axis=(0, 1))
        # Two standard errors, so that chance among a few patients seldom asks for more cycles.
        by_chance = 2 * np.sqrt(variances @ variances / (count - 1))
        found.append((halfway * end).sum() - _MOST_CORRELATION * variances.sum() - by_chance)
    return np.array(found)
