"""The slots of blind tests and comparisons, as far as a view can open them."""

from collections.abc import Iterator, Sequence
from itertools import product

from attrs import frozen

from wardsum.audit.evidence.attempts import attempts, is_ring, testers
from wardsum.audit.evidence.derivation import TEST_PRIME
from wardsum.audit.evidence.masks import Masks
from wardsum.audit.evidence.recording import Message
from wardsum.audit.evidence.view import View
from wardsum.protocols.batches import batched
from wardsum.protocols.blocks import blind_test, compare


def values_of(message: Message) -> list[int]:
    raw = message.content.values
    return [int.from_bytes(raw[at : at + 8]) for at in range(0, len(raw), 8)]


def combine(*vectors: Sequence[int], signs: Sequence[int] = ()) -> list[int]:
    """Their sum modulo the hospitals' prime."""
    signed = list(zip(vectors, signs or [1] * len(vectors), strict=True))
    return [sum(x[at] * sign for x, sign in signed) % TEST_PRIME for at in range(len(vectors[0]))]


@frozen(repr=False, eq=False)
class HospitalTest:
    """One blind test among hospitals, in which a view has seen the blinded slots."""

    masks: Masks
    round: int
    testers: Sequence[str]
    """The leader, A and B."""
    messages: Sequence[Message]
    """Those that add up to the slots of both A and B."""

    def cover(self, helper: str) -> list[int] | None:
        count = len(self.messages[0].content.values) // 8
        return self.masks.blind_stream([helper, self.testers[0]], self.round, "cover", count)

    def candidates(self) -> Iterator[list[int]]:
        """The slots less the covers that the view knows: first all of those, and then fewer, in
        case one was never added."""
        total = combine(*map(values_of, self.messages))
        covers = list(filter(None, map(self.cover, self.testers[1:])))
        for used in product((-1, 0), repeat=len(covers)):
            yield combine(total, *covers, signs=[1, *used])


def hospital_tests(view: View) -> Iterator[HospitalTest]:
    for attempt in attempts(view.scenario, view.messages):
        masks = Masks(view, attempt)
        three = testers(view.scenario, attempt.roster)
        for number, seen in attempt.slots.items():
            if is_ring(view.scenario):  # from B onwards, every message holds both parts
                whole = [each for name, each in seen.items() if name != three[1]][:1]
            else:
                whole = list(seen.values()) if len(seen) == 2 else []
            if whole:
                yield HospitalTest(masks, number, three, whole)


@frozen(repr=False)
class ZeroTest:
    """The slots of one check, or of one comparison, as its referee sees them."""

    message: Message
    prime: int
    slots: Sequence[int]
    drawn_as: str = ""
    """Under Paillier, the purpose under which its sender draws for a slot, less the last word."""


def zero_tests(view: View) -> Iterator[ZeroTest]:
    """Among hospitals the checks of one test are not told apart."""
    for test in hospital_tests(view):
        if test.testers[0] in view.members:
            yield ZeroTest(test.messages[0], TEST_PRIME, next(test.candidates()))
    yield from _under_paillier(view)


def _under_paillier(view: View) -> Iterator[ZeroTest]:
    starts: dict[str, Message] = {}
    slots: list[int] = []
    for message in view.received:
        content = message.content
        if isinstance(content, compare.CompareRequest | blind_test.BlindTestStart):
            starts[message.receiver], slots = message, []
        elif isinstance(content, compare.ZeroTests):
            bits = starts[message.receiver].content.bits
            packing, prime = (
                compare.zero_test_packing(view.scenario.key_bits, bits),
                compare.zero_test_prime(bits),
            )
            for blocks in batched(content.blocks, packing.blocks):
                if opened := view.open_all(blocks):
                    yield ZeroTest(message, prime, packing.unpack(opened), "compare")
        elif isinstance(content, blind_test.BlindTestPart):
            start, key = starts[message.receiver].content, message.ciphertexts[0].key
            slots += blind_test.read_slots(key, start.prime, view.open_all(content.blocks) or ())
            if len(slots) >= sum(start.sizes):
                for size in start.sizes:
                    yield ZeroTest(message, start.prime, slots[:size], "test")
                    del slots[:size]
