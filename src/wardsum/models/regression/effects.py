"""What a paper prints of a regression: its terms, joint tests, subgroups and splines.

Each is a *contrast*, a weighted sum of the coefficients. One that involves a withheld column is
withheld too, and its variance is not opened.
"""

from collections.abc import Iterator, Sequence, Set
from itertools import chain, compress, islice, pairwise, product
from math import fsum
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.dictionary import Category
from wardsum.models.fits.coefficients import Coefficient, Effect, Findings, JointTest
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import as_decimal
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.basis import Basis
from wardsum.models.regression.formula import Axis, Cells, Formula, Interaction
from wardsum.models.regression.inference import Covariance
from wardsum.models.regression.likelihood import Likelihood
from wardsum.models.regression.rubin import MissingInformation, denominator_degrees
from wardsum.models.regression.terms import Levels, Missing, Numeric, Term

NONLINEAR = " nonlinear"
"""After a spline's name, it names the test of its curvature."""
OVERALL = " overall"
"""After the name of a feature that is in an interaction, it names the test of all its terms."""

_POINTS_FROM_KNOT_TO_KNOT = 3


class _Setting(NamedTuple):
    """One value of a feature."""

    label: str
    value: float
    """A number, or a level's position."""


class _Line(NamedTuple):
    """A line of a table, before it has its figures."""

    description: Any
    contrast: Array
    """Of the basis's columns."""
    terms: Sequence[Term]
    """Those whose coefficients are in it."""


