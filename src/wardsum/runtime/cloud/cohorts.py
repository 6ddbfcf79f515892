"""A cohort's table as the cloud finds it, but from the sites' rows in the clear."""

from collections.abc import Sequence
from itertools import chain

from wardsum.errors import Withheld
from wardsum.models.data.differing import Differing
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.data.strata import Cohort, Strata
from wardsum.models.disclosure import rule
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.kinds import Program, T
from wardsum.models.questions.running import InTheClear, total
from wardsum.scenario.settings import Scenario


def cohort_table(
    scenario: Scenario, sites: Sequence[Site], whole: Grouping, cohort: Cohort
) -> rule.PooledTable:
    """The whole study's groups are joined until they suit every part of the cohort's partition.
    Raises Withheld if a class has too few patients in one."""
    schema = sites[0].schema
    privacy = Privacy.of(scenario.recipe, scenario.design.insiders)
    by_site = [_parts(scenario, site, cohort) for site in sites]

    def run(program: Program[T], slots: slice) -> T:
        vectors = ([x for part in parts for x in part[slots]] for parts in by_site)
        return InTheClear([Site("", schema, vector) for vector in vectors]).run(program)

    count, columns = len(by_site[0]), schema.shape.columns
    if run(rule.has_too_few(count * columns, privacy), slice(columns)):
        raise Withheld(rule.too_few_in_a_part(privacy))
    grouping = run(rule.groups_for_parts(whole, privacy, count), slice(None))
    chooser = Strata(scenario.dictionary, list(cohort))
    vector = schema.tally(chooser.select(rows, cohort) for site in sites for rows in site.table)
    return rule.PooledTable(schema, grouping, grouping.join(vector))


def _parts(scenario: Scenario, site: Site, cohort: Cohort) -> list[list[int]]:
    """All that is tested of one site, in each stratum, or else inside and outside the cohort."""
    by_stratum = not scenario.layout.by_patient and set(cohort) <= set(scenario.strata)
    strata = Strata(scenario.dictionary, scenario.strata if by_stratum else list(cohort))
    tallied: list[Schema | Differing] = [site.schema, *filter(None, [site.differing])]
    tallies = [strata.tally(each, site.table) for each in tallied]
    cells = [list(chain(*vectors)) for vectors in zip(*tallies, strict=True)]
    if by_stratum:
        return cells
    inside = [all(map(tuple.__contains__, cohort.values(), cell)) for cell in strata.cells()]
    sides = list(zip(cells, inside, strict=True))
    return [total(x for x, is_in in sides if is_in == side) for side in (True, False)]
