"""The same study with the files pooled and no cryptography, for comparison."""

from collections.abc import Mapping
from operator import add

from attrs import evolve

from wardsum.actors.compute import Inline
from wardsum.models.statistics import total
from wardsum.models.strata import Strata
from wardsum.models.validation.questions import Question
from wardsum.study import folds
from wardsum.study.analysis import Analysis, Takings
from wardsum.study.scenario.settings import Scenario
from wardsum.study.sites import Site


async def pool_in_the_clear(scenario: Scenario, sites: Mapping[str, Site]) -> dict[str, Takings]:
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
        return {asker: Takings(tuple(analyses))}

    respondents = {name: folds.respondent(scenario, site) for name, site in sites.items()}

    async def survey(step: str, question: Question) -> list[int]:
        return total(each.answer(step, question) for each in respondents.values())

    validation = await folds.cross_validate(folds.design(scenario), survey, Inline())
    takings = {name: Takings((), each.compare()) for name, each in respondents.items()}
    validated = (evolve(analyses[0], validation=validation),)
    return takings | {asker: evolve(takings.get(asker, Takings()), analyses=validated)}
