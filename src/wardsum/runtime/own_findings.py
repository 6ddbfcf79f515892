"""What a site works out for its own eyes, once it has seen the totals."""

from functools import partial

from wardsum.actors.party import Party
from wardsum.models.analysis import Analysis
from wardsum.models.differences import gross_differences
from wardsum.models.site import Site
from wardsum.models.validation.by_site import Comparison
from wardsum.scenario.settings import Scenario
from wardsum.text import listed


async def look_at_own_site(
    me: Party, scenario: Scenario, analysis: Analysis, site: Site
) -> Comparison | None:
    """Gives its own figures, and tells its operator where it differs grossly from the others."""
    table = None if scenario.noise else analysis.table
    if table and (names := await me.compute.run(lambda: list(gross_differences(table, site)))):
        me.observer.note(
            me.name,
            f"its patients differ grossly from the other sites' in {listed(names, 20)}. Check "
            "that it uses the same codes and units",
        )
    return await me.compute.run(partial(analysis.comparison, site))
