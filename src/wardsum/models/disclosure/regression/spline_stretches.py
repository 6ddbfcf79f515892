"""Refusing a spline that could bend to fit a few patients.

A spline can change within one stretch and stay as it is elsewhere: below its third knot, above its
third from last, or between any knot and the fourth knot after it. The fit there is then a mean of
the patients in that stretch. So it needs as many of them as a level of a category does.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from math import inf

import numpy as np

from wardsum.errors import Withheld
from wardsum.models.data.arrays import values_of
from wardsum.models.data.dictionary import Number, mention
from wardsum.models.data.patients import RowCounts
from wardsum.models.data.site import Site
from wardsum.models.disclosure.regression.interactions import Crossing
from wardsum.models.disclosure.regression.main_effects import MainEffects
from wardsum.models.disclosure.threshold import Count, Requirement, failing
from wardsum.models.questions.kinds import Program
from wardsum.models.regression.formula import Axis
from wardsum.models.regression.terms import Numeric


def require_patients_at_the_knots(
    main: MainEffects, crossings: Iterable[Crossing]
) -> Program[None]:
    """Raises Withheld if a stretch has few patients, in all or in a level of an interaction."""
    pairs = [pair for each in crossings for pair in (each.axes, each.axes[::-1])]
    for at, (value, *_) in main.numbers.items():
        if not value.number.knots:
            continue
        crossed = [other for own, other in pairs if own.feature == at and not other.smooth_terms]
        groups = 1 + sum(len(axis.levels) for axis in crossed)
        counts = map(Count.at, range(groups * len(stretches_of(value.number))))
        source = partial(_patients, main, value, crossed)
        if any((yield from failing([Requirement(tuple(counts))], source, main.joining))):
            where = ", in all or in a level of its interaction," if crossed else ""
            raise Withheld(
                f"{mention(value.number)}: too few patients{where} lie among some of its knots, so "
                "the spline would give their outcomes away. Move the knots to where there are "
                "more patients, or use fewer"
            )


def stretches_of(*numbers: Number) -> list[tuple[float, float]]:
    """The stretches within which a spline on all these numbers' knots can change."""
    knots = sorted({float(knot) for number in numbers for knot in number.knots or ()})
    below = [(-inf, knot) for knot in knots[2:]]
    above = [(knot, inf) for knot in knots[:-2]]
    return [*below, *above, *zip(knots, knots[4:], strict=False)]


def _patients(main: MainEffects, value: Numeric, crossed: Sequence[Axis], site: Site) -> list[int]:
    """One site's patients in each stretch: all of them, and then those of each crossed level."""
    everyone = value.column(values_of(site)[value.feature])
    groups = [np.ones(site.rows, dtype=bool)]
    for axis in crossed:
        cells = main.level_counts.cells(site, axis.feature)
        groups += (np.isin(cells, level) for level in axis.levels)
    stretches = [(low < everyone) & (everyone < high) for low, high in stretches_of(value.number)]
    return RowCounts.where(site, (group & stretch for group in groups for stretch in stretches))
