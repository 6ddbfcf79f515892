"""Features that the table could not show by class, for all the patients together.

Nothing else was opened of such a feature, so there is no second table to subtract these from but
the number of patients. What that leaves, the patients with no value, is tested like any group.
"""

from collections.abc import Sequence, Set
from functools import partial

from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Counts, Moments
from wardsum.models.disclosure.bin_joining import join_by_size
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.opening import open_groups
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import CountsOf
from wardsum.models.questions.kinds import Program

Together = dict[str, Counts | Moments]
"""By a feature's name. Its counts have one column."""


def open_together(table: PooledTable, privacy: Privacy) -> Program[Together]:
    """Open what passes its test, of the features that the table leaves out."""
    groups = table.groups
    schema = Schema(groups.recipe)
    absent = groups.left_out - table.omitted
    grouping, sizes = yield from open_groups(*_categories(schema, absent), privacy)
    found: Together = {
        bins.feature.name: Counts(bins, tuple((size,) for size in own))
        for bins, own in zip(grouping.widen(schema).bins, sizes, strict=True)
        if bins and own
    }
    return found | {name: each for name, each in table.overall.items() if name in absent}


def groups_together(groups: Schema, privacy: Privacy) -> Program[Schema]:
    """The groups in which `open_together` will show the categories that `groups` leaves out."""
    schema = Schema(groups.recipe)
    return (yield from join_by_size(*_categories(schema, groups.left_out), privacy)).widen(schema)


def _categories(schema: Schema, names: Set[str]) -> tuple[Grouping, CountsOf]:
    """Those of these features that have bins, with nothing joined, and each site's counts."""
    features = schema.recipe.dictionary.features
    others = {at for at, each in enumerate(features) if each.name not in names}
    start = Grouping.finest(schema.shape).without(others.union(schema.shape.numbers))
    return start, partial(Site.once, work=partial(_vector, schema))


def _vector(schema: Schema, site: Site) -> Sequence[int]:
    """A sole owner's own table has already lost the features that it cannot show by class."""
    return site.vector if site.schema.shape == schema.shape else schema.tally(site.table)
