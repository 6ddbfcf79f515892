"""The two layouts of a store, and the rules on cohorts that follow from them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, product
from math import prod

from wardsum.actors.link import Name
from wardsum.crypto.paillier import Ciphertext, PublicKey
from wardsum.errors import Refused
from wardsum.protocols.batches import batched
from wardsum.protocols.blocks.dot import dot, multiply
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.cloud.plan import Blocks, CloudPlan, Layout, Where
from wardsum.store.cloud import CloudStore, Upload

Record = Sequence[Ciphertext]
"""A row's or a stratum's blocks, then the layout's extras."""

_ROWS_AT_A_TIME = 64


class ByStratum(Layout):
    """A record for each stratum, empty ones too. The strata are the partition for every cohort."""

    name = "strata"
    by_patient = False

    def extras(self, plan: CloudPlan) -> int:
        """A stratum's head count, which stored uploads have, though no query needs it."""
        return int(bool(plan.strata))

    def records(self, plan: CloudPlan) -> range:
        strata = prod(levels + 1 for levels in plan.strata.values())
        return range(strata, strata + 1)

    def check_cohort(self, plan: CloudPlan, where: Where) -> None:
        """Any union of strata will do."""

    def partition_name(self, plan: CloudPlan, where: Where) -> str:
        return "strata"

    async def partition(
        self, pair: Pair, plan: CloudPlan, where: Where, store: CloudStore, owners: Sequence[Name]
    ) -> list[Blocks]:
        blocks, uploads = _stored(plan, store, owners)
        return [add_up(pair.key, by_owner, blocks) for by_owner in zip(*uploads, strict=True)]

    def members(self, plan: CloudPlan, where: Where) -> Iterator[int]:
        for at, cell in enumerate(cells(plan)):
            if all(cell[each.feature] in each.levels for each in where):
                yield at


class ByPatient(Layout):
    """A record for each patient. A cohort's partition is the cohort, and everyone else."""

    name = "rows"
    by_patient = True

    def extras(self, plan: CloudPlan) -> int:
        """A bit for each level that a row may be selected by."""
        return sum(plan.strata.values())

    def records(self, plan: CloudPlan) -> range:
        return range(plan.max_rows + 1)

    def check_cohort(self, plan: CloudPlan, where: Where) -> None:
        if not plan.noisy and where not in plan.approved:
            raise Refused(
                "on the rows layout two cohorts can differ by one patient, so a cohort needs "
                "privacy.epsilon, or to be listed in cloud.approved"
            )

    def partition_name(self, plan: CloudPlan, where: Where) -> str:
        return cohort_name(where)

    async def partition(
        self, pair: Pair, plan: CloudPlan, where: Where, store: CloudStore, owners: Sequence[Name]
    ) -> list[Blocks]:
        blocks, uploads = _stored(plan, store, owners)
        count = sum(upload.records for upload in _uploads(store, owners))
        cohort = await filter_rows(pair, plan, where, chain(*uploads), blocks, count)
        return [cohort, list(map(Ciphertext.__sub__, everyone(store, owners), cohort))]

    def members(self, plan: CloudPlan, where: Where) -> Iterator[int]:
        yield 0


LAYOUTS: dict[str, Layout] = {each.name: each for each in (ByStratum(), ByPatient())}


def check_cohort(plan: CloudPlan, where: Where) -> None:
    """The rules that follow from the scenario alone. Raises Refused."""
    if outside := [each.feature for each in where if each.feature not in plan.strata]:
        raise Refused(
            f"a cohort may name only the features in cloud.strata "
            f"({', '.join(plan.strata) or 'there are none'}), and this one names {outside[0][:80]}"
        )
    if where:
        plan.layout.check_cohort(plan, where)


def is_canonical(plan: CloudPlan, where: Where) -> bool:
    """A cohort has one spelling only, or the same question could draw new noise."""
    names = [each.feature for each in where]
    return names == sorted(set(names)) and all(
        each.levels
        and list(each.levels) == sorted(set(each.levels) & set(range(plan.strata[each.feature])))
        for each in where
    )


def cohort_name(where: Where) -> str:
    return json.dumps({each.feature: each.levels for each in where})


def cells(plan: CloudPlan) -> Iterator[dict[str, int]]:
    """The strata, in the order of an upload. One past a feature's last level is "missing"."""
    for levels in product(*(range(count + 1) for count in plan.strata.values())):
        yield dict(zip(plan.strata, levels, strict=True))


def add_up(key: PublicKey, vectors: Iterable[Record], length: int) -> list[Ciphertext]:
    """The sum of the first `length` ciphertexts of each vector."""
    sums = [key.constant(0)] * length
    for vector in vectors:
        sums = list(map(Ciphertext.__add__, sums, vector))
    return sums


def everyone(store: CloudStore, owners: Sequence[Name]) -> Blocks:
    """The total of some owners' uploads."""
    totals = [upload.total for upload in _uploads(store, owners)]
    return add_up(totals[0][0].key, totals, len(totals[0]))


def _uploads(store: CloudStore, owners: Sequence[Name]) -> list[Upload]:
    return [upload for owner, upload in store.uploads().items() if owner in owners]


def _stored(
    plan: CloudPlan, store: CloudStore, owners: Sequence[Name]
) -> tuple[int, list[Iterator[list[Ciphertext]]]]:
    """How many blocks a record has, and each owner's records."""
    uploads = _uploads(store, owners)
    blocks = len(uploads[0].total)
    return blocks, [store.records(upload, blocks + plan.extras) for upload in uploads]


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
