"""The factors of a regression's numbers: their centres and spreads, and their splines' knots."""

from collections.abc import Container
from decimal import Context, Decimal
from fractions import Fraction
from math import sqrt

from attrs import evolve

from wardsum.models.data.arrays import values_of
from wardsum.models.data.dictionary import Number, are_knots, mention
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.totals import Moments
from wardsum.models.description.quantiles import quantiles
from wardsum.models.disclosure.opening import open_moments
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.revealing import side_by_side
from wardsum.models.regression.census import Census
from wardsum.models.regression.splines import knot_shares
from wardsum.models.regression.terms import Value

_THREE_DIGITS = Context(prec=3)
_KNOT_DIGITS = Context(prec=12)


def number_factors(
    recipe: Recipe, census: Census, threshold: Threshold, ignored: Container[int]
) -> Program[tuple[dict[int, list[Value]], list[str]]]:
    """Return the factors of each number that can be fitted, by its position, and any warnings."""
    opened = yield from open_moments(census.moments, len(census.numbers), threshold)
    numbers: dict[int, tuple[Number, Moments]] = {}
    warnings = []
    for at, sums in zip(census.numbers, opened, strict=True):
        number = recipe.dictionary.features[at]
        assert isinstance(number, Number)
        if at in ignored:
            continue
        if sums is None:
            warnings.append(
                f"{mention(number)}: it was left out, as too few patients differ from their own "
                "site's commonest value, in all or outside one site."
            )
        elif (moments := Moments(*sums, number.scale)).count < 2 or not moments.variance:
            warnings.append(f"{mention(number)}: it was left out, as it is constant.")
        else:
            numbers[at] = number, moments

    placing = [_with_knots(at, *each, recipe.min_cell) for at, each in numbers.items()]
    factors = {}
    for at, number in zip(numbers, (yield from side_by_side(placing)), strict=True):
        asked, moments = numbers[at]
        if number.terms < asked.terms:
            shape = f"has {len(number.knots)} knots" if number.knots else "is a straight line"
            warnings.append(
                f"{mention(number)}: it {shape}, as some of the {asked.knot_count} percentiles "
                "for its knots coincide."
            )
        factors[at] = _factors(at, number, moments, recipe.min_cell)
    return factors, warnings


def _with_knots(at: int, number: Number, moments: Moments, min_cell: int) -> Program[Number]:
    """The number with knots at its pooled percentiles, if the scenario gave only their count."""
    if number.knot_count is None:
        return number
    knots: tuple[Fraction, ...] = ()
    if moments.count > 2 * min_cell:
        shares = knot_shares(number.knot_count)
        found = yield from quantiles(lambda site: values_of(site)[at], moments, shares, min_cell)
        rounded = (_KNOT_DIGITS.divide(each.numerator, each.denominator) for each in found)
        knots = tuple(sorted(set(map(Fraction, rounded))))
    return evolve(number, knots=knots if are_knots(knots) else None, knot_count=None)


def _factors(at: int, number: Number, moments: Moments, min_cell: int) -> list[Value]:
    mean = moments.mean
    deviation = sqrt(moments.variance)
    if min_cell > 1:  # the model's file shows these, and an exact mean would count its patients
        rounded = _THREE_DIGITS.create_decimal(Decimal(deviation))
        mean = round(mean, 2 - rounded.adjusted())
        deviation = float(rounded)
    is_flag = moments.squares == moments.total * moments.scale and not number.knots
    return [
        Value(at, number, order, float(mean), deviation, base=0 if is_flag else None)
        for order in range(number.terms)
    ]
