"""The study's own program, run in the clear: each question that it asks, and the true answer.

This is the only part of the auditor that runs code which decides what is published. That code is
what is being judged, so it is only asked what it opens. `checks.openings` says whether it may.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from wardsum.audit.evidence.recording import Unreadable
from wardsum.audit.oracle.rounds import DeclaredCircuit, DeclaredTest, DeclaredTotal, Round
from wardsum.circuits.clear import ClearEvaluator
from wardsum.circuits.gates import Gate
from wardsum.circuits.schedule import Circuit
from wardsum.errors import Refused
from wardsum.models.data.mad2c import own_bins
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Records
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.disclosure.differencing.shown import Shown
from wardsum.models.questions.kinds import BlindTest, Question, Reveal, Total
from wardsum.models.questions.running import Finished, advance
from wardsum.models.study import study
from wardsum.runtime.history import read_earlier
from wardsum.scenario.settings import Scenario


def own_schema(recipe: Recipe, rows: Iterable[Records]) -> Schema:
    """The schema with the cuts that a sole owner finds in its own values."""
    return Schema(recipe, own_bins(recipe, rows))


def earlier_analyses(written: str) -> Sequence[Shown]:
    """Those that a study was compared with, as its trace holds them."""
    return read_earlier(written.encode())


def course(
    scenario: Scenario, sites: Sequence[Site], earlier: str = ""
) -> Iterator[tuple[Question, Round]]:
    """The rounds among these sites, until the study ends or its rules stop it."""
    program = study(sites[0].schema, scenario.plan, earlier_analyses(earlier))
    declare = Declarer(scenario, sites)
    answer = None
    with suppress(Refused):
        while not isinstance(question := advance(program, answer), Finished):
            found = declare(question)
            yield question, found
            answer = found.answer


class Declarer:
    """Works out what each of a series of questions is meant to send and to open."""

    def __init__(self, scenario: Scenario, sites: Sequence[Site]) -> None:
        self._count_bound = scenario.count_bound
        self._sites = sites
        self._evaluator = ClearEvaluator(sites)
        self._remembered: set[Gate] = set()

    def __call__(self, question: Question) -> Round:
        """Raises Unreadable on a kind of question that the auditor does not know."""
        sites = self._sites
        match question:
            case BlindTest(tested):
                checks = [(each.sums, tuple(each.values)) for each in question.checks]
                return DeclaredTest([[*tested.tally(x)] for x in sites], checks, tested)
            case Total(statistic):
                shares = [[*statistic.tally(site)] for site in sites]
                return DeclaredTotal(statistic, shares, statistic.bounds(self._count_bound))
            case Reveal():
                outputs = question.gates()
                circuit = Circuit(outputs, self._remembered)
                self._remembered.update(circuit.remembered())
                wanted = [*outputs, *(each for gate in outputs for each in gate.inputs)]
                values = dict(zip(wanted, self._evaluator.evaluate(wanted), strict=True))
                parts = {x.name: [gate.part_of(x) for gate in circuit.sums] for x in sites}
                return DeclaredCircuit(question.purpose, circuit, parts, values)
        name = type(question).__name__
        raise Unreadable(f"The auditor does not know the kind of question {name}.")
