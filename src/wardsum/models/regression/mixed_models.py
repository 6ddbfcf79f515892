"""Giving a generalised linear model a random intercept. `random_intercepts` explains the method."""

from math import log
from typing import Any

import numpy as np

from wardsum.models.data.recipe import Clusters
from wardsum.models.regression.fitting import power_of_two_above
from wardsum.models.regression.glm import Glm
from wardsum.models.regression.linear_mixed import LinearMixed
from wardsum.models.regression.quadrature import Quadrature
from wardsum.models.regression.random_intercepts import RandomIntercepts
from wardsum.models.regression.response import Response


def with_random_intercepts(
    base: Glm, response: Response, groups: Clusters, rows_in_a_group: float
) -> RandomIntercepts:
    """The likelihood in which each of these groups has one."""
    # A typical group's information is its number of rows, times a row's weight at the start.
    eta = np.array([base.start + log(response.exposure)])
    weight = float(base.derivatives(eta, np.zeros(1)).weight[0]) / base.loss_scale
    common: dict[str, Any] = {
        "base": base,
        "groups": groups,
        "information": power_of_two_above((weight * rows_in_a_group) ** 2),
        "start": base.start,
        "centre": base.centre,
        "unit": base.unit,
    }
    if base.estimates_variance:
        return LinearMixed(**common)
    return Quadrature(
        **common,
        # Its sums have no `loss_scale`, so neither may the spread that they are measured against.
        spread=base.spread and power_of_two_above(base.spread**2 / base.loss_scale),
        latent_variance=base.latent_variance(float(response.moments.mean)),
    )
