"""The masks that a view can expand, and the hospitals' masked sums that it can isolate."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from hashlib import sha256

from attrs import frozen

from wardsum.audit.evidence import derivation
from wardsum.audit.evidence.attempts import Attempt, attempts, is_ring
from wardsum.audit.evidence.recording import Message
from wardsum.audit.evidence.view import View
from wardsum.crypto.packing import Residue


class Masks:
    """The masks of one attempt, as far as a view can expand them."""

    def __init__(self, view: View, attempt: Attempt) -> None:
        assert attempt.key is not None
        self.attempt = attempt
        self.key = attempt.key
        self.session = derivation.session_id(view.study, attempt.roster, self.key.n, attempt.offers)
        self._view = view
        self._positions = {name: at for at, name in enumerate(attempt.roster)}

    @cached_property
    def seeds(self) -> dict[int, dict[int, bytes]]:
        """By position: the pair seeds of each hospital whose X25519 secret is drawn, seen or
        guessed, and any seed that public values give."""
        view, offers = self._view, self.attempt.offers
        drawn = [draw for name in view.members for draw in view.drawn(name, "exchange key")]
        public = [view.study, *map(str.encode, self.attempt.roster)]
        seen = (item for message in view.messages for item in message.plain)
        secrets = {draw.value.to_bytes(32) for draw in drawn} | {public[0], bytes(32)}
        secrets |= {sha256(text).digest() for text in public}
        secrets |= {item for item in seen if isinstance(item, bytes) and len(item) == 32}
        by_offer = {derivation.offer_of(secret): secret for secret in secrets.difference(offers)}
        known = {
            at: derivation.pair_seeds(by_offer[offer], at, offers, self.session)
            for at, offer in enumerate(offers)
            if offer in by_offer
        }
        return known | view.public_seeds.get(offers, {})

    def seed(self, one: str, other: str) -> bytes | None:
        a, b = self._positions[one], self._positions[other]
        return self.seeds.get(a, {}).get(b) or self.seeds.get(b, {}).get(a)

    def stream(self, seed: bytes, round_number: int, block: int) -> int:
        return derivation.stream(seed, self.session, round_number, block, self.key.n)

    def stream_of(self, pair: Sequence[str], round_number: int, use: str, size: int) -> bytes:
        """Bytes for a circuit on shares, from a pair's seed that the view has."""
        seed = self.seed(*pair) or b""
        return derivation.byte_stream(seed, self.session, round_number, use, size)

    def blind_stream(
        self, pair: Sequence[str], round_number: int, use: str, count: int
    ) -> list[int] | None:
        """None unless the view has that pair's seed."""
        seed = self.seed(*pair)
        return (
            seed and derivation.blind_stream(seed, self.session, round_number, use, count)
        ) or None

    def crossing(self, hospitals: Sequence[str]) -> Iterator[tuple[str, str, int]]:
        """The pairs whose masks do not cancel among `hospitals` and whose seed is known, with the
        sign of each."""
        roster, inside = self.attempt.roster, set(hospitals)
        for name in sorted(inside, key=self._positions.__getitem__):
            at = self._positions[name]
            for other in range(len(roster)) if at in self.seeds else sorted(self.seeds):
                if roster[other] not in inside and self.seed(name, roster[other]):
                    yield name, roster[other], 1 if other > at else -1

    def shared(self, hospitals: Sequence[str], round_number: int, block: int) -> list[int]:
        return [
            sign * self.stream(self.seed(one, other) or b"", round_number, block)
            for one, other, sign in self.crossing(hospitals)
        ]


@frozen(repr=False, eq=False)
class Exposure:
    """The masked sum of some hospitals, which a view can isolate and open."""

    view: View
    masks: Masks
    round: int
    hospitals: tuple[str, ...]
    added: Sequence[Message]
    subtracted: Sequence[Message]

    @property
    def blocks(self) -> int:
        return len(self.added[0].content.blocks)

    @property
    def messages(self) -> tuple[int, ...]:
        return tuple(sorted(each.id for each in (*self.added, *self.subtracted)))

    def value(self, block: int) -> int:
        plus, minus = (
            sum(_opened(self.view, each.content.blocks[block]) or 0 for each in side)
            for side in (self.added, self.subtracted)
        )
        return plus - minus

    def shared(self, block: int) -> list[int]:
        return self.masks.shared(self.hospitals, self.round, block)


def _opened(view: View, block: object) -> int | None:
    return block.value if isinstance(block, Residue) else view.open(block)


def isolate(view: View, masks: Masks, number: int) -> Iterator[Exposure]:
    """The finest parts of a sum: a spoke's, or the ring's between two links in view."""
    roster, seen = masks.attempt.roster, masks.attempt.sums[number]
    start, before = 0, list[Message]()
    for at, name in enumerate(roster):
        if name in seen and not is_ring(view.scenario):
            yield Exposure(view, masks, number, (name,), [seen[name]], [])
        elif name in seen:
            yield Exposure(view, masks, number, roster[start : at + 1], [seen[name]], before)
            start, before = at + 1, [seen[name]]


def exposures(view: View) -> Iterator[Exposure]:
    """Every part that holds outsiders alone and, where no total is announced, all together."""
    for attempt in attempts(view.scenario, view.messages):
        masks = Masks(view, attempt)
        for number, seen in list(attempt.sums.items()):
            if not seen or any(_opened(view, x.content.blocks[0]) is None for x in seen.values()):
                continue
            parts = [
                part
                for part in isolate(view, masks, number)
                if set(view.members).isdisjoint(part.hospitals)
            ]
            yield from parts
            if len(parts) > 1 and number not in attempt.totals:
                yield Exposure(
                    view,
                    masks,
                    number,
                    tuple(name for part in parts for name in part.hospitals),
                    [each for part in parts for each in part.added],
                    [each for part in parts for each in part.subtracted],
                )
