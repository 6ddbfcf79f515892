"""Five MPyC parties add a vector of so many values, twenty times. It prints the median seconds."""

import time
from statistics import median

from benchmarks.peers.mpyc_parties import run_on_loopback


def one_party(size: str) -> None:
    import numpy as np
    from mpyc.runtime import mpc

    secint, times = mpc.SecInt(120), []

    async def rounds() -> None:
        await mpc.start()
        for _ in range(20):
            started = time.perf_counter()
            first, *others = mpc.input(secint.array(np.arange(int(size)) * mpc.pid))
            assert (await mpc.output(sum(others, first)))[1] == 10
            times.append(time.perf_counter() - started)
        await mpc.shutdown()

    mpc.run(rounds())
    if mpc.pid == 0:
        print(median(times))


run_on_loopback(__spec__.name, 5, one_party)
