"""A network in virtual time, with latency, bandwidth and faults. A seed repeats it exactly.

trio runs ready tasks in a random order. So every start, frame and loss is given an instant of its
own, derived from the seed, and no two parties are ever ready at once.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

import trio
from attrs import frozen

from wardsum.actors.link import Inbox, Name
from wardsum.errors import PeerSilent

FaultKind = Literal["crash", "drop", "delay", "partition"]


@frozen
class Fault:
    kind: FaultKind
    party: Name
    after_messages: int = 0
    seconds: float | None = None
    """How late a delayed message is. By default, too late: twice the network's patience."""
    peers: tuple[Name, ...] | None = None
    """Whom a partition cuts the party off from. By default, everyone."""


@frozen
class Conditions:
    latency: float
    """Seconds, one way. Each frame takes up to a tenth more."""
    bytes_per_second: float
    patience: float
    """A peer that has sent no keep-alive for so many seconds is taken for lost."""


class Crashed(Exception):
    """Ends a party's task where a fault says that its host died."""


def virtual_clock() -> trio.abc.Clock:
    from trio.testing import MockClock  # which imports pytest, if that is installed

    return MockClock(autojump_threshold=0)


class SimulatedNetwork:
    def __init__(
        self,
        names: Iterable[Name],
        nursery: trio.Nursery,
        seed: int,
        conditions: Conditions,
        faults: Sequence[Fault] = (),
    ) -> None:
        self.inboxes = {name: Inbox() for name in names}
        self.conditions = conditions
        self.faults = faults
        self._nursery = nursery
        self._seed = seed
        self._events: Counter[tuple[Name, Name]] = Counter()
        self._free_at: defaultdict[tuple[Name, Name], float] = defaultdict(float)
        self._last_arrival: defaultdict[tuple[Name, Name], float] = defaultdict(float)
        self._broken: set[tuple[Name, Name]] = set()

    def link(self, name: Name) -> "SimulatedLink":
        return SimulatedLink(self, name)

    def jitter(self, sender: Name, receiver: Name) -> float:
        self._events[sender, receiver] += 1
        event = f"{self._seed} {sender} {receiver} {self._events[sender, receiver]}"
        return random.Random(event).random() * max(self.conditions.latency / 10, 1e-4)

    def carry(
        self, sender: Name, receiver: Name, item: bytes | PeerSilent, delay: float = 0
    ) -> None:
        pair = (sender, receiver)
        if pair in self._broken:
            return
        size = 0 if isinstance(item, PeerSilent) else len(item)
        start = max(trio.current_time(), self._free_at[pair])
        self._free_at[pair] = start + size / self.conditions.bytes_per_second
        due = self._free_at[pair] + self.conditions.latency + delay
        self._last_arrival[pair] = max(due, self._last_arrival[pair]) + self.jitter(*pair)
        self._nursery.start_soon(self._arrive, self._last_arrival[pair], sender, receiver, item)
        if isinstance(item, PeerSilent):
            self._broken.add(pair)

    def sever(self, one: Name, other: Name) -> None:
        """Break a connection. Each end finds out when it has missed enough keep-alives."""
        self.carry(one, other, PeerSilent(one), self.conditions.patience)
        self.carry(other, one, PeerSilent(other), self.conditions.patience)

    async def _arrive(
        self, due: float, sender: Name, receiver: Name, item: bytes | PeerSilent
    ) -> None:
        await trio.sleep_until(due)
        self.inboxes[receiver].put(sender, item)


class SimulatedLink:
    def __init__(self, network: SimulatedNetwork, name: Name) -> None:
        self._network = network
        self._name = name
        self._peers = [peer for peer in network.inboxes if peer != name]
        self._sent = 0

    async def start(self) -> None:
        await trio.sleep(self._network.jitter(self._name, self._name))
        self._suffer_host_faults()

    async def send(self, receiver: Name, frame: bytes) -> None:
        network, delay = self._network, 0.0
        patience = network.conditions.patience
        for fault in self._due("delay"):
            delay += 2 * patience if fault.seconds is None else fault.seconds
        # A stream cannot skip a frame, and keep-alives queue behind a late one.
        if self._due("drop") or delay >= patience:
            network.sever(self._name, receiver)
        network.carry(self._name, receiver, frame, delay)
        self._sent += 1
        self._suffer_host_faults()

    async def receive(self, sender: Name | None) -> tuple[Name, bytes]:
        return await self._network.inboxes[self._name].take(sender)

    def hang_up(self, peer: Name, cause: str, *, transient: bool = False) -> None:
        self._network.inboxes[self._name].discard(peer)
        self._network.carry(self._name, peer, PeerSilent(self._name, cause, transient=transient))

    def close(self, cause: str | None) -> None:
        for peer in self._peers:
            self._network.carry(self._name, peer, PeerSilent(self._name, cause))

    def _due(self, kind: FaultKind) -> list[Fault]:
        now = (kind, self._name, self._sent)
        return [f for f in self._network.faults if (f.kind, f.party, f.after_messages) == now]

    def _suffer_host_faults(self) -> None:
        for fault in self._due("partition") + self._due("crash"):
            for peer in fault.peers or self._peers:
                self._network.sever(self._name, peer)
        if self._due("crash"):
            raise Crashed
