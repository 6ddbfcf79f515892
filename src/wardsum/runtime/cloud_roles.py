"""The parts of an owner, the dealer, the cloud and a researcher."""

from collections.abc import Sequence
from contextlib import closing
from fractions import Fraction
from functools import partial
from itertools import islice

from attrs import evolve

from wardsum.actors.party import Party
from wardsum.models.small_cells import check_classes, check_curves
from wardsum.models.validation.questions import Question
from wardsum.protocols.cloud.keys import fetch_or_deal_key
from wardsum.protocols.cloud.owner import answer_surveys, upload
from wardsum.protocols.cloud.plan import CloudPlan, Policy
from wardsum.protocols.cloud.releases import WEIGHT_BITS
from wardsum.protocols.cloud.researcher import Answer, Researcher
from wardsum.protocols.cloud.server import Cloud
from wardsum.runtime import folds
from wardsum.runtime.analysis import Analysis, FeatureRank, Local, PartyResult
from wardsum.runtime.cloud_plan import cloud_plan, contribution, schema_with_cuts, where
from wardsum.scenario.settings import Scenario
from wardsum.store.cloud import CloudStore


async def dealer(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    await fetch_or_deal_key(me, cloud_plan(scenario))
    return PartyResult()


async def cloud(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    plan = cloud_plan(scenario)
    with closing(CloudStore(local.store, plan.study)) as store:
        await Cloud(me, plan, store, standing=local.standing).serve()
    return PartyResult()


async def owner(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    assert local.site is not None
    plan = cloud_plan(scenario)
    key = await upload(me, plan, contribution(scenario, plan, local.site), local.allowed)
    if not scenario.folds:
        return PartyResult()

    design, respondent = folds.design(scenario), folds.respondent(scenario, local.site)
    steps = iter(design.steps)

    def respond(question: bytes) -> tuple[Sequence[int], Sequence[int]]:
        step = next(steps)
        return respondent.answer(step, design.decode(question, step)), design.bounds(step)

    await answer_surveys(me, plan, key, respond)
    return PartyResult(comparison=await me.compute.run(respondent.compare))


async def researcher(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    plan, settings = cloud_plan(scenario), scenario.parties[me.name]
    session = await Researcher.join(me, plan)
    analyses = []
    for cohort in settings.cohorts:
        answer = await session.ask(where(cohort))
        analysis = await me.compute.run(partial(_read, scenario, plan, settings.release, answer))
        analyses.append(evolve(analysis, cohort=cohort))
    if me.name != scenario.validator:
        return PartyResult(tuple(analyses))

    design = folds.design(scenario)

    async def survey(step: str, question: Question) -> list[int]:
        return await session.survey(design.encode(question, step), design.bounds(step))

    validation = await folds.cross_validate(design, survey, me.compute)
    return PartyResult((evolve(analyses[0], validation=validation),))


def _read(scenario: Scenario, plan: CloudPlan, policy: Policy, answer: Answer) -> Analysis:
    if policy == "model":
        schema = schema_with_cuts(scenario, answer.bins, answer.cuts)
        return Analysis.of_totals(schema, answer.values, plan.owners)
    names = [feature.name for feature in scenario.dictionary.features]
    if policy == "weights":
        negatives, positives, *weights = answer.values
        check_classes((negatives, positives), scenario.recipe.min_cell)
        ranks = {
            name: FeatureRank(Fraction(weight, 2**WEIGHT_BITS))
            for name, weight in zip(names, weights, strict=True)
        }
        return Analysis(parties=plan.owners, class_counts=(negatives, positives), ranks=ranks)
    pairs = iter(zip(answer.values[2::2], answer.values[3::2], strict=True))
    tables = [list(islice(pairs, count)) for count in plan.shape(answer.bins).bins]
    check_curves(tables, scenario.recipe.min_cell)
    ranks = {name: FeatureRank.of(table) for name, table in zip(names, tables, strict=True)}
    return Analysis(parties=plan.owners, ranks=ranks)
