"""A regression without some of its patients, for validation.

No fit without a fold is ever made, since it would differ from the final one by a few patients:
`leave_one_out` scores each patient as held out. Only a whole site may be left out of a refit.

The difference between two fits is a sum over the patients who were left out. For a term that
concerns very few of them, it would be their outcomes. Such a term keeps its final value. Which
terms those are is decided on shares, and is not opened.
"""

from collections.abc import Callable, Sequence

import numpy as np
from attrs import frozen

from wardsum.circuits.secret import Secret
from wardsum.models.data.parts import Parts
from wardsum.models.data.patients import headcount
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import rows_by_class
from wardsum.models.disclosure.threshold import Count, Requirement, failing
from wardsum.models.fits.family import ScoringModel
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, shared
from wardsum.models.questions.rounding import Rounding
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.fitting import Estimate
from wardsum.models.regression.glm import Glm
from wardsum.models.regression.leave_one_out import Shifts, held_out_shifts
from wardsum.models.regression.likelihood import Patients, PatientsOf
from wardsum.models.regression.objective import Objective
from wardsum.models.regression.random_intercepts import RandomIntercepts
from wardsum.models.regression.sandwich import StandardErrors

WITHOUT_A_SITE = "leaving each site out"
"""The purpose of the only figures that may depend on which site is which."""

_MOST_OWN_STEPS = 25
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
    fixed: DesignMatrix
    """The same without any random intercept."""
    estimate: Estimate
    errors: StandardErrors
    model_of: Callable[[Array], ScoringModel]
    recipe: Recipe

    def held_out_shifts(self) -> Program[Shifts]:
        """Return how far each patient's η moves when they are left out of the fit."""
        return held_out_shifts(self.design, self.estimate)

    def own_effect(self, site: Site) -> tuple[float, float]:
        """A site's shrunken effect and its standard error, if each site has a random intercept."""
        likelihood = self.design.likelihood
        assert isinstance(likelihood, RandomIntercepts)
        return likelihood.own_effect(self.design.patients(site), self.estimate.coefficients)

    def without_sites(
        self, names: Sequence[str], privacy: Privacy
    ) -> Program[dict[str, ScoringModel]]:
        """Fit the model without each of these sites, on shares and all at once.

        Each site must have enough patients of each class. It is not in the answer if its refit
        would give other patients away, or if the others give no estimate.
        """
        if self.design.likelihood.extras:  # the others' random intercepts would show in a refit
            return {}
        names = yield from _safe_to_leave_out(names, len(self.recipe.classes), privacy)
        models = yield from side_by_side(
            [self._without_site(name, privacy) for name in names], WITHOUT_A_SITE
        )
        return {name: model for name, model in zip(names, models, strict=True) if model}

    def alone(self, site: Site, parts: Parts) -> Sequence[ScoringModel]:
        patients = self.fixed.everyone(site)
        part_of_each = np.array(parts.of_each_row)
        rests = (patients.where(part_of_each != part) for part in range(parts.count))
        return [self.model_of(self._fit_in_the_clear(rest)) for rest in rests]

    def without_site(self, site: Site) -> None:
        return None

    def _without_site(self, name: str, privacy: Privacy) -> Program[ScoringModel | None]:
        def others(site: Site) -> Patients:
            return self.design.everyone(site)[: 0 if site.name == name else None]

        def outside_it(site: Site) -> list[int]:
            return [headcount(site, self.design.patients(site).rows) * (site.name != name)]

        rest = shared(outside_it, 1)
        (are_enough,) = yield from reveal(WITHOUT_A_SITE, rest[0] > len(self.design.terms))
        if not are_enough:
            return None
        free = None
        if not privacy.is_exact:
            inside = self._headcounts(lambda site: site.name == name)
            outside = self._headcounts(lambda site: site.name != name)
            free = self._free(_are_small(inside, privacy) + _are_small(outside, privacy))
        rounding = privacy.rounding.coarser(_COARSER_WITHOUT_A_SITE)
        refit = yield from self._refit(others, free, rounding)
        if not refit.has_converged:
            return None
        coefficients = yield from self.design.with_intercept(refit.coefficients, rounding, others)
        return None if coefficients is None else self.model_of(coefficients)

    def _refit(
        self, sample: PatientsOf, free: Secret | None, rounding: Rounding
    ) -> Program[Estimate]:
        likelihood = self.design.likelihood
        penalty = self.estimate.objective.penalty
        slight = _SLIGHT_RIDGE * np.diag([bool(term.factors) for term in self.design.terms])
        objective = Objective(
            likelihood,
            lambda site: likelihood.prepared(sample(site)),
            Secret.of(slight) if penalty is None else penalty + slight,
            free,
            held_sizes=1 / np.square(self.estimate.scales),
        )
        return self.estimate.refit(objective, rounding)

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
        likelihood = self.fixed.likelihood
        assert isinstance(likelihood, Glm)
        columns = patients.columns
        penalties = _OWN_RIDGE * columns.var(axis=1) + _SLIGHT_RIDGE
        coefficients = np.zeros(len(columns))
        for _ in range(_MOST_OWN_STEPS):
            own = likelihood.derivatives(coefficients @ columns, patients.outcomes)
            matrix = (columns * own.weight) @ columns.T + np.diag(penalties)
            step = np.linalg.solve(matrix, columns @ own.score - penalties * coefficients)
            length = np.abs(step).max()
            coefficients += step / max(1, length / _LONGEST_OWN_STEP)
            if length < _OWN_TOLERANCE:
                break
        return coefficients


def _are_small(counts: Secret, privacy: Privacy) -> Secret:
    return (counts > 0.5) - (counts > privacy.min_cell - 0.5)


def _safe_to_leave_out(
    names: Sequence[str], classes: int, privacy: Privacy
) -> Program[Sequence[str]]:
    """As many of these sites as can each have a refit, from the first.

    Each refit tells the sum over its site's patients, and all the sums add up to zero at the final
    fit. So the refits also tell the sum over the sites that have none. In each class, those sites
    together must have nobody or enough patients, even once one of them has taken away its own.
    """
    for count in range(len(names), 0, -1):

        def the_rest(site: Site, refitted: Sequence[str] = names[:count]) -> Sequence[int]:
            return [0] * classes if site.name in refitted else rows_by_class(site)

        each_class = Requirement(tuple(map(Count.at, range(classes))))
        if not any((yield from failing([each_class], the_rest, privacy))):
            return names[:count]
    return []
