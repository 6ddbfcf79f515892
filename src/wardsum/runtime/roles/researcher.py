"""A researcher: it asks the cloud for each of its cohorts, or coordinates the study's rounds."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from attrs import evolve

from wardsum.actors.party import Party
from wardsum.errors import Malformed, ProtocolViolation
from wardsum.models.data.schema import Schema
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.models.disclosure.rule import check_study
from wardsum.models.disclosure.threshold import Threshold
from wardsum.models.study import Analysis, analyse
from wardsum.protocols.batches import read_totals
from wardsum.protocols.cloud.researcher import Answer, Researcher
from wardsum.protocols.cloud.rounds import Coordinator
from wardsum.releases.release import Opened, Release
from wardsum.runtime.cloud.plan import cloud_plan, stored_form, where
from wardsum.runtime.cloud.rounds import AsCoordinator, Replay, encode_table
from wardsum.runtime.driver import drive
from wardsum.runtime.local import Local, PartyResult
from wardsum.scenario.settings import Scenario


async def researcher(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    visit, settings = await Researcher.join(me, cloud_plan(scenario)), scenario.parties[me.name]
    if me.name == scenario.coordinator:
        return PartyResult((await _coordinate(me, scenario, visit),))
    analyses = []
    for cohort in settings.cohorts:
        answer = await visit.ask(where(cohort))
        with _blaming_the_cloud(scenario):
            opened = _opened(scenario, settings.release, visit, answer)
        analysis = await me.compute.run(partial(settings.release.read, opened))
        analyses.append(_from_owners(scenario, evolve(analysis, cohort=cohort), answer))
    return PartyResult(tuple(analyses))


async def _coordinate(me: Party, scenario: Scenario, visit: Researcher) -> Analysis:
    design, transcript = scenario.design, await visit.start_rounds()
    rounds: Replay | AsCoordinator
    if transcript is None:
        rounds = AsCoordinator(scenario, Coordinator(visit.pair, cloud_plan(scenario)))
    else:
        rounds = Replay(scenario, transcript)
    threshold = Threshold(scenario.recipe.min_cell, design.insiders)
    await drive(check_study(Schema(scenario.recipe).shape, threshold), rounds.answer, me.compute)
    answer = await visit.ask(())
    with _blaming_the_cloud(scenario):
        table = _opened(scenario, scenario.parties[me.name].release, visit, answer).table()
    if design.insiders:
        await rounds.tell(encode_table(scenario, table))
    analysis = await drive(analyse(table, design), rounds.answer, me.compute)
    await rounds.finish()
    return _from_owners(scenario, analysis, answer)


def _opened(scenario: Scenario, policy: Release, visit: Researcher, answer: Answer) -> Opened:
    """Raises Malformed if the parts of the answer do not fit the study."""
    release, own_bins = answer.release, OwnBins(answer.release.bins, answer.release.joined)
    if answer.cuts:
        own_bins = evolve(own_bins, cuts=answer.cuts.cuts, groups=answer.cuts.groups)
    packing = policy.packing(stored_form(scenario, own_bins))
    values = read_totals(packing, visit.pair.key, answer.blocks)
    opened = Opened(scenario.recipe, own_bins, release.groups, values)
    if policy.gives_model:
        opened.table()
    return opened


def _from_owners(scenario: Scenario, analysis: Analysis, answer: Answer) -> Analysis:
    owners = scenario.holders
    return analysis.from_sites(
        owners, [name for name in owners if name not in answer.release.empty]
    )


@contextmanager
def _blaming_the_cloud(scenario: Scenario) -> Iterator[None]:
    try:
        yield
    except Malformed as error:
        raise ProtocolViolation(scenario.named("cloud")[0], str(error)) from None
