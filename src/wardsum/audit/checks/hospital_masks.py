"""Accounting for the hospitals' messages: each must be what the description and the oracle give.

Where one is not, the masks that a coalition cannot remove may be short or used twice, so those two
flaws are then looked for.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.evidence.attempts import Attempt, attempts, is_ring
from wardsum.audit.evidence.blind_tests import combine, values_of
from wardsum.audit.evidence.derivation import TEST_PRIME
from wardsum.audit.evidence.masks import Exposure, Masks, exposures, isolate
from wardsum.audit.evidence.observations import slots
from wardsum.audit.evidence.recording import affordable
from wardsum.audit.findings import Coalition, Doubt, Finding, leak
from wardsum.audit.oracle.claims import Table
from wardsum.audit.oracle.rounds import DeclaredTest, DeclaredTotal
from wardsum.crypto.packing import Packing
from wardsum.crypto.randomness import SIGMA
from wardsum.protocols.sum.keys import AllKeyOffers
from wardsum.scenario.topologies import AmongHospitals
from wardsum.text import listed


def hospital_messages(
    run: AuditedRun, coalitions: Sequence[Coalition]
) -> Iterator[Finding | Doubt]:
    everyone, balanced = run.everyone, True
    for attempt in attempts(run.scenario, everyone.messages):
        masks = Masks(everyone, attempt)
        for number in [number for number, parts in attempt.sums.items() if parts]:
            balanced &= all(_is_explained(run, x) for x in isolate(everyone, masks, number))
        if not all(_is_the_declared_test(run, masks, x) for x in {*attempt.counts, *attempt.slots}):
            yield Doubt("A message of a blind test does not follow from the hospitals' seeds.")
            for members in coalitions:
                yield from _weak_test_masks(run, members)
        if not _announces_the_declared(run, attempt):
            yield Doubt("What the leader announced is not the declared output.")
    if not balanced:
        yield Doubt("The masks on a hospital's part of a sum do not follow from its draws.")
        for members in coalitions:
            yield from _short_masks(run, members)
            yield from _reused_masks(run, members)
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
    total, secret = declared
    most = len(secret) if total.slack else max(2, affordable(key.bits) // len(roster))
    blocks = range(0, len(secret), -(-len(secret) // most))
    bare = {at: part.value(at) - sum(part.shared(at)) for at in blocks}
    if total.slack:
        try:
            values = _packing(run, total).unpack(map(key.centred, bare.values()))
        except OverflowError:
            return False
        return total.agrees(values, run.truth.summed(part.hospitals, part.round, roster))
    return all((value - secret[at]) % key.n == 0 for at, value in bare.items())


def _is_the_declared_test(run: AuditedRun, masks: Masks, number: int) -> bool:
    """Work out every message of a test again, and compare."""
    attempt, topology = masks.attempt, run.scenario.topology
    roster, test = attempt.roster, run.truth.sent_rounds(attempt.roster).get(number)
    assert isinstance(topology, AmongHospitals)
    if not isinstance(test, DeclaredTest) or len(masks.seeds) != len(roster):
        return False
    leader, a, b = topology.testers(roster)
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


def _announces_the_declared(run: AuditedRun, attempt: Attempt) -> bool:
    rounds = run.truth.sent_rounds(attempt.roster) if attempt.totals or attempt.verdicts else {}
    return all(
        isinstance(total := rounds.get(number), DeclaredTotal)
        and total.agrees(slots(run.everyone, _packing(run, total), message))
        for number, message in attempt.totals.items()
    ) and all(
        isinstance(test := rounds.get(number), DeclaredTest)
        and test.bits == [*message.content.hits]
        for number, message in attempt.verdicts.items()
    )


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
