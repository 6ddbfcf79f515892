"""The cloud, and the dealer of its key."""

from contextlib import closing

from wardsum.actors.party import Party
from wardsum.protocols.cloud.keys import fetch_or_deal_key
from wardsum.protocols.cloud.server import Cloud
from wardsum.runtime.cloud.plan import cloud_plan
from wardsum.runtime.cloud.service import StudyService
from wardsum.runtime.cloud.terms import terms_of
from wardsum.runtime.local import Local, PartyResult
from wardsum.scenario.settings import Scenario
from wardsum.store.cloud import CloudStore


async def dealer(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    await fetch_or_deal_key(me, cloud_plan(scenario))
    return PartyResult()


async def cloud(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    plan = cloud_plan(scenario)
    with closing(CloudStore(local.store, plan.study, terms_of(scenario))) as store:
        service = StudyService(me, scenario, plan, store)
        await Cloud(me, plan, store, service, standing=local.standing).serve()
    return PartyResult()
