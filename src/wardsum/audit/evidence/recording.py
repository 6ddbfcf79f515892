"""A full trace, decoded from its bytes. What the trace says a message is counts for nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import cbor2
from attrs import frozen
from cattrs import BaseValidationError

from wardsum.actors.codec import Codec
from wardsum.actors.letters import Letter, envelope
from wardsum.actors.trace import Draw, Entry, Trace
from wardsum.crypto.identity import Identity
from wardsum.crypto.packing import Residue
from wardsum.crypto.paillier import Ciphertext, PrivateKey, PublicKey
from wardsum.crypto.split_key import KeyShare, Partial
from wardsum.errors import Malformed
from wardsum.models.data.dictionary import Dictionary
from wardsum.models.data.records import Records
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import LeftOut, Reading
from wardsum.models.model_format import converter
from wardsum.protocols.cloud.messages import Forward
from wardsum.protocols.shares.circuit_round import PIECE_BYTES, Outputs
from wardsum.scenario.settings import Scenario

Path = tuple[str | int, ...]
"""Where a value lies in a message: names of fields, and positions in lists."""

_ANNOUNCEMENTS = ("SumTotals", "Verdicts", "Outputs")
_WHOLE = (Ciphertext, Partial, Residue, KeyShare, PublicKey, Letter)


class Unreadable(Exception):
    """The trace cannot be judged. The text says why."""


def leaves(content: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(content, tuple):
        for position, item in enumerate(content):
            yield from leaves(item, (*path, position))
    elif isinstance(content, _WHOLE) or not attrs.has(type(content)):
        yield path, content
    else:
        for field in attrs.fields(type(content)):
            yield from leaves(getattr(content, field.name), (*path, field.name))


class Place(NamedTuple):
    """Names a message alike in every run of a study, whatever order the network gives them."""

    sender: str
    receiver: str
    kind: str
    turn: int
    """How many of this kind the sender had sent to this receiver before."""


@frozen(repr=False, eq=False)
class Message:
    """One message of a run."""

    id: int
    place: Place
    round: int
    """Among hospitals: one more than the announcements that its sender had heard or made."""
    size: int
    content: Any

    @property
    def sender(self) -> str:
        return self.place.sender

    @property
    def receiver(self) -> str:
        return self.place.receiver

    @property
    def kind(self) -> str:
        return self.place.kind

    @cached_property
    def leaves(self) -> list[tuple[Path, Any]]:
        return list(leaves(self.content))

    @cached_property
    def ciphertexts(self) -> list[Ciphertext]:
        return [
            item.ciphertext if isinstance(item, Partial) else item
            for _, item in self.leaves
            if isinstance(item, Ciphertext | Partial)
        ]

    @cached_property
    def plain(self) -> list[Any]:
        return [item for _, item in self.leaves if not isinstance(item, Ciphertext | Partial)]


@frozen(repr=False, eq=False)
class Recording:
    """A run's messages, and every party's secrets."""

    scenario: Scenario
    study: bytes
    """The fingerprint that the parties shared."""
    messages: Sequence[Message]
    """The trace's own, and then those in the owners' relayed letters, under the letters' ids."""
    draws: Mapping[str, Sequence[Draw]]
    rows: Mapping[str, Records]
    left_out: Mapping[str, LeftOut]
    noise: Mapping[str, Sequence[Sequence[int]]]
    identities: Mapping[str, Identity]
    keys: Mapping[str, Sequence[PrivateKey]]
    public_keys: Sequence[PublicKey]
    pair_seeds: Mapping[tuple[str, bytes], Mapping[int, bytes]]
    """As each hospital says that it derived them, by its name and its offer."""
    readings: Mapping[str, Mapping[Dictionary, Reading]]
    """Each site's rows for a plan, or for its earlier studies."""
    consenting: frozenset[str]
    earlier: str
    """The earlier analyses with which the study was compared, as they were written."""

    @cached_property
    def tallies(self) -> dict[str, list[int]]:
        """Each hospital's table, counted once for all the coalitions that it is in."""
        schema = Schema(self.scenario.recipe)
        return {name: schema.tally([self.rows[name]]) for name in self.scenario.named("hospital")}

    @classmethod
    def read(cls, trace: Trace, scenario: Scenario) -> "Recording":
        """Raises Unreadable on a cut trace, an unknown message or missing secrets."""
        if not trace.complete:
            raise Unreadable("The trace is cut short, or lines of it are missing.")
        if not trace.draws:  # or every mask would seem to be missing
            raise Unreadable("The trace holds no random draws.")
        codec = Codec()
        messages = list(_messages(codec, trace.entries, scenario))
        draws: dict[str, list[Draw]] = {name: [] for name in scenario.parties}
        held: defaultdict[tuple[str, str], list[Any]] = defaultdict(list)
        try:
            for draw in trace.draws:
                draws[draw.party].append(draw)
            for each in trace.held:
                held[each.party, each.label].append(each.value)
            names, dictionary = scenario.parties, scenario.dictionary
            identities = {name: _identity(held[name, "identity"][0]) for name in names}
            letters = _relayed(trace, messages, identities)
            messages += list(_messages(codec, letters, scenario))
            return cls(
                scenario,
                bytes.fromhex(trace.about["fingerprint"]),
                messages,
                draws,
                rows={
                    name: _numbered(
                        _rows(held[name, "rows"][0], dictionary),
                        *held[name, "row numbers"],
                        *held[name, "identifiers"],
                    )
                    for name in scenario.holders
                },
                readings={name: dict(map(_reading, held[name, "reading"])) for name in names},
                consenting=frozenset(name for name in names if any(held[name, "consents"])),
                earlier=next(
                    (str(x) for name in names for x in held[name, "earlier analyses"]), ""
                ),
                left_out={x: LeftOut(*map(int, n)) for x in names for n in held[x, "left out"]},
                noise={name: [list(map(int, z)) for z in held[name, "noise"]] for name in names},
                identities=identities,
                keys={name: list(map(_key, held[name, "paillier key"])) for name in names},
                public_keys=list(codec.keys.values()),
                pair_seeds={
                    (name, bytes.fromhex(offer)): {int(j): bytes.fromhex(k) for j, k in x.items()}
                    for name in names
                    for offer, x in held[name, "pair seeds"]
                },
            )
        except (AttributeError, BaseValidationError, LookupError, TypeError, ValueError):
            raise Unreadable("The trace lacks some party's rows, keys or random draws.") from None


