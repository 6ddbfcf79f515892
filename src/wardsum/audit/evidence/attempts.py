"""The secure sum as it appears on the wire: its attempts, and the masks that a view can expand."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from hashlib import sha256

from attrs import Factory, define, frozen

from wardsum.audit.evidence.recording import Message
from wardsum.audit.evidence.view import View
from wardsum.crypto.masks import exchange_key, expand, pair_seeds
from wardsum.crypto.paillier import PublicKey
from wardsum.protocols.sum.routes import MaskedSum, Regroup
from wardsum.protocols.sum.secure_sum import AllKeyOffers, SelfSeeds, SumKey, SumTotals, session_id
from wardsum.scenario.settings import Scenario

_exchange_key = lru_cache(maxsize=2**12)(exchange_key)
_pair_seeds = lru_cache(maxsize=2**11)(pair_seeds)


@define(repr=False, eq=False)
class Attempt:
    """One roster's sums. Rounds count from 1."""

    roster: tuple[str, ...]
    offers: tuple[bytes, ...] = ()
    sums: defaultdict[int, dict[str, Message]] = Factory(lambda: defaultdict(dict))
    self_seeds: defaultdict[int, dict[str, bytes]] = Factory(lambda: defaultdict(dict))
    totals: dict[int, Message] = Factory(dict)

    @property
    def key(self) -> PublicKey:
        return next(iter(self.sums[1].values())).ciphertexts[0].key

    def uncommitted(self, scenario: Scenario) -> frozenset[str]:
        """Those who never agreed to the total by giving up a self seed. A hub sends none."""
        senders = self.roster if scenario.topology == "ring" else self.roster[:-1]
        released = self.self_seeds[1]
        return frozenset(senders if released else self.roster).difference(released)


def attempts(scenario: Scenario, messages: Iterable[Message]) -> list[Attempt]:
    """A message belongs to the roster that its sender last announced on that link."""
    found: dict[tuple[str, ...], Attempt] = {}
    rosters: dict[tuple[str, str], tuple[str, ...]] = {}
    rounds: Counter[object] = Counter()
    hospitals = scenario.holders
    for message in messages:
        link, content = (message.sender, message.receiver), message.content
        if isinstance(content, Regroup):
            rosters[link] = tuple(name for name in hospitals if name not in content.gone)
        if not isinstance(content, SumKey | AllKeyOffers | MaskedSum | SelfSeeds | SumTotals):
            continue
        roster = rosters.get(link, hospitals)
        attempt = found.setdefault(roster, Attempt(roster))
        rounds[link, len(roster), message.kind] += 1
        number = rounds[link, len(roster), message.kind]
        match content:
            case AllKeyOffers():
                attempt.offers = tuple(offer.exchange_key for offer in content.offers)
            case MaskedSum():
                attempt.sums[number][message.sender] = message
            case SelfSeeds():
                owners = roster if scenario.topology == "ring" else [message.sender]
                attempt.self_seeds[number] |= zip(owners, content.items, strict=False)
            case SumTotals():
                attempt.totals.setdefault(number, message)
    return list(found.values())


class Masks:
    """The masks of one attempt, as far as a view can expand them."""

    def __init__(self, view: View, attempt: Attempt) -> None:
        self.attempt = attempt
        self.key = attempt.key
        self._view = view
        self._positions = {name: at for at, name in enumerate(attempt.roster)}
        study = view.scenario.fingerprint
        self._session = session_id(study, attempt.roster, self.key, attempt.offers)

    @cached_property
    def seeds(self) -> dict[int, dict[int, bytes]]:
        """The pair seeds of each hospital whose X25519 secret is drawn, seen or guessed."""
        view, offers = self._view, self.attempt.offers
        drawn = [draw for name in view.members for draw in view.drawn(name, "exchange key")]
        public = [view.scenario.fingerprint, *map(str.encode, self.attempt.roster)]
        seen = (item for message in view.messages for item in message.plain)
        secrets = {draw.value.to_bytes(32) for draw in drawn} | {public[0], bytes(32)}
        secrets |= {sha256(text).digest() for text in public}
        secrets |= {item for item in seen if isinstance(item, bytes) and len(item) == 32}
        by_offer = {_exchange_key(secret): secret for secret in secrets.difference(offers)}
        return {
            at: _pair_seeds(by_offer[offer], at, offers, self._session)
            for at, offer in enumerate(offers)
            if offer in by_offer
        }

    def stream(self, seed: bytes, round_number: int, block: int) -> int:
        return expand(seed, self._session, round_number, block, self.key.n)

    def own(self, hospitals: Iterable[str], round_number: int, block: int) -> list[int]:
        """Those self masks of `hospitals` whose seeds have been released."""
        seeds = self.attempt.self_seeds[round_number]
        known = [seeds[name] for name in hospitals if name in seeds]
        return [self.stream(seed, round_number, block) for seed in known]

    def shared(self, hospitals: Iterable[str], round_number: int, block: int) -> list[int]:
        """The known pairwise masks that do not cancel among `hospitals`, each with its sign."""
        inside, known = {self._positions[name] for name in hospitals}, self.seeds
        return [
            self.stream(known[at][other] if at in known else known[other][at], round_number, block)
            * (1 if other > at else -1)
            for at in sorted(inside)
            for other in (self._positions.values() if at in known else known)
            if other not in inside
        ]


@frozen(repr=False, eq=False)
class Exposure:
    """The masked sum of some hospitals, which a view can isolate and decrypt."""

    view: View
    masks: Masks
    round: int
    hospitals: tuple[str, ...]
    added: Sequence[Message]
    subtracted: Sequence[Message]

    @property
    def blocks(self) -> int:
        return len(self.added[0].ciphertexts)

    @property
    def messages(self) -> tuple[int, ...]:
        return tuple(sorted(each.id for each in (*self.added, *self.subtracted)))

    def value(self, block: int) -> int:
        plus, minus = (
            sum(self.view.open(each.ciphertexts[block]) or 0 for each in side)
            for side in (self.added, self.subtracted)
        )
        return plus - minus

    def own(self, block: int) -> list[int]:
        return self.masks.own(self.hospitals, self.round, block)

    def shared(self, block: int) -> list[int]:
        return self.masks.shared(self.hospitals, self.round, block)


def isolate(view: View, masks: Masks, number: int) -> Iterator[Exposure]:
    """The finest parts of a round: a spoke's, or the ring's between two links in view."""
    roster, seen = masks.attempt.roster, masks.attempt.sums[number]
    start, before = 0, list[Message]()
    for at, name in enumerate(roster):
        if name in seen and view.scenario.topology == "star":
            yield Exposure(view, masks, number, (name,), [seen[name]], [])
        elif name in seen:
            yield Exposure(view, masks, number, roster[start : at + 1], [seen[name]], before)
            start, before = at + 1, [seen[name]]


def exposures(view: View) -> Iterator[Exposure]:
    """Every part that holds outsiders alone and, where no total is announced, all together."""
    for attempt in attempts(view.scenario, view.messages):
        firsts = [message.ciphertexts[0] for message in attempt.sums[1].values()]
        if not firsts or view.open_all(firsts) is None:
            continue
        masks = Masks(view, attempt)
        for number in list(attempt.sums):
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
