"""Dialling and answering, until each pair of parties has exactly one connection."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Protocol

import trio

from wardsum.actors.link import Name
from wardsum.errors import Malformed, ProtocolViolation, WardsumError
from wardsum.transports.tls.dialling import Address, connect, explain
from wardsum.transports.tls.frames import BROKEN, Kind, Wire, write_cause
from wardsum.transports.tls.handshake import Credentials, OtherStudy, TurnedAway, WrongCertificate
from wardsum.transports.tls.session import Session

HANDSHAKE_SECONDS = 20
MAX_STRANGERS = 128
"""Connections that have yet to show a listed certificate. One more pushes out the oldest."""

_LONGEST_PAUSE = 1.0
_STRANGER_NOTE_SECONDS = 60


class Subscriber(Protocol):
    def refusal(self, peer: Name) -> str | None:
        """Why the peer may not connect, if it may not."""

    def awaited_session(self, peer: Name) -> Session | None:
        """The session that a new connection is to carry. None if the peer has one already."""

    def fail(self, peer: Name, error: WardsumError) -> None:
        """The peer will not work with this party, and trying again is unlikely to help."""


class Switchboard:
    def __init__(
        self,
        credentials: Credentials,
        subscriber: Subscriber,
        note: Callable[[str], None],
        proxy: str | None = None,
    ) -> None:
        self._proxy = proxy
        self.obstacles: dict[Name, str] = {}
        """Why each peer's last call failed."""
        self._credentials = credentials
        self._subscriber = subscriber
        self._note = note
        self._listening = False
        self._strangers: dict[trio.CancelScope, None] = {}
        self._stranger_noted = -math.inf

    async def listen(self, listeners: Sequence[trio.SocketListener]) -> None:
        self._listening = True
        await trio.serve_listeners(self._answer, list(listeners))

    async def dial(self, session: Session, address: Address) -> None:
        peer, pause = session.peer, _LONGEST_PAUSE / 16
        while session.pending:
            try:
                await self._call(session, address)
            except (OSError, UnicodeError) as error:
                self.obstacles[peer] = explain(error)
            except BROKEN:
                self.obstacles[peer] = "the host there ended the connection, or speaks no TLS 1.3"
            except Malformed as error:
                self._end(session, ProtocolViolation(peer, str(error)))
            except (OtherStudy, TurnedAway) as error:
                self.obstacles[peer] = str(error)
                self._end(session, error)
            except WrongCertificate as error:
                if self._listening:  # the peer trusts no caller's word, so let it call and see
                    await trio.sleep(2 * _LONGEST_PAUSE)
                self._end(session, error)
            await trio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _end(self, session: Session, error: WardsumError) -> None:
        if session.pending:  # or else this was a spare call, which crossed the peer's own
            self._subscriber.fail(session.peer, error)

    async def _call(self, session: Session, address: Address) -> None:
        with trio.move_on_after(HANDSHAKE_SECONDS) as handshake:
            socket = await connect(address, self._proxy)
            with closing(socket.socket):
                wire, greeting = await self._credentials.call(session.peer, socket)
                await self._connect(session.peer, wire, greeting.patience, handshake)

    async def _answer(self, socket: trio.SocketStream) -> None:
        with trio.move_on_after(HANDSHAKE_SECONDS) as handshake, suppress(*BROKEN):
            try:
                peer, wire = await self._identify(socket, handshake)
                if refusal := self._subscriber.refusal(peer):
                    return await wire.send(Kind.FAREWELL, write_cause(refusal))
                greeting = await self._credentials.greet_caller(peer, wire)
                await self._connect(peer, wire, greeting.patience, handshake)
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

    async def _connect(
        self, peer: Name, wire: Wire, peers_patience: float, handshake: trio.CancelScope
    ) -> None:
        """Two calls may cross. The party whose name sorts first keeps one, and shows which by
        sending a keep-alive on it."""
        chooser = self._credentials.name < peer
        if not chooser and await wire.next_kind() != Kind.ALIVE:
            raise Malformed("it sent a frame of an unexpected kind")
        if session := self._subscriber.awaited_session(peer):
            handshake.deadline = math.inf
            await session.run(wire, peers_patience, lambda: self._note(f"connected to {peer}"))
        elif not chooser:
            refusal = self._subscriber.refusal(peer) or f"{peer} is connected already"
            await wire.send(Kind.FAREWELL, write_cause(refusal))
