"""A researcher: it asks the cloud for each of its cohorts, or for the transcript of the rounds."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from attrs import evolve
from cattrs import BaseValidationError

from wardsum.actors.party import Party
from wardsum.errors import Malformed, ProtocolViolation
from wardsum.models.analysing import Analysis
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.disclosure.own_bins import OwnBins
from wardsum.models.study import Results
from wardsum.protocols.batches import read_totals
from wardsum.protocols.cloud.messages import SealedTranscript
from wardsum.protocols.cloud.researcher import Answer, Researcher
from wardsum.releases.release import Opened, Release
from wardsum.runtime.answerers import Replay
from wardsum.runtime.cloud.plan import cloud_plan, stored_form, where
from wardsum.runtime.driver import run_study
from wardsum.runtime.history import read_earlier
from wardsum.runtime.local import Local, PartyResult
from wardsum.scenario.settings import Scenario


async def researcher(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    visit, settings = await Researcher.join(me, cloud_plan(scenario)), scenario.parties[me.name]
    if me.name == scenario.coordinator:
        return await _coordinate(me, scenario, visit)
    analyses = []
    for cohort in settings.cohorts:
        answer = await visit.ask(where(cohort))
        with _blaming_the_cloud(scenario):
            opened = _opened(scenario, settings.release, visit, answer)
        analysis = await me.compute.run(partial(settings.release.read, opened))
        analyses.append(_from_owners(scenario, evolve(analysis, cohort=cohort), answer))
    return PartyResult(tuple(analyses))


async def _coordinate(me: Party, scenario: Scenario, visit: Researcher) -> PartyResult:
    """The owners have held the rounds, so the study's program runs on their transcript."""
    transcript = await visit.transcript()
    start = transcript.start
    own_bins = OwnBins(start.bins, start.joined, transcript.cuts.cuts, transcript.cuts.groups)
    try:
        schema = own_bins.schema(scenario.recipe)
    except Malformed as error:
        raise ProtocolViolation(scenario.holders[-1], str(error)) from None
    results = await replay_study(me, scenario, schema, transcript)
    return PartyResult.of(results, scenario.holders, transcript.with_patients)


async def replay_study(
    me: Party, scenario: Scenario, own: Site | Schema, transcript: SealedTranscript
) -> Results:
    """Run the study's program on the answers of rounds that the owners have held."""
    try:
        earlier = read_earlier(transcript.earlier)
    except (BaseValidationError, RecursionError, TypeError, ValueError):
        raise ProtocolViolation(
            scenario.holders[-1], "its earlier analyses are malformed"
        ) from None
    return await run_study(me, scenario.plan, own, Replay(scenario, transcript.answers), earlier)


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
