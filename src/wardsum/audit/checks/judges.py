"""Going through a study's rounds in their order, and giving each to the checks for its kind."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import assert_never

import numpy as np
from attrs import evolve

from wardsum.audit.checks import analyses, exact_sums, grids, own_figures, samples, time_intervals
from wardsum.audit.findings import Doubt, Flaw
from wardsum.audit.oracle import rule
from wardsum.audit.oracle.naming import named
from wardsum.audit.oracle.rounds import (
    DeclaredCircuit,
    DeclaredTest,
    DeclaredTotal,
    Round,
)
from wardsum.audit.oracle.sites import rows_of, tried
from wardsum.audit.oracle.truth import Roster, Truth
from wardsum.audit.program import Declarer, earlier_analyses
from wardsum.circuits.clear import ClearEvaluator
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Question


class PlanJudge:
    """Gives each analysis's part of a round to a judge of its own, who has just its patients."""

    def __init__(self, truth: Truth, roster: Roster) -> None:
        self._truth = truth
        self._roster = roster
        self._judges: dict[tuple[str, PlannedAnalysis], _Judge] = {}
        self._has_opened = False

    def flaws(self, question: Question, whole: Round) -> Iterator[Flaw | Doubt]:
        self._has_opened |= isinstance(whole, DeclaredTotal)
        if isinstance(whole, DeclaredCircuit) and not self._has_opened:
            yield from analyses.of_a_comparison(whole)
        elif not (self._truth.scenario.analyses or question.parts):
            yield from self._judge(self._truth.scenario.plan.analyses[0]).flaws(whole)
        else:
            judged = 0
            for analysis, part in question.parts:
                judge = self._judge(analysis)
                found = judge.declare(part)
                judged += len(found.answer)
                yield from judge.flaws(found)
            if self._has_opened and judged != len(whole.answer):
                yield Doubt("A round of the plan opens something that none of its analyses asks.")

    def last_flaws(self) -> Iterator[Flaw]:
        """Those that lie between the openings of several rounds."""
        for judge in self._judges.values():
            yield from judge.samples.flaws()
        opened = [
            analysis
            for (_, analysis), judge in self._judges.items()
            if judge.has_opened and not analysis.only_describes_another
        ]
        earlier = [each.analysis for each in earlier_analyses(self._truth.earlier)]
        yield from analyses.too_close(opened, earlier, self._truth.sites(self._roster))

    def _judge(self, analysis: PlannedAnalysis) -> "_Judge":
        key = analysis.name, analysis
        if key not in self._judges:
            truth = self._truth
            if not analysis.is_as_read:
                truth = truth.of_analysis(analysis, self._roster)
            self._judges[key] = _Judge(truth, self._roster, not analysis.has_few_censored)
        return self._judges[key]


class _Judge:
    """Goes through the rounds of one analysis in their order."""

    def __init__(self, truth: Truth, roster: Roster, opens_classes: bool) -> None:
        self._truth = truth
        self._roster = roster
        self._min_cell = truth.scenario.recipe.min_cell
        self._sites = truth.sites(roster)
        names = [*roster[1:], roster[0]]
        self._renamed = [evolve(x, name=name) for x, name in zip(self._sites, names, strict=True)]
        self._with_other_names = ClearEvaluator(self._renamed)
        self._has_own_slots = False
        self._with_other_copies_first = ClearEvaluator(
            [evolve(x, first_copy=1) for x in self._sites]
        )
        self._counts = exact_sums.Counts(self._sites, self._min_cell, opens_classes=opens_classes)
        self._grids = grids.Grids(self._sites, fits_a_model=not truth.scenario.given)
        self._intervals = time_intervals.TimeIntervals(self._sites)
        self.samples = samples.Samples(self._sites)
        self.declare = Declarer(truth.scenario, self._sites)
        self.has_opened = False
        self._tests: list[DeclaredTest] = []
        """Those since the last total."""

    def flaws(self, found: Round) -> Iterator[Flaw | Doubt]:
        match found:
            case DeclaredTest():
                self._tests += found.as_sent()
                if found.statistic and self._min_cell > 1:
                    yield from self._intervals.of_counts(found.statistic.tally)
            case DeclaredTotal():
                yield from self._of_a_total(found)
                self._tests = []
                self.has_opened = True
            case DeclaredCircuit():
                if not (self._truth.scenario.by_site or self._treats_sites_alike(found)):
                    yield _by_name(f"a figure for {found.purpose}", found.answer)
                if self._min_cell > 1:
                    yield from self._of_imputed_copies(found)
                    yield from self._grids.flaws(found)
                    yield from self._intervals.of_bits(found)
                    self.samples.add(found, self._grids.rough)
            case _:
                assert_never(found)

    def _treats_sites_alike(self, found: DeclaredCircuit) -> bool:
        """A site may put its sums in slots of its own, as for the jackknife. What is opened must
        then be the same whichever slots it has."""
        renamed = [gate.part_of(x) for x in self._renamed for gate in found.circuit.sums]
        is_alike = all(map(np.array_equal, renamed, chain(*found.parts.values())))
        self._has_own_slots |= not is_alike
        return not self._has_own_slots or _opens_the_same(self._with_other_names, found)

    def _of_imputed_copies(self, found: DeclaredCircuit) -> Iterator[Flaw]:
        """Two imputed copies differ only in the patients who lack a value. So a figure of some
        copies, less that of the others, would be a figure of those patients alone."""
        imputes = self._truth.scenario.recipe.imputations
        if imputes and not _opens_the_same(self._with_other_copies_first, found):
            yield Flaw(
                f"{found.what} that comes from only some of the imputed data sets, and so sets "
                "apart the patients who lack a value.",
                "took the imputed data sets in another order, and the figure changed",
                found.answer,
                "a figure that treats all the imputations alike",
            )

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
        # A table may show less than the rule allows, so as not to be subtracted from another.
        unshown = [
            at
            for at in range(len(schema.bins))
            if not any(total.answer[x] for x in schema.shape.slots(at))
        ]
        if grouping is None or total.shares != [
            rule.joined(grouping.without([*numbers, *unshown]), each) for each in tested
        ]:
            yield Doubt("The table's groups are not those that the rule for small counts gives.")
        elif not {*self._outlines(tests)} <= {*self._outlines(self._tests)}:
            yield Doubt("The table's blind tests are not those of the rule for small counts.")

    def _outlines(self, tests: Sequence[DeclaredTest]) -> Iterator[object]:
        """A site need count only as far as `min_cell`."""
        for each in chain.from_iterable(test.as_sent() for test in tests):
            yield *each.checks, *(min(x, self._min_cell) for x in chain(*each.shares))


def _opens_the_same(changed: ClearEvaluator, found: DeclaredCircuit) -> bool:
    outputs = found.circuit.outputs
    return all(map(np.array_equal, changed.evaluate(outputs), (found.values[x] for x in outputs)))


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
