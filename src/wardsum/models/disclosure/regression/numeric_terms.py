"""The factors of a regression's numbers: their centres and spreads, and their splines' knots."""

from collections.abc import Container
from math import sqrt

import numpy as np
from attrs import evolve

from wardsum.models.data.arrays import values_of
from wardsum.models.data.dictionary import Number, are_knots, mention
from wardsum.models.data.patients import patient_codes
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Moments
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.knot_placement import place_knots
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, shared
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.terms import Numeric

_MOST_DOUBLINGS = 32


def number_factors(
    table: PooledTable, ignored: Container[int]
) -> Program[tuple[dict[int, list[Numeric]], list[str]]]:
    """Return the factors of each number that can be fitted, by its position, and any warnings."""
    recipe = table.schema.recipe
    numbers: dict[int, tuple[Number, Moments]] = {}
    warnings = []
    for at, number in enumerate(recipe.dictionary.features):
        if not isinstance(number, Number) or at in ignored:
            continue
        if number.name not in table.varying:
            warnings.append(
                f"{mention(number)}: it was left out, as too few patients differ from their own "
                "site's commonest value, in all or outside one site."
            )
        elif (moments := table.overall[number.name]).count < 2 or not moments.variance:
            warnings.append(f"{mention(number)}: it was left out, as it is constant.")
        else:
            numbers[at] = number, moments

    privacy = Privacy.of(recipe)
    if recipe.patient and any(number.knot_count for number, _ in numbers.values()):
        privacy = yield from _for_rows(privacy)
    placing = [_with_knots(at, *each, privacy) for at, each in numbers.items()]
    factors = {}
    for at, number in zip(numbers, (yield from side_by_side(placing)), strict=True):
        asked, moments = numbers[at]
        if number.terms < asked.terms:
            shape = f"has {len(number.knots)} knots" if number.knots else "is a straight line"
            warnings.append(
                f"{mention(number)}: it {shape}, as too few patients have different values for "
                f"{asked.knot_count} knots."
            )
        factors[at] = _factors(at, number, moments)
    return factors, warnings


def _for_rows(privacy: Privacy) -> Program[Privacy]:
    """Knots are percentiles of the rows, and the most extreme rows can all be one patient's. So
    they must keep clear of as many rows as `min_cell` patients could have. This opens the most rows
    that a patient has, to a power of two."""
    if privacy.is_exact:
        return privacy

    def exceeds(site: Site) -> Array:
        patients = patient_codes(site)
        assert patients is not None
        return np.asarray(np.bincount(patients).max(initial=0) > 2 ** np.arange(_MOST_DOUBLINGS))

    (bits,) = yield from reveal("choosing the terms", shared(exceeds, _MOST_DOUBLINGS) > 0.5)
    return evolve(privacy, min_cell=privacy.min_cell << int(bits.sum()))


def _with_knots(at: int, number: Number, moments: Moments, privacy: Privacy) -> Program[Number]:
    """The number with knots at its pooled percentiles, if the scenario gave only their count."""
    if number.knot_count is None:
        return number

    def values(site: Site) -> Array:
        return np.asarray(values_of(site)[at])

    knots = yield from place_knots(values, moments, number.knot_count, privacy)
    return evolve(number, knots=knots if are_knots(knots) else None, knot_count=None)


def _factors(at: int, number: Number, moments: Moments) -> list[Numeric]:
    mean = float(moments.mean)
    base = 0 if moments.is_flag and not number.knots else None
    return [
        Numeric(at, number, order, mean, sqrt(moments.variance), base)
        for order in range(number.terms)
    ]
