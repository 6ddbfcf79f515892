"""Every party in one process, with nothing between them but queues."""

from collections.abc import Iterable

import trio

from wardsum.actors.link import Inbox, Name
from wardsum.errors import PeerSilent, RunFailed

DEFAULT_PATIENCE = 60


class MemoryNetwork:
    """While any party works, all are kept alive. If all wait for `patience`, they are stuck."""

    def __init__(self, names: Iterable[Name], patience: float = DEFAULT_PATIENCE) -> None:
        self.inboxes = {name: Inbox() for name in names}
        self.patience = patience
        self.working = set(self.inboxes)
        self.last_work = trio.current_time()

    def link(self, name: Name) -> "MemoryLink":
        return MemoryLink(self, name)


class MemoryLink:
    def __init__(self, network: MemoryNetwork, name: Name) -> None:
        self._network = network
        self._name = name
        self._inbox = network.inboxes[name]

    async def send(self, receiver: Name, frame: bytes) -> None:
        await trio.lowlevel.checkpoint()
        if inbox := self._network.inboxes.get(receiver):
            await inbox.wait_for_room(self._name)
            inbox.put(self._name, frame)

    async def receive(self, sender: Name | None) -> tuple[Name, bytes]:
        network = self._network
        self._rest()
        try:
            while network.working or trio.current_time() < network.last_work + network.patience:
                with trio.move_on_after(network.patience):
                    return await self._inbox.take(sender)
        finally:
            network.working.add(self._name)
        raise RunFailed(f"every party is waiting; {self._name} waits for {sender or 'a request'}")

    def hang_up(self, peer: Name, cause: str, *, transient: bool = False) -> None:
        self._inbox.discard(peer)
        if inbox := self._network.inboxes.get(peer):
            inbox.put(self._name, PeerSilent(self._name, cause, transient=transient))

    def close(self, cause: str | None) -> None:
        """Leave, telling the others why if the party failed."""
        del self._network.inboxes[self._name]
        self._rest()
        for peer, inbox in self._network.inboxes.items():
            self._inbox.discard(peer)
            inbox.put(self._name, PeerSilent(self._name, cause))

    def _rest(self) -> None:
        self._network.working.discard(self._name)
        self._network.last_work = trio.current_time()
