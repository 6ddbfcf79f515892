"""A party: one task with a mailbox, its own randomness and keys, and nothing shared."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any, TypeVar

from attrs import frozen

from wardsum.actors.compute import Compute
from wardsum.actors.link import Name
from wardsum.actors.mailbox import Kinds, Mailbox
from wardsum.actors.trace import Recorder
from wardsum.crypto.identity import Identity, PublicIdentity
from wardsum.crypto.randomness import Randomness
from wardsum.errors import ProtocolViolation

M = TypeVar("M")
T = TypeVar("T")
R = TypeVar("R")


class Observer:
    """Whoever watches the parties on this host. This one ignores them."""

    def progress(self, party: Name, work: str, done: int, total: int | None) -> None:
        """May be called from a worker thread."""

    def note(self, party: Name, text: str) -> None:
        """Something that the party's own operator should know. It is sent to no one."""


@frozen(repr=False)
class Party:
    name: Name
    mailbox: Mailbox
    random: Randomness
    compute: Compute
    identity: Identity
    directory: Mapping[Name, PublicIdentity]
    """Every party's public keys."""
    recorder: Recorder
    observer: Observer
    wait: float = math.inf
    """Seconds that it waits at the cloud for other parties to come, short of `max_wait`."""

    async def send(self, receiver: Name, content: object) -> None:
        await self.mailbox.send(receiver, content)

    async def receive(self, kinds: Kinds[M], sender: Name) -> M:
        return await self.mailbox.receive(kinds, sender)

    async def map(
        self, function: Callable[[T], R], items: Sequence[T], work: str = "", *, apart: bool = False
    ) -> list[R]:
        """Apply `function` to each item, on this host's threads or `apart` in other processes.
        Named `work` shows progress."""
        done = count(1)

        def tick() -> None:
            if work:
                self.observer.progress(self.name, work, next(done), len(items))

        return await (self.compute.map_apart if apart else self.compute.map)(function, items, tick)

    def holds(self, label: str, value: Any) -> None:
        """Declare a secret, for a full trace alone. `value` is JSON, with big integers as hex."""
        self.recorder.holds(self.name, label, value)


def expect(condition: object, peer: Name, otherwise: str) -> None:
    if not condition:
        raise ProtocolViolation(peer, otherwise)
