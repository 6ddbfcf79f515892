"""A whole study worked through in plaintext: each question that its program asks, and the answer.

The program is only asked what it means to open. Whether it may is for `checks.openings` to say.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from wardsum.audit.evidence.recording import Unreadable
from wardsum.audit.oracle.rounds import DeclaredCircuit, DeclaredTest, DeclaredTotal, Round
from wardsum.circuits.clear import ClearEvaluator
from wardsum.circuits.gates import Floor, Gate
from wardsum.circuits.schedule import Circuit
from wardsum.errors import Refused
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import BlindTest, Question, Reveal, Total
from wardsum.models.questions.running import Finished, advance
from wardsum.models.study import study
from wardsum.scenario.settings import Scenario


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
                case BlindTest():
                    checks = [(each.sums, tuple(each.values)) for each in question.checks]
                    found = DeclaredTest([[*question.statistic.tally(x)] for x in sites], checks)
                case Total(statistic):
                    shares = [[*statistic.tally(site)] for site in sites]
                    found = DeclaredTotal(statistic, shares, statistic.bounds(scenario.count_bound))
                case Reveal():
                    outputs = question.gates()
                    circuit = Circuit(outputs, remembered)
                    remembered.update(circuit.remembered())
                    wanted = [*outputs, *(x.inputs[0] for x in outputs if isinstance(x, Floor))]
                    values = dict(zip(wanted, evaluator.evaluate(wanted), strict=True))
                    parts = {x.name: [gate.part_of(x) for gate in circuit.sums] for x in sites}
                    found = DeclaredCircuit(question.purpose, circuit, parts, values)
                case _:
                    name = type(question).__name__
                    raise Unreadable(f"The auditor does not know the kind of question {name}.")
            yield question, found
            answer = found.answer
