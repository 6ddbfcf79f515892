"""A party's batches in other processes: this host's, or a Dask cluster's on loopback."""

import io
import os
import signal
from functools import partial
from math import gcd
from numbers import Integral

import cloudpickle
import pytest
from distributed import Client, LocalCluster
from strategies import small_key
from studies import hospitals, run_rows

from wardsum.actors import cluster
from wardsum.actors.codec import Codec
from wardsum.actors.compute import Threads
from wardsum.crypto.paillier import PrivateKey
from wardsum.errors import InputError
from wardsum.protocols import batches
from wardsum.runtime import runner
from wardsum.runtime.options import RunOptions

OWNERS = {"a": [(row % 2, row % 3, row % 7) for row in range(900)]}


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local,
        Client(local) as each,
    ):
        yield each


def run_on(client):
    overrides = "cloud.layout=rows", f"parties.a.scheduler={client.scheduler.address}"
    return run_rows(OWNERS, *overrides, topology="cloud", options=RunOptions(full_trace=True))


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_workers_give_the_same_model_and_repeat_no_randomness(client):
    result = run_on(client)
    assert result.model == run_rows(OWNERS, topology="cloud").model
    assert sum(tasks_done(client).values()) >= 4
    assert blindings_used(result) == 900


def blindings_used(result):
    codec = Codec()
    messages = [codec.decode(entry.payload) for entry in result.trace.entries]
    uploaded = [c for each in messages for c in getattr(each, "records", ())]
    return len({c.value % c.key.n for c in uploaded})  # c mod n is r^n


def test_a_worker_killed_in_mid_task_loses_nothing(client, monkeypatch, tmp_path):
    marker = tmp_path / "killed"

    honest_map = cluster.Cluster.map_apart

    def die_once(function, item):
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return function(item)
        return os.kill(os.getpid(), signal.SIGKILL)

    def fatal_map(self, function, items, tick):
        return honest_map(self, partial(die_once, function), items, tick)

    monkeypatch.setattr(cluster.Cluster, "map_apart", fatal_map)
    assert run_on(client).model == run_rows(OWNERS, topology="cloud").model
    assert marker.exists()


def holds_a_factor(value, n):
    divisors = set()

    class Watching(cloudpickle.Pickler):
        def persistent_id(self, part):
            if isinstance(part, Integral):
                divisors.add(gcd(int(part), int(n)))

    Watching(io.BytesIO()).dump(value)
    return bool(divisors - {1, n})


@pytest.mark.parametrize("topology", ["ring", "cloud"])
def test_no_worker_is_sent_a_private_key(client, monkeypatch, topology):
    key, sent, honest_map = small_key(), [], cluster.Cluster.map_apart

    def watched_map(self, function, items, tick):
        sent.append((function, items))
        return honest_map(self, function, items, tick)

    monkeypatch.setattr(cluster.Cluster, "map_apart", watched_map)
    monkeypatch.setattr(PrivateKey, "generate", lambda *_: key)
    scheduler = f"parties.a.scheduler={client.scheduler.address}"
    assert run_rows(hospitals(20), scheduler, topology=topology).failure is None
    assert sent
    assert holds_a_factor(key.decrypt, key.public.n)
    assert not holds_a_factor(sent, key.public.n)


def test_a_scheduler_without_wardsum_is_named(client, monkeypatch):
    monkeypatch.setattr(Client, "run_on_scheduler", lambda *_: None)
    with pytest.raises(InputError, match="install wardsum at the Dask scheduler"):
        run_on(client)


def test_workers_that_fail_end_the_run_with_a_reason(client, monkeypatch):
    monkeypatch.setattr(batches, "encrypt_with_kept_tables", lambda *_: __import__("absent"))
    assert "own workers failed" in str(run_on(client).failure)


def test_a_large_upload_is_shared_among_processes_with_no_randomness_repeated(monkeypatch):
    workers = set()

    async def watched_map(self, function, items, tick):
        found = await honest_map(self, lambda item: (os.getpid(), function(item)), items, tick)
        workers.update(pid for pid, _ in found)
        return [result for _, result in found]

    honest_map = Threads.map_apart
    monkeypatch.setattr(Threads, "map_apart", watched_map)
    monkeypatch.setattr(runner, "Threads", lambda: Threads(2))
    monkeypatch.setattr(batches, "DEFAULT_KEY_BITS", 64)
    options = RunOptions(full_trace=True)
    result = run_rows(OWNERS, "cloud.layout=rows", topology="cloud", options=options)
    assert result.model == run_rows(OWNERS, topology="cloud").model
    assert workers - {os.getpid()}
    assert blindings_used(result) == 900
