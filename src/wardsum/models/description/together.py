"""Features that the table could not show by class, for all the patients together.

Nothing else was opened of such a feature, so there is no second table to subtract these from but
the number of patients. What that leaves, the patients with no value, is tested like any group.
"""

from collections.abc import Sequence
from functools import partial

from attrs import evolve

from wardsum.models.data.arrays import differs, values_of
from wardsum.models.data.dictionary import Number
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Counts, Moments
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.opening import OwnMoments, open_groups, open_moments
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.questions.kinds import Program

Together = dict[str, Counts | Moments]
"""By a feature's name. Its counts have one column."""


def open_together(groups: Schema, threshold: Threshold) -> Program[Together]:
    """Open what passes its test, of the features that `groups` leaves out."""
    schema = Schema(groups.recipe)
    features = groups.recipe.dictionary.features
    absent = {at for at, each in enumerate(features) if each.name in groups.left_out}
    numbers = sorted(absent.intersection(schema.shape.numbers))
    others = set(range(len(features))) - absent
    start = Grouping.finest(schema.shape).without(others.union(numbers))
    source = partial(Site.once, work=partial(_vector, schema))
    grouping, sizes = yield from open_groups(start, source, threshold)
    found: Together = {
        bins.feature.name: Counts(bins, tuple((size,) for size in own))
        for bins, own in zip(grouping.widen(schema).bins, sizes, strict=True)
        if bins and own
    }

    moments = partial(Site.once, work=partial(own_moments, numbers))
    opened = yield from open_moments(moments, len(numbers), threshold)
    for at, sums in zip(numbers, opened, strict=True):
        number = features[at]
        assert isinstance(number, Number)
        if sums:
            found[number.name] = Moments(*sums, number.scale)
    return found


def own_moments(numbers: Sequence[int], site: Site) -> list[OwnMoments]:
    """One site's moments of the numbers at these positions, over all the outcome's groups."""
    recipe = site.schema.recipe
    schema = Schema(evolve(recipe, bins_numbers=False))
    features = list(schema.read(_vector(schema, site)).features.values())
    found = []
    for at in numbers:
        by_group = features[at]
        assert not isinstance(by_group, Counts)
        own = sum(by_group[1:], by_group[0])
        differing = int(differs(values_of(site)[at], recipe.min_cell).sum())
        found.append(OwnMoments(own.count, own.total, own.squares, differing))
    return found


def _vector(schema: Schema, site: Site) -> Sequence[int]:
    """A sole owner's own table has already lost the features that it cannot show by class."""
    return site.vector if site.schema.shape == schema.shape else schema.tally(site.table)
