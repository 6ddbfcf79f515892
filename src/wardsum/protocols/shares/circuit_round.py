"""The messages of one circuit. They use only the links that the ring or the star already has.

1. Each hospital masks its part of the circuit's new sums. All but A send theirs to L, and A keeps
   its own. L's total and A's part are then the two shares.
2. D sends the corrections for the whole circuit to the holder that it has a link with.
3. L and A exchange masked values directly, so that D never sees them.
4. They open the outputs, and L announces them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from math import prod

from wardsum.actors.codec import message
from wardsum.actors.compute import Inline
from wardsum.actors.link import Name
from wardsum.actors.party import expect
from wardsum.circuits import gates
from wardsum.circuits.fixed_point import BYTES, Fixed, from_bytes, sum_of_bytes, to_bytes
from wardsum.circuits.schedule import Circuit, Memory
from wardsum.crypto import masks
from wardsum.errors import Malformed, ProtocolViolation
from wardsum.protocols.shares.evaluation import Evaluation, corrections
from wardsum.protocols.shares.randomness import Expand
from wardsum.protocols.sum.keys import Session
from wardsum.protocols.sum.routes import Addition, Route

PIECE_BYTES = 2**20
"""Longer data goes in pieces, so that two holders who both send never hold each other back."""
_LENGTH_BYTES = 8
_BRIEF_STAGE = 2**14
"""A stage with fewer numbers than this is too brief to hold up a party's keep-alives. A circuit of
such stages runs on the event loop, since to hand each to a thread would take as long again."""


@message
class MaskedSums:
    """Step 1. On the ring, the sum so far. On the star, one hospital's own part."""

    values: bytes


@message
class Corrections:
    """Step 2: the next piece of the supplier's entries, each of which follows its length."""

    values: bytes


@message
class MaskedValues:
    """Step 3, and the holders' shares of the outputs."""

    values: bytes


@message
class Outputs:
    """Step 4."""

    values: bytes


