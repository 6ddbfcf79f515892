"""Every message of a circuit on shares, worked out again from the seeds.

This follows docs/protocols.md, and plays all the hospitals at once. A *pair* is an array whose
first axis holds the leader's share and then the other holder's.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wardsum.audit.evidence.attempts import is_ring, testers
from wardsum.audit.evidence.masks import Masks
from wardsum.circuits import gates
from wardsum.circuits.fixed_point import (
    BITS,
    BYTES,
    FRACTION_BITS,
    Fixed,
    Shape,
    from_bytes,
    from_real,
    integers,
    to_bytes,
    to_digits,
    truncate,
)
from wardsum.circuits.schedule import Circuit
from wardsum.scenario.settings import Scenario

Pair = NDArray[Any]

_ROUNDED_DIGITS = range((FRACTION_BITS - 32) // 4, FRACTION_BITS // 4)
_SAMPLED = 3
"""Of each array that is masked, the values that are kept for the attacks on weak masks."""
SAMPLED_BITS = 64


class Hidden(NamedTuple):
    """One number, or a run of bits, under a mask, and its place among the bytes that carry it."""

    offset: int
    secret: int
    mask: int
    is_bits: bool = False


class Expected:
    """One round's bytes, by the kind of message, its sender and its receiver."""

    def __init__(self) -> None:
        self.sent: defaultdict[tuple[str, str, str], bytearray] = defaultdict(bytearray)
        self.opened: list[Hidden] = []
        """What the two holders' messages add up to."""
        self.summed: dict[str, tuple[Sequence[str], list[int]]] = {}
        """By its sender: whose parts a message of sums holds, and the first of its true values."""


class Shares:
    """The holders' shares through one attempt. `follow` is given each of its circuits in turn."""

    def __init__(self, scenario: Scenario, masks: Masks) -> None:
        *self.holders, self.supplier = testers(scenario, masks.attempt.roster)
        self._masks = masks
        self._is_ring = is_ring(scenario)
        self._corrected = int(self._is_ring)  # the holder that has a link with the supplier
        self._remembered: dict[gates.Gate, Pair] = {}

    def follow(
        self, number: int, circuit: Circuit, parts: Mapping[str, Sequence[Fixed]]
    ) -> Expected:
        """`parts` has each hospital's own part of each of the circuit's new sums."""
        expected = Expected()
        if circuit.sums:
            self._share(number, circuit, parts, expected)
        pairs = dict(self._remembered)
        steps: defaultdict[int, list[_Exchange]] = defaultdict(list)
        corrections = expected.sent["Corrections", self.supplier, self.holders[self._corrected]]
        streams = [partial(self._masks.stream_of, (x, self.supplier), number) for x in self.holders]
        turn = 0
        for step, stage in enumerate(circuit.stages):
            for gate in (each for each in stage if each not in pairs):
                inputs = [pairs[each] for each in gate.inputs]
                if not gate.exchanges:
                    pairs[gate] = _alone(gate, inputs)
                    continue
                work = _Work(streams, turn, self._corrected)
                pairs[gate] = work.evaluate(gate, inputs)
                turn += 1
                corrections += len(work.corrections).to_bytes(8) + work.corrections
                for later, exchange in enumerate(work.exchanges):
                    steps[step + later].append(exchange)
        self._remembered |= {gate: pairs[gate] for gate in circuit.remembered()}

        leader, other = self.holders
        said = [expected.sent["MaskedValues", *link] for link in [(leader, other), (other, leader)]]
        outputs = [_as_output(gate, pairs[gate]) for gate in circuit.outputs]
        for exchange in [*(each for step in sorted(steps) for each in steps[step]), *outputs]:
            start = len(said[0])
            expected.opened += (x._replace(offset=start + x.offset) for x in exchange.hidden)
            for stream, half in zip(said, exchange.halves, strict=True):
                stream += half
        return expected

    def _share(
        self, number: int, circuit: Circuit, parts: Mapping[str, Sequence[Fixed]], found: Expected
    ) -> None:
        leader, other = self.holders
        own = {name: np.concatenate([x.ravel() for x in each]) for name, each in parts.items()}

        def masked(names: Sequence[str]) -> Fixed:
            total = integers(sum(own[name] for name in names))
            for one, peer, sign in self._masks.crossing(names):
                raw = self._masks.stream_of((one, peer), number, "shared sum", BYTES * total.size)
                total = total + sign * from_bytes(raw, total.shape)
            return total

        senders = [name for name in parts if name not in self.holders]
        for at, name in enumerate(senders):
            names = senders[: at + 1] if self._is_ring else [name]
            receiver = [*senders, leader][at + 1] if self._is_ring else leader
            found.sent["MaskedSums", name, receiver] += to_bytes(masked(names))
            found.summed[name] = names, integers(sum(own[x][:_SAMPLED] for x in names)).tolist()
        pair = np.stack([masked([leader, *senders]), masked([other])])
        for gate in circuit.sums:
            first, pair = np.split(pair, [prod(gate.shape)], axis=1)
            shift = FRACTION_BITS - gate.fraction_bits
            self._remembered[gate] = first.reshape(2, *gate.shape) << shift


