"""Attacks on the secure sum."""

from collections.abc import Iterator, Sequence
from itertools import compress, permutations, product
from operator import sub

from wardsum.audit.evidence.attempts import Exposure, attempts, exposures
from wardsum.audit.evidence.view import View
from wardsum.audit.oracle.claims import Table
from wardsum.audit.oracle.truth import Roster, round_packing
from wardsum.crypto.packing import block_bits
from wardsum.models.statistics import total
from wardsum.text import listed

_MOST_MASKS_SEARCHED = 10


def tables(*views: View) -> Iterator[Table]:
    """Every sum that these views of one coalition hold or unmask, and their differences."""
    found = [table for view in views for table in (*announced(view), *_unmasked(view))]
    yield from found
    for larger, smaller in permutations((each for each in found if each.round == 1), 2):
        if larger.roster != smaller.roster and set(smaller.holders) < set(larger.holders):
            rest = tuple(name for name in larger.holders if name not in smaller.holders)
            yield Table(
                learns=whose(rest),
                how="subtracted the totals of two rosters",
                messages=[*larger.messages, *smaller.messages],
                holders=rest,
                values={slot: x - smaller.values[slot] for slot, x in larger.values.items()},
            )


def whose(holders: Roster, number: int = 1) -> str:
    table = "table" if number == 1 else "part of a sum in the cross-validation"
    if len(holders) == 1:
        return f"The {table} of {holders[0]} alone."
    return f"The {table} of {listed(holders)} together, without the other hospitals."


def without_own(view: View, roster: Roster, totals: Sequence[int], message: int) -> Iterator[Table]:
    inside = [name for name in roster if name in view.members]
    own = [[0] * len(totals), *(view.tallies[name] for name in inside)]
    own += [noise for name in inside for noise in view.noise[name]]
    if others := tuple(name for name in roster if name not in inside):
        yield Table(
            learns=whose(others),
            how="subtracted the coalition's own tables from the total",
            messages=[message],
            holders=others,
            roster=roster,
            values=dict(enumerate(map(sub, totals, total(own)))),
        )


def announced(view: View) -> Iterator[Table]:
    for attempt in attempts(view.scenario, view.messages):
        if message := attempt.totals.get(1):
            blocks = [block.key.centred(block.value) for block in message.content.blocks]
            try:
                totals = round_packing(view.scenario, 1).unpack(blocks)
            except OverflowError:
                continue
            yield from without_own(view, attempt.roster, totals, message.id)


def _unmasked(view: View) -> Iterator[Table]:
    for exposure in exposures(view):
        if (chosen := _masks_in_use(exposure)) is None:
            continue
        blocks = (
            exposure.value(at) - sum(compress(exposure.own(at) + exposure.shared(at), chosen))
            for at in range(exposure.blocks)
        )
        try:
            packing = round_packing(view.scenario, exposure.round)
            values = packing.unpack(map(exposure.masks.key.centred, blocks))
        except OverflowError:
            continue
        yield Table(
            learns=whose(exposure.hospitals, exposure.round),
            how="decrypted it, and took off the masks whose seeds the coalition has",
            messages=exposure.messages,
            holders=exposure.hospitals,
            values=dict(enumerate(values)),
            round=exposure.round,
            roster=exposure.masks.attempt.roster,
        )


def _masks_in_use(exposure: Exposure) -> Sequence[int] | None:
    """Which known masks leave the first block with its spare top bits clear, if any do."""
    key, own, shared = exposure.masks.key, exposure.own(0), exposure.shared(0)
    choices: Iterator[Sequence[int]] = product((1, 0), repeat=len(own + shared))
    if len(own + shared) > _MOST_MASKS_SEARCHED:
        choices = ([a] * len(own) + [b] * len(shared) for a, b in product((1, 0), repeat=2))
    value, known = exposure.value(0), own + shared
    for chosen in choices:
        if key.centred(value - sum(compress(known, chosen))).bit_length() <= block_bits(key.bits):
            return chosen
    return None
