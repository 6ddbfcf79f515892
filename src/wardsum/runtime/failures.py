"""How a run's failure is told: to the other parties, and to the user."""

from collections.abc import Container, Mapping

from wardsum.errors import (
    InputError,
    LinkBroken,
    PeerSilent,
    Refused,
    RunFailed,
    TooClose,
    WardsumError,
    Withheld,
)
from wardsum.scenario.settings import Scenario


def blame_the_link(error: WardsumError) -> WardsumError:
    """Return the failure to report in place of `error`.

    The hospitals' protocol takes a broken link for a dropout, since it could go on without that
    peer. If it fails instead, it names a peer that may be healthy, so the link is named here.
    """
    if isinstance(error, PeerSilent) or not isinstance(error, RunFailed):
        return error
    origin = error.__context__
    while origin and not isinstance(origin, LinkBroken):
        origin = origin.__context__
    return RunFailed(f"{origin}. Start the same hospitals again") if origin else error


def parting_reason(name: str, error: WardsumError) -> str | None:
    """Why a party is leaving, in words that are safe to tell the others, if there are any."""
    if isinstance(error, Withheld | TooClose):
        return None
    if isinstance(error, Refused | RunFailed):
        return str(error)
    return f"{name} stopped on a problem with its own files"


def first_cause(
    scenario: Scenario, finished: Container[str], failures: Mapping[str, WardsumError]
) -> WardsumError | None:
    """None if the study has its result. `failures` are in the order in which they happened."""
    groups = scenario.topology.recipients(scenario)
    unserved = [name for each in groups if not any(x in finished for x in each) for name in each]
    if not unserved:
        return None
    # A party that is cut off blames the others, so their account comes first.
    cut_off = {fault.party for fault in scenario.faults}
    ordered = sorted(failures, key=lambda name: name in cut_off)
    refusals = [failures[name] for name in ordered if isinstance(failures[name], InputError)]
    causes = [*refusals, *map(failures.__getitem__, ordered)]
    return causes[0] if causes else RunFailed(f"{', '.join(unserved)} crashed")


def sole_cause(group: BaseExceptionGroup[BaseException]) -> BaseException:
    """Ctrl-C, or a bug in one party, as itself and not wrapped in trio's groups."""
    if group.subgroup(KeyboardInterrupt):
        return KeyboardInterrupt()
    first, *others = group.exceptions
    if others:
        return group
    return sole_cause(first) if isinstance(first, BaseExceptionGroup) else first
