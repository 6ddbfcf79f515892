"""What a transport gives a party, and the queue that every transport fills."""

from collections import defaultdict, deque
from itertools import count
from typing import Protocol

import trio

from wardsum.errors import PeerSilent

Name = str

BACKLOG_BYTES = 4 * 2**20
"""How far a sender may be ahead. A TLS peer is held to it, so it is part of the protocol."""


class Link(Protocol):
    """One party's end of a transport. It moves bytes, in order, between names.

    The transport decides who is alive, by keep-alives that never reach the party. When a peer is
    lost, its earlier frames still arrive; then one wait for it raises PeerSilent.
    """

    async def send(self, receiver: Name, frame: bytes) -> None:
        """May wait for the receiver to catch up. A frame for a lost peer is dropped."""

    async def receive(self, sender: Name | None) -> tuple[Name, bytes]:
        """The next frame from `sender`, or with None from whoever comes first."""

    def hang_up(self, peer: Name, cause: str, *, transient: bool = False) -> None:
        """Drop a peer and whatever it has queued, telling it why if it can still hear.

        The peer gets `cause` and `transient` in its PeerSilent.
        """


class Inbox:
    """Frames and losses that have reached a party, in a queue for each sender."""

    def __init__(self) -> None:
        self._queues: defaultdict[Name, deque[tuple[int, bytes | PeerSilent]]] = defaultdict(deque)
        self._backlog: defaultdict[Name, int] = defaultdict(int)
        self._arrivals = count()
        self._changed = trio.lowlevel.ParkingLot()

    def put(self, sender: Name, item: bytes | PeerSilent) -> None:
        self._queues[sender].append((next(self._arrivals), item))
        self._backlog[sender] += weight(item)
        self._changed.unpark_all()

    def discard(self, sender: Name) -> None:
        self._queues.pop(sender, None)
        self._backlog.pop(sender, None)
        self._changed.unpark_all()

    def has_room(self, sender: Name) -> bool:
        return self._backlog[sender] <= BACKLOG_BYTES

    async def wait_for_room(self, sender: Name) -> None:
        """Holding a fast sender back here is what bounds a party's memory."""
        while not self.has_room(sender):
            await self._changed.park()

    async def take(self, sender: Name | None) -> tuple[Name, bytes]:
        await trio.lowlevel.checkpoint()
        while (ready := self._earliest(sender)) is None:
            await self._changed.park()
        _, item = self._queues[ready].popleft()
        self._backlog[ready] -= weight(item)
        self._changed.unpark_all()
        if isinstance(item, PeerSilent):
            raise item
        return ready, item

    def _earliest(self, sender: Name | None) -> Name | None:
        candidates = self._queues if sender is None else [sender]
        waiting = [name for name in candidates if self._queues[name]]
        return min(waiting, key=lambda name: self._queues[name][0][0], default=None)


def weight(item: bytes | PeerSilent) -> int:
    """The bytes that an item counts for in a backlog. Even an empty frame takes memory."""
    return 200 + (0 if isinstance(item, PeerSilent) else len(item))
