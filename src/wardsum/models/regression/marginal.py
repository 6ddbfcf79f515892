"""A category's marginal effect, by standardisation.

The model predicts every patient's outcome as if they had one level, and then as if they had the
reference. The two means are compared by their difference and their ratio. Those are adjusted for
the other features, but unlike an adjusted odds ratio they describe the patients as a whole.

The errors are by the delta method: with G for a mean's derivatives by the coefficients, its
variance is G'·V·G, where V is a robust covariance. The patients' features are taken as fixed.
"""

from collections.abc import Sequence
from itertools import islice, starmap
from math import exp, log, sqrt

import numpy as np
from attrs import evolve, frozen

from wardsum.circuits.algebra import divide
from wardsum.circuits.secret import Secret, concatenate
from wardsum.models.data.arrays import values_of
from wardsum.models.data.clusters import cluster_codes
from wardsum.models.data.patients import sums_by
from wardsum.models.data.site import Site
from wardsum.models.fits.causal import Contrast, MarginalEffect, NumberNeeded
from wardsum.models.fits.distributions import reach_95, two_sided_p
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import (
    Powers,
    as_decimal,
    reveal,
    reveal_significant,
    round_step,
    shared_reals,
)
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.formula import Formula
from wardsum.models.regression.glm import Glm
from wardsum.models.regression.inference import SHARE_STEP, Covariance
from wardsum.models.regression.newton import power_of_two_under
from wardsum.models.regression.rubin import MissingInformation
from wardsum.models.regression.sandwich import StandardErrors
from wardsum.models.regression.sums import linear_predictor
from wardsum.models.regression.terms import Levels, Term

_PURPOSE = "finding the marginal effect"
_LEAST_ERROR = 2.0**-22
_LARGEST_LOG_ERROR = 32
_RATIOS = Powers(range(-20, 21))


