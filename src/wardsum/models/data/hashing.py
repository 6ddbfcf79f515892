"""Numbers that look random, but follow from a patient's own values alone.

They are the same in every run, so a rerun gives nothing new to average, and they do not depend on
the order of the rows. They are not secret, and nothing may rely on their being so.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(columns: Iterable[NDArray[np.float64]], rows: int, seed: int) -> Hashes:
    """A hash of each row's values, which depends on their every bit."""
    hashes = np.full(rows, seed, dtype=np.uint64)
    for column in columns:
        hashes ^= column.view(np.uint64)
        hashes *= _GOLDEN
        hashes ^= hashes >> np.uint64(29)
    return hashes


def made_distinct(hashes: Hashes) -> Hashes:
    """New hashes that differ even for equal rows. Those are counted off, the first, the second and
    so on, which gives the same set of hashes in whatever order they stand."""
    order = np.argsort(hashes, kind="stable")
    ordered = hashes[order]
    counts = np.empty(len(hashes), np.uint64)
    counts[order] = np.arange(len(hashes)) - np.searchsorted(ordered, ordered)
    return _mixed(_mixed(hashes) + counts * _GOLDEN)


def uniforms(hashes: Hashes, count: int, stream: int) -> NDArray[np.float64]:
    """`count` rows of numbers between 0 and 1, with a column for each hash. Different streams are
    independent of each other."""
    return np.asarray(((_bits(hashes, count, stream) >> np.uint64(12)) + 0.5) / 2**52)


def normals(hashes: Hashes, count: int, stream: int) -> NDArray[np.float64]:
    """The same of standard normal numbers, by Box and Muller's method."""
    bits = _bits(hashes, count, stream)
    radii = np.sqrt(-2 * np.log(((bits >> np.uint64(32)) + 0.5) / 2**32))
    return np.asarray(radii * np.cos(bits.astype(np.uint32) * (2 * np.pi / 2**32)))


def _bits(hashes: Hashes, count: int, stream: int) -> Hashes:
    """SplitMix64, from each hash as its seed. numpy's generators take only one seed at a time."""
    positions = np.arange(count, dtype=np.uint64) + np.uint64(stream << 32)
    return _mixed(hashes + positions[:, None] * _GOLDEN)


def _mixed(values: Hashes) -> Hashes:
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