def _numbered(
    rows: Records, numbers: Sequence[int] = (), identifiers: Mapping[str, Any] | None = None
) -> Records:
    codes = {name: list(map(int, each)) for name, each in dict(identifiers or {}).items()}
    return attrs.evolve(rows, row_numbers=list(map(int, numbers)), identifiers=codes)


def _reading(held: Sequence[Any]) -> tuple[Dictionary, Reading]:
    written, rows, numbers, left_out, *identifiers = held
    dictionary = converter.structure(written, Dictionary)
    return dictionary, Reading(
        [_numbered(_rows(rows, dictionary), numbers, *identifiers)], LeftOut(*map(int, left_out))
    )


def _relayed(
    trace: Trace, messages: Sequence[Message], identities: Mapping[str, Identity]
) -> Iterator[Entry]:
    """What owners say to each other through the cloud, as if they had links of their own."""
    seen = set()
    for message in messages:
        if not isinstance(message.content, Forward) or message.content.letter in seen:
            continue
        seen.add(letter := message.content.letter)
        context = envelope(letter.sender, letter.recipient, letter.topic)
        try:
            raw = identities[letter.recipient].unseal(letter.sealed, context)
            sealed = Codec().decode(raw)
            kind = cbor2.loads(sealed.frame)[0]
        except (AttributeError, Malformed, ValueError):
            raise Unreadable(f"Message {message.id} holds no letter to its recipient.") from None
        if attrs.fields_dict(type(sealed)).keys() != {"frame"}:
            raise Unreadable(f"The letter in message {message.id} holds more than a message.")
        yield attrs.evolve(
            trace.entries[message.id - 1],
            sender=letter.sender,
            receiver=letter.recipient,
            type=kind,
            bytes=len(sealed.frame),
            payload=sealed.frame,
        )


def _messages(codec: Codec, entries: Iterable[Entry], scenario: Scenario) -> Iterator[Message]:
    turns, announced = Counter[tuple[str, str, str]](), Counter[tuple[str, str]]()
    heard = Counter[str]()
    for entry in entries:
        link = entry.sender, entry.receiver
        if not set(link) <= scenario.parties.keys():
            raise Unreadable(f"Message {entry.id} names a party that is not in the study.")
        content = _decode(codec, entry)
        if entry.type == "SumKey":  # a new attempt counts its rounds afresh
            announced[link] = heard[entry.sender] = heard[entry.receiver] = 0
        number = heard[entry.sender] + 1
        if isinstance(content, Outputs) and len(content.values) == PIECE_BYTES:
            number = announced[link] + 1  # more pieces follow
        elif entry.type in _ANNOUNCEMENTS:
            announced[link] += 1
            number = announced[link]
            for name in link:
                heard[name] = max(heard[name], number)
        key = (*link, entry.type)
        yield Message(entry.id, Place(*key, turns[key]), number, entry.bytes, content)
        turns[key] += 1


def _decode(codec: Codec, entry: Entry) -> Any:
    if entry.payload is None or len(entry.payload) != entry.bytes:
        raise Unreadable(f"The bytes of message {entry.id} are missing from the trace.")
    try:
        content = codec.decode(entry.payload)
    except Malformed as error:
        raise Unreadable(f"Message {entry.id} is unknown to the auditor: {error}.") from None
    if type(content).__name__ != entry.type:
        raise Unreadable(f"Message {entry.id} is not of the type that the trace gives it.")
    if cbor2.dumps(cbor2.loads(entry.payload)) != entry.payload:
        raise Unreadable(f"Message {entry.id} has bytes that its content does not need.")
    return content


def _rows(rows: Sequence[Sequence[str | None]], dictionary: Dictionary) -> Records:
    features = len(dictionary.features)
    width = features + len(dictionary.outcome.measures)
    labels, *columns = zip(*rows, strict=True) if rows else [()] * (1 + width)
    if len(columns) != width:
        raise ValueError("the rows are not this study's")
    return Records(
        [int(label or "", 16) for label in labels],
        [[None if x is None else int(x, 16) for x in column] for column in columns[:features]],
        measures=[[int(x or "", 16) for x in column] for column in columns[features:]],
    )


def _identity(keys: Mapping[str, str]) -> Identity:
    return Identity(bytes.fromhex(keys["signing"]), bytes.fromhex(keys["unsealing"]))


def _key(parts: Mapping[str, str]) -> PrivateKey:
    p, q, fixed_base = (int(parts[name], 16) for name in ("p", "q", "fixed_base"))
    return PrivateKey(PublicKey(p * q, fixed_base), p, q)


def affordable(key_bits: int) -> int:
    """How many decryptions one check may spend: a few seconds' worth."""
    return min(20_000, max(50, int(300 * (3072 / key_bits) ** 2.6)))
