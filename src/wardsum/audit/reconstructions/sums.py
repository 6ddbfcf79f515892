"""Attacks on the secure sum."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, permutations, product
from operator import sub

from wardsum.audit.evidence.attempts import attempts
from wardsum.audit.evidence.masks import Exposure, exposures
from wardsum.audit.evidence.observations import slots
from wardsum.audit.evidence.view import KnownSum, View
from wardsum.audit.oracle.claims import Table
from wardsum.audit.oracle.truth import Roster
from wardsum.crypto.packing import Packing, block_bits
from wardsum.text import listed

_MOST_MASKS_SEARCHED = 10


def tables(*views: View) -> Iterator[Table]:
    """Every sum that these views of one coalition hold or unmask, and their differences."""
    found = [table for view in views for table in (*announced(view), *_unmasked(view))]
    yield from found
    for larger, smaller in permutations((each for each in found if each.is_table), 2):
        if larger.roster != smaller.roster and set(smaller.holders) < set(larger.holders):
            rest = tuple(name for name in larger.holders if name not in smaller.holders)
            yield Table(
                learns=whose(rest),
                how="subtracted the totals of two rosters",
                messages=[*larger.messages, *smaller.messages],
                holders=rest,
                round=larger.round,
                roster=larger.roster,
                values={slot: x - smaller.values[slot] for slot, x in larger.values.items()},
            )


def whose(holders: Roster, what: str | None = None) -> str:
    """`what` is the sum, if it is not the model's table."""
    part = "table of" if what is None else f"part in {what} that comes from"
    if len(holders) == 1:
        return f"The {part} {holders[0]} alone."
    return f"The {part} {listed(holders)} together, without the other hospitals."


def packing_of(view: View, known: KnownSum) -> Packing:
    return Packing(view.scenario.key_bits, known.bounds, len(view.scenario.holders))


def announced(view: View) -> Iterator[Table]:
    for attempt in attempts(view.scenario, view.messages):
        others = tuple(name for name in attempt.roster if name not in view.members)
        for number, message in attempt.totals.items() if others else ():
            known = view.known_sum(attempt.roster, number)
            if (
                known
                and known.is_table
                and (totals := slots(view, packing_of(view, known), message))
            ):
                yield Table(
                    learns=whose(others),
                    how="subtracted the coalition's own tables from the total",
                    messages=[message.id],
                    holders=others,
                    round=number,
                    roster=attempt.roster,
                    values=dict(enumerate(map(sub, totals, known.own))),
                )


def _unmasked(view: View) -> Iterator[Table]:
    for exposure in exposures(view):
        known = view.known_sum(exposure.masks.attempt.roster, exposure.round)
        if known is None or (chosen := _masks_in_use(exposure)) is None:
            continue
        blocks = (
            exposure.value(at) - sum(compress(exposure.shared(at), chosen))
            for at in range(exposure.blocks)
        )
        try:
            values = packing_of(view, known).unpack(map(exposure.masks.key.centred, blocks))
        except OverflowError:
            continue
        yield Table(
            learns=whose(exposure.hospitals, None if known.is_table else known.what),
            how="opened it, and took off the masks whose seeds the coalition has",
            messages=exposure.messages,
            holders=exposure.hospitals,
            values=dict(enumerate(values)),
            round=exposure.round,
            roster=exposure.masks.attempt.roster,
            is_table=known.is_table,
        )


def _masks_in_use(exposure: Exposure) -> Sequence[int] | None:
    """Which known masks leave the first block with its spare top bits clear, if any do."""
    key = exposure.masks.key
    value = exposure.value(0)
    known = exposure.shared(0)
    choices: Iterable[Sequence[int]] = product((1, 0), repeat=len(known))
    if len(known) > _MOST_MASKS_SEARCHED:
        choices = [[1] * len(known), [0] * len(known)]
    for chosen in choices:
        if key.centred(value - sum(compress(known, chosen))).bit_length() <= block_bits(key.bits):
            return chosen
    return None
