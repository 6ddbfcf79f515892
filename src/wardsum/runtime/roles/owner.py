"""An owner: it uploads, and stays online only if it is one of several in a study with rounds."""

import math
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import partial

from attrs import define, field, frozen

from wardsum.actors.party import Party
from wardsum.crypto.paillier import PublicKey
from wardsum.errors import TooClose, Withheld
from wardsum.models.data.site import Site
from wardsum.models.disclosure.differencing.shown import Shown
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.models.study import Results
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.owner import upload
from wardsum.protocols.cloud.rounds import end_rounds, join_rounds
from wardsum.protocols.sum.routes import Star
from wardsum.protocols.sum.secure_sum import SecureSum, SumPlan
from wardsum.runtime.answerers import AmongSites, Pooled, Transcribed
from wardsum.runtime.cloud.contribution import contribution, stored_site
from wardsum.runtime.cloud.plan import cloud_plan
from wardsum.runtime.consent import SiteConsent
from wardsum.runtime.driver import run_study
from wardsum.runtime.history import write_earlier
from wardsum.runtime.local import Local, PartyResult, Permissions
from wardsum.runtime.roles.researcher import replay_study
from wardsum.runtime.sites import ReadSite
from wardsum.scenario.settings import Scenario
from wardsum.store.holder import HolderStore


async def owner(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    assert local.site is not None
    # A noisy answer gives no patient away, so it is not remembered.
    with closing(HolderStore(None if scenario.noise else local.store)) as store:
        return await _Owner(me, scenario, local.site, store).play(local.allowed)


@define
class _Owner:
    """One owner's part in a run."""

    me: Party
    scenario: Scenario
    site: ReadSite
    store: HolderStore
    consent: SiteConsent = field(init=False)
    """It is known once the cloud has given the key of its store."""

    async def play(self, allowed: Permissions) -> PartyResult:
        me, scenario, site = self.me, self.scenario, self.site
        stored, own_bins = await me.compute.run(partial(stored_site, scenario, site))
        offer = await me.compute.run(
            partial(contribution, me.identity, scenario, site.unrounded, stored, own_bins, allowed)
        )

        async def commit(key: PublicKey) -> m.SealedTranscript | None:
            self.consent = SiteConsent(me, scenario, site, self.store, key.id)
            self.consent.check_differences(scenario.holders)
            self.consent.bind(scenario.holders)
            is_alone = scenario.coordinator and scenario.design.sole
            return await self._rounds_alone(stored, own_bins) if is_alone else None

        receipt = await upload(me, cloud_plan(scenario), offer, commit)
        if not scenario.holders_get_totals:
            return PartyResult()
        if receipt.transcript is None:
            results = await self._rounds_with_the_others(receipt.key)
        else:
            results = await replay_study(me, scenario, site, receipt.transcript)
        result = await PartyResult.of(results, (), ()).with_own_findings(me, scenario, site)
        return PartyResult(comparisons=result.comparisons)

    async def _rounds_alone(self, site: Site, own_bins: OwnBins) -> m.SealedTranscript:
        """A sole owner answers every question itself. Where a rule withholds the study, the
        transcript stops too, and the researcher meets the same refusal."""
        me, scenario, consent = self.me, self.scenario, self.consent
        earlier = consent.earlier(scenario.holders, frozenset(consent.answered(scenario.holders)))
        answers = Transcribed(scenario, Pooled([site], me.compute))
        with suppress(Withheld):
            await run_study(me, scenario.plan, site, answers, earlier, consent.remember)
        return _transcript(answers, (me.name,) if site.rows else (), own_bins, earlier)

    async def _rounds_with_the_others(self, key: PublicKey) -> Results:
        """Several owners work as the hospitals of a star do, through the cloud."""
        me, scenario, site, consent = self.me, self.scenario, self.site, self.consent
        plan = cloud_plan(scenario)
        owners = plan.owners
        star = SumPlan(Star, owners, len(owners), plan.key_bits, scenario.fingerprint, math.inf)
        relayed = await join_rounds(me, plan, key)
        given = _GivenWithTheUpload(consent)
        sums = await SecureSum.committed(relayed, star, given, has_patients=site.rows > 0)
        earlier = consent.earlier(owners, sums.session.answered_by_all)
        answers = Transcribed(scenario, AmongSites(scenario, sums, site))

        async def leave_transcript(*, is_final: bool = True) -> None:
            if me.name == plan.hub:
                transcript = _transcript(answers, sums.session.with_patients, OwnBins(), earlier)
                await end_rounds(me, plan, key, transcript, is_final=is_final)

        try:
            results = await run_study(me, scenario.plan, site, answers, earlier, consent.remember)
        except (TooClose, Withheld) as refusal:
            await leave_transcript(is_final=isinstance(refusal, Withheld))
            raise
        await leave_transcript()
        return results


def _transcript(
    answers: Transcribed,
    with_patients: tuple[str, ...],
    own_bins: OwnBins,
    earlier: Sequence[Shown],
) -> m.SealedTranscript:
    start = m.UploadStart(own_bins.counts, own_bins.joined)
    cuts = m.SealedCuts(own_bins.cuts, own_bins.groups)
    return m.SealedTranscript(
        bytes(answers.transcript), with_patients, start, cuts, write_earlier(earlier)
    )


@frozen
class _GivenWithTheUpload:
    """An owner's consent to the rounds. Their roster is the store's, and cannot change."""

    consent: SiteConsent

    def answered(self, roster: Sequence[str]) -> tuple[bytes, ...]:
        return self.consent.answered(roster)

    def check(self, roster: Sequence[str], with_patients: Sequence[str]) -> None:
        """The cloud has checked that enough owners have patients."""

    def bind(self, roster: Sequence[str]) -> None:
        """The owner's store has remembered the upload."""
