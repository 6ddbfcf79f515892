"""Running one party of a study in this process, with the others across TLS."""

import signal
import time
from collections.abc import Awaitable, Callable
from itertools import count
from pathlib import Path

import trio
from attrs import evolve, frozen

from wardsum.actors.compute import Compute, Threads
from wardsum.actors.mailbox import Mailbox
from wardsum.actors.party import Observer, Party
from wardsum.crypto.identity import Identity
from wardsum.crypto.randomness import Randomness
from wardsum.deploy.connections import Contacts, open_link
from wardsum.deploy.traffic_log import FOLDER, OwnTrace, TrafficLog
from wardsum.errors import WardsumError
from wardsum.runtime.failures import parting_reason, sole_cause
from wardsum.runtime.local import Local, PartyResult, Permissions
from wardsum.runtime.result import Circumstances, Result
from wardsum.runtime.roles.table import play_role
from wardsum.runtime.runner import new_trace
from wardsum.runtime.sites import open_sites
from wardsum.runtime.summary import Timings
from wardsum.runtime.workers import workers_of
from wardsum.scenario.settings import Scenario
from wardsum.transports.tls.link import ConnectionLost

_MOST_RESTARTS = 50
_RESTART_SECONDS = 0.5


@frozen(repr=False)
class Host:
    """Where a party runs: on a machine of its own, or in a rehearsal on loopback."""

    identity: Identity
    store: Path | None
    contacts: Callable[[], Awaitable[Contacts]]
    """Starts listening. It is called once the party has read its data, and at each new start."""
    standing: bool = False
    """The party is a cloud that serves until SIGINT or SIGTERM."""
    note: Callable[[str], None] = lambda _: None
    """Takes news of the connections."""
    failed: Callable[[WardsumError], None] = lambda _: None
    """Hears of the party's failure, before any peer does."""


def attempt_party(
    scenario: Scenario, name: str, host: Host, out: Path, allowed: Permissions, observer: Observer
) -> Result:
    """Raises on bad input, before any connection. A later failure is in the result."""
    started, standing = time.monotonic(), host.standing
    trace = OwnTrace(new_trace(scenario, "tls").about | {"party": name})

    async def run(local: Local, compute: Compute) -> PartyResult | WardsumError:
        contacts = await host.contacts()
        log = TrafficLog(trace, contacts.start, out / FOLDER, keep=not standing)
        host.note(f"its traffic log is {log.path}")
        for restarts in count(1):
            outcome = await connected(contacts, log, local, compute)
            if not isinstance(outcome, ConnectionLost) or restarts > _MOST_RESTARTS:
                break
            host.note(f"{outcome} before the commit, so it starts again with new keys")
            # So that all the others have let go of the old connections, before any new one is made.
            await trio.sleep(_RESTART_SECONDS * restarts)
            contacts = await host.contacts()
        return outcome

    async def connected(
        contacts: Contacts, log: TrafficLog, local: Local, compute: Compute
    ) -> PartyResult | WardsumError:
        """One go at the party's role, over connections that all end with it."""
        directory = {peer: each.identity for peer, each in contacts.certificates.items()}
        outcome: PartyResult | WardsumError
        async with trio.open_nursery() as nursery:
            link = open_link(
                scenario, name, host.identity, contacts, nursery, host.note, standing=standing
            )
            mail = Mailbox(name, link, log, scenario.max_wait)
            me = Party(name, mail, Randomness(), compute, host.identity, directory, log, observer)
            local = evolve(local, close_entry=link.close_entry)
            try:
                outcome = await (_serve if standing else play_role)(me, scenario, local)
                await link.close(f"{name} was stopped by its operator" if standing else None)
            except ConnectionLost as lost:  # with no farewell, so that its peers start again too
                outcome = lost
            except WardsumError as error:
                host.failed(error)
                outcome = error
                await link.close(parting_reason(name, error))
            nursery.cancel_scope.cancel()
        return outcome

    with (
        open_sites(scenario, [name], observer, remembered=host.store is not None) as sites,
        workers_of(scenario, name, Threads()) as compute,
    ):
        read = time.monotonic()
        local = Local(site=sites.get(name), store=host.store, standing=standing, allowed=allowed)
        try:
            outcome = trio.run(run, local, compute)
        except BaseExceptionGroup as group:
            raise sole_cause(group) from None
    timings = Timings(read - started, time.monotonic() - read)
    circumstances = Circumstances(scenario, "tls", None, trace, timings)
    if isinstance(outcome, WardsumError):
        return Result.of(circumstances, {}, outcome)
    return Result.of(circumstances, {name: outcome}, None)


async def _serve(me: Party, scenario: Scenario, local: Local) -> PartyResult:
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:

        async def stop(scope: trio.CancelScope) -> None:
            await anext(signals)
            scope.cancel()

        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(stop, nursery.cancel_scope)
                me.observer.note(me.name, "serving until Ctrl-C or SIGTERM")
                await play_role(me, scenario, local)
        except BaseExceptionGroup as group:
            raise sole_cause(group) from None
    return PartyResult()
