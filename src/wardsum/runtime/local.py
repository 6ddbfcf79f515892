"""What one party brings to a study, and what it comes away with."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from attrs import evolve, field, frozen

from wardsum.actors.party import Party
from wardsum.errors import Withheld
from wardsum.models.analysing import Analysis
from wardsum.models.data.site import Site
from wardsum.models.study import Results
from wardsum.models.validation.by_site import Comparison
from wardsum.runtime.own_findings import own_findings
from wardsum.runtime.sites import ReadSite
from wardsum.scenario.settings import Scenario


@frozen
class Permissions:
    """What a data holder's operator allows for this run, beyond the defaults."""

    researchers: tuple[str, ...] = ()
    """Those who may have an exact answer from a replaced upload."""
    difference: bool = False
    """A second result may differ from an earlier one by some patients, or by a hospital."""


@frozen(kw_only=True, repr=False)
class Local:
    """What one party has at its own site."""

    site: ReadSite | None = None
    store: Path | None = None
    """With None, it remembers nothing after the run."""
    standing: bool = False
    """A cloud serves until it is stopped."""
    allowed: Permissions = Permissions()
    close_entry: Callable[[], None] = lambda: None
    """Tells the host that a hospital which restarts can no longer join this run."""


@frozen(repr=False)
class PartyResult:
    """What one party has when its part is over."""

    analyses: tuple[Analysis, ...] = ()
    withheld: Mapping[str, str] = field(factory=dict)
    """The reason for each of a plan's analyses that has no result."""
    comparisons: Mapping[str, Comparison] = field(factory=dict)
    """For this site alone, by the name of the analysis."""

    @classmethod
    def of(
        cls, results: Results, sites: Sequence[str], with_patients: Sequence[str]
    ) -> "PartyResult":
        found = (each for each in results.values() if isinstance(each, Analysis))
        withheld = {name: str(x) for name, x in results.items() if isinstance(x, Withheld)}
        return cls(tuple(each.from_sites(sites, with_patients) for each in found), withheld)

    async def with_own_findings(self, me: Party, scenario: Scenario, site: Site) -> "PartyResult":
        work = partial(own_findings, me.observer, scenario, self.analyses, site)
        return evolve(self, comparisons=await me.compute.run(work))


RoleFunction = Callable[[Party, Scenario, Local], Awaitable[PartyResult]]
"""A party's whole part in a study."""
