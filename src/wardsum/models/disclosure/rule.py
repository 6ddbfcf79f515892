"""The rule for a whole study: check its classes, join its groups, and open only their totals."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress
from operator import sub
from typing import NamedTuple

from attrs import evolve, field, frozen

from wardsum.errors import Refused, Withheld
from wardsum.models.data.arrays import groups_of
from wardsum.models.data.patients import RowCounts
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.data.table_shape import TableShape
from wardsum.models.data.totals import Counts, Moments, Totals
from wardsum.models.disclosure.bin_joining import (
    in_every_table,
    join_by_class,
    join_by_size,
    join_groups,
)
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.notes import NEEDS_CONSENT
from wardsum.models.disclosure.opening import open_counts
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import Count, Requirement, any_too_few, failing, own_table
from wardsum.models.questions.kinds import Openable, Program, Total
from wardsum.models.questions.running import run_alone


class SampleSize(NamedTuple):
    """How large an analysis is. The two differ only if a patient may have several rows."""

    rows: int
    patients: int


@frozen(repr=False)
class PooledTable:
    """A study's table as it was opened. Every result derives from this."""

    schema: Schema
    grouping: Grouping
    vector: Sequence[int]
    """As `Grouping.join` lays it out. Sites that are online leave their numbers' sums out of it."""
    by_class: Mapping[str, tuple[Moments, ...]] = field(factory=dict)
    overall: Mapping[str, Moments] = field(factory=dict)
    """These two hold the numbers' moments by name, once `numbers.with_moments` has opened them."""
    varying: frozenset[str] = frozenset()
    """The numbers in which enough patients differ for a regression to use them."""
    omitted: frozenset[str] = frozenset()
    """The features that it may not show at all, as another table shows nearly the same counts."""
    may_open_curves: bool = True
    """False if another analysis has survival curves of nearly the same events."""
    sites: tuple[str, ...] = ()
    """The names of the study's sites."""
    patients: int | None = None
    """How many patients have its rows, if that is not the number of rows."""

    @classmethod
    def unjoined(cls, schema: Schema, vector: Sequence[int]) -> "PooledTable":
        return cls(schema, Grouping.finest(schema.shape), vector)

    @classmethod
    def of_classes(cls, schema: Schema, sizes: Sequence[int], patients: int) -> "PooledTable":
        """A table that has only the number of rows in each class."""
        shape = schema.shape
        grouping = Grouping.finest(shape).without(range(len(shape.features)))
        return cls(
            schema, grouping, [*sizes, *[0] * (shape.size - shape.columns)], patients=patients
        )

    def without_negative_counts(self) -> "PooledTable":
        signed = set(self.schema.shape.signed_slots)
        vector = [x if at in signed else max(0, x) for at, x in enumerate(self.vector)]
        return evolve(self, vector=vector)

    @cached_property
    def groups(self) -> Schema:
        """The schema whose bins are the groups."""
        return self.grouping.widen(self.schema)

    @property
    def class_counts(self) -> Sequence[int]:
        return self.vector[: self.schema.shape.columns]

    @property
    def size(self) -> SampleSize:
        rows = sum(self.class_counts)
        return SampleSize(rows, self.patients or rows)

    def totals(self) -> Totals:
        found = self.groups.read(self.grouping.compact(self.vector))
        return evolve(found, features={**found.features, **self.by_class})

    def less(self, own: Sequence[int]) -> "PooledTable":
        """The table without some of a site's own patients, who are tallied by `schema`."""
        vector = list(map(sub, self.vector, self.grouping.join(own)))
        by_class = {
            name: tuple(map(sub, self.by_class[name], sums))
            for name, sums in self.schema.read(own).features.items()
            if name in self.by_class and not isinstance(sums, Counts)
        }
        return PooledTable(self.schema, self.grouping, vector, by_class)


@frozen(repr=False)
class JoinedTable(Openable):
    """The statistic that is opened: each site's table, joined into groups."""

    grouping: Grouping
    kind = "table"

    def bounds(self, max_rows: int) -> Sequence[int]:
        """A number's sums take the widest slots by far. If they stay hidden, those slots hold
        nothing, and a bound of 0 saves most of the ciphertexts."""
        shape = self.grouping.shape
        hidden = (at for at in shape.numbers if not self.grouping.features[at].starts)
        empty = {slot for at in hidden for slot in shape.slots(at)}
        return [0 if slot in empty else x for slot, x in enumerate(shape.bounds(max_rows))]

    def tally(self, site: Site) -> Sequence[int]:
        return self.grouping.join(site.vector)


def open_table(schema: Schema, insiders: int = 0) -> Program[PooledTable]:
    """The whole rule, among sites that all stay for it. Raises Withheld with nothing opened."""
    privacy = Privacy.of(schema.recipe, insiders)
    yield from check_study(schema, privacy)
    grouping = yield from find_groups(schema.shape, privacy, stored=schema.recipe.stores_moments)
    return (yield from open_in_groups(schema, grouping, privacy))


def open_in_groups(schema: Schema, grouping: Grouping, privacy: Privacy) -> Program[PooledTable]:
    """Open a table in groups that have passed their tests. Its numbers' sums stay hidden."""
    opened = grouping if privacy.is_exact else grouping.without(schema.shape.numbers)
    return PooledTable(schema, grouping, (yield Total(JoinedTable(opened))))


def rows_by_class(site: Site) -> RowCounts:
    """A patient counts in each class that any of their rows has."""
    return RowCounts.by_cell(site, groups_of(site), site.schema.shape.columns)


