"""The hidden numbers behind a circuit's outputs, and how they move if the patients are changed."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from wardsum.audit.oracle.rounds import DeclaredCircuit
from wardsum.audit.oracle.sites import MISFITS
from wardsum.circuits.clear import ClearEvaluator
from wardsum.circuits.fixed_point import FRACTION_BITS, Fixed
from wardsum.circuits.gates import Gate, Negative
from wardsum.errors import WardsumError
from wardsum.models.questions.kinds import Array

NO_MOVE = 2**-20
"""In steps. Sums of floats differ by less if they are added in another order."""


class Changed(ClearEvaluator):
    """Evaluates circuits on other patients than the study's."""

    def moves(self, found: DeclaredCircuit, gates: Sequence[Gate]) -> list[Array]:
        """Return how far each gate's values move. They are NaN if the circuit fails."""
        # The opened bits stay as they were, since a figure may be blanked by one.
        bits = (each for each in found.circuit.outputs if isinstance(each, Negative))
        self._memory.update((each, found.values[each]) for each in bits)
        try:
            again = self.evaluate(gates)
        except (*MISFITS, WardsumError):
            return [np.full(found.values[gate].size, np.nan) for gate in gates]
        return [as_real(x - found.values[gate]) for x, gate in zip(again, gates, strict=True)]


class HiddenFigure(NamedTuple):
    """Some hidden values of a circuit, and how closely they are told."""

    found: DeclaredCircuit
    gate: Gate
    step: Array | float
    """It is infinite for a value of which only one side is told."""
    steps: Array
    """How many steps each value has."""

    def moves(self, changes: Iterable[Changed]) -> Array:
        """Return a row for each change, with the steps by which each value moves."""
        return np.array([each.moves(self.found, [self.gate])[0] / self.step for each in changes])


def as_real(values: Fixed) -> Array:
    return np.asarray(np.ravel(values).astype(float) / 2.0**FRACTION_BITS)
