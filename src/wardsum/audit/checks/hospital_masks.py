"""Accounting for the hospitals' messages: each must be what the description and the oracle give.

Where one is not, its values go to the test for `weak_masks`.
"""

from collections.abc import Iterator, Sequence
from math import inf

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.checks.shares import messages_on_shares
from wardsum.audit.checks.weak_masks import Masked, weakly_masked
from wardsum.audit.evidence.attempts import Attempt, attempts, is_ring, testers
from wardsum.audit.evidence.blind_tests import combine, values_of
from wardsum.audit.evidence.derivation import TEST_PRIME
from wardsum.audit.evidence.masks import Exposure, Masks, exposures, isolate
from wardsum.audit.evidence.observations import slots
from wardsum.audit.evidence.recording import affordable
from wardsum.audit.findings import Coalition, Doubt, Finding
from wardsum.audit.oracle.claims import Table
from wardsum.audit.oracle.rounds import DeclaredCircuit, DeclaredTest, DeclaredTotal
from wardsum.crypto.packing import Packing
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
                yield from weakly_masked(members, _parts_of_sums(run, members))
        tests = [x for x in {*attempt.counts, *attempt.slots} if x < last]
        if not all(_is_the_declared_test(run, masks, x) for x in tests):
            yield Doubt("A message of a blind test does not follow from the hospitals' seeds.")
            for members in coalitions:
                yield from weakly_masked(members, _tested_counts(run, members))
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


def _parts_of_sums(run: AuditedRun, members: Coalition) -> Iterator[Masked]:
    """The blocks in a coalition's view that are no declared output."""
    for part in exposures(run.view(members)):
        table = Table(learns="", how="", holders=part.hospitals, values={}, round=part.round)
        if table.follows_from(run.ideal(members)) or not (declared := _declared(run, part)):
            continue
        what = f"the packed part of {listed(part.hospitals)} in a total"
        for at, secret in enumerate(declared[1][: part.blocks]):
            for known in (0, sum(part.shared(at))):
                yield Masked(what, part.messages, part.value(at) - known, secret, part.masks.key.n)


def _tested_counts(run: AuditedRun, members: Coalition) -> Iterator[Masked]:
    """The first counts that each outsider gives to each blind test."""
    for attempt in attempts(run.scenario, run.view(members).messages):
        for number, seen in attempt.counts.items():
            test = run.truth.sent_rounds(attempt.roster).get(number)
            if not isinstance(test, DeclaredTest):
                continue
            for name in (each for each in seen if each not in members):
                message = seen[name]
                counts = test.shares[attempt.roster.index(name)]
                for value, count in zip(values_of(message)[:4], counts, strict=False):
                    yield Masked(
                        f"a tested count of {name}", [message.id], value, count, TEST_PRIME
                    )
