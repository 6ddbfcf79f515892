"""A party's source of secrets. It is handed in, so that an audit can record every draw."""

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

SIGMA = 64
"""A statistical mask is this many bits longer than what it hides."""

DrawListener = Callable[[str, int, int], None]
"""Told the purpose, the bound and the value of each draw."""


class Randomness:
    """Draws from the operating system, or from `seed` in a repeatable simulation."""

    def __init__(self, seed: str | None = None, listener: DrawListener | None = None) -> None:
        self._source = random.SystemRandom() if seed is None else random.Random(seed)
        self._listener = listener

    def below(self, bound: int, purpose: str) -> int:
        value = self._source.randrange(bound)
        if self._listener is not None:
            self._listener(purpose, int(bound), value)
        return value

    def bits(self, count: int, purpose: str) -> int:
        return self.below(1 << count, purpose)

    def token(self, purpose: str) -> bytes:
        """32 bytes, for a seed or an elliptic-curve key."""
        return self.bits(256, purpose).to_bytes(32)

    def shuffled(self, items: Sequence[T], purpose: str) -> list[T]:
        """A uniform permutation, by Fisher and Yates."""
        result = list(items)
        for last in range(len(result) - 1, 0, -1):
            other = self.below(last + 1, purpose)
            result[last], result[other] = result[other], result[last]
        return result