def open_classes_alone(schema: Schema, patients: int, privacy: Privacy) -> Program[PooledTable]:
    """Open only the number of rows in each class, for a regression of several rows for each
    patient. No feature is counted by rows, since the table of first rows describes the patients."""
    classes = Requirement(tuple(map(Count.at, range(schema.shape.columns))))
    (sizes,) = yield from open_counts([classes], rows_by_class, privacy)
    assert sizes is not None, "`check_study` has passed"
    return PooledTable.of_classes(schema, sizes, patients)


def check_study(
    schema: Schema, privacy: Privacy, tested: Sequence[int] | None = None
) -> Program[None]:
    """Raises Withheld if a class has too few patients: any class, or any of those `tested`."""
    classes = rows_by_class if schema.recipe.patient else own_table
    counts = map(Count.at, range(schema.shape.columns) if tested is None else tested)
    if any((yield from failing([Requirement(tuple(counts))], classes, privacy))):
        reasons = {"class": too_few_in_a_class, "number": _too_few_in_all, "time": _too_few_events}
        raise Withheld(reasons[schema.recipe.dictionary.outcome.kind](privacy))


def check_sites(privacy: Privacy) -> Program[None]:
    """Raises Withheld if just one or two of the sites that see the totals have patients. This
    opens one bit, and does not say which sites they are."""
    if privacy.is_exact or not privacy.insiders:
        return
    if (yield from any_too_few(1, lambda site: [int(site.rows > 0)], Privacy(min_cell=3))):
        raise Withheld(
            "fewer than three sites have patients in this analysis. With two, each could subtract "
            "its own and read the other's"
        )


def has_too_few(counts: int, privacy: Privacy) -> Program[bool]:
    """Whether any of a table's first counts, which are its class totals, is too few."""
    return any_too_few(counts, own_table, privacy)


def find_groups(shape: TableShape, privacy: Privacy, *, stored: bool) -> Program[Grouping]:
    """The groups in which a study's table may be opened, by its sites or from a cloud's store."""
    start = yield from _without_telling_numbers(Grouping.finest(shape), privacy, 1, stored=stored)
    return (yield from join_groups(start, own_table, privacy))


def groups_for_parts(whole: Grouping, privacy: Privacy, parts: int) -> Program[Grouping]:
    """The whole study's groups, joined further until they suit every part of a partition of its
    patients. Each site's vector has the parts' tables in a row."""
    grouping = yield from _without_telling_numbers(whole, privacy, parts, stored=True)
    if privacy.insiders:  # with none, a group that passes stage 2 would pass stage 1
        grouping = yield from join_by_size(grouping, own_table, privacy, parts)
    return (yield from join_by_class(grouping, own_table, privacy.pooled, parts))


def _without_telling_numbers(
    grouping: Grouping, privacy: Privacy, tables: int, *, stored: bool
) -> Program[Grouping]:
    """Leave out each number that too few of some class have, or differ in. Its mean and spread
    would give their values, and it has no groups to join.

    A table that is `stored` in a cloud cannot give a mean without the count of values. So there a
    number is also left out if too few of some class lack it.
    """
    shape = grouping.shape
    numbers = [at for at in shape.numbers if grouping.features[at].starts]
    requirements = []
    for at in numbers:
        (known,) = grouping.counts(at)
        counts = [*known, *map(Count.at, shape.differing(at))]
        counts += grouping.missing(at) if stored else ()
        requirements.append(Requirement(in_every_table(counts, shape, tables)))
    too_few = yield from failing(requirements, own_table, privacy)
    return grouping.without(set(compress(numbers, too_few)))


def _too_few(privacy: Privacy) -> str:
    where = "outside one of the sites, or nearly so" if privacy.insiders else "in the pooled data"
    return f"fewer than privacy.min_cell = {privacy.min_cell} patients {where}"


def too_few_in_a_class(privacy: Privacy) -> str:
    return (
        f"a class holds {_too_few(privacy)}, so nothing was opened. Join it to another in "
        f"outcome.classes, or add sites that have such patients. {NEEDS_CONSENT}"
    )


def _too_few_in_all(privacy: Privacy) -> str:
    return (
        f"there are {_too_few(privacy)}, so nothing was opened. Add sites, or check how many "
        "rows were left out"
    )


def _too_few_events(privacy: Privacy) -> str:
    return (
        f"those with the event are {_too_few(privacy)}, so nothing was opened. Add sites, or "
        "check outcome.positive"
    )


def too_few_in_a_part(privacy: Privacy) -> str:
    where = ", in all or outside one of the owners," if privacy.insiders else ""
    return (
        f"a class holds fewer than privacy.min_cell = {privacy.min_cell} patients{where} in some "
        "stratum of cloud.strata, perhaps a missing one, or on the rows layout in the cohort or "
        "outside it. So nothing was opened for this cohort; use fewer or wider strata"
    )


def require_three_sites(with_patients: Sequence[str], min_cell: int) -> None:
    """For sites that will see the totals. Raises Refused."""
    if min_cell > 1 and len(with_patients) < 3:
        raise Refused(
            f"fewer than three sites have patients ({', '.join(with_patients) or 'none has'}), so "
            "nothing was opened: with two, each could subtract its own and read the other's"
        )


def join_alone(site: Site) -> Grouping:
    """The groups of a site that holds all the patients, and so needs no blind test."""
    recipe = site.schema.recipe
    program = find_groups(site.schema.shape, Privacy.of(recipe), stored=recipe.stores_moments)
    return run_alone(program, site)


def with_groups(site: Site, grouping: Grouping) -> Site:
    """The same patients, tallied by groups in place of bins."""
    vector = grouping.compact(grouping.join(site.vector))
    schema = grouping.widen(site.schema)
    return evolve(site, schema=schema, vector=vector)
