"""The cloud's answer to a query: its rules first, then the table, then the release."""

from collections.abc import Sequence

from wardsum.actors.letters import Letter
from wardsum.actors.party import Party
from wardsum.crypto.fixed_base import Encryptor, draw_exponent
from wardsum.crypto.masks import digest
from wardsum.crypto.paillier import Ciphertext
from wardsum.errors import Refused
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import require_three_sites
from wardsum.protocols.blocks.pair import Pair
from wardsum.protocols.cloud import layouts
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.plan import Blocks, CloudPlan, Where, topic
from wardsum.runtime.cloud.joining import StoredTables
from wardsum.runtime.cloud.plan import stored_form
from wardsum.runtime.cloud.terms import check_terms
from wardsum.scenario.settings import Scenario
from wardsum.store.cloud import CloudStore, ciphertext_blob
from wardsum.store.database import decoding


class StudyService:
    """What a cloud's server asks of the study. It answers only once every owner has uploaded."""

    def __init__(self, me: Party, scenario: Scenario, plan: CloudPlan, store: CloudStore) -> None:
        self._me = me
        self._scenario = scenario
        self._plan = plan
        self._store = store
        store.noisy_answers.encrypt_old_noise(self._encrypt_noise)

    def blocks(self, start: m.UploadStart) -> int:
        return stored_form(self._scenario, OwnBins(start.bins, start.joined)).blocks

    def admit_to_rounds(self, researcher: str) -> None:
        self._check_consent(researcher)
        if self._scenario.holders_get_totals:
            uploads = self._store.uploads()
            with_patients = [name for name in self._plan.owners if uploads[name].has_patients]
            require_three_sites(with_patients, self._scenario.recipe.min_cell)
        release = self._scenario.parties[researcher].release
        self._store.log_exact_answer(researcher, f"{release.name} {layouts.cohort_name(())}")

    async def answer(self, pair: Pair, where: Where) -> None:
        """An answer is in the log before it is sent."""
        scenario, plan, store, researcher = self._scenario, self._plan, self._store, pair.peer
        policy, min_cell = scenario.parties[researcher].release, scenario.recipe.min_cell
        pair.expect(scenario.from_table_alone, "it asked for a table that only the rounds may open")
        layouts.check_cohort(plan, where)
        pair.expect(layouts.is_canonical(plan, where), "it asked for a malformed cohort")
        self._check_consent(researcher)
        uploads = store.uploads()
        first = uploads[plan.owners[0]]
        own_bins = OwnBins(tuple(first.bins), first.joined)
        letters = self._cut_points(pair) if own_bins.counts and policy.gives_model else ()

        with decoding():
            form = stored_form(scenario, own_bins)
        privacy = Privacy.of(scenario.recipe, scenario.design.insiders)
        tables = StoredTables(pair, plan, store, form, where, privacy)
        groups = b""
        noise = self._charge(researcher, where)
        if min_cell > 1:
            await tables.check_classes()
        if min_cell > 1 and policy.opens_groups:
            grouping, table = await tables.joined(by_its_owner=own_bins.joined)
            groups = grouping.flags() if policy.gives_model else b""
        else:
            table = await tables.unjoined()
        if noise is None:
            store.log_exact_answer(researcher, f"{policy.name} {layouts.cohort_name(where)}")
        else:
            table = list(map(Ciphertext.__add__, table, noise))

        blocks = await pair.begin_opening(await policy.compute(pair, form, table))
        # Under noise, not even this may be told: it could depend on one patient.
        empty = tuple(x for x in plan.owners if not (uploads[x].has_patients or plan.noisy))
        release = m.Release(own_bins.counts, letters, blocks, own_bins.joined, groups, empty)
        await pair.me.send(researcher, release)

    def _check_consent(self, researcher: str) -> None:
        for owner, upload in self._store.uploads().items():
            check_terms(self._scenario, researcher, owner, upload.terms)
        if owners := self._store.replaced_without_consent(researcher):
            raise Refused(
                f"{', '.join(owners)} replaced its upload after a researcher had an exact answer, "
                "and the difference between two answers would be those patients. The owner may "
                f"allow it by uploading again with --allow {researcher}"
            )

    def _cut_points(self, pair: Pair) -> tuple[Letter, ...]:
        stored = self._store.letters(pair.peer, topic(pair.key, "cuts"))
        if not stored:
            raise Refused(
                f'{pair.peer} did not have release = "model" when {self._plan.owners[0]} '
                "uploaded, so no cut points were sealed for it; the owner must upload again"
            )
        return tuple(Letter(*letter) for letter in stored)

    def _charge(self, researcher: str, where: Where) -> Blocks | None:
        """Pay for a noisy answer, and get its encrypted noise. None if answers are exact."""
        scenario, store = self._scenario, self._store
        if scenario.noise is None:
            return None
        editions = (each.edition for each in store.uploads().values())
        question = digest([layouts.cohort_name(where).encode(), *editions])
        if (noise := store.noisy_answers.noise_of(question)) is None:
            drawn = scenario.noise.draw(stored_form(scenario, OwnBins()).shape.size)
            self._me.holds("noise", drawn)
            noise = self._encrypt_noise(drawn)
        epsilon = scenario.noise.epsilon
        store.noisy_answers.charge(researcher, question, noise, epsilon, scenario.budget)
        return store.read(noise)

    def _encrypt_noise(self, noise: Sequence[int]) -> bytes:
        """Under the study's key, so that not even the cloud can read it again."""
        key, packing = self._store.key, stored_form(self._scenario, OwnBins()).packing
        assert key is not None
        encrypt, random = Encryptor(key, packing.blocks).encrypt, self._me.random
        return ciphertext_blob(
            [encrypt(x, draw_exponent(key, random)) for x in packing.pack(noise)]
        )
