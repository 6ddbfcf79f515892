"""The rule for a whole study: check its classes, join its groups, and open only their totals."""

from collections.abc import Collection, Sequence
from functools import cached_property
from operator import sub

from attrs import evolve, frozen

from wardsum.errors import Refused, Withheld
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.data.table_shape import TableShape
from wardsum.models.data.totals import Totals
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.joining import join_groups
from wardsum.models.disclosure.threshold import Count, Requirement, Threshold, failing, own_table
from wardsum.models.questions.kinds import Program, Total, run_alone


@frozen(repr=False)
class PooledTable:
    """A study's table as it was opened. Every result derives from this."""

    schema: Schema
    grouping: Grouping
    vector: Sequence[int]
    """As `Grouping.join` lays it out."""

    @classmethod
    def unjoined(cls, schema: Schema, vector: Sequence[int]) -> "PooledTable":
        return cls(schema, Grouping.finest(schema.shape), vector)

    def without(self, features: Collection[int]) -> "PooledTable":
        grouping = self.grouping.without(features)
        return PooledTable(self.schema, grouping, grouping.join(self.vector))

    def without_negative_counts(self) -> "PooledTable":
        signed = set(self.schema.shape.signed_slots)
        vector = [x if at in signed else max(0, x) for at, x in enumerate(self.vector)]
        return PooledTable(self.schema, self.grouping, vector)

    @cached_property
    def groups(self) -> Schema:
        """The schema whose bins are the groups."""
        return self.grouping.widen(self.schema)

    @property
    def class_counts(self) -> Sequence[int]:
        return self.vector[: self.schema.shape.columns]

    def totals(self) -> Totals:
        return self.groups.read(self.grouping.compact(self.vector))

    def less(self, own: Sequence[int]) -> "PooledTable":
        """The table without some of a site's own patients, who are tallied by `schema`."""
        return evolve(self, vector=list(map(sub, self.vector, self.grouping.join(own))))


@frozen(repr=False)
class JoinedTable:
    """The statistic that is opened: each site's table, joined into groups."""

    grouping: Grouping

    def bounds(self, max_rows: int) -> Sequence[int]:
        return self.grouping.shape.bounds(max_rows)

    def tally(self, site: Site) -> Sequence[int]:
        return self.grouping.join(site.vector)


def open_table(schema: Schema, insiders: int = 0) -> Program[PooledTable]:
    """The whole rule, among sites that all stay for it. Raises Withheld with nothing opened."""
    threshold = Threshold(schema.recipe.min_cell)
    thin = yield from check_study(schema.shape, Threshold(threshold.min_cell, insiders))
    start = Grouping.finest(schema.shape).without(thin)
    grouping = yield from join_groups(start, own_table, threshold)
    return PooledTable(schema, grouping, (yield Total(JoinedTable(grouping))))


def check_study(shape: TableShape, threshold: Threshold) -> Program[set[int]]:
    """Raises Withheld if a class has too few patients.

    Returns the numbers, by position, of which some class has too few known values.
    """
    if (yield from has_too_few(shape.columns, threshold)):
        raise Withheld(too_few_in_a_class(threshold))
    finest = Grouping.finest(shape)
    numbers = [at for at, each in enumerate(shape.features) if each.kind == "moments" and each.bins]
    known = [Requirement(finest.counts(at)[0]) for at in numbers] if threshold.insiders else []
    too_few = yield from failing(known, own_table, threshold)
    return {at for at, fails in zip(numbers, too_few, strict=False) if fails}


def has_too_few(counts: int, threshold: Threshold) -> Program[bool]:
    """Whether any of a table's first counts, which are its class totals, is too few."""
    classes = Requirement(tuple(map(Count.at, range(counts))))
    (fails,) = yield from failing([classes], own_table, threshold)
    return fails


def too_few_in_a_class(threshold: Threshold) -> str:
    where = "outside one of the sites, or nearly so" if threshold.insiders else "in the pooled data"
    return (
        f"a class holds fewer than privacy.min_cell = {threshold.min_cell} patients {where}, so "
        "nothing was opened. Join it to another in outcome.classes, or add sites that have such "
        "patients"
    )


def too_few_in_a_part(min_cell: int) -> str:
    return (
        f"a class holds fewer than privacy.min_cell = {min_cell} patients in some stratum of "
        "cloud.strata, perhaps a missing one, or on the rows layout in the cohort or outside it. "
        "So nothing was opened for this cohort; use fewer or wider strata"
    )


def require_three_sites(with_patients: Sequence[str], min_cell: int) -> None:
    """For sites that will see the totals. Raises Refused."""
    if min_cell > 1 and len(with_patients) < 3:
        raise Refused(
            f"fewer than three sites have patients ({', '.join(with_patients) or 'none has'}), so "
            "nothing was opened: with two, each could subtract its own and read the other's"
        )


def require_two_classes(class_counts: Sequence[int]) -> None:
    if sum(count > 0 for count in class_counts) < 2:
        raise Withheld(
            "the pooled data holds fewer than two classes, so there is nothing to tell apart; "
            "check outcome.classes against the data"
        )


def join_alone(site: Site) -> Grouping:
    """The groups of a site that holds all the patients, and so needs no blind test."""
    start, threshold = Grouping.finest(site.schema.shape), Threshold(site.schema.recipe.min_cell)
    return run_alone(join_groups(start, own_table, threshold), site)


def with_groups(site: Site, grouping: Grouping) -> Site:
    """The same patients, tallied by groups in place of bins."""
    vector = grouping.compact(grouping.join(site.vector))
    return Site(site.name, grouping.widen(site.schema), vector, site.table, site.left_out)
