"""The imputation models, and the chains by which a site draws its missing values from them.

A number has a linear model. A category has a logistic model for each level against its commonest
one, which is Begg and Gray's way to fit a multinomial model. So has a number that is only 0 or 1.

A patient who lacks one value gets one draw. For a patient who lacks several, each value is drawn in
turn given the latest of the others, for some cycles. That is a *chain*. The more closely the values
go together, the more cycles it takes for a chain to forget where it started.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.models.data.arrays import Mask, groups_of, measures_of, values_of
from wardsum.models.data.hashing import Hashes, made_distinct, normals, row_hashes, uniforms
from wardsum.models.data.site import Site
from wardsum.models.fits.family import FAR
from wardsum.models.questions.kinds import Array
from wardsum.models.regression.formula import Cells
from wardsum.models.regression.imputation.predictors import Factors, Predictor, predictor_columns
from wardsum.models.regression.imputation.spread import deviation_ratios

Rows = NDArray[np.intp]

FEWEST_CYCLES, MOST_CYCLES = 10, 640
_CELLS_AT_A_TIME = 2**19
_HASHED_STEP = 2.0**-12


@frozen(repr=False, eq=False)
class Equation:
    """One regression of an incomplete feature. Its first predictor is the intercept."""

    feature: int
    predictors: Sequence[Predictor]
    levels: tuple[Cells, Cells] | None = None
    """If it is logistic: the feature's values that count as 0, and those that count as 1."""

    def rows(self, site: Site) -> Mask:
        """Those that it is fitted to, whose value was observed."""
        values = values_of(site)[self.feature]
        return np.isin(values, sum(self.levels, ())) if self.levels else ~np.isnan(values)

    def targets(self, site: Site, factors: Factors) -> Array:
        """What it predicts, for each of a site's rows. A number is standardised."""
        values = values_of(site)[self.feature]
        if self.levels:
            return np.isin(values, self.levels[1]).astype(float)
        number = factors.formula.numbers[self.feature]
        return np.asarray((number.column(values) - number.mean) / number.deviation)


class Parameters(NamedTuple):
    """Those of one equation at one site."""

    coefficients: Array
    """By the number of cycles still to come, by predictor and then by chain."""
    deviations: Array
    """For each chain, that of the residuals of a linear equation."""
    spread: Array
    """The coefficients of that variance, for its `spread_predictors`."""


class Chains(NamedTuple):
    """Some of a site's incomplete rows, as each chain has completed them."""

    rows: Rows
    factors: Array
    """By factor, by chain and then by row."""
    values: dict[int, Array]
    """For each imputed feature, by chain and then by those of the rows that lack it."""
    halfway: Array
    """The `factors` as they stood after half of the cycles."""


