"""A whole study worked through in plaintext: every test and total that it is meant to have.

It is given the sites' rows with no names, so nothing that it declares can say whose they are.
"""

from collections.abc import Sequence
from contextlib import suppress

from attrs import frozen

from wardsum.audit.oracle import rule
from wardsum.audit.oracle.rounds import DeclaredTest, DeclaredTotal, Round, Rounds, add
from wardsum.audit.oracle.validation import validation_rounds
from wardsum.errors import Refused
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.family import TableFamily
from wardsum.models.questions import Finished, Total, advance
from wardsum.models.records import Records
from wardsum.models.schema import Schema
from wardsum.models.site import Site
from wardsum.scenario.settings import Scenario

TABLE = "the pooled table"
FAMILY_SUM = "a sum that the model asks for"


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
    scenario: Scenario, schema: Schema, rows: Sequence[Records], noise: Sequence[Sequence[int]]
) -> Course:
    """`noise` is what each site adds to its table, if any does."""
    shape, insiders = schema.shape, scenario.design.insiders
    tables = [[schema.tally([each]) for each in rows]]
    checks, joining, further = (Rounds(schema.recipe.min_cell, scenario.max_rows) for _ in range(3))
    if any(checks.too_few([(rule.tallies(tables, range(shape.columns)), True)], insiders)):
        return Course(checks.all)
    numbers = [at for at, x in enumerate(shape.features) if x.kind == "moments" and insiders]
    thin = checks.too_few(
        [(rule.known_values(shape, tables, at), True) for at in numbers], insiders
    )
    start = Grouping.finest(shape).without([at for at, x in zip(numbers, thin, strict=True) if x])
    grouping = rule.find_groups(start, tables, joining, both_stages=True)

    shares = [rule.joined(grouping, each) for each in tables[0]]
    if noise:
        shares = list(map(add, zip(shares, noise, strict=True)))
    joining.all.append(DeclaredTotal(TABLE, shares, shape.bounds(scenario.count_bound), True))
    table = PooledTable(schema, grouping, add(shares))
    if scenario.has_rounds and sum(map(bool, table.class_counts)) > 1:
        with suppress(Refused):
            _family_rounds(further, scenario, table, rows, tables[0])
            if scenario.folds and isinstance(scenario.family, TableFamily):
                validation_rounds(further, scenario.family, table, rows, scenario.folds, insiders)
    return Course(checks.all, joining.all, further.all, table)


def _family_rounds(
    rounds: Rounds,
    scenario: Scenario,
    table: PooledTable,
    rows: Sequence[Records],
    vectors: Sequence[Sequence[int]],
) -> None:
    """A family's own questions can only be had from its code. But a total is declared only if it
    is a sum over patients, which one site with all the rows would find too."""
    sites = [Site("", table.schema, x, [own]) for x, own in zip(vectors, rows, strict=True)]
    pooled = Site("", table.schema, add(vectors), [Records.join(rows)])
    program, answer = scenario.family.train(table.schema.recipe, table.totals()), None
    while not isinstance(question := advance(program, answer), Finished):
        statistic = question.statistic
        shares = list(map(statistic.tally, sites))
        if isinstance(question, Total):
            if (answer := add(shares)) != list(statistic.tally(pooled)):
                return
            rounds.all.append(DeclaredTotal(FAMILY_SUM, shares, statistic.bounds(rounds.max_rows)))
        else:
            rounds.all.append(test := DeclaredTest(shares, question.checks))
            answer = list(map(int, test.bits))
