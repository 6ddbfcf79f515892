"""Accounting for the messages on shares: each byte must be what the seeds and the circuit give.

Where one is not, a mask may be missing, short or used twice, or a message may have gone to the
supplier, which knows the masks. So those flaws are then looked for.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.evidence.masks import Masks
from wardsum.audit.evidence.recording import Message
from wardsum.audit.evidence.shares import Expected, Shares
from wardsum.audit.findings import Coalition, Doubt, Finding, leak
from wardsum.audit.oracle.rounds import DeclaredCircuit
from wardsum.circuits.fixed_point import BITS, BYTES, FRACTION_BITS
from wardsum.text import listed

_LUCKY_BITS = 48
"""A uniform mask is this much shorter than its range, or this near another, only by rare luck."""


class _Seen(NamedTuple):
    """A number that a coalition sees, less whatever masks it knows, beside the secret in it."""

    what: str
    messages: Sequence[int]
    value: int
    secret: int
    fraction_bits: int = 0


def messages_on_shares(
    run: AuditedRun, masks: Masks, coalitions: Sequence[Coalition]
) -> Iterator[Finding | Doubt]:
    attempt = masks.attempt
    rounds = run.truth.sent_rounds(attempt.roster)
    shares = Shares(run.scenario, masks)
    seen: defaultdict[Coalition, list[_Seen]] = defaultdict(list)
    doubts = []
    for number, messages in sorted(attempt.on_shares.items()):
        declared = rounds.get(number)
        if not isinstance(declared, DeclaredCircuit):
            yield Doubt(f"Round {number} is on shares, which the study's program does not ask for.")
            break
        expected = shares.follow(number, declared.circuit, declared.parts)
        for (kind, sender, receiver), sent in _by_link(messages).items():
            where = f"{kind} from {sender} to {receiver}, in round {number} ({declared.purpose}),"
            if (kind, sender, receiver) not in expected.sent:
                doubts.append(Doubt(f"{where} takes a link that it should not."))
            elif not expected.sent[kind, sender, receiver].startswith(_joined(sent)):
                doubts.append(Doubt(f"{where} does not follow from the seeds and the patients."))
        for members in coalitions if doubts or not seen else ():
            seen[members] += _in_view(run, members, shares, number, expected, messages, masks)
    if doubts:
        yield doubts[0]
        for members, values in seen.items():
            yield from _weakly_masked(members, values)


def _by_link(messages: Sequence[Message]) -> dict[tuple[str, str, str], list[Message]]:
    found = defaultdict(list)
    for each in messages:
        found[each.kind, each.sender, each.receiver].append(each)
    return found


def _joined(messages: Sequence[Message]) -> bytes:
    return b"".join(each.content.values for each in messages)


def _number(raw: bytes, offset: int) -> int:
    return int.from_bytes(raw[offset : offset + BYTES], "little")


def _in_view(
    run: AuditedRun,
    members: Coalition,
    shares: Shares,
    number: int,
    expected: Expected,
    messages: Sequence[Message],
    masks: Masks,
) -> Iterator[_Seen]:
    """Two of the three computing hospitals are declared to see the hidden sums."""
    links = _by_link([x for x in messages if x.sender in members or x.receiver in members])
    sent = {(kind, sender): each for (kind, sender, _), each in links.items()}
    halves = [sent.get(("MaskedValues", name), []) for name in shares.holders]
    if all(halves) and len({*shares.holders, shares.supplier}.intersection(members)) < 2:
        streams = list(map(_joined, halves))
        cited = [each[0].id for each in halves]
        for offset, secret, mask in expected.opened:
            value = sum(_number(each, offset) for each in streams)
            value -= mask if shares.supplier in members else 0
            yield _Seen("a hidden number of a circuit", cited, value, secret, FRACTION_BITS)
    known = Masks(run.view(members), masks.attempt)
    for sender, (names, secrets) in expected.summed.items():
        own = sent.get(("MaskedSums", sender))
        outsiders = set(masks.attempt.roster).difference(members)
        if not (own and set(names) < outsiders):
            continue
        what = f"the part of {listed(names)} in a hidden sum"
        pads = [
            (sign, known.stream_of(pair, number, "shared sum", BYTES * len(secrets)))
            for *pair, sign in known.crossing(names)
        ]
        for offset, secret in zip(range(0, BYTES * len(secrets), BYTES), secrets, strict=True):
            value = _number(own[0].content.values, offset)
            bare = value - sum(sign * _number(pad, offset) for sign, pad in pads)
            yield from (_Seen(what, [own[0].id], each, secret) for each in {value, bare})


def _weakly_masked(members: Coalition, values: Sequence[_Seen]) -> Iterator[Finding]:
    """The first value whose mask is short, or the first two that share one."""
    by_mask: dict[int, _Seen] = {}
    for each in values:
        mask = _centred(each.value - each.secret)
        # Shares are truncated with errors that depend on the masks, so the low bits may differ.
        earlier = by_mask.setdefault(mask >> BITS // 2, each)
        gap = _shown(each.secret - earlier.secret, each)
        if mask.bit_length() < BITS - _LUCKY_BITS and _shown(each.secret, each):
            yield leak(
                members,
                f"The value of {each.what}, under no mask or a short one.",
                each.messages,
                recovered=_shown(each.value, each),
                truth=_shown(each.secret, each),
                how="read the messages, and took off the masks whose seeds the coalition has",
            )
            return
        if gap and earlier.what == each.what:
            yield leak(
                members,
                f"The difference between two values of {each.what}, since they share a mask.",
                sorted({*earlier.messages, *each.messages}),
                recovered=_shown(each.value - earlier.value, each),
                truth=gap,
                how="subtracted one from the other",
            )
            return


def _centred(value: int) -> int:
    return (value + 2 ** (BITS - 1)) % 2**BITS - 2 ** (BITS - 1)  # type: ignore[no-any-return]


def _shown(value: int, seen: _Seen) -> float:
    return round(_centred(value) / (1 << seen.fraction_bits), 6)
