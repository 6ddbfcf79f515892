"""Going through a whole circuit, stage by stage, as a holder or as the supplier. There is no I/O.

All the gates that are under way share one exchange, so a circuit takes as many as it is deep.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

import numpy as np

from wardsum.circuits import gates
from wardsum.circuits.fixed_point import FRACTION_BITS, Fixed, integers, signed, to_bytes
from wardsum.circuits.schedule import Circuit, Memory, Wires
from wardsum.protocols.shares import operations
from wardsum.protocols.shares.holder import Exchanges, Holder
from wardsum.protocols.shares.randomness import Bits, Expand, Source, Supplied, Supply


def corrections(circuit: Circuit, corrected: Expand, other: Expand) -> Iterator[bytes]:
    """The supplier's work: an entry for each gate that needs randomness, in the holders' order."""
    needing = (gate for stage in circuit.stages for gate in stage if gate.exchanges)
    for number, gate in enumerate(needing):
        random = Supply(Source.seeded(corrected, number), Source.seeded(other, number))
        operations.supply(gate, random)
        yield bytes(random.corrections)


class Evaluation:
    """One holder's work on one circuit. Call `step` for each of `needs`, and then `outputs`.

    `sums` are its shares of the circuit's new sums. `expand` is its seed with the supplier.
    """

    def __init__(
        self,
        circuit: Circuit,
        memory: Memory,
        sums: Mapping[gates.Sum, Fixed],
        expand: Expand,
        *,
        leads: bool,
    ) -> None:
        stages = circuit.stages
        self.needs = [sum(bool(gate.exchanges) for gate in stage) for stage in stages]
        """For each step, how many of the supplier's entries it takes."""
        self._circuit = circuit
        self._stages = stages[::-1]
        self._expand = expand
        self._leads = leads
        self._numbers = count()
        self._wires = Wires(circuit, memory, has_constants=leads)
        self._waiting: list[tuple[gates.Gate, Exchanges[Fixed], int]] = []
        """Each gate under way, with how many bytes it is due from the other holder."""
        self._outputs: list[Fixed] = []
        for gate, share in sums.items():
            self._wires.put_sum(gate, share)

    def step(self, heard: bytes, entries: Sequence[bytes] | None) -> bytes:
        """Take the other holder's last bytes, and return the next ones for it.

        `entries` is None for the holder that is sent no corrections.
        """
        said = self._resume(heard)
        corrections = iter(entries or ())
        for gate in self._stages.pop():
            if not gate.exchanges:
                self._wires.evaluate_alone(gate)
                continue
            stream = Source.seeded(self._expand, next(self._numbers))
            me = Holder(int(self._leads), Supplied(stream, next(corrections, None)))
            work = operations.evaluate(gate, list(map(self._wires.take, gate.inputs)), me)
            said.append(next(work))
            self._waiting.append((gate, work, len(said[-1])))
        if self._stages:
            return b"".join(said)
        self._outputs = list(map(self._wires.take, self._circuit.outputs))
        return b"".join(map(_written, self._circuit.outputs, self._outputs))

    def outputs(self, heard: bytes) -> list[Fixed]:
        """The opened outputs, from the other holder's shares of them."""
        theirs = Source.sent(heard)
        pairs = zip(self._circuit.outputs, self._outputs, strict=True)
        return [_opened(gate, own, theirs) for gate, own in pairs]

    def _resume(self, heard: bytes) -> list[bytes]:
        said = []
        waiting = self._waiting
        self._waiting = []
        place = 0
        for gate, work, size in waiting:
            try:
                said.append(work.send(heard[place : place + size]))
                self._waiting.append((gate, work, len(said[-1])))
            except StopIteration as end:
                self._wires.put(gate, end.value)
            place += size
        return said


def _written(output: gates.Gate, share: Fixed) -> bytes:
    """What a holder sends of its share of an output.

    Shares of a 0 or a 1 are whole numbers, whose lowest bits are enough to give it.
    """
    return _lowest_bits(share).tobytes() if isinstance(output, gates.Negative) else to_bytes(share)


def _opened(output: gates.Gate, share: Fixed, theirs: Source) -> Fixed:
    if not isinstance(output, gates.Negative):
        return signed(share + theirs.numbers(share.shape))
    bits = (_lowest_bits(share) ^ theirs.bits((share.size,))) & 1
    return (integers(bits) << FRACTION_BITS).reshape(share.shape)


def _lowest_bits(share: Fixed) -> Bits:
    return (share.ravel() >> FRACTION_BITS & 1).astype(np.uint8)
