"""Dialling and answering, so that each session has one connection for as long as it lasts."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Protocol

import trio

from wardsum.actors.link import Name
from wardsum.errors import Malformed, ProtocolViolation, WardsumError
from wardsum.transports.tls.connection import BEATS
from wardsum.transports.tls.dialling import Address, connect, explain
from wardsum.transports.tls.frames import BROKEN, Kind, Wire
from wardsum.transports.tls.greeting import Greeting
from wardsum.transports.tls.handshake import (
    Credentials,
    OtherStudy,
    TurnedAway,
    WrongCertificate,
    exchange_verdicts,
)
from wardsum.transports.tls.session import Session

HANDSHAKE_SECONDS = 20
MAX_STRANGERS = 128
"""Connections that have yet to show a listed certificate. One more pushes out the oldest."""

_FIRST_PAUSE = 1 / 16
_LONGEST_PAUSE = 1.0
_STRANGER_NOTE_SECONDS = 60


class Subscriber(Protocol):
    def refusal(self, peer: Name, incarnation: str) -> str | None:
        """Why this incarnation of the peer may not begin a session, if it may not."""

    def awaited_session(self, peer: Name) -> Session | None:
        """The session that the peer's first connection is to carry, if there is one."""

    def fail(self, peer: Name, error: WardsumError) -> None:
        """The peer will not work with this party, and trying again is unlikely to help."""


