"""The layout of a blind test, which is the same on every topology.

A blind test answers one bit for each *check*: does any of its sums x lie in its public set V? A
referee sees rho·(x - v) mod p for every pair (x, v), each with its own uniform rho ≠ 0, and
shuffled within the check. That is zero for a hit and uniform otherwise, so the referee learns how
many of a check's sums hit, and not which. This is the equality test of Feige, Kilian and Naor.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

Check = tuple[int, Sequence[int]]
"""How many consecutive sums it covers, and the values V."""


def pairs(sums: Sequence[T], checks: Sequence[Check]) -> list[list[tuple[T, int]]]:
    """For each check, its pairs (x, v). Each is one slot of the test."""
    rest = iter(sums)
    return [[(x, v) for x in islice(rest, count) for v in values] for count, values in checks]


def sizes(checks: Sequence[Check]) -> list[int]:
    return [count * len(values) for count, values in checks]


def any_zero(slots: Sequence[int], lengths: Sequence[int], prime: int) -> list[bool]:
    """The referee's bits, from the slots of checks of these lengths."""
    rest = iter(slots)
    return [0 in [slot % prime for slot in islice(rest, length)] for length in lengths]


def in_batches(checks: Sequence[Check], most_slots: int) -> Iterator[tuple[slice, list[Check]]]:
    """Runs of checks that each fit one message, with the sums that they cover."""
    first = end = slots = 0
    batch: list[Check] = []
    for check, size in zip(checks, sizes(checks), strict=True):
        if batch and slots + size > most_slots:
            yield slice(first, end), batch
            first, slots, batch = end, 0, []
        batch.append(check)
        end, slots = end + check[0], slots + size
    if batch:
        yield slice(first, end), batch
