"""Asking a circuit's question of other sums than those that its program wrote.

A program is written for one set of patients with one set of values. A plan puts its questions to a
sample of the patients, and multiple imputation to several copies of them. Both do that by making
the same circuit again, with each of its sums replaced.
"""

from collections.abc import Callable
from copy import copy
from typing import Any
from weakref import WeakKeyDictionary

from attrs import evolve

from wardsum.circuits.gates import Gate, Sum
from wardsum.circuits.schedule import Circuit
from wardsum.circuits.secret import Secret
from wardsum.models.questions.kinds import Figure, Output, Reveal


class OtherSums:
    """Makes one program's circuits again, with `replace` applied to each sum."""

    def __init__(self, replace: Callable[[Sum], Sum]) -> None:
        self._replace = replace
        # The sites remember their sums by gate, so a gate must keep the same copy for as long as
        # the program can use it.
        self._copies: WeakKeyDictionary[Gate, Gate] = WeakKeyDictionary()

    def question(self, asked: Reveal) -> Reveal:
        copies = self._copies
        secrets = [x.value if isinstance(x, Figure) else x for x in asked.outputs]
        for gate in Circuit([each.gate for each in secrets], copies).gates:
            if isinstance(gate, Sum):
                copies[gate] = self._replace(gate)
            else:
                copies[gate] = evolve(gate, inputs=tuple(copies[each] for each in gate.inputs))
        outputs: list[Output] = [
            Figure(self._copied(x.value), x.step) if isinstance(x, Figure) else self._copied(x)
            for x in asked.outputs
        ]
        return evolve(asked, outputs=outputs)

    def _copied(self, secret: Secret) -> Any:
        twin = copy(secret)
        twin.gate = self._copies[secret.gate]
        return twin
