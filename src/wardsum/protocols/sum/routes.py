"""The ring and the star: who passes what to whom, and how survivors regroup after a dropout.

Each hospital keeps the set of those who are gone, which only grows. It announces every change on
its outgoing links before it starts again. So a message belongs to the present attempt exactly
when its sender's last announcement equals the receiver's own set, and any other is late.
"""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Protocol, TypeVar

import trio

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.actors.party import Party, expect
from wardsum.crypto.paillier import Ciphertext, PublicKey
from wardsum.errors import PeerSilent, RunFailed
from wardsum.protocols.batches import blindings, expect_ciphertexts, refresh

M = TypeVar("M")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

FEWEST_HOSPITALS = 3
_MESSAGES_IN_AN_ATTEMPT = 4
_SLOWEST_STEP = 60
"""Seconds that one hospital may need for a step before the commit."""


@message
class Regroup:
    gone: tuple[Name, ...]


@message
class MaskedSum:
    """On the ring, the sum so far. On the star, one hospital's own part."""

    blocks: tuple[Ciphertext, ...]


class Gathered(Protocol[T_co]):
    """A message that hospitals each add an item to."""

    def __init__(self, items: tuple[T_co, ...]) -> None: ...

    @property
    def items(self) -> tuple[T_co, ...]: ...


class Dropout(Exception):
    def __init__(self, gone: Iterable[Name]) -> None:
        self.gone = frozenset(gone)


class Route(ABC):
    """`setup` lists the messages that may still be under way when an attempt is abandoned."""

    def __init__(
        self, me: Party, hospitals: Sequence[Name], setup: tuple[type, ...], patience: float
    ) -> None:
        self.me = me
        self.committed = False
        self._patience = patience
        self.roster = tuple(hospitals)
        self.gone: frozenset[Name] = frozenset()
        self._hospitals = self.roster
        self._setup = (*setup, MaskedSum)
        self._announced: defaultdict[Name, frozenset[Name]] = defaultdict(frozenset)
        self._late: Counter[Name] = Counter()

    @property
    @abstractmethod
    def leader(self) -> Name:
        """The hospital that holds the Paillier key."""

    @property
    @abstractmethod
    def _listeners(self) -> Sequence[Name]:
        """Those to whom this hospital sends."""

    @abstractmethod
    async def broadcast(self, kind: type[M], content: M | None) -> M:
        """The leader's `content`, for everyone."""

    @abstractmethod
    async def gather(self, kind: type[Gathered[T]], item: T) -> tuple[T, ...]:
        """Everyone's item in the roster's order, for the leader; nothing for the others."""

    @abstractmethod
    async def add(self, key: PublicKey, plaintexts: Sequence[int]) -> list[Ciphertext]:
        """The encrypted sum of everyone's plaintexts, for the leader; nothing for the others."""

    @property
    def leading(self) -> bool:
        return self.me.name == self.leader

    async def regroup(self, gone: frozenset[Name]) -> None:
        me = self.me
        if me.name in gone:
            raise RunFailed(f"the others lost contact with {me.name} and went on without it")
        lost = [name for name in self.roster if name in gone]
        self.gone |= gone
        self.roster = tuple(name for name in self._hospitals if name not in self.gone)
        absent = tuple(name for name in self._hospitals if name in self.gone)
        if len(self.roster) < FEWEST_HOSPITALS:
            raise RunFailed(f"{', '.join(absent)} fell silent, leaving fewer than three hospitals")
        me.observer.note(me.name, f"lost {', '.join(lost)}; starting again with new keys")
        for listener in self._listeners:
            await me.send(listener, Regroup(absent))

    async def _receive(self, kind: type[M], sender: Name) -> M:
        while True:
            current = self._announced[sender] == self.gone
            kinds: tuple[type, ...] = (kind, Regroup) if current else (*self._setup, Regroup)
            content = await self._take(kinds, sender)
            if isinstance(content, Regroup):
                self._hear(sender, frozenset(content.gone))
            elif current:
                return content  # type: ignore[no-any-return]
            else:
                self._late[sender] += 1
                expect(self._late[sender] <= _MESSAGES_IN_AN_ATTEMPT, sender, "it repeats itself")

    async def _take(self, kinds: tuple[type, ...], sender: Name) -> Any:
        try:
            return await self.me.receive(kinds, sender)
        except PeerSilent as silence:
            if silence.cause:  # it did not drop out: it knows why the run has failed
                raise
            raise Dropout([sender]) from None

    def _hear(self, sender: Name, gone: frozenset[Name]) -> None:
        grown = self._announced[sender] < gone <= set(self._hospitals) - {sender}
        expect(grown, sender, "it announced an impossible set of dropouts")
        self._announced[sender], self._late[sender] = gone, 0
        if not gone <= self.gone:
            raise Dropout(gone)

    async def _receive_blocks(
        self, sender: Name, key: PublicKey, count: int
    ) -> Sequence[Ciphertext]:
        blocks = (await self._receive(MaskedSum, sender)).blocks
        expect_ciphertexts(blocks, count, key, sender)
        return blocks

    async def _receive_items(
        self, kind: type[Gathered[T]], sender: Name, count: int
    ) -> tuple[T, ...]:
        items = (await self._receive(kind, sender)).items
        expect(len(items) == count, sender, f"it sent {len(items)} items, not {count}")
        return items


