"""The first frame in each direction, by which two parties find out that they run one study."""

import json
from collections.abc import Mapping
from uuid import uuid4

from attrs import asdict, field, frozen

from wardsum.actors.link import Name
from wardsum.errors import Malformed

VERSION = 4
"""Of the frames and of every protocol's messages."""

_MOST_NAMED = 10


@frozen
class Greeting:
    fingerprint: str
    settings: Mapping[str, str]
    """A digest of each agreed setting, so that a difference can be named."""
    patience: float
    """The sender's own, which says how often it needs a keep-alive."""
    version: int = VERSION
    incarnation: str = field(factory=lambda: uuid4().hex)
    """A random name for this start of the sender. It tells a process that calls again from one that
    was restarted. It is no secret, since the certificate is what proves who calls."""
    resuming: bool = False
    """The sender is a caller that may have sent messages on an earlier connection. So its call
    must not be taken for the start of a session."""

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def decode(cls, body: bytes) -> "Greeting":
        try:
            document = json.loads(body.decode())
        except (RecursionError, ValueError):
            document = None
        match document:
            case {"version": int(version)} if version != VERSION and 0 <= version < 2**16:
                return cls("", {}, 0, version)  # the rest may mean anything
            case {
                "version": int(version),
                "fingerprint": str(fingerprint),
                "settings": dict(settings),
                "patience": int(patience) | float(patience),
                "incarnation": str(incarnation),
                "resuming": bool(resuming),
            } if version == VERSION and 0.1 <= patience <= 86400:
                return cls(fingerprint, settings, patience, version, incarnation, resuming)
        raise Malformed("it sent a malformed greeting")

    def disagreement(self, name: Name, other: "Greeting", peer: Name) -> str | None:
        """Why `name`, whose greeting this is, cannot work with `peer`. It quotes no peer's text."""
        if other.version != self.version:
            return (
                f"{name} speaks version {self.version} of the protocol and {peer} version "
                f"{other.version}; install the same release of wardsum at both"
            )
        keys = [key for key, value in self.settings.items() if other.settings.get(key) != value]
        if not keys and other.fingerprint == self.fingerprint:
            return None
        differences = ", ".join(keys[:_MOST_NAMED]) or "their fingerprint"
        return f"{name} and {peer} do not have the same study: they differ in {differences}"
