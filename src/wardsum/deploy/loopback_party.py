"""One process of a run on loopback, and what passes between it and the process that started it."""

import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue

import trio
from attrs import frozen

from wardsum.actors.compute import Threads
from wardsum.actors.party import Observer
from wardsum.actors.trace import Entry, Recorder, Trace
from wardsum.crypto.identity import Identity
from wardsum.crypto.randomness import Randomness
from wardsum.deploy.enrolment import private_identity
from wardsum.deploy.host import Host, listen_on
from wardsum.errors import DataError, InputError, Refused, RunFailed, WardsumError
from wardsum.runtime.local import Local, PartyResult
from wardsum.runtime.options import RunOptions
from wardsum.runtime.sites import open_sites
from wardsum.runtime.state import State
from wardsum.runtime.workers import workers_of
from wardsum.scenario.settings import Scenario
from wardsum.transports.tls.certificates import Certificate
from wardsum.transports.tls.switchboard import Address

_LOOPBACK = "127.0.0.1"
_SHORTEST_WAIT = 10


@frozen(repr=False)
class Order:
    scenario: Scenario
    name: str
    options: RunOptions


@frozen
class Ready:
    """The party has read its data, and listens if it is to."""

    certificate: Certificate
    address: Address | None


@frozen
class Start:
    parties: Mapping[str, Ready]
    time: float
    """On the monotonic clock, which all processes of a machine share."""


@frozen
class Note:
    party: str
    text: str


@frozen
class Progress:
    party: str
    work: str
    done: int
    total: int | None


@frozen
class Failed:
    error: WardsumError
    time: float


@frozen
class Finished:
    takings: PartyResult | None


def tell(pipe: Connection, content: object) -> None:
    with suppress(OSError):  # whoever reads the pipe next finds that its other end is gone
        pipe.send(content)


class _Parent(Observer):
    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()

    def tell(self, report: object) -> None:
        with self._lock:
            tell(self._pipe, report)

    def progress(self, party: str, work: str, done: int, total: int | None) -> None:
        self.tell(Progress(party, work, done, total))

    def note(self, party: str, text: str) -> None:
        self.tell(Note(party, text))

    def failed(self, error: WardsumError) -> None:
        # Subclasses with arguments of their own would not unpickle as they were.
        kinds = (DataError, Refused, InputError)
        kind = next((each for each in kinds if isinstance(error, each)), RunFailed)
        self.tell(Failed(kind(str(error)), time.monotonic()))


class _Ledger(Recorder):
    """Kept by the parent, so that it outlasts this process."""

    def __init__(self, parent: _Parent, start: float) -> None:
        super().__init__(Trace(), lambda: time.monotonic() - start)
        self._parent = parent

    def sent(self, sender: str, receiver: str, kind: str, frame: bytes) -> None:
        self._parent.tell(Entry(0, sender, receiver, kind, len(frame), self._now()))

    received = sent


def main(descriptor: int) -> None:
    pipe, orders = Connection(descriptor), SimpleQueue[Order | Start]()

    def read_orders() -> None:
        with suppress(EOFError, OSError):
            while True:
                orders.put(pipe.recv())
        os._exit(0)

    threading.Thread(target=read_orders, daemon=True).start()
    parent = _Parent(pipe)
    try:
        parent.tell(Finished(trio.run(_take_part, parent, orders)))
    except WardsumError as error:
        parent.failed(error)


async def _take_part(parent: _Parent, orders: SimpleQueue[Order | Start]) -> PartyResult | None:
    order = orders.get()
    assert isinstance(order, Order)
    scenario, name, options = order.scenario, order.name, order.options
    with (
        open_sites(scenario, [name], parent, remembered=bool(options.state)) as sites,
        workers_of(scenario, name, Threads()) as compute,
    ):
        state = State(options.state / name) if options.state else None
        identity = private_identity(state) if state else Identity.generate(Randomness())
        sockets = (
            await listen_on((_LOOPBACK, 0)) if name in scenario.topology.listeners(scenario) else []
        )
        address = sockets[0].socket.getsockname() if sockets else None
        parent.tell(Ready(Certificate.issue(name, identity), address))
        start = orders.get()
        assert isinstance(start, Start)
        store = state.store if state else None
        host = Host(
            scenario=scenario,
            name=name,
            identity=identity,
            certificates={peer: each.certificate for peer, each in start.parties.items()},
            addresses={peer: each.address for peer, each in start.parties.items() if each.address},
            wait=max(_SHORTEST_WAIT, scenario.network.patience),
            local=Local(site=sites.get(name), store=store, allowed=options.allowed),
            compute=compute,
            recorder=_Ledger(parent, start.time),
            observer=parent,
            note=lambda _: None,
            play=options.play,
        )
        return await host.take_part(sockets, parent.failed)
