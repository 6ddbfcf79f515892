"""Running a bare program among hand-wired hospitals, each of whose sites is a list of integers."""

from types import SimpleNamespace
from unittest.mock import Mock

import trio
from parties import make_parties

from wardsum.actors.compute import Inline
from wardsum.protocols.sum.routes import Ring
from wardsum.protocols.sum.secure_sum import SecureSum, SumPlan
from wardsum.runtime.answerers import AmongSites
from wardsum.runtime.driver import drive


def on_shares(program, sites, route=Ring, seed=0):
    """Every hospital's result. `program` makes a new generator each time that it is called."""
    names = tuple("abcdefg"[: len(sites)])
    plan = SumPlan(route, names, len(names), 256, b"study", 60)
    scenario = SimpleNamespace(holders=names, count_bound=1000)
    results = {}

    async def hospital(me, site):
        sums = await SecureSum.committed(me, plan, Mock(answered=lambda _: ()), has_patients=True)
        results[me.name] = await drive(program(), AmongSites(scenario, sums, site), Inline())

    async def everyone():
        async with trio.open_nursery() as nursery:
            for me, site in zip(make_parties(*names, seed=seed), sites, strict=True):
                nursery.start_soon(hospital, me, site)

    trio.run(everyone)
    return [results[name] for name in names]
