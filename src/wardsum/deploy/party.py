"""Running one party of a study in this process, with the others across TLS."""

import math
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
from wardsum.deploy.counting import CountingLink
from wardsum.deploy.traffic_log import FOLDER, OwnTrace, TrafficLog
from wardsum.errors import PeerSilent, WardsumError
from wardsum.runtime.failures import blame_the_link, parting_reason, sole_cause
from wardsum.runtime.given_model import show_what_is_asked
from wardsum.runtime.history import history_at
from wardsum.runtime.local import Local, PartyResult, Permissions
from wardsum.runtime.result import Circumstances, Result
from wardsum.runtime.roles.table import play_role
from wardsum.runtime.runner import new_trace
from wardsum.runtime.sites import open_sites
from wardsum.runtime.summary import Timings
from wardsum.runtime.workers import workers_of
from wardsum.scenario.settings import Scenario
from wardsum.transports.tls.link import ConnectionLost, TlsLink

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
    wait: float = math.inf
    """Seconds that the party waits at the cloud for others to come."""
    waits_again: bool = False
    """After losing another party, it may wait for that one to be restarted."""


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
            reason = _reason_to_start_again(scenario, name, outcome) if host.waits_again else None
            if reason is None or restarts > _MOST_RESTARTS:
                break
            host.note(reason)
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
            counting = CountingLink(link, standing=standing)
            mail = Mailbox(name, counting, log, scenario.max_wait)
            me = Party(name, mail, Randomness(), compute, host.identity, directory, log, observer)
            try:
                outcome = await play(evolve(me, wait=host.wait), link, local)
            except WardsumError as error:
                outcome = blame_the_link(error)
                host.failed(outcome)
                await link.close(parting_reason(name, outcome))
            trace.counted_rounds = counting.rounds
            nursery.cancel_scope.cancel()
        return outcome

    async def play(me: Party, link: TlsLink, local: Local) -> PartyResult | ConnectionLost:
        local = evolve(local, close_entry=link.close_entry)
        try:
            result = await (_serve if standing else play_role)(me, scenario, local)
        except ConnectionLost as lost:
            await link.agree_to_restart(lost)
            await link.close(None)
            return lost
        await link.close(f"{name} was stopped by its operator" if standing else None)
        return result

    histories = None
    if host.store and name in scenario.holders:
        histories = {name: history_at(host.store, host.identity)}
    with (
        open_sites(
            scenario, [name], observer, histories=histories, consents=allowed.difference
        ) as sites,
        workers_of(scenario, name, Threads()) as compute,
    ):
        show_what_is_asked(observer, scenario, sites.values())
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


def _reason_to_start_again(
    scenario: Scenario, name: str, outcome: PartyResult | WardsumError
) -> str | None:
    """Return a note for the operator if the party should wait for another try, and else None."""
    if isinstance(outcome, ConnectionLost):
        return f"{outcome} before the commit, so it starts again with new keys"
    stays_online = scenario.parties[name].role == "owner" and scenario.holders_get_totals
    # The cloud itself was lost, or it has lost another party. Any other cause would come again.
    if stays_online and isinstance(outcome, PeerSilent) and outcome.transient:
        return f"{outcome}. It uploads again, and waits for {scenario.coordinator} to ask again"
    return None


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