@frozen(repr=False, eq=False)
class Effects:
    """The tables of one fit."""

    formula: Formula
    basis: Basis
    likelihood: Likelihood
    coefficients: Array
    """Of all the basis's columns. The intercept's is not used if the fit was stratified."""
    covariance: Covariance
    degrees_of_freedom: int | None
    """The degrees of freedom of Student's t, if that takes the normal distribution's place."""
    is_clustered: bool = False
    """Joint tests then have those degrees of freedom too."""
    without_errors: Set[int] = frozenset()
    """The features whose own terms get no standard error."""

    def find(self) -> Program[Findings]:
        first = int(self.likelihood.is_stratified)
        terms = dict(zip(self.basis.terms[first:], self.basis.weights[first:], strict=True))
        subgroups = {x.name: list(self._subgroups(x)) for x in self.formula.interactions}
        splines = dict(self._splines())
        lines = [_Line(describe_term(self.formula, x), row, [x]) for x, row in terms.items()]
        lines += chain(*subgroups.values(), *splines.values())
        hypotheses = dict(self._hypotheses(list(terms)))
        shown = {k: [x for x in own if self._is_shown(terms[x])] for k, own in hypotheses.items()}
        denominator = self.degrees_of_freedom if self.is_clustered else None
        copies = self.covariance.imputations
        joint = {
            name: np.array([terms[each][first:] for each in own])
            for name, own in shown.items()
            # The clusters' covariance has no more dimensions than it has degrees of freedom.
            if 1 < len(own) <= (denominator or len(own)) and self._has_an_error(own)
        }

        programs: list[Program[Any]] = [
            self._filled(lines),
            self.covariance.statistics(list(joint.values())),
            self.covariance.increases_from_imputing(list(joint.values())),
        ]
        filled, found, increases = yield from side_by_side(programs)
        rest = iter(filled)
        table = {term.name: next(rest) for term in terms}
        statistics = dict(zip(joint, found / (1 + increases), strict=True))
        denominators: dict[str, int | None] = dict.fromkeys(hypotheses, denominator)
        for name, increase in zip(joint, increases, strict=True) if copies else ():
            denominators[name] = denominator_degrees(
                increase, len(joint[name]), copies, denominator
            )
        for name, own in shown.items():
            if len(own) == 1 and table[own[0].name].se:
                statistics[name] = (table[own[0].name].estimate / table[own[0].name].se) ** 2
            elif any(table[each.name].se is None for each in own):
                statistics.pop(name, None)
        tests = {
            name: JointTest.of(statistics.get(name), len(shown[name]), len(own), denominators[name])
            for name, own in hypotheses.items()
        }
        # After imputing, each term has degrees of freedom of its own, and so must its test.
        for name, own in shown.items() if copies else ():
            if len(own) == 1:
                tests[name] = evolve(tests[name], p=table[own[0].name].p)
        return Findings(
            coefficients=table,
            tests=tests,
            subgroups={name: tuple(islice(rest, len(own))) for name, own in subgroups.items()},
            splines={name: tuple(islice(rest, len(own))) for name, own in splines.items()},
        )

    def slopes(self) -> Program[dict[str, Coefficient]]:
        """Return only the table of the terms, and without the intercept."""
        terms = self.basis.terms[1:]
        rows = zip(terms, self.basis.weights[1:], strict=True)
        filled = yield from self._filled(
            [_Line(describe_term(self.formula, x), y, [x]) for x, y in rows]
        )
        return {term.name: line for term, line in zip(terms, filled, strict=True)}

    def _filled(self, lines: Sequence[_Line]) -> Program[list[Coefficient]]:
        likelihood = self.likelihood
        first = int(likelihood.is_stratified)
        shown = [at for at, line in enumerate(lines) if self._is_shown(line.contrast)]
        asked = [at for at in shown if self._has_an_error(lines[at].terms)]
        contrasts = np.array([lines[at].contrast[first:] for at in asked])
        found = yield from self.covariance.errors(contrasts)
        errors = {at: likelihood.unit * x for at, x in zip(asked, found, strict=True) if x >= 0}
        is_known = found > 0
        shares = yield from self.covariance.shares_from_imputing(
            contrasts[is_known], found[is_known]
        )
        from_imputing = dict(zip(compress(asked, is_known), shares, strict=True))
        filled = [evolve(line.description, withheld=True) for line in lines]
        for at in shown:
            description, contrast, _ = lines[at]
            estimate = likelihood.unit * fsum(contrast * self.coefficients)
            degrees = self.degrees_of_freedom
            if (copies := self.covariance.imputations) and at in from_imputing:
                fraction, degrees = MissingInformation.of(from_imputing[at], copies, degrees)
                description = evolve(description, fraction_missing=round(float(fraction), 2))
            estimate += likelihood.centre * contrast[0]
            filled[at] = description.with_figures(
                estimate, errors.get(at), likelihood.ratio, degrees
            )
        return filled

    def _is_shown(self, contrast: Array) -> bool:
        return not contrast[self.basis.withheld].any()

    def _has_an_error(self, terms: Sequence[Term]) -> bool:
        alone = (each.factors[0].feature for each in terms if len(each.factors) == 1)
        return self.without_errors.isdisjoint(alone)

    def _hypotheses(self, terms: Sequence[Term]) -> Iterator[tuple[str, list[Term]]]:
        """The terms of each feature, of each spline's curvature, and of each interaction. Beside an
        interaction, a feature's own terms are its effect in only one subgroup. So there is also a
        test of those together with the interaction's."""
        for name in dict.fromkeys(_source(self.formula, term) for term in terms if term.factors):
            own = [term for term in terms if term.factors and _source(self.formula, term) == name]
            yield name, own
            if curved := [term for term in own if term.is_curvature]:
                yield name + NONLINEAR, curved
        crossed = (x.feature for term in terms if term.factors[1:] for x in term.factors)
        for at in dict.fromkeys(crossed):
            own = [term for term in terms if any(x.feature == at for x in term.factors)]
            yield self.formula.dictionary.features[at].name + OVERALL, own

    def _splines(self) -> Iterator[tuple[str, list[_Line]]]:
        """Each spline's effect against its middle knot, at the others' references and means."""
        for at, number in self.formula.numbers.items():
            if number.number.knots:
                changes = self._changes(at, _POINTS_FROM_KNOT_TO_KNOT)
                lines = (self._line(effect, {at: new}, {at: old}) for effect, new, old in changes)
                yield number.number.name, list(filter(None, lines))

    def _subgroups(self, interaction: Interaction) -> Iterator[_Line]:
        """The first feature's effect in each level of the second, or at a few of its values."""
        first, second = interaction.axes
        for (label, value), (effect, new, old) in product(
            self._settings(second), self._changes(first.feature, 1)
        ):
            patients = [{first.feature: x, second.feature: value} for x in (new, old)]
            if any(_holds(interaction, cell, x) for cell in interaction.empty for x in patients):
                continue
            effect_there = evolve(effect, interaction=interaction.name, subgroup=label)
            if line := self._line(effect_there, *patients):
                yield line

    def _changes(self, at: int, points: int) -> Iterator[tuple[Effect, float, float]]:
        """A feature's effects, each with its new value and the one that it is set against."""
        name = self.formula.dictionary.features[at].name
        number = self.formula.numbers.get(at)
        if number is None:
            for term in self.formula.terms:
                match term.factors:
                    case (Levels() as own,) if own.feature == at:
                        level = own.name.removeprefix(f"{name}=")
                        effect = Effect(feature=name, level=level, reference=own.reference)
                        yield effect, own.members[0], self.formula.references[at].members[0]
        elif knots := list(map(float, number.number.knots or ())):
            middle = knots[(len(knots) - 1) // 2]
            for value in _points(knots, points):
                if value != middle:
                    reference = f"{name}={middle:.12g}"
                    yield Effect(feature=name, value=value, reference=reference), value, middle
        else:
            yield Effect(feature=name), 1, 0

    def _settings(self, axis: Axis) -> list[_Setting]:
        if not axis.smooth_terms:
            return [_Setting(self.formula.label(axis.feature, x), x[0]) for x in axis.levels]
        number = self.formula.numbers[axis.feature]
        around = (float(f"{number.mean + x * number.deviation:.12g}") for x in (-1, 0, 1))
        return [_Setting(f"{x:.12g}", x) for x in map(float, number.number.knots or around)]

    def _line(self, effect: Effect, new: dict[int, float], old: dict[int, float]) -> _Line | None:
        """None if the effect needs a term that could not be fitted."""
        values = np.hstack([self._patient(new), self._patient(old)])
        weights = {term: np.subtract(*term.column(values)) for term in self.formula.terms}
        fitted = np.array([weights.pop(term) for term in self.basis.terms])
        if any(weights.values()) or not fitted.any():
            return None
        used = np.flatnonzero(fitted).tolist()
        parts = self.basis.weights[used].T * fitted[used]
        return _Line(effect, np.array(list(map(fsum, parts))), [self.basis.terms[x] for x in used])

    def _patient(self, given: dict[int, float]) -> Array:
        """A patient's values as a site holds them. The rest are the references and the means."""
        values = np.zeros((len(self.formula.dictionary.features), 1))
        for at, feature in enumerate(self.formula.dictionary.features):
            if isinstance(feature, Category):
                reference = self.formula.references.get(at)
                values[at] = given.get(at, reference.members[0] if reference else 0)
            elif number := self.formula.numbers.get(at):
                usual = number.mean if number.base is None else number.base
                values[at] = given.get(at, usual) * feature.scale
        return values


def _source(formula: Formula, term: Term) -> str:
    """The name of its feature or its interaction."""
    return ":".join(formula.dictionary.features[x.feature].name for x in term.factors)


def describe_term(formula: Formula, term: Term) -> Coefficient:
    """A term's line in a table, before it has any figures."""
    source = _source(formula, term)
    match term.factors:
        case (Numeric() as factor,):
            order = factor.order + 1 if factor.number.knots else None
            return Coefficient(feature=source, spline_term=order)
        case (Missing(),):
            return Coefficient(feature=source, level="missing")
        case (Levels() as factor,):
            level = factor.name.removeprefix(f"{source}=")
            return Coefficient(feature=source, level=level, reference=factor.reference)
    return Coefficient(interaction=source or None)


def _points(knots: Sequence[float], between: int) -> list[float]:
    inner = (
        low + (high - low) * step / between
        for low, high in pairwise(knots)
        for step in range(between)
    )
    return [x if x in knots else as_decimal(x) for x in (*inner, knots[-1])]


def _holds(interaction: Interaction, cell: Sequence[Cells], patient: dict[int, float]) -> bool:
    sides = zip(interaction.axes, cell, strict=True)
    return all(axis.smooth_terms or patient[axis.feature] in level for axis, level in sides)
