"""A coalition's view: what its members held, drew, sent and received, and all that this opens.

It is closed whatever the protocol meant: letters are unsealed, key shares are combined, and any
ciphertext is decrypted if the keys allow it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any

from attrs import frozen
from gmpy2 import bit_scan1, gcd, powmod

from wardsum.actors.codec import Codec
from wardsum.actors.letters import Letter, envelope
from wardsum.actors.trace import Draw
from wardsum.audit.evidence.recording import Message, Recording, leaves
from wardsum.audit.findings import Coalition
from wardsum.crypto.packing import Residue
from wardsum.crypto.paillier import Ciphertext, PrivateKey, PublicKey
from wardsum.crypto.split_key import KeyShare, Partial
from wardsum.scenario.settings import Scenario

PublicSeeds = Mapping[tuple[bytes, ...], dict[int, dict[int, bytes]]]
"""By an attempt's offers, and then by the positions of a pair."""


@frozen(repr=False)
class KnownSum:
    """What a hospital knows of a sum before it is opened."""

    what: str
    is_table: bool
    bounds: Sequence[int]
    own: Sequence[int]
    """The coalition's own part."""


@frozen(repr=False, eq=False)
class View:
    """All that one coalition has. Whatever is computed from this alone is the coalition's."""

    scenario: Scenario
    study: bytes
    members: Coalition
    messages: Sequence[Message]
    draws: Mapping[str, Sequence[Draw]]
    tallies: Mapping[str, Sequence[int]]
    noise: Mapping[str, Sequence[Sequence[int]]]
    letters: Mapping[Letter, Any]
    """The content of each letter that a member can unseal."""
    shares: Sequence[KeyShare]
    keys: Mapping[PublicKey, PrivateKey]
    known_sum: Callable[[tuple[str, ...], int], KnownSum | None]
    """By roster and round."""
    public_seeds: PublicSeeds

    @cached_property
    def received(self) -> list[Message]:
        """From outside the coalition, whether or not it came in time to be read."""
        return [each for each in self.messages if each.sender not in self.members]

    @cached_property
    def crossing(self) -> list[Message]:
        """Those between a member and an outsider, either way."""
        inside = set(self.members)
        return [each for each in self.messages if not {each.sender, each.receiver} <= inside]

    def of_kind(self, *kinds: type) -> list[Message]:
        return [each for each in self.messages if isinstance(each.content, kinds)]

    def drawn(self, member: str, purpose: str) -> list[Draw]:
        return [draw for draw in self.draws[member] if draw.purpose == purpose]

    def open(self, item: object) -> int | None:
        """The plaintext of a ciphertext or a partial decryption, if the view yields it."""
        ciphertext = item.ciphertext if isinstance(item, Partial) else item
        if not isinstance(ciphertext, Ciphertext):
            return None
        if private := self.keys.get(ciphertext.key):
            return _decrypt(private, ciphertext)
        plaintext, randomness = divmod(ciphertext.value, ciphertext.key.n)
        if randomness == 1:
            return int(plaintext)
        if isinstance(item, Partial):
            for share in self.shares:
                if (finished := _finish(share, item)) is not None:
                    return finished
        return None

    def open_all(self, items: Iterable[object]) -> list[int] | None:
        plaintexts = []
        for item in items:
            if (plaintext := self.open(item)) is None:
                return None
            plaintexts.append(plaintext)
        return plaintexts


def view_of(
    recording: Recording,
    members: Iterable[str],
    known_sum: Callable[[tuple[str, ...], int], KnownSum | None],
    public_seeds: PublicSeeds,
) -> View:
    names, inside = tuple(members), set(members)
    messages = [m for m in recording.messages if m.sender in inside or m.receiver in inside]
    seen = [item for message in messages for item in message.plain]
    kept = [x for message in messages if message.kind != "Forward" for x in message.plain]
    letters = dict(_unseal(recording, inside, kept))  # relayed ones are among the messages
    seen += [item for content in letters.values() for _, item in leaves(content)]
    shares = list(dict.fromkeys(item for item in seen if isinstance(item, KeyShare)))
    keys = [key for name in names for key in recording.keys[name]]
    keys += filter(None, [*map(_from_factor, seen), *_from_shares(shares)])
    return View(
        recording.scenario,
        recording.study,
        names,
        messages,
        {name: recording.draws[name] for name in names},
        {name: tally for name, tally in recording.tallies.items() if name in inside},
        {name: recording.noise[name] for name in names},
        letters,
        shares,
        {key.public: key for key in keys},
        known_sum,
        public_seeds,
    )


def _unseal(
    recording: Recording, members: set[str], seen: Iterable[object]
) -> Iterator[tuple[Letter, Any]]:
    codec = Codec()
    for key in recording.public_keys:
        codec.learn(key)
    for letter in dict.fromkeys(each for each in seen if isinstance(each, Letter)):
        if letter.recipient in members:
            context = envelope(letter.sender, letter.recipient, letter.topic)
            try:
                frame = recording.identities[letter.recipient].unseal(letter.sealed, context)
                yield letter, codec.decode(frame)
            except ValueError:
                continue  # the positive controls notice what should have opened and did not


def _from_factor(item: object) -> PrivateKey | None:
    if isinstance(item, Residue) and item.value > 1 and item.key.n % item.value == 0:
        return PrivateKey(item.key, item.value, item.key.n // item.value)
    return None


def _from_shares(shares: Sequence[KeyShare]) -> Iterator[PrivateKey | None]:
    yield from map(from_lone_share, shares)
    for one, other in combinations(shares, 2):
        if one.key == other.key and (one.exponent + other.exponent) % one.key.n == 1:
            yield _factorise(one.key, one.exponent + other.exponent)


def from_lone_share(share: KeyShare) -> PrivateKey | None:
    """The whole exponent is 1 mod n, which gives away the other share if that is below n."""
    return _factorise(share.key, share.exponent + (1 - share.exponent) % share.key.n)


@lru_cache(maxsize=256)
def _factorise(key: PublicKey, exponent: int) -> PrivateKey | None:
    """Miller's method: from a multiple of λ(n), a square root of 1 that splits n."""
    if exponent <= 1:
        return None
    twos = bit_scan1(exponent)
    for base in range(2, 100):
        root = powmod(base, exponent >> twos, key.n)
        if powmod(root, 1 << twos, key.n) != 1:
            return None
        for _ in range(twos):
            if 1 < (factor := gcd(root - 1, key.n)) < key.n:
                return PrivateKey(key, factor, key.n // factor)
            root = root * root % key.n
    return None


# Many coalitions hold the same key, and a cache on the key itself lends it to no other.
_decrypt = lru_cache(maxsize=2**15)(PrivateKey.decrypt)


@lru_cache(maxsize=2**12)
def _finish(share: KeyShare, partial: Partial) -> int | None:
    try:
        return share.finish(partial)
    except ValueError:
        return None


def replay_shuffle(count: int, draws: Iterator[Draw]) -> list[int] | None:
    """The permutation that the next draws make, if they are those of a uniform shuffle."""
    order = list(range(count))
    for last in range(count - 1, 0, -1):
        draw = next(draws, None)
        if draw is None or draw.bound != last + 1:
            return None
        order[last], order[draw.value] = order[draw.value], order[last]
    return order