@frozen(repr=False, eq=False)
class Equations:
    """All the imputation models of one analysis."""

    factors: Factors
    all: Sequence[Equation]
    cycles: int = FEWEST_CYCLES

    @cached_property
    def features(self) -> list[int]:
        """Those that are imputed."""
        return list(dict.fromkeys(each.feature for each in self.all))

    def lacking(self, site: Site) -> Mask:
        """For each of the `features`, which of a site's rows lack it."""
        return np.isnan(values_of(site)[self.features])

    def chains(self, site: Site, parameters: Sequence[Parameters]) -> Iterator[Chains]:
        """Impute a site's missing values, a batch of rows at a time and in the rows' order."""
        count = len(parameters[0].deviations)
        lacking, observed = self.lacking(site), self.factors.of_site(site)
        incomplete = np.flatnonzero(lacking.any(axis=0))
        seeds = site.once(self._seeds)
        for batch in in_batches(len(incomplete), len(observed) * count):
            rows = incomplete[batch]
            factors = np.repeat(observed[:, None, rows], count, axis=1)
            values, halfway = self._complete(factors, lacking[:, rows], seeds[batch], parameters)
            yield Chains(rows, factors, values, halfway)

    def _complete(
        self, factors: Array, lacking: Mask, seeds: Hashes, parameters: Sequence[Parameters]
    ) -> tuple[dict[int, Array], Array]:
        """Run the chains of one batch, which changes its `factors`.

        Returns the imputed values, and the factors as they stood halfway.
        """
        count = factors.shape[1]
        values = {
            x: np.empty((count, own.sum())) for x, own in zip(self.features, lacking, strict=True)
        }
        lacks_several = lacking.sum(axis=0) > 1
        for to_come in reversed(range(self.cycles)):
            for feature, lacks_it in zip(self.features, lacking, strict=True):
                is_drawn = lacks_it & lacks_several if to_come else lacks_it
                if not len(rows := np.flatnonzero(is_drawn)):
                    continue
                drawn = self._draw(feature, factors[..., rows], seeds[rows], to_come, parameters)
                values[feature][:, is_drawn[lacks_it]] = drawn
                own = self.factors.of_values(feature, drawn)
                for at, column in zip(self.factors.positions(feature), own, strict=True):
                    factors[at][:, rows] = column
            if to_come == self.cycles // 2:
                halfway = factors.copy()
        return values, halfway

    def _draw(
        self,
        feature: int,
        factors: Array,
        seeds: Hashes,
        to_come: int,
        parameters: Sequence[Parameters],
    ) -> Array:
        """Draw one feature's value, for each chain and each row."""
        count, stream = factors.shape[1], feature * MOST_CYCLES + to_come
        own = [x for x in zip(self.all, parameters, strict=True) if x[0].feature == feature]
        etas = [
            np.einsum(
                "pc,pcr->cr", each.coefficients[to_come], predictor_columns(factors, x.predictors)
            )
            for x, each in own
        ]
        first, its_parameters = own[0]
        if first.levels is None:
            places = self.factors.spread_predictors(first.predictors)
            columns = predictor_columns(factors, [first.predictors[at] for at in places])
            ratios = deviation_ratios(its_parameters.spread, columns)
            deviations = its_parameters.deviations[:, None] * ratios
            drawn = etas[0] + deviations * normals(seeds, count, stream)
            # Models with products of imputed values could otherwise drive each other without end.
            number = self.factors.formula.numbers[feature]
            in_units = number.mean + number.deviation * drawn.clip(-FAR, FAR)
            return np.asarray(in_units * number.number.scale)
        # The first level has log-odds of 0. Subtracting the largest keeps the odds in range.
        log_odds = np.array([np.zeros_like(etas[0]), *etas])
        running = np.exp(log_odds - log_odds.max(axis=0)).cumsum(axis=0)
        chosen = (running[:-1] < uniforms(seeds, count, stream) * running[-1]).sum(axis=0)
        levels = [first.levels[0], *(x.levels[1] for x, _ in own if x.levels)]
        return np.asarray(np.array([each[0] for each in levels], dtype=float)[chosen])

    def _seeds(self, site: Site) -> Hashes:
        """The seed of each incomplete row's random numbers.

        It follows from that row alone. If it followed from the whole site, changing one patient
        would change every draw, and the result would be a checksum of the site's table.
        """
        lacking = self.lacking(site)
        rows = np.flatnonzero(lacking.any(axis=0))
        terms = self.factors.of_site(site)[: len(self.factors.formula.terms)]
        known = np.vstack(
            [x[..., rows] for x in (terms, lacking, groups_of(site), measures_of(site))]
        )
        # Rounded, since a logarithm's last bit can differ between machines. Adding 0 turns -0 to 0.
        hashed = np.rint(known.astype(float) / _HASHED_STEP) + 0.0
        return made_distinct(row_hashes(hashed, len(rows), site.imputation_seed))


def in_batches(rows: int, cells_in_a_row: int) -> Iterator[slice]:
    """Stretches of rows whose cells fit the processor's cache."""
    size = max(1, _CELLS_AT_A_TIME // cells_in_a_row)
    return (slice(first, first + size) for first in range(0, rows, size))
