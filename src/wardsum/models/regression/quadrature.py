"""A random intercept in logistic or Poisson regression, by adaptive Gauss-Hermite quadrature.

A group's likelihood is the integral of its rows' likelihood over its effect u. That is taken as a
weighted sum over 25 values of u, which lie about the likeliest one, as in R's glmer(nAGQ = 25).
Scaled to add up to 1, the terms of that sum are the posterior of u. By Louis's identity, with s and
h for the gradient and the Hessian at a known u,

    gradient = E[s]        Hessian = E[h] - Var[s],

where E and Var are over that posterior.
"""

from functools import cache
from math import exp, expm1, log, pi

import numpy as np
from attrs import evolve, frozen
from numpy.polynomial.hermite_e import hermegauss

from wardsum.circuits.algebra import triangle_size
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.glm import Derivatives
from wardsum.models.regression.likelihood import Patients, Residuals
from wardsum.models.regression.random_intercepts import (
    OVERSHOT,
    Grouped,
    Posterior,
    RandomIntercepts,
    partly_centred,
)
from wardsum.models.regression.sums import as_integers

NODES = 25

_MORE_NODES = 151
_LARGE_VARIANCE = 6
"""Past this, a small group's posterior is so lopsided that 25 nodes can miss an error by 0.1%."""
_LEAST_PARAMETER = 2.0**-18
"""The derivatives by θ divide by it, so φ counts as at least this. It moves no estimate."""
_MOST_STEPS = 200
_SETTLED = 1e-7


@frozen(kw_only=True, repr=False, eq=False)
class Quadrature(RandomIntercepts):
    """The likelihood of a generalised linear model with a random intercept."""

    largest_variance = 100
    """A fit gets here only if the rows of nearly every group have one outcome. The integrand is
    then nearly a step, which the nodes cannot follow."""

    latent_variance: float | None
    """A row's own variance on the scale of η, against which the intraclass correlation sets θ."""
    nodes: int = NODES

    def more_exact(self, coefficients: Array) -> "Quadrature | None":
        is_large = self.variances(coefficients)[0] > _LARGE_VARIANCE
        return evolve(self, nodes=_MORE_NODES) if is_large else None

    def variances(self, coefficients: Array) -> tuple[float, float | None]:
        return expm1(max(0, coefficients[-1])) / self.information, self.latent_variance

    def constant(self, site: Site) -> float:
        return self.base.constant(site)

    def posterior(self, rows: Grouped, coefficients: Array) -> Posterior:
        return _Integral(self, rows, coefficients).posterior

    def sums(self, patients: Patients, coefficients: Array) -> list[int]:
        size = len(coefficients)
        loss, gradient, hessian = 0.0, np.zeros(size), np.zeros((size, size))
        for rows in Grouped.in_batches(patients):
            integral = _Integral(self, rows, coefficients)
            loss += integral.loss
            if not loss < OVERSHOT:
                return as_integers([OVERSHOT], np.zeros(size + triangle_size(size)))
            own_gradient, own_hessian = integral.derivatives()
            gradient += own_gradient
            hessian += own_hessian

        # The true block of the coefficients has no negative eigenvalue, as the solver needs. At a
        # huge variance the quadrature's error can give it one, which is taken out.
        values, vectors = np.linalg.eigh(hessian[:-1, :-1])
        hessian[:-1, :-1] -= (vectors * values.clip(max=0)) @ vectors.T

        # The chain rule, from log θ to φ. The second derivative of log θ is slope - slope².
        parameter = max(coefficients[-1], _LEAST_PARAMETER)
        slope = exp(parameter) / expm1(parameter)
        hessian[-1] *= slope
        hessian[:, -1] *= slope
        hessian[-1, -1] -= gradient[-1] * (slope - slope * slope)
        gradient[-1] *= slope
        return as_integers([loss], gradient, hessian[np.triu_indices(size)])


@cache
def _rule(nodes: int) -> tuple[Array, Array]:
    """The nodes, and the logarithms of their weights. Those are for an integral against a normal
    density, which is divided out here."""
    points, weights = hermegauss(nodes)
    return points, np.log(weights) + np.square(points) / 2


