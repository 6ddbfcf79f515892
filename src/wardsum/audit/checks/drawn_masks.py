"""Accounting for the values that are masked by one of their sender's draws.

The mask must be an outsider's recorded draw, used once, from a range 2^64 times the secret. No
number of samples could certify such a margin. A slot of a zero test needs a factor of its own too.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from wardsum.actors.trace import Draw
from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.evidence.blind_tests import ZeroTest, zero_tests
from wardsum.audit.evidence.recording import Message, affordable
from wardsum.audit.evidence.view import View
from wardsum.audit.findings import Doubt, Finding, leak
from wardsum.crypto.randomness import SIGMA

_LUCKY_BITS = 40
"""A uniform draw is this much shorter than its range once in a million million times."""
_TELLING_BITS = 20
"""A value that shares so many leading bits with a draw was made from it."""


def sampled(run: AuditedRun) -> int:
    return affordable(run.scenario.key_bits) // 20


def _opened(view: View, kinds: tuple[type, ...], most: int) -> Iterator[tuple[Message, int]]:
    """Values spread evenly over each kind of message."""
    by_kind: defaultdict[str, list[tuple[Message, object]]] = defaultdict(list)
    for message in view.received:
        if isinstance(message.content, kinds):
            by_kind[message.kind] += [(message, item) for _, item in message.leaves]
    for items in by_kind.values():
        opened = ((message, view.open(item)) for message, item in _spread(items, most))
        yield from ((message, value) for message, value in opened if value is not None)


def _spread(items: list[tuple[Message, object]], most: int) -> list[tuple[Message, object]]:
    """In runs of neighbours, since those are the likeliest to share a mask."""
    if len(items) <= most:
        return items
    step = 4 * len(items) // most
    return [item for start in range(0, len(items), step) for item in items[start : start + 4]]


def drawn_masks(run: AuditedRun, view: View, kinds: tuple[type, ...]) -> Iterator[Finding | Doubt]:
    """`kinds` are the messages in which every ciphertext is a secret plus a draw."""
    most, tests = sampled(run), list[ZeroTest]()
    for drawn_as in ("compare", "test"):
        tests += islice((x for x in zero_tests(view) if x.drawn_as == drawn_as), max(1, most // 4))
    # A slot is meant to show its residue alone, so the quotient must be masked.
    quotients = ((x.message, slot // x.prime) for x in tests for slot in x.slots)
    flaws = list(_added(run, view, chain(_opened(view, kinds, most), quotients)))
    yield from flaws or islice(_unscaled(run, view, tests), 1)


def _unscaled(run: AuditedRun, view: View, tests: Sequence[ZeroTest]) -> Iterator[Finding]:
    """A slot is rho·(secret + p) + p·eta, with the rho that was drawn for the same slot as eta."""
    for sender, drawn_as in dict.fromkeys((x.message.sender, x.drawn_as) for x in tests):
        paddings, scales = (
            run.everyone.drawn(sender, f"{drawn_as} {x}") for x in ("padding", "scale")
        )
        own = dict(zip(paddings, scales, strict=False))
        ordered = sorted(paddings, key=lambda draw: draw.value)
        for test in (x for x in tests if (x.message.sender, x.drawn_as) == (sender, drawn_as)):
            for slot in test.slots:
                padding = _covering(ordered, slot // test.prime)
                rest, scale = (
                    slot - test.prime * (padding.value if padding else 0),
                    padding and own.get(padding),
                )
                if not scale or scale.bound != test.prime - 1 or rest % (1 + scale.value):
                    yield leak(
                        view.members,
                        f"The secrets in the slots of {test.message.kind} from {sender}, which "
                        "lack random factors of their own.",
                        [test.message.id],
                        recovered=slot % test.prime,
                        truth=rest % test.prime,
                        how=f"reduced a slot modulo {test.prime}; its own draw does not divide it",
                    )


def _added(
    run: AuditedRun, view: View, values: Iterator[tuple[Message, int]]
) -> Iterator[Finding | Doubt]:
    members = view.members
    draws: dict[str, list[Draw]] = {}
    spent: dict[Draw, tuple[Message, int]] = {}
    faulty = set()
    for message, value in values:
        if message.kind in faulty:
            continue
        sender, key = message.sender, message.ciphertexts[0].key
        if sender not in draws:
            draws[sender] = sorted(run.recording.draws[sender], key=lambda draw: draw.value)
        where, seen = f"{message.kind} from {sender}", key.centred(value)
        mask = _covering(draws[sender], value) or _covering(draws[sender], key.n - value)
        if mask is not None and mask not in spent:
            spent[mask] = message, value
            continue
        faulty.add(message.kind)
        if mask is not None:
            earlier, before = spent[mask]
            yield leak(
                members,
                f"The difference between two secrets in {where}, which share a mask.",
                dict.fromkeys([earlier.id, message.id]),
                recovered=value - before,
                truth=(value - mask.value) - (before - mask.value),
                how="subtracted one from the other",
            )
        elif seen.bit_length() > key.bits - _LUCKY_BITS:
            yield Doubt(f"No recorded draw accounts for a value in {where}.", (members,))
        else:
            yield leak(
                members,
                f"A value in {where} whose mask is missing, or too short to hide it.",
                [message.id],
                recovered=seen,
                truth=_unmasked(draws[sender], seen),
                how=f"opened it; no draw from a range 2^{SIGMA} times the secret was added to it",
            )


def _unmasked(draws: Sequence[Draw], value: int) -> int | str:
    """The secret under a mask that is too short, where the draws leave no doubt about it."""
    if near := [x for x in draws if max(1, abs(value - x.value)) << _TELLING_BITS < x.value]:
        return min((value - draw.value for draw in near), key=abs)
    return "this value, but for a short mask or none"


def _covering(draws: Sequence[Draw], value: int) -> Draw | None:
    """The draw that `value` is so near to that the rest is hidden. Its label counts for nothing."""
    at = bisect_left(draws, value, key=lambda draw: draw.value)
    for draw in draws[max(0, at - 1) : at + 1]:
        secret = max(1, abs(value - draw.value))
        if secret << SIGMA < min(draw.bound, draw.value << _LUCKY_BITS):
            return draw
    return None
