"""All that passes between this party and one peer, over one connection that may be yet to come."""

from collections.abc import Callable
from contextlib import suppress

import trio

from wardsum.actors.link import Inbox, Loss, Name
from wardsum.errors import Malformed, PeerSilent, ProtocolViolation
from wardsum.transports.tls.frames import BROKEN, Kind, Wire, read_cause, write_cause

_BEATS = 4
"""Keep-alives in one span of patience."""
_KINDS = (Kind.MESSAGE, Kind.ALIVE, Kind.FAREWELL, Kind.RESTART)


class Session:
    """It delivers nothing until `begin`, and nothing after its Loss.

    Its keep-alives carry the `news` of the moment. `on_break` hears if its connection ends with no
    reason given, and `on_restart` whom the peer has lost if it proposes to start again.
    """

    def __init__(
        self,
        peer: Name,
        inbox: Inbox,
        patience: float,
        news: Callable[[], str] = str,
        on_break: Callable[[], None] = lambda: None,
        on_restart: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.peer = peer
        self.peers_news = ""
        self._news = news
        self.peers_cause: str | None = None
        """The reason in the peer's farewell, even if that came after this end's."""
        self.peer_restarts = False
        self._on_break = on_break
        self._on_restart = on_restart
        self._last_frame = Kind.FAREWELL
        self.settled = trio.Event()
        """It has had its connection, or never will."""
        self.closed = trio.Event()
        self.over = False
        """The party gets no more frames from it, and can send none."""
        self.cause: str | None = None
        self.used = False
        self._inbox = inbox
        self._outbox = Inbox()
        self._patience = patience
        self._begun = trio.Event()
        self._holding_back = False
        self._scope = trio.CancelScope()

    @property
    def pending(self) -> bool:
        return not self.settled.is_set()

    @property
    def has_room(self) -> bool:
        return self._outbox.has_room(self.peer)

    def begin(self) -> None:
        self._begun.set()

    async def send(self, frame: bytes) -> None:
        await trio.lowlevel.checkpoint()
        await self._outbox.wait_for_room(self.peer)
        if not self.over:
            self.used = True
            self._outbox.put(self.peer, frame)

    def lose(self, cause: str | None = None) -> None:
        """Tell the party that the peer is gone, after all that it has sent."""
        if not self.over:
            self.over, self.cause = True, cause
            self._outbox.discard(self.peer)
            if self._begun.is_set():
                self._inbox.put(self.peer, Loss(cause))

    def leave(self, cause: str | None, seconds: float) -> None:
        """Spend up to `seconds` on delivering what was sent, and then the farewell."""
        self.over, self.cause = True, self.cause or cause
        self._outbox.put(self.peer, Loss(cause))
        self._scope.deadline = min(self._scope.deadline, trio.current_time() + seconds)

    def propose_restart(self, lost: Name) -> None:
        """Leave with a RESTART frame. The session is `closed` once the peer has answered."""
        self._last_frame = Kind.RESTART
        self.leave(lost, self._patience)

    def abandon(self, cause: str | None = None) -> None:
        """Stop expecting a connection."""
        if self.pending:
            self.lose(cause)
            self.settled.set()
            self.closed.set()

    async def run(self, wire: Wire, peers_patience: float, on_joined: Callable[[], None]) -> None:
        """`on_joined` is called once the peer's first keep-alive shows that it, too, has taken the
        connection. From then on, either end would notice the other's loss."""
        self.settled.set()
        try:
            with self._scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._write, wire, peers_patience / _BEATS)
                    nursery.start_soon(self._watch, wire)
                    try:
                        await self._read(wire, on_joined)
                    except Malformed as error:
                        self.lose(cause := str(ProtocolViolation(self.peer, str(error))))
                        self.leave(cause, min(1, self._patience))
                        await trio.sleep_forever()
                    self._scope.cancel()
        finally:
            if not self.over:
                self._on_break()
            self.lose()
            self.closed.set()

    async def _read(self, wire: Wire, on_joined: Callable[[], None]) -> None:
        """Reads on after this end's farewell: closing on unread bytes resets a connection, and
        the peer could then lose the last frames."""
        with suppress(*BROKEN):
            if await wire.next_kind() == Kind.ALIVE:
                on_joined()
            while True:
                kind, length = await wire.header(*_KINDS)
                if kind == Kind.MESSAGE and not self.over:
                    self._holding_back = True
                    await self._begun.wait()
                    await self._inbox.wait_for_room(self.peer)
                    self._holding_back = False
                body = await wire.read(length)
                if kind == Kind.FAREWELL:
                    self.peers_cause = read_cause(body)
                    return self.lose(self.peers_cause)
                if kind == Kind.RESTART:
                    if self._last_frame == Kind.RESTART:  # each end has proposed it
                        return None
                    self.peer_restarts = True
                    self._on_restart(body.decode(errors="replace"))
                if kind == Kind.ALIVE:
                    self.peers_news = body.decode(errors="replace")
                if kind == Kind.MESSAGE and not self.over:
                    self._inbox.put(self.peer, body)

    async def _write(self, wire: Wire, interval: float) -> None:
        with suppress(*BROKEN):
            message = None
            while True:
                if message is None:
                    await wire.send(Kind.ALIVE, write_cause(self._news()))
                else:
                    await wire.send(Kind.MESSAGE, message)
                try:
                    message = None
                    with trio.move_on_after(interval):
                        _, message = await self._outbox.take(self.peer)
                except PeerSilent as end:
                    return await wire.send(self._last_frame, write_cause(end.cause))

    async def _watch(self, wire: Wire) -> None:
        """Counts beats and not seconds, so a stall of this host is not blamed on the peer."""
        missed = 0
        while missed < _BEATS:
            heard = wire.bytes_heard
            await trio.sleep(self._patience / _BEATS)
            missed = 0 if self._holding_back or wire.bytes_heard > heard else missed + 1
        self._scope.cancel()