class _Integral:
    """Some groups' likelihoods. An array with a row for each node has its values at that node."""

    def __init__(self, likelihood: Quadrature, rows: Grouped, coefficients: Array) -> None:
        self._base = likelihood.base
        self._rows = rows
        self._eta = coefficients[:-1] @ rows.columns + rows.offsets
        variance = expm1(max(coefficients[-1], _LEAST_PARAMETER)) / likelihood.information
        modes, errors = self._modes(variance)
        points, log_weights = _rule(likelihood.nodes)
        self._effects = modes + errors * points[:, None]
        at_the_modes, at_the_nodes = self._at(modes[None]), self._at(self._effects)
        self._scores = at_the_nodes.score

        # Each row's loss is first set against that at the mode, which keeps a large group's digits.
        logs = log_weights[:, None] - rows.totals(at_the_nodes.loss - at_the_modes.loss)
        logs -= np.square(self._effects) / (2 * variance)
        highest = logs.max(axis=0)
        terms = np.exp(logs - highest)
        self._chances = terms / terms.sum(axis=0)
        integrals = highest + np.log(terms.sum(axis=0) * errors) - log(2 * pi * variance) / 2
        self.loss = float(at_the_modes.loss.sum() - integrals.sum())

        of_each_row = self._chances.take(rows.group, axis=1)
        residuals = Residuals(*((x * of_each_row).sum(axis=0) for x in at_the_nodes[1:]))
        self.posterior = Posterior(variance, residuals, self._mean(self._effects), modes, errors)

    def derivatives(self) -> tuple[Array, Array]:
        """The gradient and the Hessian, by the coefficients and then by log θ."""
        rows, posterior = self._rows, self.posterior
        centred, pulls = partly_centred(rows, posterior)
        halved_squares = np.square(self._effects) / (2 * posterior.variance)
        size, groups = len(centred) + 1, np.arange(len(rows.starts))
        # At each node, a group's s is a sum of parts: one for each of its rows, one for its pull,
        # and one for θ. A part is a vector that all the nodes share, times a factor for each node.
        vectors = np.zeros((len(rows.group) + 2 * len(groups), size))
        vectors[: -len(groups), :-1] = np.hstack([centred, pulls]).T
        vectors[-len(groups) :, -1] = 1
        factors = np.hstack([self._scores, self._effects, halved_squares - 1 / 2])
        means = np.hstack(
            [posterior.residuals.score, posterior.means, self._mean(halved_squares) - 1 / 2]
        )
        # Less their means, and weighted so that their products add up to Var[s].
        factors -= means
        factors *= np.sqrt(self._chances).take(np.hstack([rows.group, groups, groups]), axis=1)
        variance = np.zeros((size, size))
        # Groups of one size stack, so that a single call makes the matrix products of them all.
        for count in np.unique(rows.sizes):
            alike = np.flatnonzero(rows.sizes == count)[:, None]
            of_the_group = len(rows.group) + alike + [0, len(groups)]
            parts = np.hstack([rows.starts[alike] + np.arange(count), of_the_group])
            deviations = (factors.T[parts].swapaxes(1, 2) @ vectors[parts]).reshape(-1, size)
            variance += deviations.T @ deviations

        expected = np.empty((size, size))
        expected[:-1, :-1] = (centred * posterior.residuals.weight) @ centred.T
        expected[:-1, :-1] += posterior.variance * pulls @ pulls.T
        expected[-1, :-1] = expected[:-1, -1] = pulls @ posterior.means
        expected[-1, -1] = self._mean(halved_squares).sum()
        return means @ vectors, expected - variance

    def _mean(self, at_the_nodes: Array) -> Array:
        """Each group's posterior mean of something."""
        return np.asarray(np.einsum("kg,kg->g", at_the_nodes, self._chances))

    def _modes(self, variance: float) -> tuple[Array, Array]:
        """Each group's likeliest effect, by Newton's method, and one over the root of the curvature
        there. A step is at most 1, over which a weight changes too little to overshoot."""
        modes = np.zeros(len(self._rows.starts))
        for _ in range(_MOST_STEPS):
            _, scores, weights = (self._rows.totals(each[0]) for each in self._at(modes[None]))
            curvatures = weights + 1 / variance
            steps = ((scores - modes / variance) / curvatures).clip(-1, 1)
            modes += steps
            if np.abs(steps).max() < _SETTLED:
                break
        return modes, 1 / np.sqrt(curvatures)

    def _at(self, effects: Array) -> Derivatives:
        """The rows' derivatives at each of several sets of effects, without any `loss_scale`."""
        found = self._base.derivatives(
            (self._eta + effects.take(self._rows.group, axis=1)).ravel(),
            np.tile(self._rows.outcomes, len(effects)),
        )
        return Derivatives(*(x.reshape(len(effects), -1) / self._base.loss_scale for x in found))
