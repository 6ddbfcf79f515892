"""The rounds that a study is meant to have: its blind tests, and the totals that it opens."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import TypeVar, cast

from attrs import frozen

from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Finished, Program, Statistic, Total, advance

T = TypeVar("T")

Shares = Sequence[Sequence[int]]
"""A vector for each site. Sites have no names here, only the order in which they were given."""
Tally = Sequence[int]
"""One count of patients, site by site."""


def add(vectors: Iterable[Sequence[int]]) -> list[int]:
    return [sum(slot) for slot in zip(*vectors, strict=True)]


@frozen(repr=False)
class DeclaredTest:
    """A blind test: for each check, how many sums it covers and the values that they must avoid."""

    shares: Shares
    checks: Sequence[tuple[int, Sequence[int]]]

    @property
    def sums(self) -> list[int]:
        return add(self.shares)

    @cached_property
    def gaps(self) -> list[list[int]]:
        """For each check, x - v for each of its slots."""
        sums = iter(self.sums)
        return [[x - v for x in islice(sums, n) for v in values] for n, values in self.checks]

    @property
    def hits(self) -> list[int]:
        """What the referee learns: how many of each check's sums hit."""
        return [each.count(0) for each in self.gaps]

    @property
    def bits(self) -> list[bool]:
        return list(map(bool, self.hits))

    def in_batches(self, most_slots: int) -> Iterator["DeclaredTest"]:
        """As it travels, when it is too long for one message."""
        first = start = end = slots = 0
        for at, (count, values) in enumerate(self.checks):
            if slots and slots + count * len(values) > most_slots:
                yield DeclaredTest([each[start:end] for each in self.shares], self.checks[first:at])
                first, start, slots = at, end, 0
            end, slots = end + count, slots + count * len(values)
        yield DeclaredTest([each[start:end] for each in self.shares], self.checks[first:])


@frozen(repr=False)
class DeclaredTotal:
    """A sum that is opened."""

    what: str
    """In words, as in "the held-out patients by band and class"."""
    shares: Shares
    bounds: Sequence[int]
    is_table: bool = False
    slack: int = 0
    """By how much a site's own arithmetic may differ, in a sum of rounded real numbers."""
    statistic: Statistic | None = None
    """Set if a model's own code asked for it."""

    @property
    def values(self) -> list[int]:
        return add(self.shares)

    def agrees(self, values: Sequence[int] | None, true: Sequence[int] | None = None) -> bool:
        """With the total, or with some sites' `true` part of it."""
        true, slack = self.values if true is None else true, self.slack * len(self.shares)
        return (
            values is not None
            and len(values) == len(true)
            and all(abs(x - y) <= slack for x, y in zip(values, true, strict=True))
        )


Round = DeclaredTest | DeclaredTotal


class NotASum(Exception):
    """A model asked for a total that depends on which site holds which patient."""


class Rounds:
    """A record of rounds, made as a study is worked through in plaintext."""

    def __init__(self, min_cell: int, max_rows: int) -> None:
        self.min_cell = min_cell
        self.max_rows = max_rows
        self.all: list[Round] = []

    def too_few(
        self, lists: Sequence[tuple[Sequence[Tally], bool]], insiders: int = 0
    ) -> list[bool]:
        """For each list of counts, whether any is small or, with `insiders`, thin. Each list comes
        with whether zero will do."""
        t, plenty = self.min_cell, insiders * self.min_cell + 1
        if t == 1 or not lists:
            return [False] * len(lists)
        bad = [*range(1, 2 * t - 1), *range(plenty + 1, plenty + t)] if insiders else range(1, t)
        by_site = zip(*(count for counts, _ in lists for count in counts), strict=True)
        test = DeclaredTest(
            [[plenty if insiders and x >= t else x for x in site] for site in by_site],
            [(len(counts), (*bad,) if may_be_zero else (0, *bad)) for counts, may_be_zero in lists],
        )
        self.all.append(test)
        return test.bits

    def open(self, what: str, shares: Shares, largest: int = 1, slack: int = 0) -> list[int]:
        """A sum to each of whose slots one patient adds at most `largest`."""
        bounds = [self.max_rows * largest] * len(shares[0])
        self.all.append(DeclaredTotal(what, shares, bounds, slack=slack))
        return add(shares)

    def run(self, program: Program[T], sites: Sequence[Site], pooled: Site, what: str) -> T:
        """A model's own questions can only be had from its code. But a total is declared only if it
        is a sum over patients, which one site with all the rows would find too. Raises NotASum."""
        answer = None
        while not isinstance(question := advance(program, answer), Finished):
            statistic = question.statistic
            shares = list(map(statistic.tally, sites))
            if isinstance(question, Total):
                if (answer := add(shares)) != list(statistic.tally(pooled)):
                    raise NotASum
                bounds = statistic.bounds(self.max_rows)
                self.all.append(DeclaredTotal(what, shares, bounds, statistic=statistic))
            else:
                self.all.append(test := DeclaredTest(shares, question.checks))
                answer = list(map(int, test.bits))
        return cast("T", question.result)


class StoredRounds(Rounds):
    """The tests that a cloud makes on its store. For a thin count it tests linear terms in the
    owners' own counts, since it cannot ask them for shares."""

    def too_few(
        self, lists: Sequence[tuple[Sequence[Tally], bool]], insiders: int = 0
    ) -> list[bool]:
        if not (insiders and lists and self.min_cell > 1):
            return super().too_few(lists)
        by_check = [
            [gap for count in counts for gap in self._gaps(count, may_be_zero=may_be_zero)]
            for counts, may_be_zero in lists
        ]
        test = DeclaredTest([list(chain(*by_check))], [(len(each), (0,)) for each in by_check])
        self.all.append(test)
        return test.bits

    def _gaps(self, count: Tally, *, may_be_zero: bool) -> list[int]:
        t, total = self.min_cell, sum(count)
        doubtful = [
            (whole, part)
            for whole in range(1, 2 * t - 1)
            for part in range(1, t)
            if whole - part >= t and part * len(count) >= whole
        ]
        gaps = [total - own - few for own in count for few in range(1, t)]
        gaps += [2 * t * (total - whole) + own - part for own in count for whole, part in doubtful]
        return gaps if may_be_zero else [*gaps, total]
