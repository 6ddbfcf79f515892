"""Where a party's heavy work runs, so that its event loop stays free to keep it alive."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from math import ceil
from typing import Protocol, TypeVar

import trio

from wardsum.errors import RunFailed

T = TypeVar("T")
R = TypeVar("R")

Tick = Callable[[], None]

_SHARES_EACH = 4
"""So that a quick worker need not wait for a slow one."""
_MOST_PROCESSES = 8
"""Each keeps up to 320 MB of tables."""


class Compute(Protocol):
    workers: int
    has_cluster: bool
    """Whether `map_apart` leaves this host. It must then be given no private key."""
    has_processes: bool
    """Whether this host can share the work of `map_apart` among several processes."""

    async def run(self, function: Callable[[], R]) -> R:
        """One long step, on this host."""

    async def map(self, function: Callable[[T], R], items: Sequence[T], tick: Tick) -> list[R]:
        """Independent steps on this host, in any order. They draw no randomness."""

    async def map_apart(
        self, function: Callable[[T], R], items: Sequence[T], tick: Tick
    ) -> list[R]:
        """The same in other processes, to which everything is pickled. A step may run twice."""


class Inline:
    """Works on the event loop itself. Virtual time would run on while a thread worked."""

    workers = 1
    has_cluster = False
    has_processes = False

    async def run(self, function: Callable[[], R]) -> R:
        return function()

    async def map(self, function: Callable[[T], R], items: Sequence[T], tick: Tick) -> list[R]:
        results = []
        for item in items:
            results.append(function(item))
            tick()
        return results

    map_apart = map


class Threads:
    """A thread for each core. Long powers release the GIL, so those run side by side."""

    has_cluster = False

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or _cores()
        # A worker of a multiprocessing.Pool is a daemon, which may start no process.
        self.has_processes = self.workers > 1 and not multiprocessing.current_process().daemon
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

    async def map_apart(
        self, function: Callable[[T], R], items: Sequence[T], tick: Tick
    ) -> list[R]:
        # Unlike multiprocessing, loky does not run the user's script again in each process.
        from loky import get_reusable_executor

        count = min(self.workers, _MOST_PROCESSES)
        ignore_ctrl_c = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
        processes = get_reusable_executor(count, **ignore_ctrl_c)
        return await map_on(processes, count, function, items, tick)


def _cores() -> int:
    """Those that this process may use, where the system tells."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


async def map_on(
    executor: Executor,
    workers: int,
    function: Callable[[T], R],
    items: Sequence[T],
    tick: Tick,
    timeout: float | None = None,
) -> list[R]:
    """Share the steps among the workers. They cannot fail, so any error is the workers'."""
    size = ceil(len(items) / (_SHARES_EACH * workers)) or 1
    futures = []
    results: list[R] = []
    try:
        for start in range(0, len(items), size):
            futures.append(executor.submit(_apply, function, items[start : start + size]))
        for future in futures:
            wait = partial(future.result, timeout)
            for result in await trio.to_thread.run_sync(wait, abandon_on_cancel=True):
                results.append(result)
                tick()
    except Exception as error:
        raise RunFailed(f"a party's own workers failed ({type(error).__name__})") from None
    finally:
        for future in futures:
            future.cancel()
    return results


def _apply(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return list(map(function, items))
