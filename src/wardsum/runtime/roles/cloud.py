"""The cloud, and the dealer of its key."""

from contextlib import closing
from pathlib import Path

from wardsum.actors.party import Party
from wardsum.protocols.cloud.keys import fetch_or_deal_key
from wardsum.protocols.cloud.server import Cloud
from wardsum.runtime.cloud.plan import cloud_plan
from wardsum.runtime.cloud.service import StudyService
from wardsum.runtime.cloud.terms import terms_of
from wardsum.runtime.local import Local, PartyResult
from wardsum.runtime.second_runs import is_offline
from wardsum.scenario.settings import Scenario
from wardsum.store.cloud import AnotherStudy, CloudStore


async def dealer(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    await fetch_or_deal_key(me, cloud_plan(scenario))
    return PartyResult()


async def cloud(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    plan = cloud_plan(scenario)
    with closing(_open_store(local.store, plan.study, scenario)) as store:
        service = StudyService(me, scenario, plan, store)
        await Cloud(me, plan, store, service, standing=local.standing).serve()
    return PartyResult()


def _open_store(path: Path | None, study: bytes, scenario: Scenario) -> CloudStore:
    """A store holds one study. A further study gets a file of its own if its owners stay online,
    since they then compare it with their earlier ones themselves."""
    try:
        return CloudStore(path, study, terms_of(scenario))
    except AnotherStudy:
        if path is None or is_offline(scenario):
            raise
        return CloudStore(path.with_stem(f"store-{study.hex()[:16]}"), study, terms_of(scenario))