class _Exchange(NamedTuple):
    """What each holder says of one gate in one step."""

    halves: Sequence[bytes]
    hidden: Sequence[Hidden]


def _as_output(gate: gates.Gate, pair: Pair) -> _Exchange:
    """Of a comparison, each holder sends only whether its share is an odd number."""
    if isinstance(gate, gates.Negative):
        odd = pair.reshape(2, -1) // 2**FRACTION_BITS % 2
        return _Exchange([bytes(each.tolist()) for each in odd], [])
    return _Exchange(list(map(to_bytes, pair)), [])


def _public(values: Any) -> Pair:
    """The leader's share is the value, and the other's is zero."""
    return np.stack([values, np.zeros_like(values)])


def _each(function: Callable[..., Any], *pairs: Pair) -> Pair:
    """What each holder gets from its own shares."""
    return np.stack([integers(function(*(integers(x[at]) for x in pairs))) for at in range(2)])


def _alone(gate: gates.Gate, inputs: Sequence[Pair]) -> Pair:
    match gate:
        case gates.Constant():
            return _public(from_real(gate.value))
        case gates.Linear():
            return _each(gate.function, *inputs)
        case gates.Kept():
            return inputs[0]
    raise LookupError(type(gate).__name__)


def _packed(bits: Any) -> NDArray[np.uint8]:
    return np.packbits(bits, axis=-1, bitorder="little")


def _unpacked(packed: Any) -> NDArray[np.uint8]:
    return np.unpackbits(packed, axis=-1, bitorder="little")


def _read(tables: Pair, places: Any) -> Pair:
    """Each holder's entry at one place in each table. `places` has a last axis of length 1."""
    return np.take_along_axis(tables, places[None], axis=-1)[..., 0]


