"""Running one party of a study on this host, with the others across a network."""

import signal
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import trio
from attrs import frozen

from wardsum.actors.compute import Compute, Threads
from wardsum.actors.mailbox import Mailbox
from wardsum.actors.party import Observer, Party
from wardsum.actors.trace import Recorder
from wardsum.crypto.identity import Identity
from wardsum.crypto.noise import require_opendp
from wardsum.crypto.paillier import SMALLEST_SAFE_KEY_BITS
from wardsum.crypto.randomness import Randomness
from wardsum.deploy.enrolment import read_credentials
from wardsum.deploy.traffic_log import OwnTrace, TrafficLog
from wardsum.errors import InputError, WardsumError
from wardsum.runtime.failures import parting_reason, sole_cause
from wardsum.runtime.local import Local, PartyResult, Permissions, RoleFunction
from wardsum.runtime.options import check_allowed
from wardsum.runtime.result import Circumstances, Result
from wardsum.runtime.roles.table import play_role
from wardsum.runtime.runner import new_trace
from wardsum.runtime.sites import open_sites
from wardsum.runtime.state import State
from wardsum.runtime.summary import Timings
from wardsum.runtime.workers import workers_of
from wardsum.scenario.settings import Scenario, digest_json
from wardsum.transports.tls.certificates import Certificate
from wardsum.transports.tls.greeting import Greeting
from wardsum.transports.tls.handshake import Credentials
from wardsum.transports.tls.link import Network, TlsLink
from wardsum.transports.tls.switchboard import Address, explain, show_address


@frozen(kw_only=True, repr=False)
class Host:
    """One party, with all that it needs to meet the others."""

    scenario: Scenario
    name: str
    identity: Identity
    certificates: Mapping[str, Certificate]
    addresses: Mapping[str, Address]
    wait: float
    local: Local
    compute: Compute
    recorder: Recorder
    observer: Observer
    note: Callable[[str], None]
    """For news of connections."""
    play: RoleFunction = play_role

    async def take_part(
        self,
        sockets: Sequence[trio.SocketListener],
        on_failure: Callable[[WardsumError], None],
    ) -> PartyResult | None:
        """None after a failure, which `on_failure` hears of before any peer does."""
        scenario, name = self.scenario, self.name
        credentials = Credentials(name, self.identity, self.certificates, self._greeting())
        directory = {peer: each.identity for peer, each in self.certificates.items()}
        result, cause = None, None
        async with trio.open_nursery() as nursery:
            link = TlsLink(credentials, self._network(), sockets, nursery, self.note)
            me = Party(
                name,
                Mailbox(name, link, self.recorder, scenario.max_wait),
                Randomness(),
                self.compute,
                self.identity,
                directory,
                self.recorder,
                self.observer,
            )
            try:
                result = await self.play(me, scenario, self.local)
                cause = f"{name} was stopped by its operator" if self.local.standing else None
            except WardsumError as error:
                on_failure(error)
                cause = parting_reason(name, error)
            await link.close(cause)
            nursery.cancel_scope.cancel()
        return result

    def _network(self) -> Network:
        scenario, standing = self.scenario, self.local.standing
        return Network(
            addresses={peer: at for peer, at in self.addresses.items() if peer != self.name},
            neighbours=() if standing else scenario.topology.neighbours(scenario, self.name),
            wait=self.wait,
            max_wait=scenario.max_wait,
            server=next(iter(scenario.named("cloud")), None),
            standing=standing,
        )

    def _greeting(self) -> Greeting:
        settings = self.scenario.agreed_settings | {
            f"the certificate of {name}": each.fingerprint
            for name, each in self.certificates.items()
        }
        digests = {key: digest_json(value).hex() for key, value in settings.items()}
        return Greeting(self.scenario.fingerprint.hex(), digests, self.scenario.network.patience)


