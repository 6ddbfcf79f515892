"""Asking blindly whether some counts are too few.

An *insider* is a party that holds data and sees totals, so that it can subtract its own patients.
A count must then be safe outside each site too. One test covers all sites at once: each gives its
own count if that is under t, and otherwise a public M > k·t. The count is *thin* if the sum lies in
1..2t-2 or in M+1..M+t-1. If it is not thin, every site finds outside itself nobody or at least t.

A cloud has each owner's counts, encrypted, but cannot ask an owner who is away for such a share.
`Threshold.gaps` gives it the same answer from the counts themselves.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

from attrs import frozen

from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import BlindTest, Check, Program

Source = Callable[[Site], Sequence[int]]
"""A site's own vector of counts."""


def own_table(site: Site) -> Sequence[int]:
    """The site's table, and then its differing patients, as `TableShape` lays them out."""
    return [*site.vector, *site.differing.counts] if site.differing else site.vector


class Count(NamedTuple):
    """A number of patients, as some slots of a vector less some others."""

    plus: tuple[range, ...]
    minus: tuple[range, ...] = ()

    @classmethod
    def at(cls, *slots: int) -> "Count":
        return cls(tuple(range(slot, slot + 1) for slot in slots))

    @classmethod
    def total(cls, counts: Sequence["Count"]) -> "Count":
        plus = tuple(slots for count in counts for slots in count.plus)
        return cls(plus, tuple(slots for count in counts for slots in count.minus))

    def of(self, vector: Sequence[Any]) -> Any:
        """Its value. The vector may hold integers or ciphertexts."""
        found = 0
        for slots in self.plus:
            found += sum(vector[slots.start : slots.stop : slots.step])
        for slots in self.minus:
            found -= sum(vector[slots.start : slots.stop : slots.step])
        return found

    def moved(self, offset: int) -> "Count":
        """The same count in a table that starts `offset` slots further on."""
        plus, minus = (
            tuple(range(each.start + offset, each.stop + offset, each.step) for each in side)
            for side in self
        )
        return Count(plus, minus)


class Requirement(NamedTuple):
    """Some counts, which pass or fail together. None of them may be too few."""

    counts: tuple[Count, ...]
    may_be_zero: bool = True


@frozen
class Threshold:
    """What is too few: a small count or, where there are insiders, a thin one."""

    min_cell: int
    insiders: int = 0
    """How many sites may come to see the totals."""

    @property
    def pooled(self) -> "Threshold":
        """The test of the pooled count alone."""
        return Threshold(self.min_cell)

    @property
    def _plenty(self) -> int:
        """M, which no sum of counts under t can reach."""
        return self.insiders * self.min_cell + 1

    @cached_property
    def too_few(self) -> tuple[int, ...]:
        t, m = self.min_cell, self._plenty
        return (*range(1, 2 * t - 1), *range(m + 1, m + t)) if self.insiders else (*range(1, t),)

    def share(self, count: int) -> int:
        """What a site gives to the test for a count of its own."""
        return self._plenty if self.insiders and count >= self.min_cell else count

    def gaps(self, by_site: Sequence[Any]) -> Iterator[Any]:
        """Linear terms in each site's part of a count, of which one is zero just if the count is
        thin. The parts may be integers or ciphertexts."""
        t = self.min_cell
        total = sum(by_site)
        for own in by_site:
            outside = total - own
            yield from (outside - few for few in range(1, t))
        # Any other thin count is under 2t - 1, with t or more outside even its largest part.
        # One term tests the total and a part together, as two digits in base 2t.
        high_digit = total * (2 * t)
        for own in by_site:
            digits = high_digit + own
            for count in range(t + 1, 2 * t - 1):
                parts = range(ceil(count / len(by_site)), count - t + 1)
                yield from (digits - (2 * t * count + part) for part in parts)

    def largest_gap(self, people: int) -> int:
        base = 2 * self.min_cell
        return max(people, base) * (base + 1)


@frozen(repr=False)
class TestedCounts:
    """The statistic of a test: each site's shares of some counts."""

    source: Source
    counts: Sequence[Count]
    threshold: Threshold

    def tally(self, site: Site) -> Sequence[int]:
        vector = self.source(site)
        return [self.threshold.share(count.of(vector)) for count in self.counts]


def failing(
    requirements: Sequence[Requirement], source: Source, threshold: Threshold
) -> Program[list[bool]]:
    """Which requirements fail, by one blind test. With `min_cell = 1` none does."""
    if threshold.min_cell == 1 or not requirements:
        return [False] * len(requirements)
    values = {True: threshold.too_few, False: (0, *threshold.too_few)}
    counts = [count for each in requirements for count in each.counts]
    checks = [Check(len(each.counts), values[each.may_be_zero]) for each in requirements]
    bits = yield BlindTest(TestedCounts(source, counts, threshold), checks)
    return list(map(bool, bits))


def are_empty(counts: Sequence[Count], source: Source) -> Program[list[bool]]:
    """Which counts are of nobody, by one blind test."""
    if not counts:
        return []
    bits = yield BlindTest(
        TestedCounts(source, counts, Threshold(1)), [Check(1, (0,))] * len(counts)
    )
    return list(map(bool, bits))
