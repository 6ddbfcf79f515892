"""The same study with the files pooled and no cryptography, under the same rule, for comparison."""

from collections.abc import Mapping, Sequence
from itertools import chain

from attrs import evolve

from wardsum.actors.compute import Inline
from wardsum.actors.party import Observer
from wardsum.errors import Withheld
from wardsum.models.data.site import Site
from wardsum.models.data.strata import Cohort, Strata
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.joining import join_by_class
from wardsum.models.disclosure.rule import (
    PooledTable,
    has_too_few,
    open_table,
    require_three_sites,
    too_few_in_a_part,
)
from wardsum.models.disclosure.threshold import Threshold, own_table
from wardsum.models.questions.kinds import Question, answer_in_the_clear, run_alone, total
from wardsum.models.study import Analysis, analyse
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
    if design.insiders:
        require_three_sites(with_patients, scenario.recipe.min_cell)

    async def answer(question: Question) -> Sequence[int]:
        return answer_in_the_clear(question, sites)

    whole = await drive(open_table(sites[0].schema, design.insiders), answer, Inline())
    analyses: list[Analysis] = []
    for cohort in scenario.parties[asker].cohorts:
        table = cohort_table(scenario, sites, whole.grouping, cohort) if cohort else whole
        if scenario.noise:
            noise = scenario.noise.draw(len(table.vector))
            table = evolve(table, vector=total([table.vector, noise]))
        analysis = await drive(analyse(table, design), answer, Inline())
        analyses.append(evolve(analysis, cohort=cohort).from_sites(scenario.holders, with_patients))
    results = {site.name: PartyResult((), analyses[0].comparison(site)) for site in sites}
    for site in sites if design.insiders and not analyses[0].cohort else ():
        note_differences(observer, scenario, analyses[0], site)
    return results | {asker: evolve(results.get(asker, PartyResult()), analyses=tuple(analyses))}


def cohort_table(
    scenario: Scenario, sites: Sequence[Site], whole: Grouping, cohort: Cohort
) -> PooledTable:
    """As the cloud finds it: the whole study's groups, joined until they suit every part of the
    cohort's partition. Raises Withheld if a class is too small in one."""
    schema, rows = sites[0].schema, [site.table for site in sites]
    chooser = Strata(scenario.dictionary, list(cohort))
    vector = schema.tally(chooser.select(records, cohort) for records in chain(*rows))
    if scenario.layout.by_patient or not set(cohort) <= set(scenario.strata):
        everyone = total(site.vector for site in sites)
        parts = [vector, [x - y for x, y in zip(everyone, vector, strict=True)]]
    else:
        parts = Strata(scenario.dictionary, scenario.strata).tally(schema, chain(*rows))
    threshold, columns = Threshold(scenario.recipe.min_cell), schema.shape.columns
    classes = [count for part in parts for count in part[:columns]]
    if run_alone(has_too_few(len(classes), threshold), Site("", schema, classes)):
        raise Withheld(too_few_in_a_part(threshold.min_cell))
    program = join_by_class(whole, len(parts), own_table, threshold)
    grouping = run_alone(program, Site("", schema, list(chain(*parts))))
    return PooledTable(schema, grouping, grouping.join(vector))
