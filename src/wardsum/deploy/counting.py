"""Counting the rounds of a run at a party that sees only its own messages."""

from wardsum.actors.link import Link, Name
from wardsum.transports.tls.frames import ROUND_BYTES

_MOST_ROUNDS = 256**ROUND_BYTES - 1


class CountingLink:
    """A link whose frames each carry their round, which is one more than any that the sender had
    read. This is Lamport's clock, and gives the count of `Trace.rounds`.

    A `standing` cloud counts each request from its visitor's round, and not from the last visit's.
    """

    def __init__(self, link: Link, *, standing: bool) -> None:
        self.rounds = 0
        """The longest chain of messages that this party has had a part in."""
        self._link = link
        self._standing = standing
        self._latest_read = 0

    async def send(self, receiver: Name, frame: bytes) -> None:
        self.rounds = min(self._latest_read + 1, _MOST_ROUNDS)
        await self._link.send(receiver, self.rounds.to_bytes(ROUND_BYTES) + frame)

    async def receive(self, sender: Name | None) -> tuple[Name, bytes]:
        peer, frame = await self._link.receive(sender)
        if self._standing and sender is None:
            self._latest_read = 0
        self._latest_read = max(self._latest_read, int.from_bytes(frame[:ROUND_BYTES]))
        self.rounds = max(self.rounds, self._latest_read)
        return peer, frame[ROUND_BYTES:]

    def hang_up(self, peer: Name, cause: str, *, transient: bool = False) -> None:
        self._link.hang_up(peer, cause, transient=transient)