class CircuitRound:
    """One hospital's part in evaluating one circuit."""

    def __init__(self, route: Route, session: Session, round_number: int) -> None:
        self._route = route
        self._me = route.me
        self._compute = route.me.compute
        self._session = session
        self._round = round_number
        others = [name for name in route.roster.present if name != route.leader]
        self._holders = route.leader, others[0]
        self._supplier = others[1]
        self._corrected = route.neighbour_among(self._holders, self._supplier)
        self._unread = bytearray()
        self._more_is_due = True

    async def run(
        self,
        circuit: Circuit,
        memory: Memory,
        parts: Sequence[Fixed],
        encode: Callable[[list[Fixed]], bytes],
        size: int,
    ) -> bytes:
        """Return the outputs, as `encode` writes them in `size` bytes.

        `parts` are this hospital's own parts of the circuit's sums.
        """
        route = self._route
        shares = await self._share(circuit.sums, parts)
        if all(sum(prod(x.shape) for x in stage) < _BRIEF_STAGE for stage in circuit.stages):
            self._compute = Inline()
        if self._me.name in self._holders:
            outputs = await self._hold(circuit, memory, shares)
        else:
            if self._me.name == self._supplier:
                await self._supply(circuit)
            memory.update(dict.fromkeys(circuit.remembered()))
        if route.leading:
            answer = encode(outputs)
            for piece in _pieces(size):
                await route.announce(Outputs(answer[piece]))
            return answer
        answer = b"".join([(await route.hear(Outputs)).values for _ in _pieces(size)])
        expect(len(answer) == size, route.leader, "its outputs do not fit the circuit")
        return answer

    def expand(self, other: Name, use: str, size: int) -> bytes:
        """Bytes that this hospital shares with one other, new for each round and use."""
        session = self._session
        seed = session.pair_seeds[self._route.roster.present.index(other)]
        return masks.expand_bytes(seed, session.id, self._round, use, size)

    async def _share(
        self, sums: Sequence[gates.Sum], parts: Sequence[Fixed]
    ) -> Mapping[gates.Sum, Fixed]:
        if not sums:
            return {}
        route = self._route
        name = self._me.name
        masked = await self._compute.run(partial(self.masked, b"".join(map(to_bytes, parts))))
        senders = [each for each in route.roster.present if each not in self._holders]
        others = bytearray()
        for piece in _pieces(len(masked)):
            own = masked[piece] if name in senders else None
            addition = _addition(len(masked[piece]))
            others += await route.add_up(addition, own, senders, route.leader) or b""
        if name not in self._holders:
            return {}
        share = sum_of_bytes([masked, bytes(others)]) if route.leading else masked
        ends = pairwise(accumulate((BYTES * prod(gate.shape) for gate in sums), initial=0))
        return {
            gate: from_bytes(share[start:end], gate.shape)
            for gate, (start, end) in zip(sums, ends, strict=True)
        }

    def masked(self, own: bytes) -> bytes:
        """xᵢ + Σ ±PRG(kᵢⱼ), over every other hospital j."""
        roster = self._route.roster.present
        session = self._session

        def streams(sign: int) -> Iterator[bytes]:
            others = (at for at in session.pair_seeds if session.sign(at) == sign)
            return (self.expand(roster[at], "shared sum", len(own)) for at in others)

        return sum_of_bytes([own, *streams(1)], less=streams(-1))

    async def _supply(self, circuit: Circuit) -> None:
        (other,) = (name for name in self._holders if name != self._corrected)
        entries = corrections(circuit, self._seed(self._corrected), self._seed(other))
        pieces = _in_pieces(entries)
        while piece := await self._compute.run(partial(next, pieces, b"")):
            await self._me.send(self._corrected, Corrections(piece))

    async def _hold(
        self, circuit: Circuit, memory: Memory, shares: Mapping[gates.Sum, Fixed]
    ) -> list[Fixed]:
        seed = self._seed(self._supplier)
        evaluation = Evaluation(circuit, memory, shares, seed, leads=self._route.leading)
        heard = b""
        for needed in evaluation.needs:
            entries = None
            if self._me.name == self._corrected:
                entries = [await self._next_entry() for _ in range(needed)]
            try:
                said = await self._compute.run(partial(evaluation.step, heard, entries))
            except Malformed as error:
                raise ProtocolViolation(self._supplier, str(error)) from None
            heard = await self._exchange(said)
        return evaluation.outputs(heard)

    def _seed(self, other: Name) -> Expand:
        return partial(self.expand, other)

    async def _exchange(self, said: bytes) -> bytes:
        (other,) = (name for name in self._holders if name != self._me.name)
        heard = bytearray()
        for piece in _pieces(len(said)):
            await self._me.send(other, MaskedValues(said[piece]))
            theirs = (await self._route.receive_from(MaskedValues, other)).values
            expect(len(theirs) == len(said[piece]), other, "its values do not fit the circuit")
            heard += theirs
        return bytes(heard)

    async def _next_entry(self) -> bytes:
        return await self._read(int.from_bytes(await self._read(_LENGTH_BYTES)))

    async def _read(self, size: int) -> bytes:
        while len(self._unread) < size:
            expect(self._more_is_due, self._supplier, "its randomness does not fit the circuit")
            piece = (await self._route.receive_from(Corrections, self._supplier)).values
            self._unread += piece
            self._more_is_due = len(piece) == PIECE_BYTES
        taken = bytes(self._unread[:size])
        del self._unread[:size]
        return taken


def _pieces(size: int) -> list[slice]:
    return [slice(start, start + PIECE_BYTES) for start in range(0, size, PIECE_BYTES)]


def _in_pieces(entries: Iterator[bytes]) -> Iterator[bytes]:
    waiting = bytearray()
    for entry in entries:
        waiting += len(entry).to_bytes(_LENGTH_BYTES) + entry
        while len(waiting) >= PIECE_BYTES:
            yield bytes(waiting[:PIECE_BYTES])
            del waiting[:PIECE_BYTES]
    yield bytes(waiting)


def _addition(size: int) -> Addition[MaskedSums, bytes]:
    def read(content: MaskedSums, sender: Name) -> bytes:
        expect(len(content.values) == size, sender, "its part does not fit the sum")
        return content.values

    async def write(values: bytes) -> MaskedSums:
        return MaskedSums(values)

    return Addition(MaskedSums, read, lambda one, other: sum_of_bytes([one, other]), write)
