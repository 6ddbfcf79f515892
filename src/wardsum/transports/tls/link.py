"""One party's end of a network of TLS connections, each made when it is first needed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import trio
from attrs import field, frozen

from wardsum.actors.link import Inbox, Name
from wardsum.errors import LinkBroken, PeerSilent, RunFailed, WardsumError
from wardsum.text import duration, listed
from wardsum.transports.tls.dialling import Address, show_address
from wardsum.transports.tls.handshake import Credentials, TurnedAway
from wardsum.transports.tls.session import Session
from wardsum.transports.tls.switchboard import Switchboard

_LINGER_SECONDS = 10
_NOTE_SECONDS = 3
_REMINDER_SECONDS = 1800
_STARTED_AGAIN = "{} has started again"


class ConnectionLost(RunFailed):
    """The `witness` lost a peer that could still rejoin. Each party starts again, on a new link."""

    def __init__(self, witness: Name, peer: Name) -> None:
        self.witness = witness
        self.peer = peer
        super().__init__(LinkBroken.between(witness, peer))


@frozen(kw_only=True)
class Network:
    """The network, as one party sees it."""

    addresses: Mapping[Name, Address]
    """The peers that it may dial."""
    neighbours: Sequence[Name] = ()
    """Those that it needs from the start."""
    wait: float
    """Seconds from the start for a neighbour to appear. Any other peer has the usual patience."""
    max_wait: float
    server: Name | None = None
    """The party, perhaps this one, without which nobody's work is worth going on with."""
    standing: bool = False
    """Peers come and go, and come again."""
    rejoinable: bool = False
    """Until `close_entry`, a link that stays broken raises ConnectionLost, and not LinkBroken."""
    proxy: str | None = field(default=None, repr=False)


