"""How each number is spread: its quartiles, and the ends between which nearly all patients lie."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.arrays import groups_of, values_of
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Moments
from wardsum.models.description.quantiles import Values, is_central, quantiles
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import side_by_side

_QUARTERS = (Fraction(1, 4), Fraction(1, 2), Fraction(3, 4))
_MOST_NUMBERS = 200
"""Past this, nobody reads a baseline table, and its quartiles would take minutes."""


@frozen
class Spread:
    """A number's quantiles in one group. Each is None if it would be of an extreme patient."""

    median: float | None = None
    quartiles: tuple[float, float] | None = None
    ends: tuple[float, float] | None = None
    """The 1st and 99th percentiles, moved in as far as need be. They are found only overall."""


@frozen
class Spreads:
    """A number's spread over all the patients, and in each class that has its moments."""

    overall: Spread
    by_class: Sequence[Spread]


def find_spreads(
    recipe: Recipe, numbers: Mapping[str, Sequence[Moments]]
) -> Program[dict[str, Spreads]]:
    """Find them all in the same rounds. A number has each class's moments, or one for everyone."""
    if len(numbers) > _MOST_NUMBERS:
        return {}
    programs = [_spreads(recipe, name, moments) for name, moments in numbers.items()]
    return dict(zip(numbers, (yield from side_by_side(programs)), strict=True))


def _spreads(recipe: Recipe, name: str, moments: Sequence[Moments]) -> Program[Spreads]:
    feature = recipe.dictionary.position(name)
    everyone = sum(moments[1:], moments[0])

    def values(group: int | None) -> Values:
        def of(site: Site) -> Array:
            own = values_of(site)[feature]
            return np.asarray(own if group is None else own[groups_of(site) == group])

        return of

    programs = [
        _ends(values(None), everyone, recipe.min_cell),
        _quartiles(values(None), everyone, recipe.min_cell),
    ]
    if len(moments) > 1:
        programs += (_quartiles(values(at), x, recipe.min_cell) for at, x in enumerate(moments))
    outer, inner, *by_class = yield from side_by_side(programs)
    return Spreads(evolve(inner, ends=outer.ends), by_class or [inner])


def _has_median(moments: Moments, min_cell: int) -> bool:
    return moments.count > 1 and is_central(_QUARTERS[1], moments.count, min_cell)


def _quartiles(values: Values, moments: Moments, min_cell: int) -> Program[Spread]:
    if not _has_median(moments, min_cell):
        return Spread()
    low, median, high = map(float, (yield from quantiles(values, moments, _QUARTERS, min_cell)))
    has_quartiles = is_central(_QUARTERS[0], moments.count, min_cell)
    return Spread(median, (low, high) if has_quartiles else None)


def _ends(values: Values, moments: Moments, min_cell: int) -> Program[Spread]:
    if not _has_median(moments, min_cell):
        return Spread()
    last = moments.count - 1
    # At whole ranks, so that neither is a value between two patients', such as half a lymph node.
    share = Fraction(last // 100, last)
    low, high = map(float, (yield from quantiles(values, moments, (share, 1 - share), min_cell)))
    return Spread(ends=(low, high))
