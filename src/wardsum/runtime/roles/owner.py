"""An owner: it uploads, and stays online only if it is one of several in a study with rounds."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from attrs import evolve

from wardsum.actors.party import Party
from wardsum.crypto.paillier import PublicKey
from wardsum.errors import Withheld
from wardsum.models.data.site import Site
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.models.study import Analysis
from wardsum.protocols.cloud import messages as m
from wardsum.protocols.cloud.owner import upload
from wardsum.protocols.cloud.rounds import end_rounds, join_rounds
from wardsum.protocols.sum.routes import Star
from wardsum.protocols.sum.secure_sum import SecureSum, SumPlan
from wardsum.runtime.answerers import AmongSites, Pooled, Replay, Transcribed
from wardsum.runtime.cloud.contribution import contribution, stored_site
from wardsum.runtime.cloud.plan import cloud_plan
from wardsum.runtime.driver import run_study
from wardsum.runtime.local import Local, PartyResult
from wardsum.runtime.own_findings import look_at_own_site
from wardsum.runtime.second_runs import commit_to_upload
from wardsum.scenario.settings import Scenario


async def owner(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    site, plan, design = local.site, cloud_plan(scenario), scenario.design
    assert site is not None
    stored, own_bins = await me.compute.run(partial(stored_site, scenario, site))
    offer = await me.compute.run(
        partial(
            contribution, me.identity, scenario, site.unrounded, stored, own_bins, local.allowed
        )
    )
    if scenario.coordinator and design.sole:
        offer = evolve(offer, transcript=await _rounds_alone(me, scenario, stored, own_bins))
    receipt = await upload(me, plan, offer, partial(commit_to_upload, me, scenario, local))
    if not scenario.holders_get_totals:
        return PartyResult()

    if receipt.transcript is None:
        analysis = await _rounds_with_the_others(me, scenario, site, receipt.key)
    else:
        replay = Replay(scenario, receipt.transcript.answers)
        analysis = await run_study(me, design, site, replay)
    return PartyResult(comparison=await look_at_own_site(me, scenario, analysis, site))


async def _rounds_alone(
    me: Party, scenario: Scenario, site: Site, own_bins: OwnBins
) -> m.SealedTranscript:
    """A sole owner answers every question itself. Where a rule stops the study, the transcript
    stops too, and the researcher meets the same refusal."""
    answers = Transcribed(scenario, Pooled([site], me.compute))
    with suppress(Withheld):
        await run_study(me, scenario.design, site, answers)
    return _transcript(answers, (me.name,) if site.rows else (), own_bins)


async def _rounds_with_the_others(
    me: Party, scenario: Scenario, site: Site, key: PublicKey
) -> Analysis:
    """Several owners work as the hospitals of a star do, through the cloud."""
    plan = cloud_plan(scenario)
    owners = plan.owners
    star = SumPlan(Star, owners, len(owners), plan.key_bits, scenario.fingerprint, math.inf)
    relayed = await join_rounds(me, plan, key)
    sums = await SecureSum.committed(
        relayed, star, _GivenWithTheUpload(), has_patients=site.rows > 0
    )
    answers = Transcribed(scenario, AmongSites(scenario, sums, site))

    async def leave_transcript() -> None:
        if me.name == plan.hub:
            transcript = _transcript(answers, sums.session.with_patients, OwnBins())
            await end_rounds(me, plan, key, transcript)

    try:
        analysis = await run_study(me, scenario.design, site, answers)
    except Withheld:
        await leave_transcript()
        raise
    await leave_transcript()
    return analysis


def _transcript(
    answers: Transcribed, with_patients: tuple[str, ...], own_bins: OwnBins
) -> m.SealedTranscript:
    start = m.UploadStart(own_bins.counts, own_bins.joined)
    cuts = m.SealedCuts(own_bins.cuts, own_bins.groups)
    return m.SealedTranscript(bytes(answers.transcript), with_patients, start, cuts)


class _GivenWithTheUpload:
    """An owner's consent to the rounds. Their roster is the store's, and cannot change."""

    def check(self, roster: Sequence[str], with_patients: Sequence[str]) -> None:
        """The cloud has checked that enough owners have patients."""

    def bind(self, roster: Sequence[str]) -> None:
        """The owner's store has remembered the upload."""