class TlsLink:
    """Its tasks run in `nursery`, which its owner cancels after `close`."""

    def __init__(
        self,
        credentials: Credentials,
        network: Network,
        listeners: Sequence[trio.SocketListener],
        nursery: trio.Nursery,
        note: Callable[[str], None],
    ) -> None:
        self._name = credentials.name
        self._patience = credentials.greeting.patience
        self._network = network
        self._nursery = nursery
        self._note = note
        self._switchboard = Switchboard(credentials, self, nursery, note, network.proxy)
        self._parties = credentials.peers
        self._is_open = network.rejoinable
        self._inbox = Inbox()
        self._sessions: dict[Name, Session] = {}
        self._spent: set[Name] = set()
        """Peers whose session the party knows to be over."""
        self._successors: dict[Name, Session] = {}
        self._failure: WardsumError | None = None
        self._waits: set[trio.CancelScope] = set()
        self._closing = False
        self._started = trio.current_time()
        if listeners:
            nursery.start_soon(self._switchboard.listen, listeners)
        if network.neighbours:
            note(f"waiting up to {duration(network.wait)} for {', '.join(network.neighbours)}")
            nursery.start_soon(self._keep_telling)
        for peer in network.neighbours:
            self._session(peer)
            if network.server == self._name:  # it will wait for requests, and for nobody by name
                nursery.start_soon(self._await_connection, peer)

    async def send(self, receiver: Name, frame: bytes) -> None:
        session = self._session(receiver)
        with self._unless_failed():
            if not session.outgoing.has_room:
                await self._await_connection(receiver)
            if session.loss and receiver == self._network.server:
                raise session.loss
            await session.send(frame)

    async def receive(self, sender: Name | None) -> tuple[Name, bytes]:
        with self._unless_failed():
            if sender is None:
                self._admit_successors()
            else:
                await self._await_connection(sender)
            try:
                return await self._inbox.take(sender)
            except PeerSilent as silence:
                self._spent.add(silence.peer)
                if isinstance(self._failure, ConnectionLost):
                    raise self._failure from None
                raise

    def hang_up(self, peer: Name, cause: str, *, transient: bool = False) -> None:
        if session := self._sessions.get(peer):
            session.leave(cause, self._patience, transient=transient)
            session.abandon()
            self._inbox.discard(peer)
            self._spent.add(peer)

    def close_entry(self) -> None:
        """From now on a lost peer stays lost."""
        self._is_open = False

    async def agree_to_restart(self, lost: ConnectionLost) -> None:
        """Ask the connected peers to start again too. Raises PeerSilent if it is too late.

        Hospitals do not all close their entry at one instant. So each asks its own other peers
        before it answers, and the refusal of any one of them comes back to all. Its own answer is
        the farewell that `close` sends.
        """
        self._closing = True
        sessions = list(self._sessions.values())
        for session in sessions:
            session.abandon()
        asked = [each for each in sessions if not (each.over or each.peer_restarts)]
        for session in asked:
            session.propose_restart(f"{lost.witness}\n{lost.peer}")
        for session in asked:
            await session.closed.wait()
        for session in sessions:
            # The lost peer's cause is of an earlier start.
            if session.peers_cause and session.peer != lost.peer:
                raise PeerSilent(session.peer, session.peers_cause)

    async def close(self, cause: str | None) -> None:
        """Leave once the peers have what was sent, telling them why if the party failed."""
        self._closing, self._is_open = True, False
        linger = min(self._patience, _LINGER_SECONDS)
        sessions = [*self._sessions.values(), *self._successors.values()]
        for session in sessions:
            session.leave(cause, linger if cause else self._network.max_wait)
            self._inbox.discard(session.peer)
        with trio.move_on_after(linger):
            for session in sessions:
                if cause or session.used:
                    await session.settled.wait()
        for session in sessions:
            session.abandon()
        for session in sessions:
            await session.closed.wait()

    # For the switchboard

    def refusal(self, peer: Name, incarnation: str) -> str | None:
        session = None if self._network.standing else self._sessions.get(peer)
        if session is None:
            return f"{self._name} is leaving the study" if self._closing else None
        if session.pending:
            return None
        if incarnation != session.peers_incarnation:
            if session.broken:
                session.give_up(_STARTED_AGAIN.format(peer))
            elif session.over:  # it has started again since it left, so this party does too
                self._on_break(peer)
        if self._is_open or not session.over:
            return f"{self._name} still has an earlier connection of {peer}"
        return session.cause or f"{self._name} lost contact with {peer}, who cannot join again"

    def awaited_session(self, peer: Name) -> Session | None:
        if not self._network.standing:
            session = self._sessions.get(peer) if self._closing else self._session(peer)
            return session if session and session.pending else None
        if self._closing:
            return None
        for earlier in (self._sessions.get(peer), self._successors.get(peer)):
            if earlier and not earlier.over:
                earlier.lose(LinkBroken(self._name, peer, _STARTED_AGAIN.format(peer)))
                earlier.leave(f"another process has connected as {peer}", self._patience)
        session = Session(self._name, peer, self._inbox, self._patience, self._note)
        if peer in self._sessions:
            self._successors[peer] = session
        else:
            self._sessions[peer] = session
            session.begin()
        return session

    def fail(self, peer: Name, error: WardsumError) -> None:
        session = self._sessions.get(peer)
        if self._network.standing or (session and not session.pending):
            self._note(f"refused {peer}: {error}")
            return
        if not (self._is_open and isinstance(error, TurnedAway)):  # or it may yet be let in
            self._interrupt(error)
            self._session(peer).abandon(str(error))

    def _interrupt(self, error: WardsumError) -> None:
        self._failure = self._failure or error
        for wait in self._waits:
            wait.cancel()

    def _on_break(self, peer: Name) -> None:
        if self._is_open:
            self._interrupt(ConnectionLost(self._name, peer))

    def _on_restart(self, peer: Name, proposal: str) -> None:
        if not self._network.rejoinable:
            return
        witness, _, absent = proposal.partition("\n")
        if not {witness, absent} <= {self._name, *self._parties}:
            witness, absent = self._name, peer
        lost = ConnectionLost(witness, absent)
        too_late = f"{lost} when it was too late to wait for {absent}. Start them all again"
        self._interrupt(lost if self._is_open else PeerSilent(absent, too_late))

    # Whom the party waits for

    def _awaited(self, told: Name | None = None) -> list[Name]:
        """Neighbours yet to connect, and those that the others name, but for the one `told`."""
        names = []
        for peer in self._network.neighbours:
            if peer != told and (session := self._sessions.get(peer)) and not session.over:
                names += [peer] if session.pending else session.peers_news.split("\n")
        return [name for name in dict.fromkeys(names) if name in self._parties]

    async def _keep_telling(self) -> None:
        """Note each change, and repeat it now and then."""
        last, when = "", self._started
        while self._is_open or any(each.pending for each in self._sessions.values()):
            await trio.sleep(_NOTE_SECONDS)
            obstacles = self._switchboard.obstacles
            text = listed(
                [f"{x} ({obstacles[x]})" if x in obstacles else x for x in self._awaited()]
            )
            if text and (text != last or trio.current_time() > when + _REMINDER_SECONDS):
                self._note(f"still waiting for {text}")
                last, when = text, trio.current_time()

    # Sessions

    def _session(self, peer: Name) -> Session:
        if peer not in self._sessions:
            session = self._sessions[peer] = Session(
                self._name,
                peer,
                self._inbox,
                self._patience,
                self._note,
                news=lambda: "\n".join(self._awaited(peer)) if self._is_open else "",
                on_break=partial(self._on_break, peer),
                on_restart=partial(self._on_restart, peer),
            )
            session.begin()
            if self._network.standing:
                session.abandon()  # what was meant for one visit must not wait for the next
            elif address := self._network.addresses.get(peer):
                self._nursery.start_soon(self._switchboard.dial, session, address)
        return self._sessions[peer]

    def _admit_successors(self) -> None:
        """Only between requests, so that no reply or hanging up can reach the wrong visit."""
        while self._network.standing and self._spent:
            peer = self._spent.pop()
            del self._sessions[peer]
            if (successor := self._successors.pop(peer, None)) and not successor.over:
                self._sessions[peer] = successor
                successor.begin()

    async def _await_connection(self, peer: Name) -> None:
        session, network = self._session(peer), self._network
        if not session.pending:
            return
        deadline = self._started + network.wait
        if peer not in network.neighbours:
            deadline = trio.current_time() + self._patience
            self._note(f"waiting up to {self._patience:g} s for {peer}")
        with trio.move_on_at(deadline):
            await session.settled.wait()
        if not session.pending:
            return
        reason = f"{peer} did not connect in time"
        if address := network.addresses.get(peer):
            obstacle = self._switchboard.obstacles.get(peer, "no answer")
            reason = f"could not reach {peer} at {show_address(address)} in time: {obstacle}"
        if peer == network.server:
            session.abandon(reason)
        else:
            self._note(reason)
            session.abandon()  # with no cause, since the others may go on without it

    @contextmanager
    def _unless_failed(self) -> Iterator[None]:
        if self._failure is None:
            with trio.CancelScope() as wait:
                self._waits.add(wait)
                try:
                    yield
                    return
                finally:
                    self._waits.remove(wait)
        assert self._failure is not None
        raise self._failure