class _Work:
    """The supplier's and the holders' work on one gate that needs exchanges."""

    def __init__(
        self, streams: Sequence[Callable[[str, int], bytes]], turn: int, corrected: int
    ) -> None:
        self.corrections = bytearray()
        self.exchanges: list[_Exchange] = []
        self._streams = streams
        self._turn = turn
        self._corrected = corrected
        self._draws = [0, 0]

    def evaluate(self, gate: gates.Gate, inputs: Sequence[Pair]) -> Pair:
        match gate:
            case gates.Product():
                return self._product(gate, inputs)
            case gates.Negative():
                return self._negative(gate, inputs[0]).reshape(2, *gate.shape) << FRACTION_BITS
            case gates.Floor():
                return self._floor(gate, inputs[0]).reshape(2, *gate.shape) << FRACTION_BITS
        raise LookupError(type(gate).__name__)

    def _product(self, gate: gates.Product, inputs: Sequence[Pair]) -> Pair:
        masks = [self._uniform(self._numbers, each.shape[1:]) for each in inputs]
        product = self._shared_numbers(gate.of([integers(each.sum(axis=0)) for each in masks]))
        opened = self._open_numbers(inputs, [-each for each in masks])
        e, f = opened[0], opened[-1]
        product += _each(lambda x: gate.multiply(e, x), masks[-1] + _public(f))
        return truncate(product + _each(lambda x: gate.multiply(x, f), masks[0]))

    def _negative(self, gate: gates.Negative, values: Pair) -> Pair:
        firsts = values.reshape(2, -1)[:, :: len(gate.offsets), None]
        masks = self._uniform(self._numbers, firsts.shape[1:])
        (opened,) = self._open_numbers([firsts], [masks])
        half = 2 ** (BITS - 1)
        r, c = masks.sum(axis=0) % 2**BITS, (opened + gate.offsets) % 2**BITS
        r_top = self._shared_bits((r // half).astype(np.uint8)) & 1
        borrow = self._is_greater(gate, r % half, c % half, range(BITS // 4))
        return self._as_number(r_top ^ _public((c // half).astype(np.uint8)) ^ borrow)

    def _floor(self, gate: gates.Floor, values: Pair) -> Pair:
        masks = self._uniform(self._numbers, (values.size // 2,))
        (c,) = self._open_numbers([values.reshape(2, -1)], [masks])
        r = masks.sum(axis=0)
        r_whole = self._shared_numbers(truncate(r))
        borrow = self._as_number(self._is_greater(gate, r, c, _ROUNDED_DIGITS))
        return integers(_public(truncate(c)) - r_whole - borrow)

    def _is_greater(self, gate: gates.Comparison, r: Fixed, c: Fixed, digits: range) -> Pair:
        """Shares of whether r > c, in these of their hexadecimal digits."""
        r_digits, c_digits = (to_digits(each)[..., digits, None] for each in (r, c))
        tables = self._shared_table(r_digits > np.arange(16))
        # The entry before the first is a public 1, since any digit is greater than -1.
        tables = np.concatenate([_public(np.ones_like(r_digits)), tables], axis=-1)
        at_least, greater = (_read(tables, c_digits + each) for each in (0, 1))
        equal = at_least ^ greater
        for size in gate.group_sizes:
            groups = (*greater.shape[:-1], greater.shape[-1] // size, size)
            both = np.concatenate([greater.reshape(groups), equal.reshape(groups)], axis=-1)
            greater, equal = self._joined(both, size)
        return np.asarray(greater[..., 0])

    def _joined(self, both: Pair, size: int) -> tuple[Pair, Pair]:
        """Shares of whether each group is greater, and of whether it is equal. Along its last axis,
        `both` has the same two things for each of a group's `size` members."""
        secret = _packed(both)
        mask = self._uniform(self._bits, secret.shape[1:])
        # Each conjunction, as the start of its table and its bits' positions in `both`.
        conjunctions = [
            (2 ** (size - at), [at, *range(size + at + 1, 2 * size)]) for at in range(size)
        ]
        conjunctions.append((2 ** (size + 1), [*range(size, 2 * size)]))

        def places(packed: Any) -> list[Any]:
            bits = _unpacked(packed)
            return [
                start + bits[..., at] @ 2 ** np.arange(len(at))[:, None]
                for start, at in conjunctions
            ]

        ones = np.zeros((*secret.shape[1:-1], 3 * 2**size), dtype=bool)
        np.put_along_axis(ones, np.concatenate(places(~(mask[0] ^ mask[1])), -1), True, -1)
        tables = self._shared_table(ones)
        *deciding, equal = (_read(tables, each) for each in places(self._open_bits(secret, mask)))
        return np.bitwise_xor.reduce(deciding), equal

    def _as_number(self, bit: Pair) -> Pair:
        mask = self._uniform(self._bits, bit.shape[1:])
        number = self._shared_numbers(((mask[0] ^ mask[1]) & 1).astype(object))
        flip = (self._open_bits(bit, mask) & 1).astype(object)
        return integers(_public(flip) + (1 - 2 * flip) * number)

    def _draw(self, holder: int, size: int) -> bytes:
        self._draws[holder] += 1
        return self._streams[holder](f"gate {self._turn} draw {self._draws[holder] - 1}", size)

    def _numbers(self, holder: int, shape: Shape) -> Any:
        return from_bytes(self._draw(holder, BYTES * prod(shape)), shape)

    def _bits(self, holder: int, shape: Shape) -> Any:
        return np.frombuffer(self._draw(holder, prod(shape)), np.uint8).reshape(shape)

    def _uniform(self, read: Callable[[int, Shape], Any], shape: Shape) -> Pair:
        return np.stack([read(0, shape), read(1, shape)])

    def _shared_numbers(self, values: Any) -> Pair:
        drawn = self._numbers(1 - self._corrected, np.shape(values))
        sent = integers(values - drawn)
        self.corrections += to_bytes(sent)
        return np.stack([drawn, sent] if self._corrected else [sent, drawn])

    def _shared_bits(self, bits: Any) -> Pair:
        drawn = self._bits(1 - self._corrected, bits.shape)
        sent = bits ^ drawn
        self.corrections += sent.tobytes()
        return np.stack([drawn, sent] if self._corrected else [sent, drawn])

    def _shared_table(self, entries: Any) -> Pair:
        """Shares of some tables of bits along the last axis, with one entry in each element."""
        return _unpacked(self._shared_bits(_packed(entries)))

    def _open_numbers(self, secrets: Sequence[Pair], masks: Sequence[Pair]) -> list[Fixed]:
        hidden: list[Hidden] = []
        start = 0
        for secret, mask in zip(secrets, masks, strict=True):
            firsts = (each.reshape(2, -1)[:, :_SAMPLED].sum(axis=0) for each in (secret, mask))
            places = range(start, start + BYTES * _SAMPLED, BYTES)
            hidden += map(Hidden, places, *firsts)
            start += BYTES * secret.size // 2
        pairs = [secret + mask for secret, mask in zip(secrets, masks, strict=True)]
        halves = [b"".join(to_bytes(pair[at]) for pair in pairs) for at in range(2)]
        self.exchanges.append(_Exchange(halves, hidden))
        return [integers(pair.sum(axis=0)) for pair in pairs]

    def _open_bits(self, secret: Pair, mask: Pair) -> Any:
        hidden = []
        whole = [(each[0] ^ each[1]).tobytes() for each in (secret, mask)]
        # The last bits are the highest, which no error of truncation reaches.
        if (end := len(whole[0])) >= (size := SAMPLED_BITS // 8):
            lasts = (int.from_bytes(each[-size:], "little") for each in whole)
            hidden.append(Hidden(end - size, next(lasts), next(lasts), is_bits=True))
        pair = secret ^ mask
        self.exchanges.append(_Exchange([each.tobytes() for each in pair], hidden))
        return pair[0] ^ pair[1]
