"""A view as numbers, each under a name that is the same from run to run."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from wardsum.actors.letters import Letter
from wardsum.audit.evidence.blind_tests import values_of
from wardsum.audit.evidence.masks import exposures
from wardsum.audit.evidence.recording import Message, Path, Place, leaves
from wardsum.audit.evidence.view import View
from wardsum.crypto.packing import Packing, Residue
from wardsum.crypto.paillier import PublicKey
from wardsum.protocols.sum.blind_test import BlindedSlots, MaskedCounts

_SAMPLED_VALUES = 2
"""Of each message of a blind test. The accounting check goes through all of them."""


class Spot(NamedTuple):
    """Where a number lies in a view."""

    place: Place
    path: Path
    aspect: str = ""

    @classmethod
    def of(cls, message: Message, path: Path, aspect: str = "") -> "Spot":
        return cls(message.place, path, aspect)

    def seen_as(self, aspect: str) -> "Spot":
        return Spot(self.place, self.path, aspect)

    def __str__(self) -> str:
        field = "".join(f"[{x}]" if isinstance(x, int) else f".{x}" for x in self.path)
        where = f"{self.place.kind}{field} from {self.place.sender}"
        return f"{where}, {self.aspect}" if self.aspect else where

    def message_in(self, view: View) -> list[int]:
        return [each.id for each in view.messages if each.place == self.place]


def contents(view: View, message: Message) -> Iterator[tuple[Spot, object]]:
    """A message's values, with those of any letter in it that the view can unseal."""
    for spot, item in _values(message):
        if type(item) is Letter and item in view.letters:
            inside = leaves(view.letters[item], spot.path)
            yield from ((Spot.of(message, path), each) for path, each in inside)
        else:
            yield spot, item


@lru_cache(maxsize=2**15)  # many coalitions see the same message
def _values(message: Message) -> list[tuple[Spot, object]]:
    found: list[tuple[Spot, object]] = []
    for path, item in message.leaves:
        if path == ("values",) and isinstance(message.content, MaskedCounts | BlindedSlots):
            sampled = enumerate(values_of(message)[:_SAMPLED_VALUES])
            found += ((Spot.of(message, (*path, at)), value) for at, value in sampled)
        else:
            found.append((Spot.of(message, path), item))
    return found


def numbers(view: View) -> dict[Spot, int]:
    """Every integer that crosses the coalition's edge, in the clear or under a key that it has."""
    found = {}
    for message in view.crossing:
        for spot, item in contents(view, message):
            if isinstance(item, int):
                found[spot] = int(item)
            elif isinstance(item, Residue):
                found[spot] = int(item.value)
            elif (plaintext := view.open(item)) is not None:
                found[spot] = plaintext
    return found


def known_masks(view: View) -> dict[Spot, int]:
    """The masks on outsiders' parts of a sum that the view can expand."""
    found = {}
    for part in exposures(view):
        for block in range(min(part.blocks, 2 * _SAMPLED_VALUES)):
            for at, mask in enumerate(part.shared(block)):
                found[Spot.of(part.added[0], ("blocks", block), f"known mask {at}")] = int(mask)
    return found


def opened_blocks(view: View, message: Message) -> tuple[PublicKey, list[int]] | None:
    """The signed blocks of a total or a release, if the view can open them."""
    blocks = message.content.blocks
    if blocks and isinstance(blocks[0], Residue):
        return blocks[0].key, [each.key.centred(each.value) for each in blocks]
    opened, key = view.open_all(blocks), message.ciphertexts[0].key
    return None if opened is None else (key, list(map(key.centred, opened)))


def slots(view: View, packing: Packing, message: Message) -> list[int] | None:
    """A message's blocks, opened and split. None if they are not of this layout."""
    opened = opened_blocks(view, message)
    try:
        return packing.unpack(opened[1] if opened else ())
    except OverflowError:
        return None
