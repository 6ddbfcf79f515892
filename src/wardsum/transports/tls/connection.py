"""One connection of a session: the frames that pass on it, from the first to the farewells."""

from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import trio

from wardsum.errors import Malformed
from wardsum.transports.tls.delivery import Incoming, Outgoing
from wardsum.transports.tls.frames import BROKEN, Kind, Wire, read_count, write_cause, write_count

BEATS = 12
"""Keep-alives in one span of patience."""

_KINDS = (Kind.MESSAGE, Kind.ALIVE, Kind.FAREWELL, Kind.RESTART)


class Owner(Protocol):
    """The session that a connection carries."""

    outgoing: Outgoing
    incoming: Incoming

    def news(self) -> str:
        """The text for a keep-alive."""

    def hear(self, kind: Kind, body: bytes) -> None:
        """Take any frame but a message. Its count, if it had one, is gone from `body`."""

    def reject(self, error: Malformed) -> None:
        """Give up a peer that has broken the protocol, and bid it farewell."""


class Connection:
    """A connection that has been through its handshake. `patience` is the lesser of its ends'."""

    def __init__(self, wire: Wire, owner: Owner, patience: float) -> None:
        self._wire = wire
        self._owner = owner
        self._beat = patience / BEATS
        self._may_write = trio.Event()
        self._written = trio.Event()

    async def run(self) -> None:
        """Return once each end has said farewell, or the connection has broken."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._write)
            nursery.start_soon(self._watch, nursery.cancel_scope)
            try:
                with suppress(*BROKEN):
                    await self._read()
                    await self._written.wait()
            except Malformed as error:
                self._owner.reject(error)
                self._may_write.set()
                await trio.sleep_forever()  # closing now could lose the farewell
            nursery.cancel_scope.cancel()

    async def _read(self) -> None:
        """Read up to the peer's farewell, even after this end's. Closing on unread bytes resets a
        connection, and the peer could then lose the last frames."""
        owner, wire = self._owner, self._wire
        expected: tuple[Kind, ...] = (Kind.RESUME,)
        while True:
            kind, length = await wire.header(*expected)
            body, expected = await wire.read(length), _KINDS
            if kind == Kind.MESSAGE:
                owner.incoming.put(body)
                continue
            if kind == Kind.RESUME:
                count, body = read_count(body)
                owner.outgoing.rewind(count)
                self._may_write.set()
            elif kind == Kind.ALIVE:
                count, body = read_count(body)
                owner.outgoing.acknowledge(count)
            owner.hear(kind, body)
            if kind == Kind.FAREWELL:
                return

    async def _write(self) -> None:
        incoming, outgoing = self._owner.incoming, self._owner.outgoing
        with suppress(*BROKEN):
            await self._wire.send(Kind.RESUME, write_count(incoming.received))
            await self._may_write.wait()
            await self._keep_alive()  # the last acknowledgement may have been lost in a break
            while True:
                if incoming.acknowledgement_is_due:
                    await self._keep_alive()
                elif frame := outgoing.next_frame():
                    await self._wire.send(*frame)
                    if frame[0] == Kind.FAREWELL:
                        break
                else:
                    with trio.move_on_after(self._beat) as idle:
                        await outgoing.wait_for_work()
                    if idle.cancelled_caught:
                        await self._keep_alive()
        self._written.set()

    async def _keep_alive(self) -> None:
        count = write_count(self._owner.incoming.acknowledge())
        await self._wire.send(Kind.ALIVE, count + write_cause(self._owner.news()))

    async def _watch(self, connection: trio.CancelScope) -> None:
        """End a connection that is silent for a third of the patience.

        That leaves time to make another, even if only the peer can dial and it must first notice
        this end's silence in turn.
        """
        await wait_for_silence(lambda: self._wire.bytes_heard, BEATS // 3, self._beat)
        connection.cancel()


async def wait_for_silence(heard: Callable[[], object], beats: int, beat: float) -> None:
    """Return once `heard` has given the same for so many beats, each of `beat` seconds.

    It counts beats and not seconds, so that a stall of this host is not blamed on the peer.
    """
    missed = 0
    while missed < beats:
        before = heard()
        await trio.sleep(beat)
        missed = missed + 1 if heard() == before else 0
