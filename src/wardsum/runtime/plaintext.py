"""The same study with the files pooled and no cryptography, under the same rule, for comparison."""

from collections.abc import Mapping, Sequence

from attrs import evolve

from wardsum.actors.compute import Inline
from wardsum.actors.party import Observer
from wardsum.models.data.site import Site
from wardsum.models.data.strata import Cohort
from wardsum.models.disclosure.rule import (
    PooledTable,
    open_table,
    require_three_sites,
)
from wardsum.models.questions.running import InTheClear, total
from wardsum.models.study import Analysis, analyse_opened, study
from wardsum.runtime.answerers import Pooled
from wardsum.runtime.cloud.cohorts import cohort_table
from wardsum.runtime.cloud.contribution import stored_site
from wardsum.runtime.driver import WithProgress, drive
from wardsum.runtime.local import PartyResult
from wardsum.runtime.own_findings import note_differences, telling_own_rows
from wardsum.scenario.settings import Scenario


async def pool_in_the_clear(
    scenario: Scenario, read: Mapping[str, Site], observer: Observer
) -> dict[str, PartyResult]:
    """It answers the first researcher's cohorts, or for everyone, always with the whole model."""
    design, asker = scenario.design, (*scenario.named("researcher"), *scenario.holders)[0]
    sites = [stored_site(scenario, site)[0] for site in read.values()]
    with_patients = [site.name for site in sites if site.rows or scenario.noise]
    if scenario.holders_get_totals:
        require_three_sites(with_patients, scenario.recipe.min_cell)

    schema = sites[0].schema
    clear = Pooled(sites, Inline())
    analyses: list[Analysis] = []
    for cohort in scenario.parties[asker].cohorts:
        if cohort or scenario.noise:
            analysis = analyse_opened(_as_a_cloud_would_open(scenario, sites, cohort))
        else:
            shown = WithProgress(clear, observer, asker)
            with telling_own_rows(observer, sites):
                analysis = await drive(study(schema, design), shown, Inline())
            shown.finish()
        analyses.append(evolve(analysis, cohort=cohort).from_sites(scenario.holders, with_patients))
    results = {site.name: PartyResult((), analyses[0].comparison(site)) for site in sites}
    for site in sites if scenario.holders_get_totals and not analyses[0].cohort else ():
        note_differences(observer, scenario, analyses[0], site)
    return results | {asker: evolve(results.get(asker, PartyResult()), analyses=tuple(analyses))}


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
