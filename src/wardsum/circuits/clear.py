"""Evaluating circuits in the clear, with the same fixed-point arithmetic as on shares."""

from collections.abc import Sequence
from typing import Any

from wardsum.circuits import gates
from wardsum.circuits.fixed_point import FRACTION_BITS, Fixed, integers, signed, truncate
from wardsum.circuits.schedule import Circuit, Memory, Wires


class ClearEvaluator:
    """Evaluates one circuit after another, for a party that has all the sites at hand."""

    def __init__(self, sites: Sequence[Any]) -> None:
        self._sites = sites
        self._memory = Memory()

    def evaluate(self, outputs: Sequence[gates.Gate]) -> list[Fixed]:
        circuit = Circuit(outputs, self._memory)
        wires = Wires(circuit, self._memory, has_constants=True)
        for gate in circuit.gates:
            if isinstance(gate, gates.Sum):
                wires.put_sum(gate, integers(sum(gate.part_of(site) for site in self._sites)))
            elif gate.exchanges:
                wires.put(gate, _value(gate, *map(wires.take, gate.inputs)))
            else:
                wires.evaluate_alone(gate)
        return [signed(wires.take(gate)) for gate in outputs]


def _value(gate: gates.Gate, *inputs: Fixed) -> Fixed:
    match gate:
        case gates.Product():
            return truncate(gate.of(inputs))
        case gates.Negative():
            return integers((signed(inputs[0]) < 0).astype(int)) << FRACTION_BITS
        case gates.Floor():
            return truncate(inputs[0]) << FRACTION_BITS
    raise TypeError(f"no evaluator knows the gate {type(gate).__name__}")