async def listen_on(address: Address) -> list[trio.SocketListener]:
    try:
        return await trio.open_tcp_listeners(address[1], host=address[0])
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot listen on {show_address(address)}: {explain(error)}") from None


def attempt_party(
    scenario: Scenario,
    name: str,
    state: State,
    out: Path,
    *,
    wait: float,
    allowed: Permissions,
    observer: Observer,
) -> Result:
    """Raises on bad input, before any connection. A later failure is in the result.

    The cloud stands until SIGINT or SIGTERM. The ledger goes to a new file in `out`/ledgers.
    """
    _check_deployable(scenario, name, allowed)
    addresses = _addresses(scenario, name)
    identity, certificates = read_credentials(scenario, name, state)
    standing, started = scenario.parties[name].role == "cloud", time.perf_counter()
    trace = OwnTrace(new_trace(scenario, "tls").about | {"party": name})
    note = partial(observer.note, name)
    failures: list[WardsumError] = []

    async def run(local: Local, compute: Compute) -> PartyResult | None:
        sockets = await listen_on(addresses[name]) if name in addresses else []
        log = TrafficLog(
            trace, lambda: time.perf_counter() - read, out / "ledgers", keep=not standing
        )
        note(f"its ledger is {log.path}")
        if sockets:
            note(f"listening on {show_address(addresses[name])}")
        host = Host(
            scenario=scenario,
            name=name,
            identity=identity,
            certificates=certificates,
            addresses=addresses,
            wait=wait,
            local=local,
            compute=compute,
            recorder=log,
            observer=observer,
            note=note,
            play=_serve_until_stopped if standing else play_role,
        )
        return await host.take_part(sockets, failures.append)

    with (
        open_sites(scenario, [name], observer, remembered=True) as sites,
        workers_of(scenario, name, Threads()) as compute,
    ):
        read = time.perf_counter()
        local = Local(site=sites.get(name), store=state.store, standing=standing, allowed=allowed)
        try:
            result = trio.run(run, local, compute)
        except BaseExceptionGroup as group:
            raise sole_cause(group) from None
    timings = Timings(read - started, time.perf_counter() - read)
    finished = {} if result is None else {name: result}
    return Result.of(
        Circumstances(scenario, "tls", None, trace, timings), finished, next(iter(failures), None)
    )


async def _serve_until_stopped(me: Party, scenario: Scenario, local: Local) -> PartyResult:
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


def _check_deployable(scenario: Scenario, name: str, allowed: Permissions) -> None:
    unsafe = {
        f'variant = "{scenario.variant}", which is known to leak': scenario.printed,
        f"keys of under {SMALLEST_SAFE_KEY_BITS} bits": scenario.key_bits < SMALLEST_SAFE_KEY_BITS,
        "[[faults]], which belong to the simulator": scenario.faults,
    }
    if found := [what for what, present in unsafe.items() if present]:
        raise InputError(f"a party on its own host refuses {'; and '.join(found)}")
    role = scenario.parties[name].role
    if allowed.researchers and role != "owner":
        raise InputError(f"--allow is an owner's consent, and {name} is a {role}")
    if allowed.difference and name not in scenario.holders:
        raise InputError(f"--allow-difference is a data holder's consent, and {name} is a {role}")
    check_allowed(scenario, allowed.researchers)
    if scenario.epsilon and role in ("hospital", "cloud"):  # they draw the noise
        require_opendp()


def _addresses(scenario: Scenario, name: str) -> dict[str, Address]:
    found = {
        peer: at
        for peer in scenario.topology.listeners(scenario)
        if (at := scenario.parties[peer].address)
    }
    for peer in scenario.topology.neighbours(scenario, name):
        if not {name, peer} & found.keys():
            keys = [
                f"parties.{each}.address"
                for each in scenario.topology.listeners(scenario)
                if each in (name, peer)
            ]
            raise InputError(
                f'{name} and {peer} cannot meet: set {" or ".join(keys)} to "host:port"'
            )
    return found
