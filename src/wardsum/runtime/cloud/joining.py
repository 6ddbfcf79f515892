"""The rule for small counts, applied by the cloud to its encrypted tables.

The cloud runs the same programs as a ring does, and answers their blind tests with a researcher as
referee. It learns the bits, and so which bins were joined. It keeps what it found, with the joined
tables, so that a later query on the same uploads tests nothing.
"""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import chain

from wardsum.crypto.paillier import Ciphertext
from wardsum.errors import Refused
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.joining import join_by_class, join_groups
from wardsum.models.disclosure.rule import has_too_few, too_few_in_a_class, too_few_in_a_part
from wardsum.models.disclosure.threshold import TestedCounts, Threshold, own_table
from wardsum.models.questions.kinds import BlindTest, Program, Question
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

Tables = Callable[[], Awaitable[Sequence[Blocks]]]
"""Some encrypted tables, which may be slow to get, and so are got only if they are needed."""


class StoredTables:
    """One query's view of the store: its cohort's table, as it is or as it may be opened."""

    def __init__(
        self,
        pair: Pair,
        plan: CloudPlan,
        store: CloudStore,
        form: StoredForm,
        where: Where,
        min_cell: int,
    ) -> None:
        self._pair = pair
        self._plan = plan
        self._store = store
        self._form = form
        self._where = where
        self._threshold = Threshold(min_cell)
        self._name = plan.layout.partition_name(plan, where) if where else "everyone"
        self._parts: Sequence[Blocks] | None = None

    async def unjoined(self) -> Blocks:
        return self._cohort(await self._partition())

    async def check_classes(self) -> None:
        """Raises Refused if a class is too small in any part of the cohort's partition."""
        shape, question = self._form.shape, f"classes of {self._name}"
        if (known := self._store.tested(question)) is None:
            tables = await unpack(
                self._pair, await self._partition(), self._form.packing, first=shape.columns
            )
            counts = list(chain(*tables))
            program = has_too_few(len(counts), self._threshold)
            known = (
                bytes([await drive(program, partial(self._test, counts), self._pair.me.compute)]),
                [],
            )
            self._store.keep_tested(question, *known)
        if any(known[0]):
            t = self._threshold
            raise Refused(too_few_in_a_part(t.min_cell) if self._where else too_few_in_a_class(t))

    async def joined(self, *, by_its_owner: bool) -> tuple[Grouping, Blocks]:
        """The cohort's table with its small groups joined. A cohort's groups are those of the
        whole study, joined further, so that no two answers differ by a small count."""
        grouping, tables = Grouping.finest(self._form.shape), [everyone(self._store)]
        if not by_its_owner:
            program = join_groups(grouping, own_table, self._threshold)
            grouping, tables = await self._join("everyone", self._whole, lambda _: program)
        if self._where:
            further = partial(join_by_class, grouping, source=own_table, threshold=self._threshold)
            grouping, tables = await self._join(self._name, self._partition, further)
        return grouping, self._cohort(tables)

    async def _join(
        self, name: str, tables: Tables, program: Callable[[int], Program[Grouping]]
    ) -> tuple[Grouping, list[Blocks]]:
        """`program` is made from the number of tables."""
        me, shape, packing = self._pair.me, self._form.shape, self._form.packing
        if (known := self._store.tested(f"groups of {name}")) is None:
            slots = await unpack(
                self._pair, await tables(), packing, signed=set(shape.signed_slots)
            )
            test = partial(self._test, list(chain(*slots)))
            grouping = await drive(program(len(slots)), test, me.compute)
            joined = await me.map(lambda each: packing.pack_encrypted(grouping.join(each)), slots)
            known = grouping.flags(), list(chain(*joined))
            self._store.keep_tested(f"groups of {name}", *known)
        with decoding():
            grouping = Grouping.from_flags(shape, known[0])
        return grouping, list(batched(known[1], packing.blocks))

    async def _test(self, slots: Sequence[Ciphertext], question: Question) -> Sequence[int]:
        assert isinstance(question, BlindTest)
        assert isinstance(question.statistic, TestedCounts)
        sums = await self._pair.me.map(lambda count: count.of(slots), question.statistic.counts)
        return await blind_test(self._pair, sums, question.checks, self._form.people)

    async def _whole(self) -> Sequence[Blocks]:
        return [everyone(self._store)]

    async def _partition(self) -> Sequence[Blocks]:
        if not self._where:
            return await self._whole()
        if self._parts is None:
            layout = self._plan.layout
            self._parts = await layout.partition(self._pair, self._plan, self._where, self._store)
        return self._parts

    def _cohort(self, parts: Sequence[Blocks]) -> Blocks:
        members = self._plan.layout.members(self._plan, self._where) if self._where else [0]
        return add_up(self._pair.key, (parts[at] for at in members), self._form.packing.blocks)
