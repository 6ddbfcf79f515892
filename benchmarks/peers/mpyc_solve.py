"""Three MPyC parties solve a system of so many terms, by wardsum's iteration with 72 fraction bits.

It prints the seconds that this took. The matrix is already scaled, and nothing is rounded.
"""

import time

from benchmarks.peers.mpyc_parties import run_on_loopback


def one_party(job: str) -> None:
    import numpy as np
    from mpyc.runtime import mpc

    size = int(job)
    fixed = mpc.SecFxp(144, 72)
    rows = np.random.default_rng(0).normal(size=(10 * size, size))
    matrix = rows.T @ rows / np.square(rows).sum()
    right = matrix @ np.ones(size)

    async def solve() -> float:
        await mpc.start()
        started = time.perf_counter()
        both = mpc.input(fixed.array(np.column_stack([matrix, right])), senders=0)
        lowest = 2.0**-37
        while lowest < 1 - 2.0**-30:
            alpha = 2 / (1 + lowest)
            both = (both[:, :size] * -(alpha**2) + 2 * alpha * np.eye(size)) @ both
            lowest = alpha * lowest * (2 - alpha * lowest)
        assert np.allclose(await mpc.output(both[:, size]), 1, atol=1e-4)
        taken = time.perf_counter() - started
        await mpc.shutdown()
        return taken

    seconds = mpc.run(solve())
    if mpc.pid == 0:
        print(seconds)


run_on_loopback(__spec__.name, 3, one_party)
