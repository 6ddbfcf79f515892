"""The same study with the files pooled and no cryptography, under the same rule, for comparison."""

from collections.abc import Mapping, Sequence

from attrs import evolve

from wardsum.actors.compute import Inline
from wardsum.actors.party import Observer
from wardsum.models.data.site import Site
from wardsum.models.disclosure.rule import (
    open_table,
    require_three_sites,
)
from wardsum.models.questions.kinds import Question, answer_in_the_clear, total
from wardsum.models.study import Analysis, analyse
from wardsum.runtime.cloud.cohorts import cohort_table
from wardsum.runtime.cloud.contribution import stored_site
from wardsum.runtime.driver import drive
from wardsum.runtime.local import PartyResult
from wardsum.runtime.own_findings import note_differences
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

    async def answer(question: Question) -> Sequence[int]:
        return answer_in_the_clear(question, sites)

    whole = await drive(open_table(sites[0].schema, design.insiders), answer, Inline())
    analyses: list[Analysis] = []
    for cohort in scenario.parties[asker].cohorts:
        table = await cohort_table(scenario, sites, whole.grouping, cohort) if cohort else whole
        if scenario.noise:
            noise = scenario.noise.draw(len(table.vector))
            table = evolve(table, vector=total([table.vector, noise]))
        analysis = await drive(analyse(table, design), answer, Inline())
        analyses.append(evolve(analysis, cohort=cohort).from_sites(scenario.holders, with_patients))
    results = {site.name: PartyResult((), analyses[0].comparison(site)) for site in sites}
    for site in sites if scenario.holders_get_totals and not analyses[0].cohort else ():
        note_differences(observer, scenario, analyses[0], site)
    return results | {asker: evolve(results.get(asker, PartyResult()), analyses=tuple(analyses))}
