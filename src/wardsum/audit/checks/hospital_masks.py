"""Accounting for the hospitals' messages: each must be what the description and the oracle give.

Where one is not, the masks that a coalition cannot remove may be short or used twice, so those two
flaws are then looked for.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from math import inf

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.checks.shares import messages_on_shares
from wardsum.audit.evidence.attempts import Attempt, attempts, is_ring, testers
from wardsum.audit.evidence.blind_tests import combine, values_of
from wardsum.audit.evidence.derivation import TEST_PRIME
from wardsum.audit.evidence.masks import Exposure, Masks, exposures, isolate
from wardsum.audit.evidence.observations import slots
from wardsum.audit.evidence.recording import affordable
from wardsum.audit.findings import Coalition, Doubt, Finding, leak
from wardsum.audit.oracle.claims import Table
from wardsum.audit.oracle.rounds import DeclaredCircuit, DeclaredTest, DeclaredTotal
from wardsum.crypto.packing import Packing
from wardsum.crypto.randomness import SIGMA
from wardsum.protocols.sum.keys import AllKeyOffers
from wardsum.runtime import answers
from wardsum.text import listed


def hospital_messages(
    run: AuditedRun, coalitions: Sequence[Coalition]
) -> Iterator[Finding | Doubt]:
    everyone = run.everyone
    for attempt in attempts(run.scenario, everyone.messages):
        masks = Masks(everyone, attempt)
        if (attempt.sums or attempt.counts) and len(masks.seeds) != len(attempt.roster):
            yield Doubt("A hospital's keys do not follow from its draws.")
        # Once an answer differs, the program asks other questions, and all the rest differs too.
        wrong = [
            x for x in sorted(attempt.announced) if not _announces_the_declared(run, attempt, x)
        ]
        last = wrong[0] if wrong else inf
        if wrong:
            yield Doubt(f"What the leader announced in round {last} is not the declared output.")
        sums = [
            part for x in list(attempt.sums) if x < last for part in isolate(everyone, masks, x)
        ]
        if not all(_is_explained(run, part) for part in sums):
            yield Doubt("The masks on a hospital's part of a sum do not follow from its draws.")
            for members in coalitions:
                yield from _short_masks(run, members)
                yield from _reused_masks(run, members)
        tests = [x for x in {*attempt.counts, *attempt.slots} if x < last]
        if not all(_is_the_declared_test(run, masks, x) for x in tests):
            yield Doubt("A message of a blind test does not follow from the hospitals' seeds.")
            for members in coalitions:
                yield from _weak_test_masks(run, members)
        if not wrong:
            yield from messages_on_shares(run, masks, coalitions)
    if not _tells_truly_who_has_patients(run):
        yield Doubt("A hospital's word on whether it has patients is not the declared output.")


def _packing(run: AuditedRun, total: DeclaredTotal) -> Packing:
    return Packing(run.scenario.key_bits, total.bounds, len(run.scenario.holders))


def _declared(run: AuditedRun, part: Exposure) -> tuple[DeclaredTotal, list[int]] | None:
    """The sum that a part is meant to belong to, and the blocks that it is meant to hold."""
    roster = part.masks.attempt.roster
    total = run.truth.sent_rounds(roster).get(part.round)
    if not isinstance(total, DeclaredTotal):
        return None
    packing = _packing(run, total)
    blocks = [packing.pack(total.shares[roster.index(name)]) for name in part.hospitals]
    return total, [sum(each) for each in zip(*blocks, strict=True)]


def _is_explained(run: AuditedRun, part: Exposure) -> bool:
    """Whether a part of a sum is the declared blocks plus every pair's mask."""
    masks, key, roster = part.masks, part.masks.key, part.masks.attempt.roster
    declared = _declared(run, part)
    if declared is None or part.blocks != len(declared[1]) or len(masks.seeds) != len(roster):
        return False
    _, secret = declared
    most = max(2, affordable(key.bits) // len(roster))
    blocks = range(0, len(secret), -(-len(secret) // most))
    return all((part.value(at) - sum(part.shared(at)) - secret[at]) % key.n == 0 for at in blocks)


def _is_the_declared_test(run: AuditedRun, masks: Masks, number: int) -> bool:
    """Work out every message of a test again, and compare."""
    attempt = masks.attempt
    roster, test = attempt.roster, run.truth.sent_rounds(attempt.roster).get(number)
    if not isinstance(test, DeclaredTest) or len(masks.seeds) != len(roster):
        return False
    leader, a, b = testers(run.scenario, roster)
    sizes = [count * len(values) for count, values in test.checks]

    def stream(one: str, other: str, use: str, count: int = sum(sizes)) -> list[int]:
        return masks.blind_stream([one, other], number, use, count) or []

    masked = {}
    for name, share in zip(roster, test.shares, strict=True):
        pairs = list(masks.crossing([name]))
        streams = [stream(name, other, "mask", len(share)) for _, other, _ in pairs]
        masked[name] = combine(share, *streams, signs=[1, *(sign for *_, sign in pairs)])

    def blinded(sums: Sequence[int], name: str) -> list[int]:
        """A subtracts the values and adds the pads. B only subtracts the pads."""
        sign, rest, keys = (1 if name == a else -1), iter(sums), iter(stream(a, b, "order"))
        order: list[int] = []
        for count, values in test.checks:
            xs = [next(rest) for _ in range(count)]
            order += (
                y for _, y in sorted((next(keys), x - v * (name == a)) for x in xs for v in values)
            )
        scaled = [
            (1 + r % (TEST_PRIME - 1)) * x
            for r, x in zip(stream(a, b, "scale"), order, strict=True)
        ]
        return combine(
            scaled, stream(a, b, "pad"), stream(name, leader, "cover"), signs=[1, sign, 1]
        )

    others = [name for name in (*roster[1:], roster[0]) if name not in (a, b)]
    at_a = combine(*(masked[name] for name in (*others, a)))
    parts = {a: blinded(at_a, a), b: blinded(masked[b], b)}
    if is_ring(run.scenario):
        counts = {x: combine(*(masked[y] for y in others[: at + 1])) for at, x in enumerate(others)}
        parts = dict.fromkeys(roster, combine(*parts.values())) | {a: parts[a]}
    else:
        counts = masked | {leader: combine(*(masked[name] for name in others))}
    return all(
        values_of(message) == expected.get(sender)
        for expected, seen in ((counts, attempt.counts[number]), (parts, attempt.slots[number]))
        for sender, message in seen.items()
    )


def _announces_the_declared(run: AuditedRun, attempt: Attempt, number: int) -> bool:
    """On every link. A long answer on shares comes in pieces."""
    declared = run.truth.sent_rounds(attempt.roster).get(number)
    messages = attempt.announced[number]
    match declared, {each.kind for each in messages}:
        case DeclaredTest() as test, kinds if kinds == {"Verdicts"}:
            return all(test.answer == [*each.content.hits] for each in messages)
        case DeclaredTotal() as total, kinds if kinds == {"SumTotals"}:
            return all(
                total.answer == slots(run.everyone, _packing(run, total), x) for x in messages
            )
        case DeclaredCircuit() as circuit, kinds if kinds == {"Outputs"}:
            question = next(x for x, each in run.truth.course(attempt.roster) if each is circuit)
            raw = answers.encode(circuit.answer, answers.widths(run.scenario, question))
            by_receiver = {each.receiver: b"" for each in messages}
            for each in messages:
                by_receiver[each.receiver] += each.content.values
            return all(map(raw.startswith, by_receiver.values()))
    return False


def _tells_truly_who_has_patients(run: AuditedRun) -> bool:
    """Under noise, every hospital must say that it has."""
    said = {
        offer.exchange_key: offer.has_patients
        for message in run.everyone.of_kind(AllKeyOffers)
        for offer in message.content.offers
    }
    return all(
        said[offer] == bool(run.recording.rows[name] or run.scenario.epsilon)
        for attempt in attempts(run.scenario, run.recording.messages)
        for name, offer in zip(attempt.roster, attempt.offers, strict=False)
    )


def _hidden_parts(run: AuditedRun, members: Coalition) -> Iterator[tuple[Exposure, list[int]]]:
    """The parts in a coalition's view that are no declared output, each with its true blocks."""
    for part in exposures(run.view(members)):
        table = Table(learns="", how="", holders=part.hospitals, values={}, round=part.round)
        if not table.follows_from(run.ideal(members)) and (declared := _declared(run, part)):
            yield part, declared[1][: part.blocks]


def _short_masks(run: AuditedRun, members: Coalition) -> Iterator[Finding]:
    """The first part on which whatever the coalition cannot take off is far shorter than n."""
    for part, secrets in _hidden_parts(run, members):
        key = part.masks.key
        for (at, secret), shared in product(enumerate(secrets), (0, 1)):
            known = shared * sum(part.shared(at))
            seen = key.centred(part.value(at) - known)
            bits = (seen - secret).bit_length()
            if bits < min(key.bits - SIGMA // 2, secret.bit_length() + SIGMA):
                yield leak(
                    members,
                    f"The packed table of {listed(part.hospitals)}, but for its last {bits} bits.",
                    part.messages,
                    recovered=seen,
                    truth=secret,
                    how=f"opened block {at}, and took off the masks that the coalition knows",
                    mask_bits=bits,
                )
                return


def _reused_masks(run: AuditedRun, members: Coalition) -> Iterator[Finding]:
    """The first two blocks, of any rounds, whose masks cancel when one is taken from the other."""
    first: dict[object, tuple[Exposure, int, int]] = {}
    for part, secrets in _hidden_parts(run, members):
        key = part.masks.key
        for at, secret in enumerate(secrets):
            seen = part.value(at)
            mask = part.hospitals, (seen - secret) % key.n
            earlier, before, true = first.setdefault(mask, (part, seen, secret))
            if true != secret:
                yield leak(
                    members,
                    f"The difference between two parts of {listed(part.hospitals)}, and so its "
                    "table, since they share a mask.",
                    sorted({*earlier.messages, *part.messages}),
                    recovered=key.centred(seen - before),
                    truth=secret - true,
                    how=f"subtracted a block of round {earlier.round} from one of {part.round}",
                )
                return


def _weak_test_masks(run: AuditedRun, members: Coalition) -> Iterator[Finding]:
    """Two masked counts from one outsider whose difference is as small as one of counts."""
    view = run.view(members)
    for attempt in attempts(run.scenario, view.messages):
        sent: dict[str, list[tuple[int, int, int, int]]] = {}
        for number, seen in attempt.counts.items():
            test = run.truth.sent_rounds(attempt.roster).get(number)
            if not isinstance(test, DeclaredTest):
                continue
            for name in [name for name in seen if name not in members]:
                message = seen[name]
                own = zip(
                    values_of(message)[:4], test.shares[attempt.roster.index(name)], strict=False
                )
                sent.setdefault(name, []).extend((message.id, number, x, y) for x, y in own)
        for name, values in sent.items():
            for (first, _, x, a), (second, _, y, b) in combinations(values, 2):
                if a != b and (y - x - b + a) % TEST_PRIME == 0:
                    yield leak(
                        members,
                        f"The difference between two counts of {name}, in blind tests.",
                        sorted({first, second}),
                        recovered=(y - x + TEST_PRIME // 2) % TEST_PRIME - TEST_PRIME // 2,
                        truth=b - a,
                        how="subtracted one masked count from another",
                    )
                    return