@frozen(repr=False, eq=False)
class Standardisation:
    """The marginal effects of one category, in one fit. Its `errors` are robust ones."""

    formula: Formula
    design: DesignMatrix
    covariance: Covariance
    errors: StandardErrors
    feature: int
    rows: int
    rounding: Rounding

    def find(self) -> Program[dict[str, MarginalEffect]]:
        """Return each level's effect, by the name of its term."""
        terms = [x for x in self.design.terms if len(x.factors) == 1 and self._is_involved(x)]
        levels = [x.factors[0] for x in terms if isinstance(x.factors[0], Levels)]
        found = {level.name: evolve(self._described(level), withheld=True) for level in levels}
        if shown := [level for level in levels if self._is_shown(level)]:
            effects = yield from self._open([self.formula.references[self.feature], *shown])
            found |= {level.name: each for level, each in zip(shown, effects, strict=True)}
        return found

    def _described(self, level: Levels) -> MarginalEffect:
        """A level's effect, before it has any figures."""
        name = self.formula.dictionary.features[self.feature].name
        own, reference = (x.removeprefix(f"{name}=") for x in (level.name, level.reference))
        return MarginalEffect(feature=name, level=own, reference=reference)

    @property
    def _is_of_a_class(self) -> bool:
        return bool(self.formula.dictionary.outcome.classes)

    def _is_involved(self, term: Term) -> bool:
        return any(each.feature == self.feature for each in term.factors)

    def _is_shown(self, level: Levels) -> bool:
        """It is withheld with any term that differs between it and the reference."""
        values = np.array([level.members[0], self.formula.references[self.feature].members[0]])
        withheld = (x for term in self.design.terms if term.withheld for x in term.factors)
        return not any(np.ptp(x.column(values)) for x in withheld if x.feature == self.feature)

    @property
    def _likelihood(self) -> Glm:
        assert isinstance(self.design.likelihood, Glm)
        return self.design.likelihood

    def _open(self, levels: Sequence[Levels]) -> Program[list[MarginalEffect]]:
        """Open the effect of each level after the first, which is the reference."""
        likelihood, rounding, count = self._likelihood, self.rounding, len(levels) - 1
        means, contrasts, variances, between = self._hidden(levels)
        errors = np.sqrt(
            (yield from reveal_significant(_PURPOSE, variances, rounding.variance_bits))
        )
        errors = np.maximum(errors, _LEAST_ERROR)
        # A ratio's error is that of its logarithm, and so must be multiplied by its rough size.
        (rough,) = yield from reveal(_PURPOSE, _RATIOS.below(contrasts[count:]))
        sizes = np.append(np.ones(count), _RATIOS.next_above(rough) / 2)
        steps = np.array(list(map(power_of_two_under, errors * sizes * rounding.estimate_step)))

        # With the total, close means would tell how many events a withheld level has.
        shown = means[: 0 if self.design.basis.withheld.any() else None]
        unit = likelihood.unit / likelihood.loss_scale
        mean_step = round_step(unit * errors[:count].min() * (1e-9 if rounding.is_exact else 0.1))
        estimates, shares, in_steps = yield from reveal(
            _PURPOSE,
            Figure(contrasts, steps),
            Figure(between / np.square(errors), SHARE_STEP),
            Figure((shown * unit + likelihood.centre) / mean_step, 1),
        )
        degrees = [self._degrees_of_freedom(each) for each in shares]
        opened_means = dict(enumerate(map(as_decimal, in_steps * mean_step)))
        effects = []
        for at, level in enumerate(levels[1:]):
            difference = _difference(unit * estimates[at], unit * errors[at], degrees[at])
            ratios = zip(estimates[count:], errors[count:], degrees[count:], strict=True)
            effects.append(
                evolve(
                    self._described(level),
                    mean=opened_means.get(1 + at),
                    reference_mean=opened_means.get(0),
                    difference=difference,
                    ratio=next(starmap(_ratio, islice(ratios, at, None)), None),
                    number_needed=_number_needed(difference) if self._is_of_a_class else None,
                )
            )
        return effects

    def _degrees_of_freedom(self, share: float) -> int | None:
        degrees, copies = self.errors.degrees_of_freedom, self.errors.imputations
        return (
            MissingInformation.of(share, copies, degrees).degrees_of_freedom if copies else degrees
        )

    def _hidden(self, levels: Sequence[Levels]) -> tuple[Secret, Secret, Secret, Secret]:
        """Each level's mean prediction, in the likelihood's own units. Then the differences and any
        ratios, the variances of those or of their logarithms, and the part that imputing adds."""
        likelihood, width = self._likelihood, 2 + len(self.design.terms)
        sums = shared_reals(lambda x: self._sums(x, levels)[:, :width].ravel(), len(levels) * width)
        sums = sums.reshape(len(levels), width)
        over_weight = divide(1, sums[0, 0]).kept()
        means = (sums[:, 1] * over_weight).kept()

        # Each contrast has a row of derivatives by the means. Those of a logarithm are 1/mean.
        against = np.eye(len(levels), dtype=int)[1:] - np.eye(len(levels), dtype=int)[0]
        contrasts, by_means = against @ means, Secret.of(against)
        if self._is_of_a_class or likelihood.ratio:
            over_means = divide(1, means + likelihood.centre / likelihood.unit)
            contrasts = concatenate([contrasts, 1 + contrasts * over_means[0]])
            by_means = concatenate([by_means, against * over_means])
        by_sums = by_means * over_weight
        gradients = by_sums @ sums[:, 2:]
        variances, between = self.covariance.of_hidden_contrasts(gradients)
        if likelihood.is_stratified:
            variances = variances + self._from_own_intercepts(levels, by_sums, gradients)
        return means, contrasts.kept(), variances, between.kept()

    def _sums(self, site: Site, levels: Sequence[Levels]) -> Array:
        """For each level, one site's part of these means: of the weights, of the predictions, and
        of their derivatives by each coefficient and then by any intercept of the site's own."""
        design, likelihood = self.design, self._likelihood
        coefficients = self.covariance.optimum.coefficients
        everyone, fitted = design.everyone(site), design.patients(site)
        weights = (np.ones(site.rows) if everyone.weights is None else everyone.weights) / self.rows
        sums = np.zeros((len(levels), 3 + len(coefficients)))
        sums[:, 0] = weights.sum()
        if not len(fitted):
            # The site's own intercept predicts its outcomes exactly, whatever its patients' levels.
            sums[:, 1] = everyone.outcomes @ weights
            return sums
        eta = likelihood.eta(fitted, coefficients)
        centres = likelihood.centres(fitted, likelihood.residuals(fitted, coefficients))
        values = values_of(site).copy()
        for own, level in zip(sums, levels, strict=True):
            values[self.feature] = level.members[0]
            changes = (design.basis.columns_of(values) - everyone.columns)[design.free]
            # With an outcome of 0, a score is minus the prediction. Under a canonical link, as each
            # model here has, a patient's weight is the prediction's derivative by η.
            at_level = eta + linear_predictor(changes, coefficients)
            _, scores, slopes = likelihood.derivatives(at_level, np.zeros(site.rows)).times(weights)
            own[1], own[-1] = -scores.sum(), slopes.sum()
            own[2:-1] = (fitted.columns + changes - centres[:, None]) @ slopes
        return sums

    def _from_own_intercepts(
        self, levels: Sequence[Levels], by_sums: Secret, gradients: Secret
    ) -> Secret:
        """What the sites' own intercepts add to each contrast's variance, as V does not cover them.

        A patient moves their site's intercept by their score over the site's weight, and so moves
        the means by some o. With u for their gradient, that adds Σ o·o' + 2·G'·H⁻¹·Σ u·o'.
        """
        optimum, likelihood, count = self.covariance.optimum, self._likelihood, len(levels)
        size, coefficients = len(optimum.scales), optimum.coefficients

        def tally(site: Site) -> Array:
            fitted = self.design.patients(site)
            own = likelihood.residuals(fitted, coefficients)
            moves = np.outer(self._sums(site, levels)[:, -1], own.score / (own.weight.sum() or 1))
            # Times √n, so that the products keep their digits however many patients there are.
            parts = likelihood.gradients(fitted, coefficients, np.diag(optimum.scales))
            parts = np.vstack([moves * sqrt(self.rows), parts])
            if self.errors.clusters:
                parts = sums_by(cluster_codes(site, self.errors.clusters)[fitted.rows], parts)
            return np.ravel(parts @ parts[:count].T)

        sums = shared_reals(tally, (count + size) * count).reshape(count + size, count)
        through_the_fit = (gradients * optimum.scales) @ optimum.inverse @ sums[count:]
        both = by_sums @ sums[:count] / self.rows + through_the_fit * (2 / sqrt(self.rows))
        return (both * by_sums).sum(axis=1)


