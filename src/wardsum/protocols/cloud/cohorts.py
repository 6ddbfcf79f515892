"""Cohorts: which of them the cloud may answer for, and their encrypted totals."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, product

from wardsum.crypto.paillier import Ciphertext, PublicKey
from wardsum.errors import Refused
from wardsum.protocols.batches import batched
from wardsum.protocols.blocks.compare import at_least_zero
from wardsum.protocols.blocks.dot import dot, multiply
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.plan import CloudPlan, Where

Record = Sequence[Ciphertext]
"""A row's or a stratum's blocks, then the plan's extras."""

_ROWS_AT_A_TIME = 64


def check_cohort(plan: CloudPlan, where: Where) -> None:
    """The rules that follow from the scenario alone."""
    if outside := [each.feature for each in where if each.feature not in plan.strata]:
        raise Refused(
            f"a cohort may name only the features in cloud.strata "
            f"({', '.join(plan.strata) or 'there are none'}), and this one names {outside[0][:80]}"
        )
    if where and plan.layout == "rows" and plan.noise is None and where not in plan.approved:
        raise Refused(
            "on the rows layout two cohorts can differ by one patient, so a cohort needs "
            "privacy.epsilon, or to be listed in cloud.approved"
        )


def is_canonical(plan: CloudPlan, where: Where) -> bool:
    """A cohort has one spelling only, or the same question could draw new noise."""
    names = [each.feature for each in where]
    return names == sorted(set(names)) and all(
        each.levels
        and list(each.levels) == sorted(set(each.levels) & set(range(plan.strata[each.feature])))
        for each in where
    )


def cells(plan: CloudPlan) -> Iterator[dict[str, int]]:
    """The strata, in the order of an upload. One past a feature's last level is "missing"."""
    for levels in product(*(range(count + 1) for count in plan.strata.values())):
        yield dict(zip(plan.strata, levels, strict=True))


def add_up(
    key: PublicKey, vectors: Iterable[Sequence[Ciphertext]], length: int
) -> list[Ciphertext]:
    """The sum of the first `length` ciphertexts of each vector."""
    sums = [key.constant(0)] * length
    for vector in vectors:
        sums = list(map(Ciphertext.__add__, sums, vector))
    return sums


def select_strata(plan: CloudPlan, where: Where, upload: Iterable[Record]) -> Iterator[Record]:
    for cell, record in zip(cells(plan), upload, strict=True):
        if all(cell[each.feature] in each.levels for each in where):
            yield record


async def filter_rows(
    pair: Pair, plan: CloudPlan, where: Where, rows: Iterable[Record], blocks: int, count: int
) -> list[Ciphertext]:
    """The total of the rows in the cohort. Neither party learns which those are, or how many."""
    starts = dict(zip(plan.strata, accumulate(plan.strata.values(), initial=blocks), strict=False))
    sums, done = [pair.key.constant(0)] * blocks, 0
    for batch in batched(rows, _ROWS_AT_A_TIME):
        # A row has at most one level of a feature, so OR is a sum. AND is a product.
        matches, *others = [
            [pair.key.total(row[starts[each.feature] + at] for at in each.levels) for row in batch]
            for each in where
        ]
        for other in others:
            matches = await multiply(pair, matches, other, 1)
        terms = [(match, row[:blocks]) for match, row in zip(matches, batch, strict=True)]
        sums = add_up(pair.key, [sums, *await dot(pair, [terms], 1)], blocks)
        done += len(batch)
        pair.me.observer.progress(pair.me.name, "filtering rows", done, count)
    return sums


async def has_small_stratum(pair: Pair, plan: CloudPlan, sizes: Sequence[Ciphertext]) -> bool:
    """Whether any size is from 1 to min_cell - 1. Both parties learn this bit and nothing else."""
    bits = max(plan.people, plan.min_cell).bit_length()
    occupied = await at_least_zero(pair, [size - 1 for size in sizes], bits)
    large = await at_least_zero(pair, [size - plan.min_cell for size in sizes], bits)
    small = pair.key.total(occupied) - pair.key.total(large)
    (bit,) = await pair.begin_opening(
        await at_least_zero(pair, [small - 1], len(sizes).bit_length())
    )
    await pair.me.send(pair.peer, m.StrataTest(bit))
    return (await pair.me.receive(m.StrataVerdict, pair.peer)).has_small_stratum
