"""What a site works out for its own eyes, once it has seen the totals."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from wardsum.actors.party import Observer, Party
from wardsum.errors import Dominated
from wardsum.models.data.site import Site
from wardsum.models.description.differences import gross_differences
from wardsum.models.study import Analysis
from wardsum.models.validation.by_site import Comparison
from wardsum.scenario.settings import Scenario
from wardsum.text import listed


@contextmanager
def telling_own_rows(observer: Observer, sites: Iterable[Site]) -> Iterator[None]:
    """If one patient stops the study within this, tell that patient's site which row it is."""
    try:
        yield
    except Dominated as refusal:
        for site in sites:
            if note := refusal.own_note and refusal.own_note(site):
                observer.note(site.name, note)
        raise


async def look_at_own_site(
    me: Party, scenario: Scenario, analysis: Analysis, site: Site
) -> Comparison | None:
    """Gives its own figures, and tells its operator where it differs grossly from the others."""
    await me.compute.run(partial(note_differences, me.observer, scenario, analysis, site))
    return await me.compute.run(partial(analysis.comparison, site))


def note_differences(
    observer: Observer, scenario: Scenario, analysis: Analysis, site: Site
) -> None:
    table = None if scenario.noise else analysis.table
    of_sites = analysis.fit.of_sites if analysis.fit else ()
    names = analysis.outcomes.differing(site) if analysis.outcomes else []
    names += [x for x in gross_differences(table, site) if x not in of_sites] if table else []
    if names:
        observer.note(
            site.name,
            f"its patients differ grossly from the other sites' in {listed(names, 20)}. Check "
            "that it uses the same codes and units",
        )
