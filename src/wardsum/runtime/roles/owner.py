"""An owner: it uploads, and stays online only if it is one of several in a study with rounds."""

from contextlib import suppress
from functools import partial

from attrs import evolve

from wardsum.actors.party import Party
from wardsum.errors import Withheld
from wardsum.models.data.site import Site
from wardsum.models.disclosure.rule import PooledTable, check_study
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.study import analyse
from wardsum.protocols.cloud.owner import upload
from wardsum.protocols.cloud.rounds import Participant
from wardsum.runtime.cloud.contribution import contribution, stored_site
from wardsum.runtime.cloud.plan import cloud_plan
from wardsum.runtime.cloud.rounds import Alone, AsOwner, Replay, decode_table
from wardsum.runtime.driver import drive
from wardsum.runtime.local import Local, PartyResult
from wardsum.runtime.own_findings import look_at_own_site
from wardsum.runtime.second_runs import commit_to_upload
from wardsum.scenario.settings import Scenario


async def owner(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    site, plan, design = local.site, cloud_plan(scenario), scenario.design
    assert site is not None
    stored, own_bins = await me.compute.run(partial(stored_site, scenario, site))
    offer = await me.compute.run(
        partial(contribution, me.identity, scenario, site, stored, own_bins, local.allowed)
    )
    if scenario.coordinator and design.sole:
        offer = evolve(offer, transcript=await _rounds_alone(me, scenario, stored))
    receipt = await upload(me, plan, offer, partial(commit_to_upload, me, scenario, local))
    if not scenario.holders_get_totals:
        return PartyResult()

    rounds: Replay | AsOwner
    if receipt.transcript is None:
        participant = Participant(me, plan, receipt.key)
        await participant.wait_for_the_start()
        rounds = AsOwner(me, scenario, participant, site)
    else:
        rounds = Replay(scenario, receipt.transcript)
    threshold = Threshold(scenario.recipe.min_cell, design.insiders)
    await drive(check_study(site.schema.shape, threshold), rounds.answer, me.compute)
    table = decode_table(scenario, site.schema, await rounds.hear())
    analysis = await drive(analyse(table, design), rounds.answer, me.compute)
    return PartyResult(comparison=await look_at_own_site(me, scenario, analysis, site))


async def _rounds_alone(me: Party, scenario: Scenario, site: Site) -> list[bytes]:
    """A sole owner answers every question itself. Where the rule stops the study, the transcript
    stops too, and the researcher meets the same refusal."""
    alone, table = Alone(me, scenario, site), PooledTable.unjoined(site.schema, site.vector)
    with suppress(Withheld):
        threshold = Threshold(scenario.recipe.min_cell)
        await drive(check_study(site.schema.shape, threshold), alone.answer, me.compute)
        await drive(analyse(table, scenario.design), alone.answer, me.compute)
    return alone.transcript
