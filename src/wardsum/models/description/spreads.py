"""How each number is spread: its quartiles, and the ends between which nearly all patients lie."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.arrays import groups_of, values_of
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Moments
from wardsum.models.description.quantiles import Values, are_central, quantiles
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.together import side_by_side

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


def find_spreads(table: PooledTable, names: Sequence[str]) -> Program[dict[str, Spreads]]:
    """Find the spreads of these numbers, all in the same rounds."""
    if len(names) > _MOST_NUMBERS:
        return {}
    programs = [_spreads(table, name) for name in names]
    return dict(zip(names, (yield from side_by_side(programs)), strict=True))


def _spreads(table: PooledTable, name: str) -> Program[Spreads]:
    recipe = table.schema.recipe
    feature = recipe.dictionary.position(name)
    everyone = table.overall[name]
    classes = table.by_class.get(name, ())

    def values(group: int | None) -> Values:
        def of(site: Site) -> Array:
            own = values_of(site)[feature]
            return np.asarray(own if group is None else own.compress(groups_of(site) == group))

        return of

    of_all = values(None)
    programs = [
        _ends(of_all, everyone, Privacy.of(recipe)),
        _quartiles(of_all, everyone, Privacy.of(recipe)),
    ]
    if len(classes) > 1:
        programs += (_quartiles(values(at), x, Privacy.of(recipe)) for at, x in enumerate(classes))
    outer, inner, *by_class = yield from side_by_side(programs)
    return Spreads(evolve(inner, ends=outer.ends), by_class or [inner])


def _quartiles(values: Values, moments: Moments, privacy: Privacy) -> Program[Spread]:
    has_quartiles, has_median = yield from are_central(values, moments, _QUARTERS[:2], privacy)
    if not has_median:
        return Spread()
    found, step = yield from quantiles(values, moments, _QUARTERS, privacy)
    if step * moments.scale > 1:  # interpolation adds digits that the search did not find
        found = [round(each / step) * step for each in found]
    low, median, high = map(float, found)
    return Spread(median, (low, high) if has_quartiles else None)


def _ends(values: Values, moments: Moments, privacy: Privacy) -> Program[Spread]:
    if not all((yield from are_central(values, moments, _QUARTERS[1:2], privacy))):
        return Spread()
    last = moments.count - 1
    # At whole ranks, so that neither is a value between two patients', such as half a lymph node.
    share = Fraction(last // 100, last)
    (low, high), _ = yield from quantiles(values, moments, (share, 1 - share), privacy)
    return Spread(ends=(float(low), float(high)))
