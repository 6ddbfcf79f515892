"""A party's only way to the others: typed messages in, typed messages out, all of it traced."""

from typing import TypeVar

import trio

from wardsum.actors.codec import MAX_FRAME_BYTES, Codec
from wardsum.actors.link import Link, Name
from wardsum.actors.trace import Recorder
from wardsum.errors import Malformed, PeerSilent, ProtocolViolation, RunFailed

M = TypeVar("M")
Kinds = type[M] | tuple[type[M], ...]

DEFAULT_MAX_WAIT = 12 * 3600


class Mailbox:
    """`max_wait` ends a wait even for a peer that keeps proving that it is alive."""

    def __init__(
        self, name: Name, link: Link, recorder: Recorder, max_wait: float = DEFAULT_MAX_WAIT
    ) -> None:
        self.name = name
        self.link = link
        self.codec = Codec()
        self._recorder = recorder
        self._max_wait = max_wait

    async def send(self, receiver: Name, content: object) -> None:
        frame, kind = self.codec.encode(content), type(content).__name__
        if len(frame) > MAX_FRAME_BYTES:
            raise RunFailed(f"{kind} is past the limit of {MAX_FRAME_BYTES:,} bytes for a message")
        self._recorder.sent(self.name, receiver, kind, frame)
        with trio.move_on_after(self._max_wait):
            return await self.link.send(receiver, frame)
        raise self._overdue(receiver)

    async def receive(self, kinds: Kinds[M], sender: Name) -> M:
        with trio.move_on_after(self._max_wait):
            _, frame = await self.link.receive(sender)
            return self._open(kinds, sender, frame)
        raise self._overdue(sender)

    async def listen(self, kinds: Kinds[M]) -> tuple[Name, M]:
        """The next request from anyone. A server is idle here, not waiting, so it has no limit."""
        sender, frame = await self.link.receive(None)
        return sender, self._open(kinds, sender, frame)

    def _open(self, kinds: Kinds[M], sender: Name, frame: bytes) -> M:
        try:
            content: M = self.codec.decode(frame, kinds if isinstance(kinds, tuple) else [kinds])
        except Malformed as error:
            self._recorder.received(sender, self.name, "(refused)", frame)
            raise ProtocolViolation(sender, str(error)) from None
        self._recorder.received(sender, self.name, type(content).__name__, frame)
        return content

    def _overdue(self, peer: Name) -> PeerSilent:
        waited = f"{self._max_wait:g} s (network.max_wait)"
        return PeerSilent(peer, f"{peer} kept {self.name} waiting for {waited}")
