"""The ledger of a sum among hospitals, whose masks are expanded from seeds."""

from collections.abc import Iterator, Sequence
from itertools import product

from wardsum.audit.audited_run import AuditedRun
from wardsum.audit.evidence.attempts import Exposure, Masks, attempts, exposures, isolate
from wardsum.audit.evidence.recording import affordable
from wardsum.audit.findings import Coalition, Doubt, Finding, leak
from wardsum.audit.oracle.claims import Table
from wardsum.audit.oracle.truth import round_packing
from wardsum.crypto.randomness import SIGMA
from wardsum.models.statistics import total
from wardsum.text import listed


def sums(run: AuditedRun, coalitions: Sequence[Coalition]) -> Iterator[Finding | Doubt]:
    """Each part must be its hospital's table, plus a new self mask, plus a mask for every pair."""
    everyone, balanced = run.everyone, True
    spent: dict[bytes, Exposure] = {}
    for attempt in attempts(run.scenario, everyone.messages):
        for number in [number for number, parts in attempt.sums.items() if parts]:
            for part in isolate(everyone, Masks(everyone, attempt), number):
                if (seed := _self_seed(run, part)) is None:
                    balanced = False
                elif spent.setdefault(seed, part).masks.attempt is not attempt:
                    yield from _reused(run, coalitions, seed, spent[seed])
        for number, message in attempt.totals.items():
            announced = [block.key.centred(block.value) for block in message.content.blocks]
            if announced != _secret(run, attempt.roster, number, attempt.roster):
                yield Doubt("The total that was announced is not the declared output.")
    if not balanced:
        yield Doubt("The masks on a hospital's part of a sum do not follow from its draws.")
        for members in coalitions:
            yield from _short_masks(run, members)


def _secret(
    run: AuditedRun, hospitals: Sequence[str], number: int, roster: tuple[str, ...]
) -> list[int]:
    packing = round_packing(run.scenario, number)
    return total(packing.pack(run.truth.summed([name], number, roster)) for name in hospitals)


def _self_seed(run: AuditedRun, part: Exposure) -> bytes | None:
    """The hospital's draw that, with every pair's mask, explains its part."""
    masks, n = part.masks, part.masks.key.n
    secret = _secret(run, part.hospitals, part.round, masks.attempt.roster)
    most = max(2, affordable(masks.key.bits) // len(masks.attempt.roster))
    blocks = range(0, len(secret), -(-len(secret) // most))
    if part.blocks != len(secret) or len(masks.seeds) != len(masks.attempt.roster):
        return None
    rest = {at: (part.value(at) - secret[at] - sum(part.shared(at))) % n for at in blocks}
    for draw in run.recording.draws[part.hospitals[0]]:
        if draw.bound == 2**256:
            seed = draw.value.to_bytes(32)
            if all(masks.stream(seed, part.round, at) == mask for at, mask in rest.items()):
                return seed
    return None


def _reused(
    run: AuditedRun, coalitions: Sequence[Coalition], seed: bytes, first: Exposure
) -> Iterator[Finding]:
    (hospital,) = first.hospitals
    for members in coalitions:
        carriers = [each for each in run.view(members).received if seed in each.plain]
        if carriers and hospital not in members:
            yield leak(
                members,
                f"The self mask of {hospital} in an abandoned sum, since the retry used it again.",
                [*first.messages, carriers[0].id],
                recovered=next(each for each in carriers[0].plain if each == seed).hex(),
                truth=seed.hex(),
                how="read the seed that was released in the retry",
            )


def _short_masks(run: AuditedRun, members: Coalition) -> Iterator[Finding]:
    """The first part on which whatever the coalition cannot take off is far shorter than n."""
    for part in exposures(run.view(members)):
        key, roster = part.masks.key, part.masks.attempt.roster
        table = Table(learns="", how="", holders=part.hospitals, values={}, round=part.round)
        if table.follows_from(run.ideal(members)):
            continue
        secrets = _secret(run, part.hospitals, part.round, roster)[: part.blocks]
        for (at, secret), own, shared in product(enumerate(secrets), (0, 1), (0, 1)):
            known = own * sum(part.own(at)) + shared * sum(part.shared(at))
            seen = key.centred(part.value(at) - known)
            if (bits := (seen - secret).bit_length()) < min(
                key.bits - SIGMA // 2, secret.bit_length() + SIGMA
            ):
                yield leak(
                    members,
                    f"The packed table of {listed(part.hospitals)}, but for its last {bits} bits.",
                    part.messages,
                    recovered=seen,
                    truth=secret,
                    how=f"decrypted block {at}, and took off the masks that the coalition knows",
                    mask_bits=bits,
                )
                return
