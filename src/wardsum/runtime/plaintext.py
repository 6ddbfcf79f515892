"""The same study with the files pooled and no cryptography, under the same rule, for comparison."""

from collections.abc import Mapping, Sequence

from attrs import evolve

from wardsum.actors.compute import Inline
from wardsum.actors.party import Observer
from wardsum.models.analysing import analyse_opened
from wardsum.models.data.site import Site
from wardsum.models.data.strata import Cohort
from wardsum.models.disclosure.rule import (
    PooledTable,
    open_table,
    require_three_sites,
)
from wardsum.models.questions.running import InTheClear, total
from wardsum.models.study import Results, study
from wardsum.runtime.answerers import Pooled
from wardsum.runtime.cloud.cohorts import cohort_table
from wardsum.runtime.cloud.contribution import stored_site
from wardsum.runtime.driver import WithProgress, drive
from wardsum.runtime.local import PartyResult
from wardsum.runtime.own_findings import own_findings, telling_own_rows
from wardsum.scenario.settings import Scenario


async def pool_in_the_clear(
    scenario: Scenario, read: Mapping[str, Site], observer: Observer
) -> dict[str, PartyResult]:
    """It answers the first researcher's cohorts, or for everyone, always with the whole model."""
    asker = (*scenario.named("researcher"), *scenario.holders)[0]
    sites = [stored_site(scenario, site)[0] for site in read.values()]
    with_patients = [site.name for site in sites if site.rows or scenario.noise]
    if scenario.holders_get_totals:
        require_three_sites(with_patients, scenario.recipe.min_cell)
    answers: list[PartyResult] = []
    for cohort in scenario.parties[asker].cohorts:
        if cohort or scenario.noise:
            opened = analyse_opened(_as_a_cloud_would_open(scenario, sites, cohort))
            results: Results = {"": evolve(opened, cohort=cohort)}
        else:
            shown = WithProgress(Pooled(sites, Inline()), observer, asker)
            with telling_own_rows(observer, sites) as tell:
                results = tell(await drive(study(sites[0].schema, scenario.plan), shown, Inline()))
            shown.finish()
        answers.append(PartyResult.of(results, scenario.holders, with_patients))

    by_party = {
        site.name: PartyResult(
            comparisons=own_findings(observer, scenario, answers[0].analyses, site)
        )
        for site in sites
    }
    analyses = tuple(each for answer in answers for each in answer.analyses)
    own = by_party.get(asker, PartyResult())
    return by_party | {asker: evolve(own, analyses=analyses, withheld=answers[0].withheld)}


def _as_a_cloud_would_open(
    scenario: Scenario, sites: Sequence[Site], cohort: Cohort
) -> PooledTable:
    """The table of a cohort, or the table with noise. Neither has further rounds."""
    table = InTheClear(sites).run(open_table(sites[0].schema, scenario.design.insiders))
    if cohort:
        table = cohort_table(scenario, sites, table.grouping, cohort)
    if scenario.noise:
        noise = scenario.noise.draw(len(table.vector))
        table = evolve(table, vector=total([table.vector, noise]))
    return table
