"""Choosing the sites that may publish figures of their own, when a study has `by_site`.

A site's figures rest on its own patients, so it needs enough of them. But a fit's residuals add up
to zero over all the sites. So the figures that are published also tell the total of those that are
not. If that would be the total of a few patients, some larger sites must tell less of their own.
"""

from collections.abc import Callable, Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from attrs import frozen

from wardsum.models.data.arrays import groups_of, measures_of
from wardsum.models.data.patients import count_patients, differs, headcount, patient_codes
from wardsum.models.data.recipe import SITES, Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import Count, any_too_few, are_empty
from wardsum.models.questions.kinds import Openable, Program, Total

_LARGEST_FIGURE = 10**7


@frozen(repr=False)
class OwnFigures(Openable):
    """The figures that each site publishes. It has slots of its own, and adds 0 to the others'."""

    figures: Callable[[Site], Sequence[int]]
    width: int
    names: Sequence[str]
    kind = "own figures"

    def tally(self, site: Site) -> Sequence[int]:
        slots = (self.figures(site) if x == site.name else [0] * self.width for x in self.names)
        return list(chain.from_iterable(slots))

    def bounds(self, max_rows: int) -> Sequence[int]:
        return [_LARGEST_FIGURE] * (self.width * len(self.names))


def open_own_figures(
    figures: Callable[[Site], Sequence[int]], width: int, names: Sequence[str]
) -> Program[dict[str, Sequence[int]]]:
    """Return the whole numbers that each of these sites gives, by its name."""
    slots = (yield Total(OwnFigures(figures, width, names))) if names else ()
    return {name: slots[at * width : (at + 1) * width] for at, name in enumerate(names)}


class Publishing(NamedTuple):
    """The sites that publish figures of their own."""

    names: Sequence[str] = ()
    coarsely_rounded: Sequence[str] = ()
    """Those of them that round their totals to what `min_cell` patients could add."""


def sites_that_publish(
    names: Sequence[str], recipe: Recipe, privacy: Privacy
) -> Program[Publishing]:
    """Find the sites that have enough patients, and those of them that must hide the others."""
    flags = yield from open_own_figures(lambda site: [int(has_enough_to_publish(site))], 1, names)
    large_enough = list(compress(names, (flag for (flag,) in flags.values())))
    if privacy.is_exact:
        return Publishing(large_enough)
    # The spread of random intercepts tells the sum of their squares too. With only a few sites
    # hidden, that would give the effect of each, which in a tiny site is a patient's outcome.
    has_a_tiny_site = False
    if recipe.random == SITES:
        tiny = are_empty([Count.at(0)], lambda x: [int(0 < headcount(x) < privacy.min_cell)])
        has_a_tiny_site = not any((yield from tiny))
    precise = [*large_enough]
    while precise:

        def hidden(site: Site, shown: Sequence[str] = tuple(precise)) -> list[int]:
            return [0 if site.name in shown else headcount(site)]

        is_unsafe = yield from any_too_few(1, hidden, privacy)
        if has_a_tiny_site and not is_unsafe:
            is_unsafe = yield from any_too_few(1, lambda x: [int(any(hidden(x)))], privacy.pooled)
        if not is_unsafe:
            break
        precise.pop()
    # Random intercepts add up to zero whatever the sites' sizes. So no rounding of a large site's
    # would hide a tiny one's, and it must publish nothing.
    if recipe.random == SITES:
        return Publishing(precise)
    return Publishing(large_enough, large_enough[len(precise) :])


def has_enough_to_publish(site: Site) -> bool:
    """A site needs `min_cell` patients of each class or, for a number, who differ from the rest."""
    recipe, patients = site.schema.recipe, patient_codes(site)
    enough = max(2, recipe.min_cell)
    if recipe.dictionary.outcome.classes:
        is_positive = groups_of(site) == recipe.positive
        kinds = [is_positive, np.asarray(~is_positive)]
    else:
        kinds = [differs(measures_of(site)[0], enough, patients)]
    return all(count_patients(patients, each) >= enough for each in kinds)
