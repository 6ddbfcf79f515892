"""The ring and the star: who passes what to whom."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import trio
from attrs import frozen

from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.errors import PeerSilent, RunFailed
from wardsum.protocols.sum.roster import Dropout, Regroup, Roster

M = TypeVar("M")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

_SLOWEST_STEP = 60
"""Seconds that one hospital may need for a step before the commit."""


class Gathered(Protocol[T_co]):
    """A message that hospitals each add an item to."""

    def __init__(self, items: tuple[T_co, ...]) -> None: ...

    @property
    def items(self) -> tuple[T_co, ...]: ...


@frozen
class Addition(Generic[M, T]):
    """How to add up one kind of vector on its way."""

    kind: type[M]
    read: Callable[[M, Name], T]
    """The vector in a message from this sender. Raises ProtocolViolation on a malformed one."""
    add: Callable[[T, T], T]
    write: Callable[[T], Awaitable[M]]


class Route(ABC):
    """One hospital's way to the others. Any wait may raise Dropout."""

    leader_sends_its_part: ClassVar[bool]
    """Whether a sum over everyone sets out from the leader, or only ends there."""

    def __init__(self, me: Party, roster: Roster, patience: float) -> None:
        self.me = me
        self.roster = roster
        self._patience = patience

    @property
    @abstractmethod
    def leader(self) -> Name:
        """The hospital that holds the Paillier key, and referees the blind tests."""

    @property
    def leading(self) -> bool:
        return self.me.name == self.leader

    @abstractmethod
    async def announce(self, content: object) -> None:
        """As the leader: tell everyone."""

    @abstractmethod
    async def hear(self, kind: type[M]) -> M:
        """As any other: what the leader announces."""

    @abstractmethod
    async def gather(self, kind: type[Gathered[T]], item: T) -> tuple[T, ...]:
        """As the leader: everyone's item, in the roster's order."""

    @abstractmethod
    async def contribute(self, kind: type[Gathered[T]], item: T) -> None:
        """As any other: give an item to the leader."""

    @abstractmethod
    async def add_up(
        self, addition: Addition[M, T], own: T | None, senders: Collection[Name], receiver: Name
    ) -> T | None:
        """Bring the sum of the senders' vectors to the receiver, adding them on the way.

        Everyone calls this, with its `own` vector if it is a sender. Only the receiver, which may
        be a sender too, gets a result.
        """

    @abstractmethod
    def neighbour_among(self, names: Collection[Name], of: Name) -> Name:
        """Which of the leader and the next hospital, given as `names`, has a link with `of`."""

    async def receive_from(self, kind: type[M], neighbour: Name) -> M:
        """After the commit: the next message on a link, in either direction."""
        content: M = await self._take((kind,), neighbour)
        return content

    @property
    @abstractmethod
    def _listeners(self) -> Sequence[Name]:
        """Those to whom this hospital sends."""

    async def regroup(self, gone: frozenset[Name]) -> None:
        """Go on without those who are gone, and tell the others."""
        me = self.me
        if me.name in gone:
            raise RunFailed(f"the others lost contact with {me.name} and went on without it")
        lost = [name for name in self.roster.present if name in gone]
        announcement = self.roster.remove(gone)
        me.observer.note(me.name, f"lost {', '.join(lost)}; starting again with new keys")
        for listener in self._listeners:
            await me.send(listener, announcement)

    async def _receive(self, kind: type[M], sender: Name) -> M:
        return await self.roster.receive(kind, sender, self._take)

    async def _take(self, kinds: tuple[type, ...], sender: Name) -> Any:
        try:
            return await self.me.receive(kinds, sender)
        except PeerSilent as silence:
            if silence.cause:  # it did not drop out: it knows why the run has failed
                raise
            raise Dropout([sender]) from None

    async def _receive_items(
        self, kind: type[Gathered[T]], sender: Name, count: int
    ) -> tuple[T, ...]:
        items = (await self._receive(kind, sender)).items
        expect(len(items) == count, sender, f"it sent {len(items)} items, not {count}")
        return items

    async def _receive_and_add(self, addition: Addition[M, T], sender: Name, so_far: T | None) -> T:
        vector = addition.read(await self._receive(addition.kind, sender), sender)
        return vector if so_far is None else addition.add(so_far, vector)


