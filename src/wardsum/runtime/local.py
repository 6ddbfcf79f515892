"""What one party brings to a study, and what it comes away with."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from attrs import frozen

from wardsum.actors.party import Party
from wardsum.models.study import Analysis
from wardsum.models.validation.by_site import Comparison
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
    comparison: Comparison | None = None
    """For this site alone."""


RoleFunction = Callable[[Party, Scenario, Local], Awaitable[PartyResult]]
"""A party's whole part in a study."""
