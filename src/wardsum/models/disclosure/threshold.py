"""Asking whether some counts of patients are too few, without opening them.

`failing` and `are_empty` each make one blind test, whose answer is a bit for each question. The
study's `Privacy` says which counts are too few.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from wardsum.models.data.patients import RowCounts
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.kinds import BlindTest, Check, Program
from wardsum.models.questions.revealing import reveal, shared

CountsOf = Callable[[Site], Sequence[int]]
"""A site's own vector of counts. Those of rows must be `RowCounts`, which know their patients."""


def own_table(site: Site) -> Sequence[int]:
    """The site's table and then, for each number, how many of its patients do not have the site's
    commonest value. `TableShape` gives the layout."""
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

    def patients(self, vector: Sequence[int]) -> int:
        """What a rule tests: the patients behind its value, which may be a number of rows."""
        if isinstance(vector, RowCounts):
            assert not self.minus, "patients cannot be subtracted, as they may have other rows"
            return vector.patients_in(chain(*self.plus))
        return int(self.of(vector))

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
    may_be_few: bool = False
    """They are of a published feature, so that only a count of zero can fail."""

    def failing_values(self, privacy: Privacy) -> tuple[int, ...]:
        """The sums of the sites' tested parts with which a count fails."""
        return (*(() if self.may_be_zero else (0,)), *(() if self.may_be_few else privacy.too_few))


@frozen(repr=False)
class TestedCounts:
    """The statistic of a test: each site's tested part of some counts."""

    source: CountsOf
    counts: Sequence[Count]
    privacy: Privacy

    def tally(self, site: Site) -> Sequence[int]:
        vector = self.source(site)
        return [self.privacy.tested_part(count.patients(vector)) for count in self.counts]


def failing(
    requirements: Sequence[Requirement], source: CountsOf, privacy: Privacy
) -> Program[list[bool]]:
    """Which requirements fail, by one blind test. With `min_cell = 1` none does."""
    if privacy.is_exact or not requirements:
        return [False] * len(requirements)
    counts = [count for each in requirements for count in each.counts]
    checks = [Check(len(each.counts), each.failing_values(privacy)) for each in requirements]
    bits = yield BlindTest(TestedCounts(source, counts, privacy), checks)
    return list(map(bool, bits))


def all_failing(
    choices: Sequence[Sequence[Requirement]], source: CountsOf, privacy: Privacy
) -> Program[list[bool]]:
    """For each list of requirements, whether all of them fail. The lists are of one length, and
    their counts are held to the pooled test, in which zero fails too.

    A blind test would tell which of a list had failed, so several are compared on shares instead.
    """
    if privacy.is_exact or all(len(each) == 1 for each in choices):
        return (yield from failing([each[0] for each in choices], source, privacy.pooled))
    asked = list(chain(*choices))
    counts = [count for each in asked for count in each.counts]
    least = [1 if each.may_be_few else privacy.min_cell for each in asked for _ in each.counts]
    pooled = shared(TestedCounts(source, counts, privacy.pooled).tally, len(counts))
    shortfalls = (pooled < np.array(least) - 0.5).reshape(len(choices), len(choices[0]), -1)
    passing = (shortfalls.sum(axis=2) < 0.5).sum(axis=1)
    (bits,) = yield from reveal("choosing the terms", passing < 0.5)
    return list(map(bool, bits))


def any_too_few(size: int, source: CountsOf, privacy: Privacy) -> Program[bool]:
    """Whether any of a vector's first `size` counts is too few. This opens one bit."""
    requirement = Requirement(tuple(map(Count.at, range(size))))
    return any((yield from failing([requirement] if size else [], source, privacy)))


def are_empty(counts: Sequence[Count], source: CountsOf) -> Program[list[bool]]:
    """Which counts are of nobody, by one blind test."""
    if not counts:
        return []
    bits = yield BlindTest(TestedCounts(source, counts, Privacy(1)), [Check(1, (0,))] * len(counts))
    return list(map(bool, bits))
