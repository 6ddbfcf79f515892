"""The same study with the files pooled and no cryptography, for comparison."""

from collections.abc import Mapping
from operator import add

from attrs import evolve

from wardsum.actors.compute import Inline
from wardsum.models.statistics import total
from wardsum.models.strata import Strata
from wardsum.models.validation.questions import Question
from wardsum.runtime import folds
from wardsum.runtime.analysis import Analysis, PartyResult
from wardsum.runtime.sites import Site
from wardsum.scenario.settings import Scenario


async def pool_in_the_clear(
    scenario: Scenario, sites: Mapping[str, Site]
) -> dict[str, PartyResult]:
    """It answers the first researcher's cohorts, or for everyone, always with the whole model."""
    asker = (*scenario.named("researcher"), *scenario.holders)[0]
    schema = sites[scenario.holders[0]].schema
    analyses = []
    for cohort in scenario.parties[asker].cohorts:
        strata = Strata(scenario.dictionary, list(cohort))
        totals = total(
            schema.tally(strata.select(each, cohort) for each in site.table)
            if cohort
            else site.vector
            for site in sites.values()
        )
        if scenario.noise:
            totals = list(map(add, totals, scenario.noise.draw(len(totals))))
        analyses.append(evolve(Analysis.of_totals(schema, totals, scenario.holders), cohort=cohort))
    if not scenario.folds:
        return {asker: PartyResult(tuple(analyses))}

    respondents = {name: folds.respondent(scenario, site) for name, site in sites.items()}

    async def survey(step: str, question: Question) -> list[int]:
        return total(each.answer(step, question) for each in respondents.values())

    validation = await folds.cross_validate(folds.design(scenario), survey, Inline())
    takings = {name: PartyResult((), each.compare()) for name, each in respondents.items()}
    validated = (evolve(analyses[0], validation=validation),)
    return takings | {asker: evolve(takings.get(asker, PartyResult()), analyses=validated)}
