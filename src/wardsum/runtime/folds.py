"""Cross-validation over any topology: each of its steps is one more private sum."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from wardsum.actors.compute import Compute
from wardsum.models.statistics import Schema
from wardsum.models.validation.coordinator import Coordinator
from wardsum.models.validation.metrics import Validation
from wardsum.models.validation.questions import Design, Question
from wardsum.models.validation.respondent import Respondent
from wardsum.runtime.sites import Site
from wardsum.scenario.settings import Scenario

Survey = Callable[[str, Question], Awaitable[Sequence[int]]]
"""Puts one step's question to every site, and returns the sum of their answers."""


def design(scenario: Scenario) -> Design:
    assert scenario.folds is not None
    sole = len(scenario.holders) == 1
    return Design(Schema(scenario.recipe), scenario.folds, scenario.max_rows, sole)


def respondent(scenario: Scenario, site: Site) -> Respondent:
    return Respondent(design(scenario), site.table, scenario.holders.index(site.name))


async def cross_validate(plan: Design, survey: Survey, compute: Compute) -> Validation:
    coordinator = Coordinator(plan)
    for step in plan.steps:
        totals = await survey(step, coordinator.ask(step))
        await compute.run(partial(coordinator.hear, step, totals))
    return coordinator.conclude()