class Ring(Route):
    """Every message goes to the next hospital. The first one leads."""

    leader_sends_its_part = True
    _lost_next: Name | None = None

    @property
    def leader(self) -> Name:
        return self.roster.present[0]

    @property
    def _position(self) -> int:
        return self.roster.present.index(self.me.name)

    @property
    def _previous(self) -> Name:
        return self.roster.present[self._position - 1]

    @property
    def _next(self) -> Name:
        return self.roster.present[(self._position + 1) % len(self.roster.present)]

    @property
    def _listeners(self) -> Sequence[Name]:
        return [self._next]

    def neighbour_among(self, names: Collection[Name], of: Name) -> Name:
        ring = self.roster.present
        at = ring.index(of)
        return next(name for name in (ring[at - 1], ring[(at + 1) % len(ring)]) if name in names)

    async def announce(self, content: object) -> None:
        await self.me.send(self._next, content)

    async def hear(self, kind: type[M]) -> M:
        content = await self._receive(kind, self._previous)
        if self._next != self.leader:
            await self.me.send(self._next, content)
        return content

    async def gather(self, kind: type[Gathered[T]], item: T) -> tuple[T, ...]:
        await self.me.send(self._next, kind((item,)))
        return await self._receive_items(kind, self._previous, len(self.roster.present))

    async def contribute(self, kind: type[Gathered[T]], item: T) -> None:
        items = await self._receive_items(kind, self._previous, self._position)
        await self.me.send(self._next, kind((*items, item)))

    async def add_up(
        self, addition: Addition[M, T], own: T | None, senders: Collection[Name], receiver: Name
    ) -> T | None:
        # The sum sets out from the first sender, counting round the ring from the receiver itself.
        ring, name = self.roster.present, self.me.name
        at = ring.index(receiver)
        path = [*ring[at:], *ring[:at]]
        path = path[min(map(path.index, senders)) :]
        if name in path:
            if name != path[0]:
                own = await self._receive_and_add(addition, self._previous, own)
            assert own is not None
            await self.me.send(self._next, await addition.write(own))
        if name == receiver:
            return await self._receive_and_add(addition, self._previous, None)
        return None

    async def _take(self, kinds: tuple[type, ...], sender: Name) -> Any:
        """While the ring is closing over a gap, a second gap would stop the news of the first.

        So a hospital then watches the next one too. And since broken links can leave live
        hospitals waiting for each other, it waits only so long.
        """
        roster = self.roster
        if roster.committed or not roster.gone:
            return await super()._take(kinds, sender)
        outcome: Any = None
        if self._next != self._lost_next:
            with trio.move_on_after(len(roster.everyone) * max(self._patience, _SLOWEST_STEP)):
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._watch_next, nursery.cancel_scope)
                    try:
                        outcome = await super()._take(kinds, sender)
                    except (Dropout, RunFailed) as error:  # raised below, outside any group
                        outcome = error
                    nursery.cancel_scope.cancel()
        if outcome is None:
            raise Dropout([self._next if self._next == self._lost_next else sender])
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _watch_next(self, wait: trio.CancelScope) -> None:
        with suppress(RunFailed):
            # It writes back only if it has lost all the others.
            await self.me.receive(Regroup, self._next)
        self._lost_next = self._next
        wait.cancel()


class Star(Route):
    """Every message is to or from the hub, which is the last hospital and leads."""

    leader_sends_its_part = False

    @property
    def leader(self) -> Name:
        return self.roster.everyone[-1]

    @property
    def _listeners(self) -> Sequence[Name]:
        return self.roster.present[:-1] if self.leading else [self.leader]

    def neighbour_among(self, names: Collection[Name], of: Name) -> Name:
        return self.leader

    async def announce(self, content: object) -> None:
        for spoke in self._listeners:
            await self.me.send(spoke, content)

    async def hear(self, kind: type[M]) -> M:
        return await self._receive(kind, self.leader)

    async def gather(self, kind: type[Gathered[T]], item: T) -> tuple[T, ...]:
        theirs = [(await self._receive_items(kind, spoke, 1))[0] for spoke in self._listeners]
        return (*theirs, item)

    async def contribute(self, kind: type[Gathered[T]], item: T) -> None:
        await self.me.send(self.leader, kind((item,)))

    async def add_up(
        self, addition: Addition[M, T], own: T | None, senders: Collection[Name], receiver: Name
    ) -> T | None:
        if not self.leading:
            if own is not None:
                await self.me.send(self.leader, await addition.write(own))
            is_receiver = self.me.name == receiver
            return await self._receive_and_add(addition, self.leader, None) if is_receiver else None
        for spoke in self._listeners:
            if spoke in senders:
                own = await self._receive_and_add(addition, spoke, own)
        if receiver == self.leader:
            return own
        assert own is not None
        await self.me.send(receiver, await addition.write(own))
        return None

    async def regroup(self, gone: frozenset[Name]) -> None:
        if self.leader in gone:
            raise RunFailed(f"the hub, {self.leader}, fell silent, and a star cannot do without it")
        if self.leading:
            for name in sorted(gone - self.roster.gone):
                cause = f"the hub lost contact with {name} and went on without it"
                self.me.mailbox.link.hang_up(name, cause)
        await super().regroup(gone)
