"""The messages of a session, counted so that a broken connection loses and repeats none.

Both ends count from zero, so a message carries no number. The sender keeps each message until the
receiver acknowledges it, which the receiver does once the party's inbox has had room for it. A
sender waits while more than BACKLOG_BYTES are unacknowledged, and that bounds both ends' memory.
The receiver thus never has to stop reading, and always notices when the connection breaks.
"""

from collections import deque
from collections.abc import Callable

import trio

from wardsum.actors.link import BACKLOG_BYTES, Inbox, Name, weight
from wardsum.errors import Malformed, PeerSilent
from wardsum.transports.tls.frames import Kind

_ACKNOWLEDGE_BYTES = BACKLOG_BYTES // 4
"""So much is acknowledged at once. Less can wait for the next keep-alive, as it holds nobody up."""


class Outgoing:
    """What this party has sent to a peer, and may have to send again."""

    def __init__(self) -> None:
        self._acknowledged = 0
        self._written: deque[bytes] = deque()
        self._unwritten: deque[bytes] = deque()
        self._weight = 0
        self._discarded = False
        self._last_frames: dict[Kind, bytes] = {}
        self._last_written = 0
        self._room = trio.lowlevel.ParkingLot()
        self._work = trio.lowlevel.ParkingLot()

    @property
    def has_room(self) -> bool:
        return self._discarded or self._weight <= BACKLOG_BYTES

    async def wait_for_room(self) -> None:
        while not self.has_room:
            await self._room.park()

    def put(self, message: bytes) -> None:
        self._unwritten.append(message)
        self._weight += weight(message)
        self.wake_writer()

    def end_with(self, kind: Kind, body: bytes) -> None:
        """Add a frame that follows all the messages, unless there is one of its kind already."""
        self._last_frames.setdefault(kind, body)
        self.wake_writer()

    def discard(self) -> None:
        """Write no more messages, since nobody will read them."""
        self._discarded = True
        self._room.unpark_all()

    def next_frame(self) -> tuple[Kind, bytes] | None:
        """Return the frame to write now, if there is one, and count it as written."""
        if self._unwritten and not self._discarded:
            self._written.append(self._unwritten.popleft())
            return Kind.MESSAGE, self._written[-1]
        if self._last_written < len(self._last_frames):
            self._last_written += 1
            return list(self._last_frames.items())[self._last_written - 1]
        return None

    async def wait_for_work(self) -> None:
        await self._work.park()

    def wake_writer(self) -> None:
        self._work.unpark_all()

    def acknowledge(self, count: int) -> None:
        """Forget the first `count` messages of the session."""
        for _ in range(self._beyond_acknowledged(count)):
            self._weight -= weight(self._written.popleft())
        self._acknowledged = count
        self._room.unpark_all()

    def rewind(self, count: int) -> None:
        """On a new connection, go on after the `count` messages that the peer has received."""
        self._last_written = 0
        for _ in range(len(self._written) - self._beyond_acknowledged(count)):
            self._unwritten.appendleft(self._written.pop())

    def _beyond_acknowledged(self, count: int) -> int:
        if not 0 <= count - self._acknowledged <= len(self._written):
            raise Malformed("it claimed an impossible count of messages")
        return count - self._acknowledged


class Incoming:
    """A peer's messages on their way to the party's inbox. None gets there before `begin`.

    `on_due` is called when an acknowledgement should not wait for the next keep-alive.
    """

    def __init__(self, peer: Name, inbox: Inbox, on_due: Callable[[], None]) -> None:
        self.received = 0
        self._peer = peer
        self._inbox = inbox
        self._on_due = on_due
        self._waiting: deque[bytes] = deque()
        self._waiting_weight = 0
        self._unacknowledged_weight = 0
        self._begun = False
        self._discarded = False
        self._changed = trio.lowlevel.ParkingLot()

    @property
    def acknowledgement_is_due(self) -> bool:
        return self._unacknowledged_weight >= _ACKNOWLEDGE_BYTES

    def acknowledge(self) -> int:
        """Return the count of messages to acknowledge now."""
        self._unacknowledged_weight = 0
        return self.received - len(self._waiting)

    def begin(self) -> None:
        self._begun = True
        self._changed.unpark_all()

    def put(self, message: bytes) -> None:
        if self._waiting_weight > BACKLOG_BYTES:
            raise Malformed("it did not wait for its messages to be acknowledged")
        self.received += 1
        self._waiting.append(message)
        self._waiting_weight += weight(message)
        self._changed.unpark_all()

    def end(self, loss: PeerSilent) -> None:
        """Give the party all that is waiting, and then the loss."""
        if self._begun:
            while self._waiting:
                self._inbox.put(self._peer, self._take())
            self._inbox.put(self._peer, loss)
        self.discard()

    def discard(self) -> None:
        """Give the party no more. Messages are still acknowledged, so that the peer can finish."""
        self._discarded = True
        self._changed.unpark_all()

    async def deliver(self) -> None:
        """Move messages to the inbox as it has room, until cancelled."""
        while True:
            if self._waiting and self._discarded:
                self._take()
            elif not (self._waiting and self._begun):
                await self._changed.park()
            elif self._inbox.has_room(self._peer):
                self._inbox.put(self._peer, self._take())
            else:
                await self._inbox.wait_for_room(self._peer)

    def _take(self) -> bytes:
        message = self._waiting.popleft()
        self._waiting_weight -= weight(message)
        self._unacknowledged_weight += weight(message)
        if self.acknowledgement_is_due:
            self._on_due()
        return message
