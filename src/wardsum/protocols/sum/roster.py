"""Who is still in a sum, and which messages belong to the present attempt at it.

Each hospital keeps the set of those who are gone, which only grows. It announces every change on
its outgoing links before it starts again. So a message belongs to the present attempt exactly
when its sender's last announcement equals the receiver's own set, and any other is late.
"""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, TypeVar

from wardsum.actors.codec import message
from wardsum.actors.link import Name
from wardsum.actors.party import expect
from wardsum.errors import RunFailed

M = TypeVar("M")

FEWEST_HOSPITALS = 3
_MESSAGES_IN_AN_ATTEMPT = 4


@message
class Regroup:
    gone: tuple[Name, ...]


class Dropout(Exception):
    """These hospitals are lost, so the attempt cannot go on."""

    def __init__(self, gone: Iterable[Name]) -> None:
        self.gone = frozenset(gone)


class Roster:
    """One hospital's list of those who are present.

    `before_commit` lists the messages that may still be under way when an attempt is abandoned.
    """

    def __init__(
        self, hospitals: Sequence[Name], fewest: int, before_commit: tuple[type, ...]
    ) -> None:
        self._fewest = fewest
        self.everyone = self.present = tuple(hospitals)
        self.gone: frozenset[Name] = frozenset()
        self.committed = False
        self._before_commit = before_commit
        self._announced: defaultdict[Name, frozenset[Name]] = defaultdict(frozenset)
        self._late: Counter[Name] = Counter()

    def remove(self, gone: frozenset[Name]) -> Regroup:
        """Returns the announcement of the change. Raises RunFailed if too few are left."""
        self.gone |= gone
        self.present = tuple(name for name in self.everyone if name not in self.gone)
        absent = tuple(name for name in self.everyone if name in self.gone)
        if len(self.present) < FEWEST_HOSPITALS:
            raise RunFailed(f"{', '.join(absent)} fell silent, leaving fewer than three hospitals")
        if len(self.present) < self._fewest:
            raise RunFailed(
                f"{', '.join(absent)} fell silent, and the study needs {self._fewest} hospitals. "
                "Start them all again, or agree on a lower min_hospitals"
            )
        return Regroup(absent)

    async def receive(
        self, kind: type[M], sender: Name, take: Callable[[tuple[type, ...], Name], Awaitable[Any]]
    ) -> M:
        """The sender's next message of the present attempt. Raises Dropout on news of a loss."""
        while True:
            current = self._announced[sender] == self.gone
            content = await take((kind, Regroup) if current else self._late_kinds, sender)
            if isinstance(content, Regroup):
                self._hear(sender, frozenset(content.gone))
            elif current:
                return content  # type: ignore[no-any-return]
            else:
                self._late[sender] += 1
                expect(self._late[sender] <= _MESSAGES_IN_AN_ATTEMPT, sender, "it repeats itself")

    @property
    def _late_kinds(self) -> tuple[type, ...]:
        return (*self._before_commit, Regroup)

    def _hear(self, sender: Name, gone: frozenset[Name]) -> None:
        grown = self._announced[sender] < gone <= set(self.everyone) - {sender}
        expect(grown, sender, "it announced an impossible set of dropouts")
        self._announced[sender], self._late[sender] = gone, 0
        if not gone <= self.gone:
            raise Dropout(gone)
