"""Accounting for the messages on shares: each byte must be what the seeds and the circuit give.

Where one is not, a mask may be weak, or a message may have gone to the supplier, which knows the
masks. So its values then go to the test for `weak_masks`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.checks.weak_masks import Masked, weakly_masked
from wardsum.audit.evidence.masks import Masks
from wardsum.audit.evidence.recording import Message
from wardsum.audit.evidence.shares import SAMPLED_BITS, Expected, Shares
from wardsum.audit.findings import Coalition, Doubt, Finding
from wardsum.audit.oracle.rounds import DeclaredCircuit
from wardsum.circuits.fixed_point import BITS, BYTES, FRACTION_BITS
from wardsum.text import listed

_HIDDEN = "a hidden number of a circuit"
_COMPARED = "the bits by which a hidden number is compared"


def messages_on_shares(
    run: AuditedRun, masks: Masks, coalitions: Sequence[Coalition]
) -> Iterator[Finding | Doubt]:
    attempt = masks.attempt
    rounds = run.truth.sent_rounds(attempt.roster)
    shares = Shares(run.scenario, masks)
    seen: defaultdict[Coalition, list[Masked]] = defaultdict(list)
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
            yield from weakly_masked(members, values)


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
) -> Iterator[Masked]:
    """Two of the three computing hospitals are declared to see the hidden sums."""
    links = _by_link([x for x in messages if x.sender in members or x.receiver in members])
    sent = {(kind, sender): each for (kind, sender, _), each in links.items()}
    halves = [sent.get(("MaskedValues", name), []) for name in shares.holders]
    if all(halves) and len({*shares.holders, shares.supplier}.intersection(members)) < 2:
        streams = list(map(_joined, halves))
        cited = [each[0].id for each in halves]
        for offset, secret, mask, is_bits in expected.opened:
            one, other = (_number(each, offset) for each in streams)
            known = mask if shares.supplier in members else 0
            if is_bits:
                seen = (one ^ other ^ known) % 2**SAMPLED_BITS
                yield Masked(_COMPARED, cited, seen, secret, 2**SAMPLED_BITS, is_bits=True)
            else:
                yield Masked(_HIDDEN, cited, one + other - known, secret, 2**BITS, FRACTION_BITS)
    own_masks = Masks(run.view(members), masks.attempt)
    for sender, (names, secrets) in expected.summed.items():
        own = sent.get(("MaskedSums", sender))
        outsiders = set(masks.attempt.roster).difference(members)
        if not (own and set(names) < outsiders):
            continue
        what = f"the part of {listed(names)} in a hidden sum"
        pads = [
            (sign, own_masks.stream_of(pair, number, "shared sum", BYTES * len(secrets)))
            for *pair, sign in own_masks.crossing(names)
        ]
        for offset, secret in zip(range(0, BYTES * len(secrets), BYTES), secrets, strict=True):
            value = _number(own[0].content.values, offset)
            bare = value - sum(sign * _number(pad, offset) for sign, pad in pads)
            yield from (Masked(what, [own[0].id], x, secret, 2**BITS) for x in (value, bare))
