"""Batch work on a standard executor, such as that of a party's own Dask cluster.

Workers see plaintexts and keys, so they are inside the party's trust boundary. They draw no
randomness: the party hands each step its own, so none repeats, and a lost step can run again.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from math import ceil
from typing import TypeVar

import trio

from wardsum.actors.compute import Threads, Tick
from wardsum.errors import InputError, RunFailed

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_SECONDS = 30


class Executed(Threads):
    """Single steps still run on this host. `lost` are the errors that mean the workers are gone."""

    def __init__(
        self,
        executor: Executor,
        workers: int,
        max_wait: float,
        lost: tuple[type[Exception], ...] = (),
    ) -> None:
        super().__init__(workers)
        self.interpreters = workers
        self._executor = executor
        self._max_wait = max_wait
        self._lost: tuple[type[Exception], ...] = (CancelledError, OSError, *lost)

    async def map(self, function: Callable[[T], R], items: Sequence[T], tick: Tick) -> list[R]:
        size = ceil(len(items) / self.workers) or 1
        futures = []
        results: list[R] = []
        try:
            for start in range(0, len(items), size):
                futures.append(self._executor.submit(_apply, function, items[start : start + size]))
            for future in futures:
                wait = partial(future.result, self._max_wait)
                for result in await trio.to_thread.run_sync(wait, abandon_on_cancel=True):
                    results.append(result)
                    tick()
        except self._lost as error:
            raise RunFailed(f"a party's own workers failed ({type(error).__name__})") from None
        finally:
            for future in futures:
                future.cancel()
        return results


def _apply(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return list(map(function, items))


@contextmanager
def dask_workers(scheduler: str, max_wait: float) -> Iterator[Executed]:
    if find_spec("distributed") is None:
        raise InputError('a scheduler needs Dask: install the extra with pip install ".[cluster]"')
    from distributed import Client, KilledWorker

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler {scheduler}: {error}") from None
    with client:
        workers = sum(client.nthreads().values())
        if not workers:
            raise InputError(f"the Dask scheduler {scheduler} has no workers")
        # By default Dask names a task after its arguments, and shares the result of equal ones.
        yield Executed(client.get_executor(pure=False), workers, max_wait, (KilledWorker,))