class Ring(Route):
    """Every message goes to the next hospital. The first one leads."""

    _lost_next: Name | None = None

    @property
    def leader(self) -> Name:
        return self.roster[0]

    @property
    def _position(self) -> int:
        return self.roster.index(self.me.name)

    @property
    def _previous(self) -> Name:
        return self.roster[self._position - 1]

    @property
    def _next(self) -> Name:
        return self.roster[(self._position + 1) % len(self.roster)]

    @property
    def _listeners(self) -> Sequence[Name]:
        return [self._next]

    async def _take(self, kinds: tuple[type, ...], sender: Name) -> Any:
        """While the ring is closing over a gap, a second gap would stop the news of the first.

        So a hospital then watches the next one too. And since broken links can leave live
        hospitals waiting for each other, it waits only so long.
        """
        if self.committed or not self.gone:
            return await super()._take(kinds, sender)
        outcome: Any = None
        if self._next != self._lost_next:
            with trio.move_on_after(len(self._hospitals) * max(self._patience, _SLOWEST_STEP)):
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

    async def broadcast(self, kind: type[M], content: M | None) -> M:
        if content is None:
            content = await self._receive(kind, self._previous)
        if self._next != self.leader:
            await self.me.send(self._next, content)
        return content

    async def gather(self, kind: type[Gathered[T]], item: T) -> tuple[T, ...]:
        if self.leading:
            await self.me.send(self._next, kind((item,)))
            return await self._receive_items(kind, self._previous, len(self.roster))
        items = await self._receive_items(kind, self._previous, self._position)
        await self.me.send(self._next, kind((*items, item)))
        return ()

    async def add(self, key: PublicKey, plaintexts: Sequence[int]) -> list[Ciphertext]:
        count = len(plaintexts)
        factors = await blindings(self.me, key, count)  # while the sum is still on its way here
        sums = [key.constant(plaintext) for plaintext in plaintexts]
        if not self.leading:
            earlier = await self._receive_blocks(self._previous, key, count)
            sums = list(map(Ciphertext.__add__, sums, earlier))
        await self.me.send(self._next, MaskedSum(tuple(map(Ciphertext.refreshed, sums, factors))))
        return list(await self._receive_blocks(self._previous, key, count)) if self.leading else []


class Star(Route):
    """Every message is to or from the hub, which is the last hospital and leads."""

    @property
    def leader(self) -> Name:
        return self._hospitals[-1]

    @property
    def _listeners(self) -> Sequence[Name]:
        return self.roster[:-1] if self.leading else [self.leader]

    async def regroup(self, gone: frozenset[Name]) -> None:
        if self.leader in gone:
            raise RunFailed(f"the hub, {self.leader}, fell silent, and a star cannot do without it")
        if self.leading:
            for name in sorted(gone - self.gone):
                cause = f"the hub lost contact with {name} and went on without it"
                self.me.mailbox.link.hang_up(name, cause)
        await super().regroup(gone)

    async def broadcast(self, kind: type[M], content: M | None) -> M:
        if content is None:
            return await self._receive(kind, self.leader)
        for spoke in self._listeners:
            await self.me.send(spoke, content)
        return content

    async def gather(self, kind: type[Gathered[T]], item: T) -> tuple[T, ...]:
        if not self.leading:
            await self.me.send(self.leader, kind((item,)))
            return ()
        return (
            *[(await self._receive_items(kind, spoke, 1))[0] for spoke in self._listeners],
            item,
        )

    async def add(self, key: PublicKey, plaintexts: Sequence[int]) -> list[Ciphertext]:
        sums = [key.constant(plaintext) for plaintext in plaintexts]
        if not self.leading:
            await self.me.send(self.leader, MaskedSum(await refresh(self.me, sums)))
            return []
        for spoke in self._listeners:
            part = await self._receive_blocks(spoke, key, len(sums))
            sums = list(map(Ciphertext.__add__, sums, part))
        return sums
