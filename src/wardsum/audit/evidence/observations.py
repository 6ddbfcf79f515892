"""A view as numbers, each under a name that is the same from run to run."""

from collections.abc import Iterator
from typing import NamedTuple

from wardsum.actors.letters import Letter
from wardsum.audit.evidence.attempts import exposures
from wardsum.audit.evidence.recording import Message, Path, leaves
from wardsum.audit.evidence.view import View
from wardsum.crypto.packing import Packing, Residue
from wardsum.protocols.batches import batched
from wardsum.protocols.blocks.compare import (
    CompareRequest,
    ZeroTests,
    zero_test_packing,
    zero_test_prime,
)


class Spot(NamedTuple):
    place: tuple[str, str, int]
    kind: str
    path: Path
    aspect: str = ""

    @classmethod
    def of(cls, message: Message, path: Path, aspect: str = "") -> "Spot":
        return cls(message.place, message.kind, path, aspect)

    def __str__(self) -> str:
        field = "".join(f"[{x}]" if isinstance(x, int) else f".{x}" for x in self.path)
        return f"{self.kind}{field} from {self.place[0]}" + f", {self.aspect}" * bool(self.aspect)

    def message_in(self, view: View) -> list[int]:
        return [each.id for each in view.messages if each.place == self.place]


def contents(view: View, message: Message) -> Iterator[tuple[Path, object]]:
    """A message's values, with those of any letter in it that the view can unseal."""
    for path, item in message.leaves:
        if isinstance(item, Letter) and item in view.letters:
            yield from leaves(view.letters[item], path)
        else:
            yield path, item


def numbers(view: View) -> dict[Spot, int]:
    """Every integer that crosses the coalition's edge, in the clear or under a key that it has."""
    found = {}
    for message in view.crossing:
        for path, item in contents(view, message):
            if isinstance(item, int | Residue):
                found[Spot.of(message, path)] = int(item if isinstance(item, int) else item.value)
            elif (plaintext := view.open(item)) is not None:
                found[Spot.of(message, path)] = plaintext
    return found


def known_masks(view: View) -> dict[Spot, int]:
    """The masks on outsiders' parts of a sum that the view can expand."""
    found = {}
    for part in exposures(view):
        for block in range(part.blocks):
            for at, mask in enumerate([sum(part.own(block)), *part.shared(block)]):
                found[Spot.of(part.added[0], ("blocks", block), f"known mask {at}")] = int(mask)
    return found


def slots(view: View, packing: Packing, message: Message) -> list[int] | None:
    """A message's ciphertexts, opened and split. None if they are not of this layout."""
    opened = view.open_all(item for _, item in message.leaves if view.open(item) is not None)
    try:
        return packing.unpack(map(message.ciphertexts[0].key.centred, opened or ()))
    except OverflowError:
        return None


def zero_tests(view: View) -> Iterator[tuple[Message, int, list[int]]]:
    """Each comparison that the view can open: its message, its prime and its slots."""
    bits = {}
    for message in view.received:
        if isinstance(message.content, CompareRequest):
            bits[message.receiver] = message.content.bits
        elif isinstance(message.content, ZeroTests):
            width = bits[message.receiver]
            packing = zero_test_packing(view.scenario.key_bits, width)
            for blocks in batched(message.content.blocks, packing.blocks):
                if opened := view.open_all(blocks):
                    yield message, zero_test_prime(width), packing.unpack(opened)
