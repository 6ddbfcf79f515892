"""A party's batches on a Dask cluster of its own, on loopback."""

import io
import os
import pickle
import signal
from functools import partial
from math import gcd
from numbers import Integral

import pytest
from distributed import Client, LocalCluster
from strategies import small_key
from studies import run_rows

from wardsum.actors import cluster
from wardsum.actors.codec import Codec
from wardsum.crypto.fixed_base import Encryptor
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
    codec = Codec()
    messages = [codec.decode(entry.payload) for entry in result.trace.entries]
    uploaded = [c for each in messages for c in getattr(each, "records", ())]
    assert len({c.value % c.key.n for c in uploaded}) == len(uploaded) == 900  # c mod n is r^n


def test_a_worker_killed_in_mid_task_loses_nothing(client, monkeypatch, tmp_path):
    marker = tmp_path / "killed"

    honest_map = cluster.Executed.map

    def die_once(function, item):
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return function(item)
        return os.kill(os.getpid(), signal.SIGKILL)

    def fatal_map(self, function, items, tick):
        return honest_map(self, partial(die_once, function), items, tick)

    monkeypatch.setattr(cluster.Executed, "map", fatal_map)
    assert run_on(client).model == run_rows(OWNERS, topology="cloud").model
    assert marker.exists()


def pickles_a_factor(value, n):
    divisors = set()

    class Watching(pickle.Pickler):
        def persistent_id(self, part):
            if isinstance(part, Integral):
                divisors.add(gcd(int(part), int(n)))

    Watching(io.BytesIO()).dump(value)
    return bool(divisors - {1, n})


def test_a_worker_that_keeps_the_tables_is_given_no_factor():
    key = small_key()
    shipped = pickle.loads(pickle.dumps(Encryptor(key, 100)))
    assert pickles_a_factor(key, key.public.n)
    assert not pickles_a_factor(Encryptor(key, 100), key.public.n)
    assert shipped.encrypt(5, 12345) == Encryptor(key, 100).encrypt(5, 12345)
