"""Batch work on a party's own Dask cluster.

Workers see plaintexts, so they are inside the party's trust boundary. They are sent no private key.
They draw no randomness: the party hands each step its own, so none repeats, and a lost step can run
again.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, TypeVar

from wardsum.actors.compute import Threads, Tick, map_on
from wardsum.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_SECONDS = 30


class Cluster(Threads):
    """Only `map_apart` goes to the cluster. All else stays on this host."""

    has_cluster = True

    def __init__(self, executor: Executor, workers: int, max_wait: float) -> None:
        super().__init__(workers)
        self._executor = executor
        self._max_wait = max_wait

    async def map_apart(
        self, function: Callable[[T], R], items: Sequence[T], tick: Tick
    ) -> list[R]:
        return await map_on(self._executor, self.workers, function, items, tick, self._max_wait)


@contextmanager
def dask_workers(scheduler: str, max_wait: float) -> Iterator[Cluster]:
    if find_spec("distributed") is None:
        raise InputError('a scheduler needs Dask: install the extra with pip install ".[cluster]"')
    from distributed import Client

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler {scheduler}: {error}") from None
    with _unlogged(), client:
        workers = sum(client.nthreads().values())
        if not workers:
            raise InputError(f"the Dask scheduler {scheduler} has no workers")
        _require_wardsum(client, scheduler)
        # By default Dask names a task after its arguments, and shares the result of equal ones.
        yield Cluster(client.get_executor(pure=False), workers, max_wait)


@contextmanager
def _unlogged() -> Iterator[None]:
    """Dask logs a lost connection with a traceback, and the party reports the loss anyway."""
    log = logging.getLogger("distributed.client")
    before, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = before


def _require_wardsum(client: Any, scheduler: str) -> None:
    """The scheduler unpacks each task too, so it needs wardsum as much as the workers do."""
    found = [client.run_on_scheduler(find_spec, "wardsum")]
    if not all([*found, *client.run(find_spec, "wardsum").values()]):
        raise InputError(f"install wardsum at the Dask scheduler {scheduler} and at its workers")