def _difference(estimate: float, error: float, degrees: int | None) -> Contrast:
    estimate, error = float(estimate), float(error)
    reach = reach_95(degrees) * error
    interval = (estimate - reach, estimate + reach)
    return Contrast(
        estimate=estimate, se=error, interval=interval, p=two_sided_p(estimate / error, degrees)
    )


def _ratio(ratio: float, error: float, degrees: int | None) -> Contrast | None:
    """The interval is made on the scale of logarithms, whose `error` this is. A linear model of a
    class can predict a mean risk that is not above 0, which has no ratio."""
    if not (0 < ratio < 2.0 ** _RATIOS.exponents[-1] and error < _LARGEST_LOG_ERROR):
        return None
    logs = _difference(log(ratio), error, degrees)
    interval = (exp(logs.interval[0]), exp(logs.interval[1]))
    return evolve(logs, estimate=float(ratio), se=float(ratio * error), interval=interval)


def _number_needed(difference: Contrast) -> NumberNeeded | None:
    if not difference.estimate:
        return None
    near, far = sorted(map(abs, difference.interval))
    is_bounded = difference.interval[0] * difference.interval[1] > 0
    return NumberNeeded(
        estimate=1 / abs(difference.estimate),
        prevents=difference.estimate < 0,
        interval=(1 / far, 1 / near) if is_bounded else None,
    )
