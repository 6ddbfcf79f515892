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
from wardsum.models.questions.kinds import BlindTest, Question, Reveal, Total
from wardsum.models.questions.running import Finished, advance
from wardsum.models.study import study
from wardsum.scenario.settings import Scenario


def own_schema(recipe: Recipe, rows: Iterable[Records]) -> Schema:
    """The schema with the cuts that a sole owner finds in its own values."""
    return Schema(recipe, own_bins(recipe, rows))


def course(scenario: Scenario, sites: Sequence[Site]) -> Iterator[tuple[Question, Round]]:
    """The rounds among these sites, until the study ends or its rules stop it.

    Raises Unreadable on a kind of question that the auditor does not know.
    """
    program = study(sites[0].schema, scenario.design)
    evaluator = ClearEvaluator(sites)
    remembered: set[Gate] = set()
    answer = None
    found: Round
    with suppress(Refused):
        while not isinstance(question := advance(program, answer), Finished):
            match question:
                case BlindTest(tested):
                    checks = [(each.sums, tuple(each.values)) for each in question.checks]
                    found = DeclaredTest([[*tested.tally(x)] for x in sites], checks, tested)
                case Total(statistic):
                    shares = [[*statistic.tally(site)] for site in sites]
                    found = DeclaredTotal(statistic, shares, statistic.bounds(scenario.count_bound))
                case Reveal():
                    outputs = question.gates()
                    circuit = Circuit(outputs, remembered)
                    remembered.update(circuit.remembered())
                    wanted = [*outputs, *(each for gate in outputs for each in gate.inputs)]
                    values = dict(zip(wanted, evaluator.evaluate(wanted), strict=True))
                    parts = {x.name: [gate.part_of(x) for gate in circuit.sums] for x in sites}
                    found = DeclaredCircuit(question.purpose, circuit, parts, values)
                case _:
                    name = type(question).__name__
                    raise Unreadable(f"The auditor does not know the kind of question {name}.")
            yield question, found
            answer = found.answer
