"""Choosing where a party's batches run."""

from contextlib import AbstractContextManager, nullcontext

from wardsum.actors.cluster import dask_workers
from wardsum.actors.compute import Compute
from wardsum.scenario.settings import Scenario


def workers_of(scenario: Scenario, name: str, local: Compute) -> AbstractContextManager[Compute]:
    """The party's own Dask cluster if it names a scheduler, and otherwise `local`."""
    scheduler = scenario.parties[name].scheduler
    return nullcontext(local) if scheduler is None else dask_workers(scheduler, scenario.max_wait)
