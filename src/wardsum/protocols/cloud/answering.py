"""The cloud's answer to one query: its rules first, then the totals, then the release."""

import json
from collections.abc import Iterator
from itertools import chain

from wardsum.actors.letters import Letter
from wardsum.actors.party import expect
from wardsum.crypto.masks import digest
from wardsum.crypto.paillier import Ciphertext
from wardsum.errors import Refused
from wardsum.protocols.batches import expect_ciphertexts
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.cloud import cohorts
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.plan import CloudPlan, Where, topic
from wardsum.protocols.cloud.releases import compute_release
from wardsum.store.cloud import CloudStore


class Answering:
    """Every owner has uploaded."""

    def __init__(self, pair: Pair, plan: CloudPlan, store: CloudStore) -> None:
        self._pair = pair
        self._plan = plan
        self._store = store
        self._uploads = list(store.uploads().values())
        self._bins = tuple(self._uploads[0].bins)
        self._shape = plan.shape(self._bins)
        self._blocks = self._shape.packing.blocks

    async def answer(self, where: Where) -> None:
        """Raises Refused, naming the rule. An answer is in the log before it is sent."""
        pair, plan, store = self._pair, self._plan, self._store
        researcher, policy = pair.peer, plan.researchers[pair.peer]
        cohorts.check_cohort(plan, where)
        pair.expect(cohorts.is_canonical(plan, where), "it asked for a malformed cohort")
        letters = self._cut_points() if self._bins and policy == "model" else ()
        cohort = json.dumps({each.feature: each.levels for each in where})
        if plan.noise is None:
            self._check_consent()
            if where and plan.layout == "strata" and plan.min_cell > 1:
                await self._check_strata()
            totals = await self._totals(where)
            store.log_exact_answer(researcher, f"{policy} {cohort}")
        else:
            question, slots = self._of_this_data(cohort), len(self._shape.packing.bounds)
            noise = store.noisy_answers.charge(researcher, question, plan.noise, plan.budget, slots)
            pair.me.holds("noise", noise)
            packed = self._shape.packing.pack(noise)
            totals = list(map(Ciphertext.__add__, await self._totals(where), packed))
        released = await compute_release(pair, plan, self._shape, totals)
        await pair.me.send(
            researcher, m.Release(self._bins, letters, await pair.begin_opening(released))
        )

    async def relay_surveys(self) -> None:
        """Carry the researcher's sealed questions to the owners, and open only their sum."""
        pair, owners, me = self._pair, self._plan.owners, self._pair.me
        for _ in range(self._plan.surveys):
            for owner in owners:
                await me.send(owner, await me.receive(m.Survey, pair.peer))
            replies = [(await me.receive(m.SurveyReply, owner)).blocks for owner in owners]
            for owner, blocks in zip(owners, replies, strict=True):
                expect(blocks, owner, "it sent an empty reply")
                expect_ciphertexts(blocks, len(replies[0]), pair.key, owner)
            totals = cohorts.add_up(pair.key, replies, len(replies[0]))
            await me.send(pair.peer, m.SurveyTotals(await pair.begin_opening(totals)))

    def _cut_points(self) -> tuple[Letter, ...]:
        stored = self._store.letters(self._pair.peer, topic(self._pair.key, "cuts"))
        if not stored:
            raise Refused(
                f'{self._pair.peer} did not have release = "model" when {self._plan.owners[0]} '
                "uploaded, so no cut points were sealed for it; the owner must upload again"
            )
        return tuple(Letter(*letter) for letter in stored)

    def _check_consent(self) -> None:
        researcher = self._pair.peer
        if owners := self._store.replaced_without_consent(researcher):
            raise Refused(
                f"{', '.join(owners)} replaced its upload after {researcher} had an exact answer, "
                "and the difference between two answers would be those patients. The owner may "
                f"allow it by uploading again with --allow {researcher}"
            )

    async def _check_strata(self) -> None:
        plan, store = self._plan, self._store
        question = self._of_this_data(f"min_cell {plan.min_cell}")
        small = store.strata_test(question)
        if small is None:
            by_owner = [[record[-1] for record in upload] for upload in self._records()]
            sizes = cohorts.add_up(self._pair.key, by_owner, len(by_owner[0]))
            small = await cohorts.has_small_stratum(self._pair, plan, sizes)
            store.keep_strata_test(question, small)
        if small:
            raise Refused(
                f"some stratum of cloud.strata ({', '.join(plan.strata)}), perhaps a missing one, "
                f"holds fewer than privacy.min_cell = {plan.min_cell} people, so no cohort on "
                "this grid is answered"
            )

    async def _totals(self, where: Where) -> list[Ciphertext]:
        pair, plan = self._pair, self._plan
        if not where:
            return cohorts.add_up(pair.key, (each.total for each in self._uploads), self._blocks)
        if plan.layout == "rows":
            rows, count = chain(*self._records()), sum(each.records for each in self._uploads)
            return await cohorts.filter_rows(pair, plan, where, rows, self._blocks, count)
        chosen = (cohorts.select_strata(plan, where, upload) for upload in self._records())
        return cohorts.add_up(pair.key, chain(*chosen), self._blocks)

    def _records(self) -> list[Iterator[list[Ciphertext]]]:
        width = self._blocks + self._plan.extras
        return [self._store.records(upload, width) for upload in self._uploads]

    def _of_this_data(self, question: str) -> bytes:
        return digest([question.encode(), *(each.edition for each in self._uploads)])