class Switchboard:
    def __init__(
        self,
        credentials: Credentials,
        subscriber: Subscriber,
        nursery: trio.Nursery,
        note: Callable[[str], None],
        proxy: str | None = None,
    ) -> None:
        self._proxy = proxy
        self.obstacles: dict[Name, str] = {}
        """Why each peer's last call failed."""
        self._credentials = credentials
        self._subscriber = subscriber
        self._nursery = nursery
        self._note = note
        self._sessions: dict[tuple[Name, str], Session] = {}
        """The sessions that can be resumed, by their peer and its incarnation."""
        self._handshakes: defaultdict[Name, set[trio.CancelScope]] = defaultdict(set)
        self._listening = False
        self._strangers: dict[trio.CancelScope, None] = {}
        self._stranger_noted = -math.inf

    async def listen(self, listeners: Sequence[trio.SocketListener]) -> None:
        self._listening = True
        await trio.serve_listeners(self._answer, list(listeners))

    async def dial(self, session: Session, address: Address) -> None:
        """Call the peer whenever the session has no connection, until it is closed."""
        pause = _FIRST_PAUSE
        while not session.closed.is_set():
            # After a break time is short, so a call that hangs must not hold up the next one.
            longest = math.inf if session.pending else self._credentials.greeting.patience / BEATS
            decided = trio.Event()
            self._nursery.start_soon(self._try_calling, session, address, decided)
            with trio.move_on_after(longest):
                await decided.wait()
            pause = _FIRST_PAUSE if session.connected else pause
            await trio.sleep(min(pause, longest))
            pause = min(2 * pause, _LONGEST_PAUSE)
            await session.wait_until_disconnected()

    async def _try_calling(self, session: Session, address: Address, decided: trio.Event) -> None:
        """Make one call, and set `decided` once it has connected or failed."""
        peer = session.peer
        try:
            await self._call(session, address, decided)
        except (OSError, UnicodeError) as error:
            self.obstacles[peer] = explain(error)
        except BROKEN:
            self.obstacles[peer] = "the host there ended the connection, or speaks no TLS 1.3"
        except Malformed as error:
            self._end(session, ProtocolViolation(peer, str(error)))
        except (OtherStudy, TurnedAway) as error:
            self.obstacles[peer] = str(error)
            if session.broken:
                session.give_up(f"{peer} has gone on without it")
            self._end(session, error)
        except WrongCertificate as error:
            if self._listening:  # the peer trusts no caller's word, so let it call and see
                await trio.sleep(2 * _LONGEST_PAUSE)
            self._end(session, error)
        decided.set()

    def _end(self, session: Session, error: WardsumError) -> None:
        if session.pending:  # or else this was a spare call, or there is time for another
            self._subscriber.fail(session.peer, error)

    async def _call(self, session: Session, address: Address, decided: trio.Event) -> None:
        peer = session.peer
        with trio.move_on_after(HANDSHAKE_SECONDS) as handshake, self._under_way(peer, handshake):
            socket = await connect(address, self._proxy)
            with closing(socket.socket):
                wire, greeting = await self._credentials.call(peer, socket, resuming=session.joined)
                if carried := await self._take(peer, wire, greeting, handshake):
                    decided.set()
                    await carried.carry(wire, greeting)

    async def _answer(self, socket: trio.SocketStream) -> None:
        with trio.move_on_after(HANDSHAKE_SECONDS) as handshake, suppress(TurnedAway, *BROKEN):
            try:
                peer, wire = await self._identify(socket, handshake)
                with self._under_way(peer, handshake):
                    greeting = await self._credentials.greet_caller(peer, wire)
                    if carried := await self._take(peer, wire, greeting, handshake):
                        await carried.carry(wire, greeting)
            except WrongCertificate as error:
                if trio.current_time() > self._stranger_noted + _STRANGER_NOTE_SECONDS:
                    self._stranger_noted = trio.current_time()
                    self._note(f"ignored a caller: {error}")
            except Malformed as error:
                self._note(str(ProtocolViolation(peer, str(error))))
            except OtherStudy as error:
                self._subscriber.fail(peer, error)

    async def _identify(
        self, socket: trio.SocketStream, handshake: trio.CancelScope
    ) -> tuple[Name, Wire]:
        if len(self._strangers) >= MAX_STRANGERS:
            oldest = next(iter(self._strangers))
            del self._strangers[oldest]
            oldest.cancel()
        self._strangers[handshake] = None
        try:
            return await self._credentials.identify(socket)
        finally:
            self._strangers.pop(handshake, None)

    @contextmanager
    def _under_way(self, peer: Name, handshake: trio.CancelScope) -> Iterator[None]:
        self._handshakes[peer].add(handshake)
        try:
            yield
        finally:
            self._handshakes[peer].discard(handshake)

    async def _take(
        self, peer: Name, wire: Wire, greeting: Greeting, handshake: trio.CancelScope
    ) -> Session | None:
        """Finish a handshake, and return the session that is to use its connection, if any.

        Two calls may cross. The party whose name sorts first takes one, and the other party follows
        its first frame. Each then ends its other handshakes with that peer. A call that begins
        later shows that the peer has lost the connection, even if this end has not noticed.
        """
        refusal = self._refusal(peer, greeting)
        await exchange_verdicts(wire, refusal)
        if refusal:
            return None
        if self._credentials.name > peer and await wire.next_kind() != Kind.RESUME:
            raise Malformed("it sent a frame of an unexpected kind")
        await trio.lowlevel.checkpoint_if_cancelled()  # another call may have won just now
        session = self._resumable(peer, greeting) or self._begin(peer, greeting)
        if session:
            handshake.deadline = math.inf
            for other in self._handshakes.pop(peer) - {handshake}:
                other.cancel()
        return session

    def _begin(self, peer: Name, greeting: Greeting) -> Session | None:
        session = None if greeting.resuming else self._subscriber.awaited_session(peer)
        if session:
            self._sessions[peer, greeting.incarnation] = session
            self._nursery.start_soon(self._keep, session, greeting.incarnation)
        return session

    async def _keep(self, session: Session, incarnation: str) -> None:
        await session.run()
        if self._sessions.get((session.peer, incarnation)) is session:
            del self._sessions[session.peer, incarnation]

    def _refusal(self, peer: Name, greeting: Greeting) -> str | None:
        if self._resumable(peer, greeting):
            return None
        if greeting.resuming:
            return f"{self._credentials.name} has no session with {peer} to resume"
        return self._subscriber.refusal(peer, greeting.incarnation)

    def _resumable(self, peer: Name, greeting: Greeting) -> Session | None:
        session = self._sessions.get((peer, greeting.incarnation))
        return session if session and not session.closed.is_set() else None
