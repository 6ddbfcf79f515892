"""All that passes between this party and one peer, over as many connections as that takes."""

from collections.abc import Callable

import trio

from wardsum.actors.link import Inbox, Name
from wardsum.errors import LinkBroken, Malformed, PeerSilent, ProtocolViolation
from wardsum.transports.tls.connection import BEATS, Connection, wait_for_silence
from wardsum.transports.tls.delivery import Incoming, Outgoing
from wardsum.transports.tls.frames import Kind, Wire, read_farewell, write_cause, write_farewell
from wardsum.transports.tls.greeting import Greeting


class Session:
    """An exchange with one incarnation of a peer, which outlasts a broken connection.

    It delivers nothing until `begin`, and nothing after its loss. Its keep-alives carry the `news`
    of the moment. `on_break` hears if a broken connection is not replaced in time, and
    `on_restart` gets the text of the peer's proposal to start again.
    """

    def __init__(
        self,
        name: Name,
        peer: Name,
        inbox: Inbox,
        patience: float,
        note: Callable[[str], None],
        news: Callable[[], str] = str,
        on_break: Callable[[], None] = lambda: None,
        on_restart: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.peer = peer
        self.news = news
        self.peers_news = ""
        self.peers_incarnation: str | None = None
        self.peers_cause: str | None = None
        """The reason in the peer's farewell, even if that came after this end's."""
        self.peer_restarts = False
        self.settled = trio.Event()
        """It has had a connection, or never will."""
        self.joined = False
        """The peer has taken a connection too. Until then no message is written."""
        self.closed = trio.Event()
        self.loss: PeerSilent | None = None
        self.cause: str | None = None
        self.used = False
        self.outgoing = Outgoing()
        self.incoming = Incoming(peer, inbox, self.outgoing.wake_writer)
        self._name = name
        self._patience = patience
        self._note = note
        self._on_break = on_break
        self._on_restart = on_restart
        self._restarts = False
        self._peer_has_left = False
        self._break_noted = False
        self._scope = trio.CancelScope()
        self._wire: Wire | None = None
        self._connection: trio.CancelScope | None = None
        self._one_connection = trio.Lock()
        self._disconnected = trio.lowlevel.ParkingLot()

    @property
    def pending(self) -> bool:
        return not self.settled.is_set()

    @property
    def connected(self) -> bool:
        return self._connection is not None

    @property
    def broken(self) -> bool:
        """It has lost its connection, and waits for another."""
        return not (self.pending or self.connected or self.closed.is_set())

    @property
    def over(self) -> bool:
        """The party gets no more frames from it, and can send none."""
        return self.loss is not None

    # For the link

    def begin(self) -> None:
        self.incoming.begin()

    async def send(self, frame: bytes) -> None:
        await trio.lowlevel.checkpoint()
        await self.outgoing.wait_for_room()
        if not self.over:
            self.used = True
            self.outgoing.put(frame)

    def lose(self, loss: PeerSilent) -> None:
        """Tell the party that the peer is gone, after all that it has sent."""
        self.outgoing.discard()
        if not self.over:
            self.loss, self.cause = loss, loss.cause
            self.incoming.end(loss)

    def leave(self, cause: str | None, seconds: float, *, transient: bool = False) -> None:
        """Spend up to `seconds` on delivering what was sent, and then the farewell."""
        self.cause = self.cause or cause
        self._end_with(Kind.FAREWELL, write_farewell(cause, transient=transient), seconds)

    def propose_restart(self, text: str) -> None:
        """Leave with a RESTART frame. The session is `closed` once the peer has answered."""
        self._restarts = True
        self._end_with(Kind.RESTART, write_cause(text), self._patience)

    def abandon(self, cause: str | None = None) -> None:
        """Stop expecting a first connection."""
        if self.pending:
            self._close(PeerSilent(self.peer, cause))

    def give_up(self, sequel: str) -> None:
        """Stop expecting another connection. `sequel` says what came of the break."""
        loss = LinkBroken(self._name, self.peer, sequel)
        if not self.over:
            self._note(f"gave up the link with {self.peer}")
            self._on_break()
        self._close(loss)

    def _end_with(self, kind: Kind, body: bytes, seconds: float) -> None:
        self.loss = self.loss or PeerSilent(self.peer, self.cause)
        self.incoming.discard()
        self.outgoing.end_with(kind, body)
        self._scope.deadline = min(self._scope.deadline, trio.current_time() + seconds)

    def _close(self, loss: PeerSilent) -> None:
        self.lose(loss)
        self._scope.cancel()
        if self._connection:
            self._connection.cancel()
        self.settled.set()
        self.closed.set()

    # For the switchboard

    async def run(self) -> None:
        """Keep the session from its first connection until it is closed."""
        with self._scope:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self.incoming.deliver)
                await wait_for_silence(self._heard, BEATS, self._patience / BEATS)
                self.give_up(f"it was not restored within {self._patience:g} s")
        self._close(PeerSilent(self.peer))

    async def carry(self, wire: Wire, greeting: Greeting) -> None:
        """Use a connection until it ends. It replaces any other, which the peer has given up."""
        if self._connection:
            self._connection.cancel()
        self.settled.set()
        self.peers_incarnation, self._wire = greeting.incarnation, wire
        with trio.CancelScope() as scope:
            self._connection = scope
            async with self._one_connection:  # the counts must stand still before they are told
                await Connection(wire, self, min(self._patience, greeting.patience)).run()
        if self._peer_has_left:
            self._close(PeerSilent(self.peer))
        if self._connection is scope:
            self._connection = None
            self._disconnected.unpark_all()
            if self.broken and self.joined and not self._break_noted:
                self._break_noted = True
                self._note(f"the link with {self.peer} broke; trying to restore it")

    async def wait_until_disconnected(self) -> None:
        while self.connected:
            await self._disconnected.park()

    def _heard(self) -> object:
        return self._wire, self._wire and self._wire.bytes_heard

    # For the connection

    def hear(self, kind: Kind, body: bytes) -> None:
        match kind:
            case Kind.RESUME:
                done = "restored the link with" if self.joined else "connected to"
                self._note(f"{done} {self.peer}")
                self.joined, self._break_noted = True, False
            case Kind.ALIVE:
                self.peers_news = body.decode(errors="replace")
            case Kind.RESTART if self._restarts:  # each end has proposed it, so they agree
                self.leave(None, self._patience)
            case Kind.RESTART:
                self.peer_restarts = True
                self._on_restart(body.decode(errors="replace"))
            case Kind.FAREWELL:
                self.peers_cause, transient = read_farewell(body)
                self._peer_has_left = True
                self.lose(PeerSilent(self.peer, self.peers_cause, transient=transient))
                self.leave(None, self._patience)

    def reject(self, error: Malformed) -> None:
        cause = str(ProtocolViolation(self.peer, str(error)))
        self.lose(PeerSilent(self.peer, cause))
        self.leave(cause, min(1, self._patience))
