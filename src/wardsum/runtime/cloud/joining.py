"""The rule for small counts, applied by the cloud to its encrypted tables.

The cloud runs the same programs as a ring does, and answers their blind tests with a researcher as
referee. It learns the bits, and so which bins were joined. It keeps what it found, with the joined
tables, so that a later query on the same uploads tests nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, islice

from wardsum.crypto.paillier import Ciphertext
from wardsum.errors import Refused
from wardsum.models.disclosure import rule
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import Count, TestedCounts
from wardsum.models.questions.kinds import BlindTest, Check, Program, Question
from wardsum.protocols.batches import batched
from wardsum.protocols.blocks.blind_test import blind_test
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.blocks.unpack import unpack
from wardsum.protocols.cloud.layouts import add_up, everyone
from wardsum.protocols.cloud.plan import Blocks, CloudPlan, Where
from wardsum.releases.release import StoredForm
from wardsum.runtime.driver import drive
from wardsum.store.cloud import CloudStore
from wardsum.store.database import decoding

Slots = Sequence[Ciphertext]
"""One or more tables in a row, with a ciphertext for each slot."""


class StoredTables:
    """One query's view of the store: its cohort's table, as it is or as it may be opened."""

    def __init__(
        self,
        pair: Pair,
        plan: CloudPlan,
        store: CloudStore,
        form: StoredForm,
        where: Where,
        privacy: Privacy,
    ) -> None:
        self._pair = pair
        self._plan = plan
        self._store = store
        self._form = form
        self._where = where
        self._privacy = privacy
        # The thin test needs each owner's counts apart.
        apart = privacy.min_cell > 1
        self._holders = [(owner,) for owner in plan.owners] if apart else [plan.owners]
        self._parts: list[list[Blocks]] | None = None

    async def unjoined(self) -> Blocks:
        cohorts = map(self._cohort, await self._tables(self._where))
        return add_up(self._pair.key, cohorts, self._form.packing.blocks)

    async def check_classes(self) -> None:
        """Raises Refused if a class has too few patients in any part of the cohort's partition."""
        pair, form, privacy = self._pair, self._form, self._privacy
        question = f"classes of {self._name(self._where)}"
        if (known := self._store.tested(question)) is None:
            by_owner = [
                list(chain(*await unpack(pair, parts, form.packing, first=form.shape.columns)))
                for parts in await self._tables(self._where)
            ]
            program = rule.has_too_few(len(by_owner[0]), privacy)
            fails = await drive(program, _Counts(pair, form, by_owner).test, pair.me.compute)
            known = bytes([fails]), []
            self._store.keep_tested(question, *known)
        if any(known[0]):
            reason = rule.too_few_in_a_part if self._where else rule.too_few_in_a_class
            raise Refused(reason(privacy))

    async def joined(self, *, by_its_owner: bool) -> tuple[Grouping, Blocks]:
        """The cohort's table with its small groups joined. A cohort's groups are those of the
        whole study, joined further, so that no two answers differ by a small count."""
        shape, privacy = self._form.shape, self._privacy
        if by_its_owner:
            grouping, tables = Grouping.finest(shape), [everyone(self._store, self._plan.owners)]
        else:
            grouping, tables = await self._join(
                (), lambda _: rule.find_groups(shape, privacy, stored=True)
            )
        if self._where:
            further = partial(rule.groups_for_parts, grouping, privacy)
            grouping, tables = await self._join(self._where, further)
        return grouping, self._cohort(tables)

    async def _join(
        self, where: Where, program: Callable[[int], Program[Grouping]]
    ) -> tuple[Grouping, list[Blocks]]:
        """The groups of a partition, and its joined tables. `program` is given their number."""
        me, shape, packing = self._pair.me, self._form.shape, self._form.packing
        question = f"groups of {self._name(where)}"
        if (known := self._store.tested(question)) is None:
            by_owner = [await self._unpack(parts) for parts in await self._tables(where)]
            counts = _Counts(self._pair, self._form, by_owner)
            tables = list(batched(counts.pooled, shape.tested_size))
            grouping = await drive(program(len(tables)), counts.test, me.compute)
            joined = await me.map(lambda each: packing.pack_encrypted(grouping.join(each)), tables)
            known = grouping.flags(), list(chain(*joined))
            self._store.keep_tested(question, *known)
        with decoding():
            grouping = Grouping.from_flags(shape, known[0])
        return grouping, list(batched(known[1], packing.blocks))

    async def _unpack(self, parts: Sequence[Blocks]) -> Slots:
        """All that is tested of one owner's tables."""
        pair, form, shape = self._pair, self._form, self._form.shape
        tables = await unpack(pair, parts, form.packing, signed=set(shape.signed_slots))
        further = [part[form.packing.blocks :] for part in parts]
        if form.differing and all(further):
            differing = await unpack(pair, further, form.differing)
        else:  # an upload of wardsum 0.2 has no such counts, and zero passes
            differing = [[pair.key.constant(0)] * (shape.tested_size - shape.size)] * len(parts)
        return list(chain.from_iterable(map(chain, tables, differing)))

    async def _tables(self, where: Where) -> list[list[Blocks]]:
        """Each holder's table in each part of the partition. These may be slow to get."""
        pair, plan, store = self._pair, self._plan, self._store
        if not where:
            return [[everyone(store, owners)] for owners in self._holders]
        if self._parts is None:
            self._parts = [
                await plan.layout.partition(pair, plan, where, store, owners)
                for owners in self._holders
            ]
        return self._parts

    def _name(self, where: Where) -> str:
        return self._plan.layout.partition_name(self._plan, where) if where else "everyone"

    def _cohort(self, parts: Sequence[Blocks]) -> Blocks:
        members = self._plan.layout.members(self._plan, self._where) if self._where else [0]
        return add_up(self._pair.key, (parts[at] for at in members), self._form.packing.blocks)


class _Counts:
    """Each owner's encrypted counts, which answer a program's blind tests."""

    def __init__(self, pair: Pair, form: StoredForm, by_owner: Sequence[Slots]) -> None:
        self._pair = pair
        self._people = form.people
        self._by_owner = by_owner
        self.pooled = add_up(pair.key, by_owner, len(by_owner[0]))

    async def test(self, question: Question) -> Sequence[int]:
        assert isinstance(question, BlindTest)
        assert isinstance(question.statistic, TestedCounts)
        me, counts = self._pair.me, question.statistic.counts
        privacy = question.statistic.privacy
        if not privacy.insiders:
            sums = await me.map(lambda count: count.of(self.pooled), counts)
            return await blind_test(self._pair, sums, question.checks, self._people)

        def gaps(asked: tuple[Iterable[Count], Check]) -> list[Ciphertext]:
            found: list[Ciphertext] = []
            for count in asked[0]:
                found += privacy.gaps([count.of(slots) for slots in self._by_owner])
                if 0 in asked[1].values:
                    found.append(count.of(self.pooled))
            return found

        rest = iter(counts)
        by_check = await me.map(gaps, [(list(islice(rest, x.sums)), x) for x in question.checks])
        checks = [Check(len(each), [0]) for each in by_check]
        largest = privacy.largest_gap(self._people)
        return await blind_test(self._pair, list(chain(*by_check)), checks, largest)
