"""Scaling a fit's weights, and finding what they do: their cost, the balance and the overlap.

No estimate or robust error depends on the weights' common size. But the sums have a fixed range,
and the grid of Newton's method takes a Hessian for the information of so many patients. So the
weights are first divided by a power of two near their mean.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from math import ldexp, sqrt

import numpy as np

from wardsum.circuits.algebra import divide, inverse_root
from wardsum.circuits.fixed_point import FRACTION_BITS
from wardsum.circuits.secret import stack
from wardsum.models.data.arrays import Mask, values_of
from wardsum.models.data.site import Site
from wardsum.models.fits.causal import Balance, ScoreBand
from wardsum.models.questions.kinds import Array, Figure, Program
from wardsum.models.questions.revealing import (
    Powers,
    as_decimal,
    reveal,
    reveal_significant,
    round_step,
    shared,
    shared_reals,
)
from wardsum.models.questions.rounding import Rounding
from wardsum.models.regression.formula import Formula
from wardsum.models.regression.likelihood import ByRow
from wardsum.models.regression.propensity import PropensityModel
from wardsum.models.regression.terms import Factor, Levels, Numeric

_PURPOSE = "checking the weights"
_MEAN_WEIGHTS = Powers(range(-40, 64))
_SIZE_BITS = 7
_BAND_EDGES = [x / 100 for x in (0, 1, 2, 5, *range(10, 100, 10), 95, 98, 99, 100)]
"""They lie closer near 0 and 1, where the weights are largest."""
_BALANCE_STEP = 0.01
_EXACT_BALANCE_STEP = 1e-9
_LEAST_VARIANCE = 2.0**-26
_LARGEST_VARIANCE = 2.0**14
"""These two bound a standardised term's variance within a group."""


def scaled(weights: ByRow, rows: int) -> Program[ByRow]:
    """Return the same weights, divided so that their mean is from about a half to 1."""

    def tally(site: Site) -> list[int]:
        return [round(ldexp(weights(site).sum() / rows, FRACTION_BITS))]

    (below,) = yield from reveal(_PURPOSE, _MEAN_WEIGHTS.below(shared(tally, 1, FRACTION_BITS)[0]))
    size = float(_MEAN_WEIGHTS.next_above(below))
    return partial(Site.once, work=lambda site: weights(site) / size)


def effective_sizes(
    weights: ByRow, model: PropensityModel | None, rows: int, rounding: Rounding
) -> Program[list[int]]:
    """Open Kish's (Σw)²/Σw²: of the untreated and of the treated or, with no `model`, of all."""

    def tally(site: Site) -> list[float]:
        groups = [weights(site)[x] for x in _groups(model, site)] if model else [weights(site)]
        return [float(x) for own in groups for x in (own.sum(), own @ own)]

    sums = shared_reals(tally, 4 if model else 2).reshape(-1, 2)
    # The division comes first, since the square of a sum of millions would leave the range.
    sizes = sums[:, 0] * divide(sums[:, 0] / rows, sums[:, 1] / rows)
    opened = yield from reveal_significant(_PURPOSE, sizes, rounding.bits(_SIZE_BITS))
    return [min(round(size), rows) for size in opened]  # rounding up must not add patients


def overlap(model: PropensityModel, names: Sequence[str], step: int) -> Program[list[ScoreBand]]:
    """Open how many of each group lie in each band of scores, to the nearest `step`."""

    def tally(site: Site) -> Array:
        scores = model.scores(site)
        return np.concatenate(
            [np.histogram(scores[x], _BAND_EDGES)[0] for x in _groups(model, site)]
        )

    counts = shared(tally, 2 * (len(_BAND_EDGES) - 1)).reshape(2, -1)
    (found,) = yield from reveal(_PURPOSE, Figure(counts, step))
    return [
        ScoreBand(low=low, high=high, patients=dict(zip(names, map(int, own), strict=True)))
        for (low, high), own in zip(pairwise(_BAND_EDGES), found.T, strict=True)
    ]


