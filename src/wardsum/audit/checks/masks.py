"""The mask ledger: every value that a coalition can open must be accounted for.

It is a declared output, or a secret plus a mask. The mask must be an outsider's recorded draw, used
once, from a range 2^64 times the secret. No number of samples could certify such a margin.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from wardsum.actors.trace import Draw
from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.checks.releases import outputs
from wardsum.audit.checks.sum_masks import sums
from wardsum.audit.evidence.observations import zero_tests
from wardsum.audit.evidence.recording import Message, affordable
from wardsum.audit.evidence.view import View
from wardsum.audit.findings import Coalition, Coverage, Doubt, Finding, Remark, leak
from wardsum.audit.scope import Scope
from wardsum.crypto.randomness import SIGMA

_LUCKY_BITS = 40
"""A uniform draw is this much shorter than its range once in a million million times."""
_TELLING_BITS = 20
"""A value that shares so many leading bits with a draw was made from it."""


def mask_ledger(scope: Scope) -> Iterator[Remark]:
    def examine(run: AuditedRun, coalitions: Sequence[Coalition]) -> Iterator[Finding | Doubt]:
        yield from sums(run, coalitions)
        for members in coalitions:
            yield from outputs(run, members)
            yield from _masked(run, run.view(members), scope.protocol.masked)

    yield from scope.in_both(examine)
    yield Coverage(
        f"The run's releases and masked sums, and up to {_sampled(scope.run):,} values of each "
        f"other masked message, against the recorded draws; then the same in {scope.with_folds}."
        " A mask that is not simply added is left to the other checks."
    )


def _sampled(run: AuditedRun) -> int:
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


def _paddings(view: View, most: int) -> Iterator[tuple[Message, int]]:
    """A zero test's slot is meant to show its residue alone, so the quotient must be masked."""
    for message, prime, slots in islice(zero_tests(view), max(1, most // 4)):
        yield from ((message, slot // prime) for slot in slots)


def _masked(run: AuditedRun, view: View, kinds: tuple[type, ...]) -> Iterator[Finding | Doubt]:
    members, most = view.members, _sampled(run)
    draws: dict[str, list[Draw]] = {}
    spent: dict[Draw, tuple[Message, int]] = {}
    faulty = set()
    for message, value in chain(_opened(view, kinds, most), _paddings(view, most)):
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
