"""Where a party's heavy work runs, so that its event loop stays free to keep it alive."""

import os
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import trio

T = TypeVar("T")
R = TypeVar("R")

Tick = Callable[[], None]


class Compute(Protocol):
    workers: int
    interpreters: int
    """How many steps can run at once if they keep the GIL."""

    async def run(self, function: Callable[[], R]) -> R:
        """One long step, on this host."""

    async def map(self, function: Callable[[T], R], items: Sequence[T], tick: Tick) -> list[R]:
        """Independent steps, in any order. They draw no randomness, so they may run twice."""


class Inline:
    """Works on the event loop itself. Virtual time would run on while a thread worked."""

    workers = interpreters = 1

    async def run(self, function: Callable[[], R]) -> R:
        return function()

    async def map(self, function: Callable[[T], R], items: Sequence[T], tick: Tick) -> list[R]:
        results = []
        for item in items:
            results.append(function(item))
            tick()
        return results


class Threads:
    """A thread for each core. Long powers release the GIL, so those run side by side."""

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or os.cpu_count() or 1
        self.interpreters = 1
        self._limiter = trio.CapacityLimiter(self.workers)

    async def run(self, function: Callable[[], R]) -> R:
        return await trio.to_thread.run_sync(
            function, abandon_on_cancel=True, limiter=self._limiter
        )

    async def map(self, function: Callable[[T], R], items: Sequence[T], tick: Tick) -> list[R]:
        results: dict[int, R] = {}
        failures: list[Exception] = []
        todo = list(enumerate(items))[::-1]

        def work() -> None:
            while not failures:
                trio.from_thread.check_cancelled()
                try:
                    position, item = todo.pop()
                except IndexError:
                    return
                try:
                    results[position] = function(item)
                except Exception as error:
                    failures.append(error)
                tick()

        async with trio.open_nursery() as nursery:
            for _ in range(min(self.workers, len(items))):
                nursery.start_soon(self.run, work)
        if failures:
            raise failures[0]  # as itself, not in a group, so that protocols can catch it
        return [results[position] for position in range(len(items))]
