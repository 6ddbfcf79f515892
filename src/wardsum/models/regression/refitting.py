"""A regression without some of its patients, for validation.

No fit without a fold is ever made, since it would differ from the final one by a few patients:
`leave_one_out` scores each patient as held out. Only a whole site may be left out of a refit.

The difference between two fits is a sum over the patients who were left out. For a term that
concerns very few of them, it would be their outcomes. Such a term keeps its final value. Which
terms those are is decided on shares, and is not opened.
"""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import evolve, frozen

from wardsum.circuits.secret import Secret
from wardsum.models.data.parts import Parts
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.threshold import Count, Requirement, Threshold, failing
from wardsum.models.fits.family import ScoringModel
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, shared, side_by_side
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.glm import Glm
from wardsum.models.regression.leave_one_out import Shifts, held_out_shifts
from wardsum.models.regression.likelihood import Patients, Sample
from wardsum.models.regression.newton import Precision, Progress, maximise
from wardsum.models.regression.objective import Objective

WITHOUT_A_SITE = "leaving each site out"
"""The purpose of the only figures that may depend on which site is which."""

_MOST_STEPS = 25
_SLIGHT_RIDGE = 1e-4
"""Takes a coefficient to zero if all its patients are left out."""
_COARSER_WITHOUT_A_SITE = 16
"""Everyone knows whose patients these refits lack. So they go in steps of a quarter of an error."""
_OWN_RIDGE = 1.0
"""One site alone often has too few patients for a finite fit."""
_OWN_TOLERANCE = 1e-3
_LONGEST_OWN_STEP = 2.0


@frozen(repr=False, eq=False)
class RegressionRefits:
    """The `Refits` of a regression."""

    design: DesignMatrix
    objective: Objective
    final: Progress
    precision: Precision
    model_of: Callable[[Array], ScoringModel]
    recipe: Recipe

    def held_out_shifts(self) -> Program[Shifts]:
        """Return how far each patient's η moves when they are left out of the fit."""
        return held_out_shifts(self.design, self.objective, self.final, self.recipe.min_cell)

    def without_sites(
        self, names: Sequence[str], threshold: Threshold
    ) -> Program[dict[str, ScoringModel]]:
        """Fit the model without each of these sites, on shares and all at once.

        Each site must have enough patients of each class. It is not in the answer if its refit
        would give other patients away, or if the others give no estimate.
        """
        names = yield from _safe_to_leave_out(names, len(self.recipe.classes), threshold)
        models = yield from side_by_side(
            [self._without_site(name) for name in names], WITHOUT_A_SITE
        )
        return {name: model for name, model in zip(names, models, strict=True) if model}

    def alone(self, site: Site, parts: Parts) -> Sequence[ScoringModel]:
        patients = self.design.everyone(site)
        part_of_each = np.array(parts.of_each_row)
        rests = (patients.where(part_of_each != part) for part in range(parts.count))
        return [self.model_of(self._fit_in_the_clear(rest)) for rest in rests]

    def without_site(self, site: Site) -> None:
        return None

    def _without_site(self, name: str) -> Program[ScoringModel | None]:
        def others(site: Site) -> Patients:
            return self.design.everyone(site)[: 0 if site.name == name else None]

        min_cell = self.recipe.min_cell
        rest = shared(lambda site: [len(self.design.patients(site)) * (site.name != name)], 1)
        (are_enough,) = yield from reveal(WITHOUT_A_SITE, rest[0] > len(self.design.terms))
        if not are_enough:
            return None
        free = None
        precision = self.precision
        design = self.design
        if min_cell > 1:
            inside = self._headcounts(lambda site: site.name == name)
            outside = self._headcounts(lambda site: site.name != name)
            free = self._free(_are_small(inside, min_cell) + _are_small(outside, min_cell))
            precision = precision.times(_COARSER_WITHOUT_A_SITE)
            # The grid of a stratified fit's pooled intercept follows this.
            spread = (design.likelihood.spread or 1) * _COARSER_WITHOUT_A_SITE
            design = evolve(design, likelihood=evolve(design.likelihood, spread=spread))
        fit = yield from self._refit(others, free, precision)
        if fit.status != "converged":
            return None
        return self.model_of((yield from design.with_intercept(fit.coefficients, min_cell, others)))

    def _refit(
        self, sample: Sample, free: Secret | None, precision: Precision
    ) -> Program[Progress]:
        likelihood = self.design.likelihood
        slight = _SLIGHT_RIDGE * np.diag([bool(term.factors) for term in self.design.terms])
        objective = Objective(
            likelihood,
            lambda site: likelihood.fitted(sample(site)),
            self.objective.penalty + slight,
            free,
            held_sizes=1 / np.square(self.final.sizes.scales),
        )
        start = evolve(self.final, status="moving")
        precision = evolve(precision, is_reported=False)
        return (yield from maximise(objective, start, precision, _MOST_STEPS))

    def _headcounts(self, includes: Callable[[Site], bool]) -> Secret:
        """The patients, at some of the sites, in each group that some term compares."""
        groups = self._groups()
        return shared(lambda site: [x(site) * includes(site) for x in groups], len(groups))

    def _free(self, are_small: Secret) -> Secret | None:
        """1 for each term that has no small group, and 0 for the others."""
        if not (groups := self._groups()):
            return None
        has_group = np.array([[x in term.headcounts for x in groups] for term in self.design.terms])
        return (are_small @ has_group.T.astype(int) < 0.5).kept()

    def _groups(self) -> list[Callable[[Site], int]]:
        return list(dict.fromkeys(x for term in self.design.terms for x in term.headcounts))

    def _fit_in_the_clear(self, patients: Patients) -> Array:
        """A site's own fit, which never leaves it."""
        likelihood = self.design.likelihood
        assert isinstance(likelihood, Glm)
        columns = patients.columns
        penalties = _OWN_RIDGE * columns.var(axis=1) + _SLIGHT_RIDGE
        coefficients = np.zeros(len(columns))
        for _ in range(_MOST_STEPS):
            own = likelihood.derivatives(coefficients @ columns, patients.outcomes)
            matrix = (columns * own.weight) @ columns.T + np.diag(penalties)
            step = np.linalg.solve(matrix, columns @ own.score - penalties * coefficients)
            length = np.abs(step).max()
            coefficients += step / max(1, length / _LONGEST_OWN_STEP)
            if length < _OWN_TOLERANCE:
                break
        return coefficients


def _are_small(counts: Secret, enough: int) -> Secret:
    return (counts > 0.5) - (counts > enough - 0.5)


def _safe_to_leave_out(
    names: Sequence[str], classes: int, threshold: Threshold
) -> Program[Sequence[str]]:
    """As many of these sites as can each have a refit, from the first.

    Each refit tells the sum over its site's patients, and all the sums add up to zero at the final
    fit. So the refits also tell the sum over the sites that have none. In each class, those sites
    together must have nobody or enough patients, even once one of them has taken away its own.
    """
    for count in range(len(names), 0, -1):

        def the_rest(site: Site, refitted: Sequence[str] = names[:count]) -> Sequence[int]:
            return [0] * classes if site.name in refitted else site.class_counts

        each_class = Requirement(tuple(map(Count.at, range(classes))))
        if not any((yield from failing([each_class], the_rest, threshold))):
            return names[:count]
    return []
