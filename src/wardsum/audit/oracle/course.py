"""A whole study worked through in plaintext: every test and total that it is meant to have.

It is given the sites' rows with no names, so nothing that it declares can say whose they are.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from attrs import frozen

from wardsum.audit.oracle import rule
from wardsum.audit.oracle.rounds import DeclaredTotal, NotASum, Round, Rounds, add
from wardsum.audit.oracle.validation import validation_rounds
from wardsum.errors import Refused
from wardsum.models.data.records import Records
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Threshold
from wardsum.scenario.settings import Scenario

TABLE = "the pooled table"
FAMILY_SUM = "a sum that the model asks for"


class Holder(NamedTuple):
    """All that the oracle is told of one site."""

    rows: Records
    left_out: Sequence[int]
    place: int
    """Its position in the scenario. It serves only to place the figures that the site publishes."""


@frozen(repr=False)
class Course:
    """The rounds of a study among some sites, in three stretches."""

    checks: Sequence[Round]
    """The tests on which the study may stop."""
    joining: Sequence[Round] = ()
    """The tests that find the groups, and then the table. None if the study stops."""
    further: Sequence[Round] = ()
    table: PooledTable | None = None

    @property
    def rounds(self) -> list[Round]:
        return [*self.checks, *self.joining, *self.further]


def course(
    scenario: Scenario, schema: Schema, holders: Sequence[Holder], noise: Sequence[Sequence[int]]
) -> Course:
    """`noise` is what each site adds to its table, if any does."""
    rows = [each.rows for each in holders]
    shape, insiders = schema.shape, scenario.design.insiders
    tables = [[rule.tested(schema, each, each) for each in rows]]
    checks, joining, further = (Rounds(schema.recipe.min_cell, scenario.max_rows) for _ in range(3))
    if any(checks.too_few([(rule.tallies(tables, range(shape.columns)), True)], insiders)):
        return Course(checks.all)
    grouping = rule.find_groups(Grouping.finest(shape), tables, joining, insiders)

    shares = [rule.joined(grouping, each) for each in tables[0]]
    if noise:
        shares = list(map(add, zip(shares, noise, strict=True)))
    joining.all.append(DeclaredTotal(TABLE, shares, shape.bounds(scenario.count_bound), True))
    table = PooledTable(schema, grouping, add(shares))
    if scenario.has_rounds and sum(map(bool, table.class_counts)) > 1:
        sites = [Site("", schema, schema.tally([own]), [own]) for own in rows]
        pooled = Site("", schema, add(x.vector for x in sites), [Records.join(rows)])
        program = scenario.family.train(table, Threshold(schema.recipe.min_cell, insiders))
        with suppress(Refused, NotASum):
            fit = further.run(program, sites, pooled, FAMILY_SUM)
            if scenario.folds:
                places = [each.place for each in holders]
                validation_rounds(further, scenario, table, fit, sites, places)
            _exclusions(further, [each.left_out for each in holders])
    return Course(checks.all, joining.all, further.all, table)


def _exclusions(rounds: Rounds, left_out: Sequence[Sequence[int]]) -> None:
    small = rounds.too_few([([reason], True) for reason in zip(*left_out, strict=True)])
    shown = [[n * (not hidden) for n, hidden in zip(own, small, strict=True)] for own in left_out]
    rounds.open("how many rows were left out", shown, 2**32)
