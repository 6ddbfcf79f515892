"""The rounds that a study is meant to have: its blind tests, its totals and its circuits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice

from attrs import frozen

from wardsum.circuits.fixed_point import Fixed, whole_numbers
from wardsum.circuits.gates import Gate
from wardsum.circuits.schedule import Circuit
from wardsum.models.questions.kinds import Openable, Statistic
from wardsum.protocols.sum.secure_sum import SLOTS_IN_A_TEST

TABLE = "the pooled table"

Shares = Sequence[Sequence[int]]
"""A vector for each site, in the roster's order."""
Tally = Sequence[int]
"""One count of patients, site by site."""


def add(vectors: Iterable[Sequence[int]]) -> list[int]:
    return [sum(slot) for slot in zip(*vectors, strict=True)]


@frozen(repr=False)
class DeclaredTest:
    """A blind test: for each check, how many sums it covers and the values that they must avoid."""

    shares: Shares
    checks: Sequence[tuple[int, Sequence[int]]]
    statistic: Statistic | None = None
    """What gave the shares, if they are from the study's program."""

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
    def answer(self) -> list[int]:
        return [min(1, each) for each in self.hits]

    def as_sent(self) -> Iterator["DeclaredTest"]:
        """As it travels, when it is too long for one message."""
        first = start = end = slots = 0
        for at, (count, values) in enumerate(self.checks):
            if slots and slots + count * len(values) > SLOTS_IN_A_TEST:
                shares = [each[start:end] for each in self.shares]
                yield DeclaredTest(shares, self.checks[first:at], self.statistic)
                first, start, slots = at, end, 0
            end, slots = end + count, slots + count * len(values)
        shares = [each[start:end] for each in self.shares]
        yield DeclaredTest(shares, self.checks[first:], self.statistic)


@frozen(repr=False)
class DeclaredTotal:
    """A sum that is opened exactly."""

    statistic: Openable
    shares: Shares
    bounds: Sequence[int]

    @property
    def kind(self) -> str:
        """What the program says that it is."""
        return getattr(self.statistic, "kind", "")

    @property
    def is_table(self) -> bool:
        return self.kind == "table"

    @property
    def what(self) -> str:
        return TABLE if self.is_table else f"a total of {self.kind}"

    @cached_property
    def answer(self) -> list[int]:
        return add(self.shares)


@frozen(repr=False, eq=False)
class DeclaredCircuit:
    """A circuit on sums that stay hidden, of which the outputs are opened."""

    purpose: str
    circuit: Circuit
    parts: Mapping[str, Sequence[Fixed]]
    """Each site's part of each of the circuit's new sums."""
    values: Mapping[Gate, Fixed]
    """Of each output, and of each number before it is rounded or compared."""

    @property
    def what(self) -> str:
        """What a finding calls one of its outputs."""
        return f"A figure for {self.purpose}"

    @cached_property
    def answer(self) -> list[int]:
        return whole_numbers(self.values[gate] for gate in self.circuit.outputs)


Round = DeclaredTest | DeclaredTotal | DeclaredCircuit


def numbered(rounds: Iterable[Round]) -> Iterator[tuple[int, Round]]:
    """As they travel among hospitals, where a long test takes several rounds."""
    sent = (each.as_sent() if isinstance(each, DeclaredTest) else [each] for each in rounds)
    return enumerate(chain.from_iterable(sent), 1)


class Rounds:
    """A record of the blind tests that the rule for small counts makes."""

    def __init__(self, min_cell: int) -> None:
        self.min_cell = min_cell
        self.all: list[DeclaredTest] = []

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
        return list(map(bool, test.answer))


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
        return list(map(bool, test.answer))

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
