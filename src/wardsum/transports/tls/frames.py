"""Frames on a stream: a byte for the kind, four for the length, and the body."""

import struct
from enum import IntEnum

import trio

from wardsum.actors.codec import MAX_FRAME_BYTES
from wardsum.errors import Malformed

MAX_CAUSE_BYTES = 2000
MAX_GREETING_BYTES = 2**20
ROUND_BYTES = 4
"""A message travels with the number of its round before it."""

BROKEN = (trio.BrokenResourceError, trio.ClosedResourceError)

_HEADER = struct.Struct(">BI")
_COUNT_BYTES = 8
_READ_BYTES = 2**16


class Kind(IntEnum):
    GREETING = 1
    MESSAGE = 2
    ALIVE = 3
    """A keep-alive. Its body is the count of messages that the sender acknowledges, and then the
    names of the parties that it still waits for, one on a line."""
    FAREWELL = 4
    """The last frame, which the receiver answers with its own. Its body is a byte that says whether
    the sender's failure is transient, and then the cause, if it has failed."""
    RESTART = 5
    """A proposal to start again, after the last message. Its body names the party that lost a peer
    and then that peer, one on a line. The receiver's farewell has a cause if it is too late."""
    VERDICT = 6
    """The frame after the greeting. Its body is empty, or says why the sender refuses the call."""
    RESUME = 7
    """The first frame of an end that has taken a connection. Its body is the count of messages that
    the sender has received on earlier connections of the session."""


_LONGEST = {
    Kind.GREETING: MAX_GREETING_BYTES,
    Kind.MESSAGE: ROUND_BYTES + MAX_FRAME_BYTES,
    Kind.ALIVE: _COUNT_BYTES + MAX_CAUSE_BYTES,
    Kind.FAREWELL: 1 + MAX_CAUSE_BYTES,
    Kind.RESTART: MAX_CAUSE_BYTES,
    Kind.VERDICT: MAX_CAUSE_BYTES,
    Kind.RESUME: _COUNT_BYTES,
}


def write_cause(cause: str | None) -> bytes:
    return (cause or "").encode(errors="replace")[:MAX_CAUSE_BYTES]


def read_cause(body: bytes) -> str | None:
    """On one line, so that a peer's text cannot pass for lines of this party's own."""
    return " ".join(body.decode(errors="replace").split()) or None


def write_farewell(cause: str | None, *, transient: bool) -> bytes:
    return bytes([transient]) + write_cause(cause)


def read_farewell(body: bytes) -> tuple[str | None, bool]:
    """Return the cause, and whether it is transient."""
    return read_cause(body[1:]), any(body[:1])


def write_count(count: int) -> bytes:
    return count.to_bytes(_COUNT_BYTES)


def read_count(body: bytes) -> tuple[int, bytes]:
    """Return the count with which a body begins, and the rest."""
    if len(body) < _COUNT_BYTES:
        raise Malformed("it sent a frame without its count of messages")
    return int.from_bytes(body[:_COUNT_BYTES]), body[_COUNT_BYTES:]


class Wire:
    """Its methods raise one of BROKEN once the stream has ended."""

    def __init__(self, stream: trio.abc.Stream) -> None:
        self.bytes_heard = 0
        self._stream = stream
        self._buffer = bytearray()

    async def send(self, kind: Kind, body: bytes = b"") -> None:
        await self._stream.send_all(_HEADER.pack(kind, len(body)) + body)

    async def header(self, *expected: Kind) -> tuple[Kind, int]:
        """Raises Malformed on a frame that is out of place or too long, before its body is read."""
        kind, length = _HEADER.unpack(await self.read(_HEADER.size))
        if kind not in expected:
            raise Malformed("it sent a frame of an unexpected kind")
        if length > _LONGEST[kind]:
            raise Malformed("it sent a frame past the size limit")
        return Kind(kind), length

    async def next_kind(self) -> int:
        """Waits for a frame, and leaves it to be read."""
        await self._fill(1)
        return self._buffer[0]

    async def read(self, length: int) -> bytes:
        await self._fill(length)
        body = bytes(self._buffer[:length])
        del self._buffer[:length]
        return body

    async def _fill(self, length: int) -> None:
        await trio.lowlevel.checkpoint()
        while len(self._buffer) < length:
            if not (data := await self._stream.receive_some(_READ_BYTES)):
                raise trio.BrokenResourceError("the peer closed the connection")
            self.bytes_heard += len(data)
            self._buffer += data
