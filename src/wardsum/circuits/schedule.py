"""The order in which a circuit's gates are evaluated, so that they share their exchanges."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from wardsum.circuits import gates
from wardsum.circuits.fixed_point import FRACTION_BITS, Fixed, from_real, integers

Memory = WeakKeyDictionary[gates.Gate, Any]
"""The sums and the kept gates that earlier circuits have evaluated, with this party's shares."""


class Circuit:
    """The gates that some outputs need, less those in `memory`. It is the same for every party."""

    def __init__(self, outputs: Sequence[gates.Gate], memory: Container[gates.Gate]) -> None:
        self.outputs = outputs
        self.gates = list(_inputs_first(outputs, memory))
        self.sums = [gate for gate in self.gates if isinstance(gate, gates.Sum)]

    @cached_property
    def stages(self) -> list[list[gates.Gate]]:
        """The gates that start before the first exchange, those before the second, and so on."""
        ready: defaultdict[gates.Gate, int] = defaultdict(int)
        for gate in self.gates:
            ready[gate] = max((ready[each] for each in gate.inputs), default=0) + gate.exchanges
        stages: list[list[gates.Gate]] = [[] for _ in range(max(ready.values(), default=0) + 1)]
        for gate in self.gates:
            stages[ready[gate] - gate.exchanges].append(gate)
        return stages

    def remembered(self) -> list[gates.Gate]:
        return [gate for gate in self.gates if isinstance(gate, gates.Sum | gates.Kept)]


class Wires:
    """One party's values while it evaluates a circuit. Each is dropped after its last use."""

    def __init__(self, circuit: Circuit, memory: Memory, *, has_constants: bool) -> None:
        self._memory = memory
        self._has_constants = has_constants
        self._values: dict[gates.Gate, Fixed] = {}
        self._uses = Counter(each for gate in circuit.gates for each in gate.inputs)
        self._uses.update(circuit.outputs)

    def take(self, gate: gates.Gate) -> Fixed:
        if isinstance(gate, gates.Constant):
            return from_real(gate.value if self._has_constants else np.zeros(gate.shape))
        if gate in self._memory:
            return integers(self._memory[gate])
        self._uses[gate] -= 1
        return integers(self._values[gate] if self._uses[gate] else self._values.pop(gate))

    def put(self, gate: gates.Gate, value: Fixed) -> None:
        self._values[gate] = value

    def put_sum(self, gate: gates.Sum, total: Fixed) -> None:
        self._memory[gate] = total << (FRACTION_BITS - gate.fraction_bits)

    def evaluate_alone(self, gate: gates.Gate) -> None:
        """A gate that needs no exchange."""
        if isinstance(gate, gates.Linear):
            self.put(gate, gate.function(*map(self.take, gate.inputs)))
        elif isinstance(gate, gates.Kept):
            self._memory[gate] = self.take(gate.inputs[0])


def _inputs_first(
    outputs: Sequence[gates.Gate], known: Container[gates.Gate]
) -> Iterator[gates.Gate]:
    """A depth-first walk with a stack of its own, since circuits outgrow Python's."""
    seen: set[gates.Gate] = set()
    waiting = [(gate, False) for gate in reversed(outputs)]
    while waiting:
        gate, has_its_inputs = waiting.pop()
        if has_its_inputs:
            yield gate
        elif gate not in seen and gate not in known:
            seen.add(gate)
            waiting.append((gate, True))
            waiting += ((each, False) for each in reversed(gate.inputs))
