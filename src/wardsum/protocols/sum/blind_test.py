"""The blind test among hospitals. `protocols.checks` says what it answers.

The leader L referees. A and B are the first two other hospitals. All values are modulo a prime.

1. Each hospital masks its vector. All but B send theirs to A, so that A holds a and B holds b, with
   a + b = x.
2. From their pair seed, A and B derive every rho, a pad for each slot, and the shuffles.
3. A sends L rho·(a - v) + pad, and B sends L rho·b - pad. Each also adds a stream that it shares
   with L alone, since on the ring the message passes through others, B among them.
4. L removes those streams, adds, and announces a bit for each check.

No hospital alone sees a sum. Any two of L, A and B together see the sums that were tested.
"""

import struct
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from attrs import frozen

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.actors.party import expect
from wardsum.crypto import masks
from wardsum.protocols.checks import Check, any_zero, pairs, sizes
from wardsum.protocols.sum.keys import Session
from wardsum.protocols.sum.routes import Addition, Route

PRIME = 2**61 - 1
"""Above every sum that can be tested."""


@message
class MaskedCounts:
    """Step 1. Each value takes eight bytes, so that no length depends on one."""

    values: bytes


@message
class BlindedSlots:
    """Step 3."""

    values: bytes


@message
class Verdicts:
    hits: tuple[bool, ...]


class _Values(Protocol):
    def __init__(self, values: bytes) -> None: ...

    @property
    def values(self) -> bytes: ...


def read_values(raw: bytes) -> list[int]:
    return [value for (value,) in struct.iter_unpack(">Q", raw)]


def _addition(kind: type[_Values], count: int) -> Addition[_Values, list[int]]:
    def read(content: _Values, sender: Name) -> list[int]:
        expect(len(content.values) == 8 * count, sender, "its part does not fit the test")
        return read_values(content.values)

    async def write(values: list[int]) -> _Values:
        return kind(struct.pack(f">{count}Q", *values))

    return Addition(kind, read, _plus, write)


def _plus(one: Sequence[int], other: Sequence[int], sign: int = 1) -> list[int]:
    return [(x + sign * y) % PRIME for x, y in zip(one, other, strict=True)]


@frozen(repr=False)
class Coins:
    """Step 2: all that A and B derive for one test, slot by slot."""

    scales: Sequence[int]
    pads: Sequence[int]
    order: Sequence[int]
    """Random keys, by which each check's slots are sorted."""


class BlindTestRound:
    """One hospital's part in one test."""

    def __init__(
        self, route: Route, session: Session, round_number: int, checks: Sequence[Check]
    ) -> None:
        self._route = route
        self._session = session
        self._round = round_number
        self._checks = checks
        self._slots = sum(sizes(checks))
        self._a, self._b, *_ = (name for name in route.roster.present if name != route.leader)

    async def run(self, vector: Sequence[int]) -> Sequence[bool]:
        route, me, a, b = self._route, self._route.me, self._a, self._b
        masked = await me.compute.run(lambda: self._masked(vector))
        senders = [name for name in route.roster.present if name not in (a, b)]
        own = masked if me.name in senders else None
        others = await route.add_up(_addition(MaskedCounts, len(vector)), own, senders, a)

        blinded = None
        if me.name == a:
            assert others is not None
            blinded = await me.compute.run(lambda: self.part_of_a(_plus(masked, others)))
        elif me.name == b:
            blinded = await me.compute.run(lambda: self.part_of_b(masked))
        addition = _addition(BlindedSlots, self._slots)
        slots = await route.add_up(addition, blinded, (a, b), route.leader)

        if slots is not None:
            return await self._as_referee(slots)
        hits = (await route.hear(Verdicts)).hits
        expect(len(hits) == len(self._checks), route.leader, "its verdicts do not fit the test")
        return hits

    def stream(self, other: Name, use: str, count: int) -> list[int]:
        """Values that this hospital shares with one other, new for each round and use."""
        session = self._session
        seed = session.pair_seeds[self._route.roster.present.index(other)]
        return masks.expand_many(seed, session.id, self._round, use, count, PRIME)

    def coins(self, partner: Name) -> Coins:
        scales = [1 + x % (PRIME - 1) for x in self.stream(partner, "scale", self._slots)]
        pads, order = (self.stream(partner, use, self._slots) for use in ("pad", "order"))
        return Coins(scales, pads, order)

    def _masked(self, vector: Sequence[int]) -> list[int]:
        roster = self._route.roster.present
        masked = np.array(vector, dtype=np.int64)
        for other in self._session.pair_seeds:
            mask = np.array(self.stream(roster[other], "mask", len(vector)), dtype=np.int64)
            masked = (masked + self._session.sign(other) * mask) % PRIME
        return list(masked.tolist())

    def part_of_a(self, a: Sequence[int]) -> list[int]:
        """rho·(a - v) + pad."""
        return self._blind(
            [[x - v for x, v in each] for each in pairs(a, self._checks)], self._b, 1
        )

    def part_of_b(self, b: Sequence[int]) -> list[int]:
        """rho·b - pad."""
        return self._blind([[x for x, _ in each] for each in pairs(b, self._checks)], self._a, -1)

    def _blind(self, by_check: Sequence[Sequence[int]], partner: Name, sign: int) -> list[int]:
        coins, shuffled = self.coins(partner), list[int]()
        for slots in by_check:
            keys = coins.order[len(shuffled) : len(shuffled) + len(slots)]
            shuffled += (slots[at] for at in sorted(range(len(slots)), key=keys.__getitem__))
        scaled = [rho * x for rho, x in zip(coins.scales, shuffled, strict=True)]
        padded = _plus(scaled, coins.pads, sign)
        return _plus(padded, self.stream(self._route.leader, "cover", self._slots))

    async def _as_referee(self, slots: list[int]) -> Sequence[bool]:
        for name in (self._a, self._b):
            slots = _plus(slots, self.stream(name, "cover", self._slots), -1)
        hits = tuple(any_zero(slots, sizes(self._checks), PRIME))
        await self._route.announce(Verdicts(hits))
        return hits
