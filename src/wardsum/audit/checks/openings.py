"""Opened values: each must be a tested count, a bit, or a figure on a coarse enough grid.

Accounting shows that a run opened just what its program asked for. This check judges those
questions by their kinds, and knows nothing of any model. It tries each statistic on changed copies
of the sites, and so takes nothing on the program's word.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import assert_never

import numpy as np
from attrs import evolve

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.checks import exact_sums, grids, own_figures, samples, time_intervals
from wardsum.audit.evidence.attempts import attempts
from wardsum.audit.evidence.observations import slots
from wardsum.audit.findings import READER, Coalition, Coverage, Doubt, Finding, Flaw, Remark
from wardsum.audit.oracle import rule
from wardsum.audit.oracle.naming import named
from wardsum.audit.oracle.rounds import (
    DeclaredCircuit,
    DeclaredTest,
    DeclaredTotal,
    Round,
    numbered,
)
from wardsum.audit.oracle.sites import RESAMPLES, rows_of, tried
from wardsum.audit.oracle.truth import Roster, Truth
from wardsum.audit.program import course
from wardsum.audit.scope import Scope
from wardsum.models.data.site import Site
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.protocols.cloud.messages import Release
from wardsum.runtime.cloud.plan import stored_form

_Opened = tuple[Flaw | Doubt, Sequence[str], int | None]
"""What is amiss with an opening, who is told that opening, and in which message."""


def opened_values(scope: Scope) -> Iterator[Remark]:
    def examine(run: AuditedRun, coalitions: Sequence[Coalition]) -> Iterator[Finding | Doubt]:
        examined = [*coalitions, *(scope.readers if run is scope.run else ())]
        told = set()
        opened = chain(_of_the_rounds(run), _of_the_releases(run), _of_the_cuts(run))
        for flaw, recipients, message in opened:
            if isinstance(flaw, Doubt):
                yield flaw
                continue
            for members in examined:
                telling = (members, flaw.how, flaw.is_leak)
                if telling not in told and _learns(members, flaw, recipients):
                    told.add(telling)
                    yield flaw.to(members, [message] if message else [])

    with np.errstate(all="ignore"):  # a model of a handful of patients may have no scores
        remarks = list(scope.in_both(examine))
    yield from remarks
    yield Coverage(
        "Every total and figure that was opened, by its kind. A figure's grid was held against how "
        f"far it moves in {RESAMPLES} resamples of the patients, and the patients on whom it rests "
        "against those of every other."
        if scope.run.scenario.recipe.min_cell > 1
        else "With min_cell = 1, only that no opened value is one site's own."
    )


def _learns(members: Coalition, flaw: Flaw, recipients: Sequence[str]) -> bool:
    """An owner who is not told an opening may still come to read it in the files."""
    if flaw.insider is None:
        return not set(recipients).isdisjoint(members)
    is_told = not set(recipients).isdisjoint(members) or READER in members
    return flaw.insider in members and is_told


def _of_the_rounds(run: AuditedRun) -> Iterator[_Opened]:
    scenario = run.scenario
    researchers = [scenario.coordinator] if scenario.coordinator else []
    held = {x.roster: dict(x.announced) for x in attempts(scenario, run.recording.messages)}
    if researchers and scenario.design.sole:
        held[scenario.holders] = {}
    for roster, announced in held.items():
        recipients = researchers if scenario.design.sole else [*roster, *researchers]
        judge = _Judge(run.truth, roster)
        # A statistic may rest on its program's state, so each is tried while the program waits.
        rounds = (each for _, each in course(scenario, run.truth.sites(roster)))
        for number, each in numbered(rounds):
            if number in announced or scenario.design.sole:
                message = announced[number][0].id if number in announced else None
                yield from ((flaw, recipients, message) for flaw in judge.flaws(each))
        yield from ((flaw, recipients, None) for flaw in judge.samples.flaws())


class _Judge:
    """Goes through the rounds of one roster in their order."""

    def __init__(self, truth: Truth, roster: Roster) -> None:
        self._truth = truth
        self._roster = roster
        self._min_cell = truth.scenario.recipe.min_cell
        self._sites = truth.sites(roster)
        names = [*roster[1:], roster[0]]
        self._renamed = [evolve(x, name=name) for x, name in zip(self._sites, names, strict=True)]
        self._counts = exact_sums.Counts(self._sites, self._min_cell)
        self._grids = grids.Grids(self._sites, fits_a_model=not truth.scenario.given)
        self._intervals = time_intervals.TimeIntervals(self._sites)
        self.samples = samples.Samples(self._sites)
        self._tests: list[DeclaredTest] = []
        """Those since the last total."""

    def flaws(self, found: Round) -> Iterator[Flaw | Doubt]:
        match found:
            case DeclaredTest():
                self._tests.append(found)
                if found.statistic and self._min_cell > 1:
                    yield from self._intervals.of_counts(found.statistic.tally)
            case DeclaredTotal():
                yield from self._of_a_total(found)
                self._tests = []
            case DeclaredCircuit():
                renamed = [gate.part_of(x) for x in self._renamed for gate in found.circuit.sums]
                is_alike = all(map(np.array_equal, renamed, chain(*found.parts.values())))
                if not (is_alike or self._truth.scenario.by_site):
                    yield _by_name(f"a figure for {found.purpose}", found.answer)
                if self._min_cell > 1:
                    yield from self._grids.flaws(found)
                    yield from self._intervals.of_bits(found)
                    self.samples.add(found)
            case _:
                assert_never(found)

    def _of_a_total(self, total: DeclaredTotal) -> Iterator[Flaw | Doubt]:
        sites = self._sites
        is_own = total.kind == "own figures"
        if not is_own and [tried(total.statistic, x) for x in self._renamed] != total.shares:
            yield _by_name(total.what, total.answer)
        if self._min_cell == 1:
            return
        match total.kind:
            case "table":
                yield from self._of_the_table(total)
            case "counts":
                yield from self._counts.flaws(total, self._tests)
            case "moments":
                yield exact_sums.exact_moments(total.answer)
            case "own figures":
                yield from own_figures.of_own_figures(total, sites, self._min_cell)
            case _:
                yield Doubt(f"The auditor does not know the kind of total {total.kind!r}.")

    def _of_the_table(self, total: DeclaredTotal) -> Iterator[Flaw | Doubt]:
        schema = self._truth.schema
        if len(total.answer) != schema.size:
            yield exact_sums.exact_sum(total, "it is not laid out as the table is")
            return
        numbers = schema.shape.numbers
        if any(sums := [total.answer[x] for at in numbers for x in schema.shape.slots(at)[2::3]]):
            yield exact_sums.exact_moments(sums)
        self._counts.remember_the_table(total)
        tested = [rule.tested(schema, rows_of(x), rows_of(x)) for x in self._sites]
        shares = zip(self._roster, total.shares, tested, strict=True)
        by_site = {name: [*share, *more[schema.size :]] for name, share, more in shares}
        yield from exact_sums.of_a_table(schema, total.answer, by_site)
        yield from _between_two(total, self._sites)
        tests, grouping = rule.for_a_study(schema, tested, self._truth.insiders)
        if grouping is None or total.shares != [
            rule.joined(grouping.without(numbers), each) for each in tested
        ]:
            yield Doubt("The table's groups are not those that the rule for small counts gives.")
        elif not {*self._outlines(tests)} <= {*self._outlines(self._tests)}:
            yield Doubt("The table's blind tests are not those of the rule for small counts.")

    def _outlines(self, tests: Sequence[DeclaredTest]) -> Iterator[object]:
        """A site need count only as far as `min_cell`."""
        for each in chain.from_iterable(test.as_sent() for test in tests):
            yield *each.checks, *(min(x, self._min_cell) for x in chain(*each.shares))


def _by_name(what: str, values: Sequence[int]) -> Flaw:
    return Flaw(
        f"A site's own part in {what}, which depends on that site's name.",
        "gave the sites each other's names, and the sum changed",
        list(values),
        "a sum that treats all the sites alike",
    )


def _between_two(total: DeclaredTotal, sites: Sequence[Site]) -> Iterator[Flaw]:
    shares = {site.name: x for site, x in zip(sites, total.shares, strict=True) if site.rows}
    for one, other in zip(shares, reversed(shares), strict=True) if len(shares) == 2 else ():
        outside = map(int.__sub__, total.answer, shares[one])
        yield Flaw(
            f"The table of {other} alone, since only two sites have patients.",
            "subtracted its own table from the total",
            named(sites[0].schema, dict(enumerate(outside))),
            named(sites[0].schema, dict(enumerate(shares[other]))),
            insider=one,
        )


def _of_the_cuts(run: AuditedRun) -> Iterator[_Opened]:
    scenario = run.scenario
    if scenario.recipe.min_cell > 1 and scenario.recipe.without_public_bins:
        told = [x for x in scenario.named("researcher") if scenario.release_to(x).gives_model]
        (site,) = run.truth.sites(scenario.holders)
        yield from ((flaw, told, None) for flaw in own_figures.of_own_cuts(site))


def _of_the_releases(run: AuditedRun) -> Iterator[_Opened]:
    """A cloud's answers as they really were opened, whatever they were meant to hold."""
    scenario = run.scenario
    truth = run.truth
    schema = truth.schema
    cohorts = {query.message: query.cohort for query in truth.queries}
    for message in run.everyone.of_kind(Release) if scenario.recipe.min_cell > 1 else ():
        release = message.content
        policy = scenario.release_to(message.receiver)
        form = stored_form(scenario, OwnBins(release.bins, release.joined))
        values = slots(run.view((message.receiver,)), policy.packing(form), message)
        if values is None or form.shape != schema.shape:
            continue
        if not policy.opens_groups:
            values = [*values[: schema.shape.columns], *[0] * schema.size][: schema.size]
        by_owner = {}
        for name, rows in truth.rows.items() if policy.gives_model else ():
            tested = rule.tested(schema, rows, truth.select(name, cohorts[message.id]))
            joined = rule.joined(Grouping.from_flags(schema.shape, release.groups), tested)
            by_owner[name] = [*joined, *tested[schema.size :]]
        for flaw in exact_sums.of_a_table(schema, values, by_owner):
            yield flaw, [message.receiver], message.id
        for flaw in (
            exact_sums.of_stored_moments(schema, values, truth.rows) if policy.gives_model else ()
        ):
            yield flaw, [message.receiver], message.id
