"""Grambsch and Therneau's test of proportional hazards.

It is the score test for adding x·g(t) to the model, where g is the time as a share of the horizon,
and 1 after it. A rank or a curve would need the pooled times, and a bare time would let the longest
one decide. With U and I the gradient and Hessian, and a subscript for the power of g that weighs
each event, the new terms have the score U₁ - I₁·I₀⁻¹·U₀, of variance I₂ - I₁·I₀⁻¹·I₁.
"""

import numpy as np

from wardsum.circuits.algebra import solve, triangle_size
from wardsum.circuits.secret import concatenate, stack
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.fits.coefficients import JointTest
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.revealing import reveal_significant, shared
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.fitting import Estimate
from wardsum.models.regression.sums import FRACTION_BITS, as_integers, symmetric
from wardsum.models.survival.efron import Efron
from wardsum.models.survival.episodes import time_outcome

_LEAST_VARIANCE = 2.0**-36
"""If all the events are at one time, the test has no variance, and its statistic is then 0."""


def proportional_hazards(
    design: DesignMatrix, estimate: Estimate, recipe: Recipe
) -> Program[dict[str, JointTest]]:
    """Return a test for each feature and each interaction, of its terms that are not withheld."""
    horizon = float(time_outcome(recipe).horizon)
    coefficients = estimate.coefficients
    size = len(coefficients)
    scales = estimate.scales
    scaling = np.outer(scales, scales)

    def tally(site: Site) -> list[int]:
        assert isinstance(design.likelihood, Efron)
        sums = np.zeros(size + 2 * triangle_size(size))
        for own in design.likelihood.by_stratum(estimate.objective.patients(site), coefficients):
            shares = np.minimum(own.times / horizon, 1)
            sums += np.concatenate([*own.derivatives(shares), own.derivatives(shares**2)[1]])
        return as_integers(sums)

    sums = shared(tally, size + 2 * triangle_size(size), FRACTION_BITS)
    matrices = sums[size:].reshape(2, triangle_size(size))
    mixed, own = (symmetric(matrices[at], size) * scaling for at in range(2))
    _, gradient, hessian = estimate.objective.at(coefficients)
    right = concatenate([(gradient * scales)[:, None], mixed], axis=1)
    explained = mixed @ solve(hessian * scaling, right)
    # A column can be a mixture of terms, but each test is of one feature's own.
    unmixed = (design.basis.unmixing[design.free, design.free] * scales / scales[:, None]).T
    scores = unmixed @ (sums[:size] * scales - explained[:, 0])
    variances = unmixed @ (own - explained[:, 1:]) @ unmixed.T + _LEAST_VARIANCE * np.eye(size)

    terms: dict[str, list[int]] = {}
    for at, term in enumerate(design.terms):
        name = ":".join(recipe.dictionary.features[each.feature].name for each in term.factors)
        terms.setdefault(name, []).append(at)
    shown = {k: [at for at in x if not design.terms[at].withheld] for k, x in terms.items()}
    hidden = {
        k: scores[x] @ solve(variances[np.ix_(x, x)], scores[x]) for k, x in shown.items() if x
    }
    statistics = {}
    if hidden:
        bits = estimate.rounding.variance_bits
        purpose = "testing proportional hazards"
        found = yield from reveal_significant(purpose, stack([*hidden.values()]), bits)
        statistics = dict(zip(hidden, found.clip(0), strict=True))
    return {k: JointTest.of(statistics.get(k), len(shown[k]), len(x)) for k, x in terms.items()}
