"""TLS links for tests, on a clock that jumps whenever every task is idle.

Unix sockets stand in for TCP. They deliver at once and have no timers of their own, so idle tasks
mean that nothing is under way, however busy the machine is.
"""

import math
from contextlib import asynccontextmanager, suppress
from functools import partial, wraps
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
import trio
from trio.testing import MockClock

from wardsum.crypto.identity import Identity
from wardsum.crypto.randomness import Randomness
from wardsum.errors import PeerSilent
from wardsum.transports.tls.certificates import Certificate
from wardsum.transports.tls.frames import BROKEN, Kind, write_count
from wardsum.transports.tls.greeting import Greeting
from wardsum.transports.tls.handshake import Credentials, exchange_verdicts
from wardsum.transports.tls.link import Network, TlsLink

PATIENCE, WAIT = 4, 12
IDENTITIES = {name: Identity.generate(Randomness()) for name in "abc"}
CERTIFICATES = {name: Certificate.issue(name, each) for name, each in IDENTITIES.items()}


def in_virtual_time(test):
    @wraps(test)
    def run(**arguments):
        with patch("trio.open_tcp_stream", lambda path, _: trio.open_unix_socket(path)):
            trio.run(partial(test, **arguments), clock=MockClock(autojump_threshold=0))

    return run


CUTS = ("close", "reset", "black hole", "caller only", "listener only", "one way")
"""In the last three, one end sees a close and the other silence, or one direction goes silent."""


class Relay:
    """Passes calls on to a listener, and cuts them in any of the ways in CUTS."""

    def __init__(self, target):
        self.calls = 0
        self.outage = None
        """While this is "close" or "black hole", that is what becomes of each new call."""
        self.budgets = iter(())
        """For each new call, the bytes that it passes in all before it is closed."""
        self._target = target
        self._open = []

    def cut(self, how="close"):
        for call in self._open:
            call.cut(how)

    async def serve(self, caller):
        self.calls += 1
        with suppress(OSError):
            async with await trio.open_unix_socket(self._target) as listener:
                call = _Call(caller, listener, next(self.budgets, math.inf))
                if self.outage:
                    call.cut(self.outage)
                self._open.append(call)
                await call.run()
                self._open.remove(call)


class _Call:
    def __init__(self, caller, listener, budget):
        self._caller, self._listener, self._budget = caller, listener, budget
        self._unheard = set()

    def cut(self, how):
        ends = {self._caller, self._listener}
        self._unheard = {self._caller} if how == "one way" else ends
        if how == "reset":  # which is what closing on unread bytes does
            self._budget = None
        closed = {"close": ends, "caller only": [self._caller], "listener only": [self._listener]}
        for end in closed.get(how, ()):
            self._close(end)

    async def run(self):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._pass, self._caller, self._listener)
            nursery.start_soon(self._pass, self._listener, self._caller)

    async def _pass(self, source, sink):
        with suppress(*BROKEN):
            while data := await source.receive_some(1 if self._budget is None else None):
                if self._budget is None:
                    self._close(source)
                elif source not in self._unheard:
                    data = data[: min(len(data), self._budget)]
                    self._budget -= len(data)
                    await sink.send_all(data)
                    if self._budget == 0:
                        self.cut("close")
        if sink not in self._unheard:
            self._close(sink)

    def _close(self, end):
        end.socket.close()


class World:
    def __init__(self, nursery, folder):
        self.nursery = nursery
        self._folder = folder
        self.notes = []
        self.addresses = {}
        self._sockets = {}
        self._scopes = {}

    async def reserve(self, *names):
        """Bound but not listening, so that calls are refused until the party starts."""
        for name in names:
            Path(self._folder, name).unlink(missing_ok=True)
            self._sockets[name] = socket = trio.socket.socket(trio.socket.AF_UNIX)
            await socket.bind(f"{self._folder}/{name}")
            self.addresses[name] = (socket.getsockname(), 0)

    def credentials(self, name, identity=None, settings=None, patience=PATIENCE):
        identity = identity or IDENTITIES[name]
        certificates = CERTIFICATES | {name: Certificate.issue(name, identity)}
        greeting = Greeting("study", settings or {"model": "1", "key_bits": "2"}, patience)
        return Credentials(name, identity, certificates, greeting)

    async def start(
        self, name, neighbours="", *, standing=False, server=None, rejoinable=False, **credentials
    ):
        addresses = {peer: at for peer, at in self.addresses.items() if peer != name}
        network = Network(
            addresses=addresses,
            neighbours=neighbours,
            wait=WAIT,
            max_wait=100,
            server=server,
            standing=standing,
            rejoinable=rejoinable,
        )
        listeners = []
        if socket := self._sockets.pop(name, None):
            socket.listen(512)
            listeners = [trio.SocketListener(socket)]

        async def live(task_status):
            async with trio.open_nursery() as nursery:
                own = self.credentials(name, **credentials)
                link = TlsLink(own, network, listeners, nursery, self.notes.append)
                self._scopes[link] = nursery.cancel_scope
                task_status.started(link)
                await trio.sleep_forever()

        return await self.nursery.start(live)

    async def relay(self, name):
        """Put a relay before this listener, for the parties that start from now on."""
        relay, front = Relay(self.addresses[name][0]), f"before-{name}"
        await self.reserve(front)
        self.addresses[name] = self.addresses.pop(front)
        (socket := self._sockets.pop(front)).listen(512)
        self.nursery.start_soon(trio.serve_listeners, relay.serve, [trio.SocketListener(socket)])
        return relay

    def kill(self, link):
        self._scopes[link].cancel()

    async def by_hand(self, name, peer, received=0, credentials=None):
        """A connection with no link behind it. `name` must sort after `peer`.

        It claims to have `received` so many messages, or with None it has yet to say.
        """
        socket = await trio.open_tcp_stream(*self.addresses[peer])
        wire, _ = await (credentials or self.credentials(name)).call(peer, socket, resuming=False)
        await exchange_verdicts(wire, None)
        await wire.read((await wire.header(Kind.RESUME))[1])
        if received is not None:
            await wire.send(Kind.RESUME, write_count(received))
        return wire


@asynccontextmanager
async def world_of(*listeners):
    with TemporaryDirectory() as folder:  # tmp_path can be too long for a socket's name
        async with trio.open_nursery() as nursery:
            world = World(nursery, folder)
            await world.reserve(*listeners)
            yield world
            nursery.cancel_scope.cancel()


async def loss(link, sender):
    with pytest.raises(PeerSilent) as caught:
        await link.receive(sender)
    return caught.value