def balance(
    model: PropensityModel, formula: Formula, weights: ByRow, rows: int, rounding: Rounding
) -> Program[dict[str, Balance]]:
    """Open each feature's standardised difference, before and after weighting.

    Both are in one unit: the root of the mean of the two groups' unweighted variances. So the two
    differ only because the means do. A feature that has a withheld term gets no figures, since
    they would give that level's patients in each group.
    """
    features = formula.dictionary.features
    withheld = {term.factors[0].feature for term in formula.terms if term.withheld}
    compared = _compared(formula)
    factors = [x for at, own in compared.items() if at not in withheld for x in own]
    step = min(_BALANCE_STEP, round_step(2 / sqrt(rows) / 10))  # a tenth of its standard error
    step = _EXACT_BALANCE_STEP if rounding.is_exact else step
    differences = yield from _differences(model, factors, weights, rows, step)
    found = {}
    for at, own in compared.items():
        found[features[at].name] = Balance(withheld=True)
        if at not in withheld:
            before, after = (max(x, key=abs) for x in zip(*map(differences.get, own), strict=True))
            found[features[at].name] = Balance(before=as_decimal(before), after=as_decimal(after))
    return found


def _compared(formula: Formula) -> dict[int, list[Factor]]:
    """For each feature, the factors whose means are compared: a number itself, or its levels."""
    found: dict[int, list[Factor]] = {}
    for term in (each for each in formula.terms[1:] if not each.is_curvature):
        found.setdefault(term.factors[0].feature, []).append(term.factors[0])
    for at, own in found.items():
        # Beside one other level, the reference has only the opposite sign.
        own += [formula.references[at]] if own[1:] and isinstance(own[0], Levels) else []
    return found


def _differences(
    model: PropensityModel, factors: Sequence[Factor], weights: ByRow, rows: int, step: float
) -> Program[Mapping[Factor, Array]]:
    """Open each factor's two standardised differences."""
    if not factors:
        return {}

    def tally(site: Site) -> Array:
        columns = np.array([_standardised(each, values_of(site)) for each in factors])
        sums = []
        for members in _groups(model, site):
            own, own_weights = columns[:, members], weights(site)[members]
            sizes = np.repeat([[len(own_weights)], [own_weights.sum()]], len(factors), axis=1)
            sums.append([*sizes, own.sum(axis=1), own @ own_weights, np.square(own).sum(axis=1)])
        return np.asarray(np.ravel(sums) / rows)

    # By kind of sum, by group and then by factor.
    sums = shared_reals(tally, 2 * 5 * len(factors)).reshape(2, 5, -1)
    size, weight, total, weighted_total, squares = (sums[:, at] for at in range(5))
    # A number has the sample's variance, and a level has p·(1 - p).
    lost = np.array([isinstance(x, Numeric) and x.base is None for x in factors]) / rows
    over = divide(1, stack([size, weight, size - lost]))
    mean, weighted_mean = total * over[0], weighted_total * over[1]
    variance = ((squares - total * mean) * over[2]).sum(axis=0) / 2
    bounded = variance / _LARGEST_VARIANCE
    over_deviation = inverse_root(bounded, _LEAST_VARIANCE / _LARGEST_VARIANCE) / sqrt(
        _LARGEST_VARIANCE
    )
    gaps = stack([mean[1] - mean[0], weighted_mean[1] - weighted_mean[0]])
    (found,) = yield from reveal(_PURPOSE, Figure(gaps * over_deviation, step))
    return dict(zip(factors, found.T + 0.0, strict=True))


def _standardised(factor: Factor, values: Array) -> Array:
    column = factor.column(values[factor.feature])
    if isinstance(factor, Numeric):
        return np.asarray((column - factor.mean) / factor.deviation)
    return column


def _groups(model: PropensityModel, site: Site) -> tuple[Mask, Mask]:
    """The untreated, and then the treated."""
    return ~model.is_treated(site), model.is_treated(site)
