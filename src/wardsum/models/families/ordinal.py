"""Ordinal regression, with proportional odds."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from typing import Literal

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.dictionary import Dictionary
from wardsum.models.data.options import RegressionOptions
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Columns
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.refits import RegressionRefits
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.fits.family import Fit, Output
from wardsum.models.fits.risk import as_written, expits
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.regression.family import RegressionFamily
from wardsum.models.regression.model import RegressionModel
from wardsum.models.regression.odds_trends import trends_across_the_cuts
from wardsum.models.regression.proportional_odds import ProportionalOdds
from wardsum.models.regression.response import Response
from wardsum.models.regression.terms import INTERCEPT
from wardsum.text import listed_labels

_LARGEST_CUT = 2**64


@frozen(kw_only=True)
class Ordinal(RegressionModel):
    """A model whose linear predictor, less a cut, is the log-odds of a class above that cut."""

    model: Literal["ordinal"] = "ordinal"
    classes: tuple[str, ...] = ()
    """From the lowest. Classes that were joined are one, such as "3 or 4"."""
    cuts: tuple[Fraction, ...] = ()
    """Between each class and the next. They rise from 0."""

    def mean(self, eta: Array) -> Array:
        """The chance of any class but the lowest."""
        return expits(eta)

    def outputs(self, *, explain: bool) -> list[str]:
        reasons = super().outputs(explain=explain)[1:]
        return ["predicted", *(f"p_{name}" for name in self.classes), *reasons]

    def predict(self, size: int, columns: Columns, *, explain: bool) -> list[Output]:
        eta = self.linear_predictor(size, columns)
        above = [np.ones(size), *(expits(eta - float(cut)) for cut in self.cuts), np.zeros(size)]
        chances = np.array([lower - upper for lower, upper in pairwise(above)])
        likeliest = [self.classes[at] for at in chances.argmax(axis=0).tolist()]
        reasons = super().predict(size, columns, explain=True)[1:] if explain else []
        return [likeliest, *chances.tolist(), *reasons]

    def flaws(self) -> Iterator[str]:
        yield from (each for each in super().flaws() if each != "positive")
        cuts = self.cuts
        if not cuts or list(cuts) != sorted(cuts) or max(map(abs, cuts)) > _LARGEST_CUT:
            yield "cuts"
        if not len(set(self.classes)) == len(self.classes) == len(cuts) + 1:
            yield "classes"


@frozen(kw_only=True)
class OrdinalOptions(RegressionOptions):
    """`[ordinal]`."""

    site: Literal["ignored", "adjusted", "clustered"] = "ignored"


class OrdinalFamily(RegressionFamily):
    """One odds ratio for a later class against an earlier one, wherever they are divided."""

    name = "ordinal"
    title = "Ordinal regression"
    description = (
        "Each term multiplies a patient's odds of being in a later class by its odds ratio, with "
        "the other terms held fixed. That ratio is the same wherever the classes are divided."
    )
    model_type = Ordinal
    options = OrdinalOptions
    two_classes = False
    can_be_validated = False

    def effect_title(self, *, of_a_class: bool) -> str:
        return "Odds ratio"

    def recipe(self, dictionary: Dictionary, min_cell: int = 1, *, noisy: bool = False) -> Recipe:
        return evolve(super().recipe(dictionary, min_cell, noisy=noisy), has_ordered_classes=True)

    def problems(self, recipe: Recipe) -> Iterator[str]:
        yield from super().problems(recipe)
        if recipe.random:
            yield "ordinal.random: ordinal regression has no random intercept; use ordinal.cluster"
        if recipe.marginal:
            yield "ordinal.marginal: ordered classes have no one risk; use logistic with a positive"

    def method(self, recipe: Recipe) -> str:
        order = listed_labels(recipe.classes, len(recipe.classes))
        return f"It had proportional odds, for the classes {order}. {super().method(recipe)}"

    def likelihood(self, recipe: Recipe, response: Response) -> ProportionalOdds:
        return ProportionalOdds.of(response.class_sizes, is_stratified=recipe.adjusts_for_site)

    def train(self, table: PooledTable, privacy: Privacy) -> Program[Fit]:
        fit = yield from super().train(table, privacy)
        refits, model, findings = fit.refits, fit.model, fit.findings
        assert isinstance(refits, RegressionRefits)
        assert isinstance(refits.design.likelihood, ProportionalOdds)
        assert isinstance(model, Ordinal)
        cuts = refits.design.likelihood.cuts(refits.estimate.extras)
        model = evolve(model, classes=refits.recipe.classes, cuts=tuple(map(as_written, cuts)))
        tests = {}
        # Where the log-likelihood would give a small count away, so would these.
        if cuts[1:].size and findings.log_likelihood is not None:
            tests = yield from trends_across_the_cuts(
                refits.design, refits.estimate, refits.errors, model.dictionary
            )
        # The intercept is only one of the cuts, and tells a reader nothing alone.
        lines = {name: each for name, each in findings.coefficients.items() if name != INTERCEPT}
        findings = evolve(findings, coefficients=lines, proportional_odds=tests)
        return evolve(fit, model=model, findings=findings)
