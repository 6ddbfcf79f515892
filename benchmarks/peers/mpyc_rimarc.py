"""The RIMARC paper's job in MPyC: one party shares one-hot rows, and three count them. They then
open the counts, or sort in secret and open only the ROC points. Run with the job's file alone, it
starts the three parties on loopback."""

import json
import sys
from fractions import Fraction
from pathlib import Path

from benchmarks.peers.mpyc_parties import run_on_loopback


def one_party(job: str) -> None:
    import numpy as np
    from mpyc.runtime import mpc

    release, labels, features = json.loads(Path(job).read_text())
    secint = mpc.SecInt(22)

    async def from_counts(totals: np.ndarray, positives: np.ndarray) -> np.ndarray:
        counts = await mpc.output(np.stack([totals - positives, positives], axis=1))
        return np.cumsum(sorted(counts.tolist(), key=lambda bin: Fraction(bin[0], sum(bin))), 0)

    async def sorted_in_secret(totals: np.ndarray, positives: np.ndarray) -> np.ndarray:
        # Each bin's place is how many bins have a higher score, or an equal one and come before it.
        size = len(totals)
        cross = np.outer(positives, totals)
        first, second = np.triu_indices(size, 1)
        ahead = cross[first, second] >= cross[second, first]
        pairs = np.eye(size, dtype=int)
        places = ahead @ pairs[second] + (1 - ahead) @ pairs[first]
        reached = places.reshape(1, size) < np.arange(1, size + 1).reshape(size, 1)
        return await mpc.output(reached @ np.stack([totals - positives, positives], axis=1))

    async def auc(column: list[int], shared_labels: object) -> str:
        one_hot = np.eye(max(column) + 1, dtype=int)[column]
        rows = mpc.input(secint.array(one_hot * (mpc.pid == 0)), senders=0)
        curve = from_counts if release == "counts" else sorted_in_secret
        x, y = np.vstack([[0, 0], await curve(rows.sum(axis=0), shared_labels @ rows)]).T.tolist()
        area = sum((x[at] - x[at - 1]) * (y[at] + y[at - 1]) for at in range(1, len(x)))
        return str(Fraction(area, 2 * x[-1] * y[-1]))

    async def study() -> None:
        await mpc.start()
        shared_labels = mpc.input(secint.array(np.array(labels) * (mpc.pid == 0)), senders=0)
        aucs = {name: await auc(column, shared_labels) for name, column in features.items()}
        sent = sum(peer.protocol.nbytes_sent for peer in mpc.parties if peer.pid != mpc.pid)
        await mpc.shutdown()
        sys.stdout.write(json.dumps({"auc": aucs, "bytes": sent}) + "\n")

    mpc.run(study())


run_on_loopback(__spec__.name, 3, one_party)
