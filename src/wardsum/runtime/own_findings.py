"""What a site works out for its own eyes, once it has seen the totals."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import product

from wardsum.actors.party import Observer
from wardsum.errors import Dominated, NoResults, Withheld
from wardsum.models.analysing import Analysis
from wardsum.models.data.site import Site
from wardsum.models.description.differences import gross_differences
from wardsum.models.study import Results
from wardsum.models.validation.by_site import Comparison
from wardsum.scenario.settings import Scenario
from wardsum.text import listed


@contextmanager
def telling_own_rows(
    observer: Observer, sites: Sequence[Site]
) -> Iterator[Callable[[Results], Results]]:
    """If one patient stops an analysis, tell that patient's site which row it is.

    A refusal that is raised within this is told. So is any among the results that are passed to
    the function that it gives.
    """

    def tell(results: Results) -> Results:
        for (name, refusal), site in product(results.items(), sites):
            if isinstance(refusal, Dominated) and (
                note := refusal.own_note and refusal.own_note(site)
            ):
                observer.note(site.name, f"in {name}, {note}" if name else note)
        return results

    try:
        yield tell
    except Withheld as refusal:
        tell(dict(refusal.refusals) if isinstance(refusal, NoResults) else {"": refusal})
        raise


def own_findings(
    observer: Observer, scenario: Scenario, results: Sequence[Analysis], site: Site
) -> dict[str, Comparison]:
    """Tell a site's operator where it differs grossly from the others, if it has seen the totals.

    Returns its own figures for each validated analysis, by name.
    """
    comparisons = {}
    differing: dict[str, None] = {}
    for result in (each for each in results if each.planned):
        assert result.planned is not None
        own = result.planned.at(site)
        if comparison := result.comparison(own):
            comparisons[result.planned.name] = comparison
        if scenario.holders_get_totals:
            differing |= dict.fromkeys(_differences(scenario, result, own))
    if differing:
        observer.note(
            site.name,
            f"its patients differ grossly from the other sites' in {listed([*differing], 20)}. "
            "Check that it uses the same codes and units",
        )
    return comparisons


def _differences(scenario: Scenario, result: Analysis, site: Site) -> list[str]:
    table = None if scenario.noise else result.table
    of_sites = result.fit.of_sites if result.fit else ()
    names = result.outcomes.differing(site) if result.outcomes else []
    return names + [
        x for x in (gross_differences(table, site) if table else ()) if x not in of_sites
    ]
