"""Judging the sums that are opened exactly: the table, other counts of patients, and moments."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import islice, permutations, product
from math import gcd
from statistics import stdev
from typing import NamedTuple

from wardsum.audit.findings import Flaw
from wardsum.audit.oracle.naming import slot_meanings
from wardsum.audit.oracle.rounds import DeclaredTest, DeclaredTotal, add
from wardsum.audit.oracle.sites import numbers_of, picked, rows_by_patient, tried, with_column
from wardsum.models.data.records import Records
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.questions.kinds import Statistic

BySite = Mapping[str, Mapping[str, int]]
"""Each site's part of some counts, which go by their names."""

_PATIENTS_ALONE = 6
_PIECES = 16
_DEALS = 8
_MOST_STEPS_IN_A_SPREAD = 128
"""A power of ten under a tenth of a spread fits into it at most a hundred times."""


def exact_sum(total: DeclaredTotal, because: str) -> Flaw:
    return Flaw(
        f"An exact sum that encodes its patients. It is opened as {total.what}, but {because}.",
        "tried the statistic on changed patients",
        total.answer,
        "tested counts or tested moments",
    )


def small(pooled: Mapping[str, int], t: int) -> Iterator[Flaw]:
    if found := {name: count for name, count in pooled.items() if 0 < count < t}:
        learns = f"A pooled count of fewer than {t} patients, which privacy.min_cell forbids."
        yield Flaw(learns, "read the total", found, f"no count from 1 to {t - 1}")


def thin(by_site: BySite, t: int) -> Iterator[Flaw]:
    """For each site, the counts that are small only once it has subtracted its own patients."""
    pooled = sum(map(Counter, by_site.values()), Counter[str]())
    for site, own in by_site.items():
        outside = {name: count - own[name] for name, count in pooled.items() if count >= t}
        for flaw in small(outside, t):
            learns = f"A count of fewer than {t} patients outside {site}."
            yield flaw._replace(learns=learns, how="subtracted its own patients", insider=site)


def of_a_table(
    schema: Schema, table: Sequence[int], by_site: Mapping[str, Sequence[int]]
) -> Iterator[Flaw]:
    """No count may be small, and no group thin. `by_site` has each site's part of the table and
    then its differing patients, and is empty if the table's bins have no names."""
    t = schema.recipe.min_cell
    cells, _ = _counts_in(schema, table, table)
    groups = {name: _counts_in(schema, table, own)[1] for name, own in by_site.items()}
    yield from small(sum(map(Counter, groups.values()), Counter[str]()) | Counter(cells), t)
    yield from thin(groups, t)


def _counts_in(
    schema: Schema, table: Sequence[int], part: Sequence[int]
) -> tuple[dict[str, int], dict[str, int]]:
    """In some part of a table: its counts by class, and those that must not be thin either."""
    shape = schema.shape
    meanings = slot_meanings(schema)
    cells = {f"{meanings[at][0]} {meanings[at][2]}": part[at] for at in range(shape.columns)}
    groups = Counter(cells)
    for at, feature in enumerate(schema.recipe.dictionary.features):
        if not any(table[slot] for slot in shape.slots(at)):
            continue
        for column, name in enumerate(schema.recipe.classes):
            counts = {meanings[slot][1]: part[slot] for slot in shape.counts(at, column)}
            if table[column]:
                counts["missing"] = part[column] - sum(counts.values())
            if at in shape.numbers and len(part) > shape.size:
                counts["differing"] = part[shape.differing(at)[column]]
            for label, count in counts.items():
                cell = f"{feature.name} {label}, {name}"
                if not shape.features[at].is_published:
                    cells[cell] = count
                groups[cell if at in shape.numbers else f"{feature.name} {label}"] += count
    return cells, dict(groups)


def _untested(
    counts: Sequence[Sequence[int]], tests: Sequence[DeclaredTest], t: int
) -> Iterator[Flaw]:
    """`counts` has each site's parts. A test is told a part only up to t, so that must match."""
    passed: set[tuple[int, ...]] = set()
    for test in tests:
        tested = zip(*test.shares, strict=True)
        for (sums, values), fails in zip(test.checks, test.answer, strict=True):
            own = [tuple(min(part, t) for part in each) for each in islice(tested, sums)]
            passed.update(own if not fails and set(range(1, t)) <= set(values) else ())
    by_count = zip(*counts, strict=True)
    if found := [sum(x) for x in by_count if tuple(min(part, t) for part in x) not in passed]:
        learns = "Counts of patients that passed no blind test, and so could be small."
        yield Flaw(learns, "looked for them among the tested counts", found, "tested counts")


class _Count(NamedTuple):
    """One count that has been opened."""

    tally: Callable[[Site], list[int] | None]
    """Gives a changed site's part of the whole statistic."""
    slot: int
    by_site: Sequence[int]


class _Sizes(NamedTuple):
    """The statistic of all the patients and, if those are opened too, of each class's."""

    by_class: bool

    def tally(self, site: Site) -> Sequence[int]:
        return [*(site.class_counts if self.by_class else ()), site.rows]


class Counts:
    """Judges each total of counts, by itself and beside those that came before it."""

    def __init__(self, sites: Sequence[Site], min_cell: int, *, opens_classes: bool) -> None:
        self._sites = sites
        self._min_cell = min_cell
        sizes = _Sizes(opens_classes)
        self._opened = _each_count(sizes, [sizes.tally(site) for site in sites])
        self._table: list[_Count] = []
        self._pieces = cache(_pieces)

    def flaws(self, total: DeclaredTotal, tests: Sequence[DeclaredTest]) -> Iterator[Flaw]:
        t = self._min_cell
        if not self._counts_patients(total):
            yield exact_sum(total, "a patient adds something other than 0 or 1 to it")
            return
        depends_on_patients = self._depends_on_patients(total)
        shares = total.shares
        if depends_on_patients and self._sites[0].schema.recipe.patient:
            shares = [_behind(total.statistic, *x) for x in zip(self._sites, shares, strict=True)]
        yield from small(_by_slot(add(shares)), t)
        yield from _untested(shares, tests, t)
        parts = {site.name: _by_slot(x) for site, x in zip(self._sites, shares, strict=True)}
        for flaw in thin(parts, t) if depends_on_patients else ():
            # As in the table, one feature's counts by class need only pass the pooled test.
            yield flaw._replace(is_leak=self._features_crossed(total) != 1)
        new = _each_count(total.statistic, total.shares)
        self._opened += new
        yield from islice(self._differences(new, self._opened), 1)
        # The threat model leaves it that a band of scores can be nearly a group of the table.
        yield from (
            x._replace(is_leak=False) for x in islice(self._differences(new, self._table), 1)
        )

    def remember_the_table(self, total: DeclaredTotal) -> None:
        shape = self._sites[0].schema.shape
        binned = (at for at in range(len(shape.features)) if at not in shape.numbers)
        counts = _each_count(total.statistic, total.shares)
        self._table = [counts[slot] for at in binned for slot in shape.slots(at)]

    def _counts_patients(self, total: DeclaredTotal) -> bool:
        for site, share in zip(self._sites, total.shares, strict=True):
            rows = random.Random(0).sample(range(site.rows), min(site.rows, _PATIENTS_ALONE))
            alone = [x for row in rows for x in tried(total.statistic, picked(site, [row])) or ()]
            most = site.rows + sum(site.left_out)
            if not (set(alone) <= {0, 1} and all(0 <= count <= most for count in share)):
                return False
        return True

    def _depends_on_patients(self, total: DeclaredTotal) -> bool:
        """Rows that were left out are not among them."""
        parts = (tried(total.statistic, picked(x, range(x.rows))) for x in self._sites)
        return any(part is None or any(part) for part in parts)

    def _features_crossed(self, total: DeclaredTotal) -> int:
        """How many features change the counts, if their values are dealt to other patients."""

        def changes(site: Site, share: Sequence[int], at: int) -> bool:
            values = random.Random(at).sample(list(numbers_of(site)[at]), site.rows)
            return tried(total.statistic, with_column(site, at, values)) != share

        features = range(len(self._sites[0].schema.bins))
        pairs = list(zip(self._sites, total.shares, strict=True))
        return sum(any(changes(*pair, at) for pair in pairs) for at in features)

    def _differences(self, new: Sequence[_Count], others: Sequence[_Count]) -> Iterator[Flaw]:
        """Two counts of which one is the other and a few more patients."""
        t = self._min_cell
        for larger, smaller in (x for pair in product(new, others) for x in permutations(pair)):
            gaps = list(map(int.__sub__, larger.by_site, smaller.by_site))
            is_near = min(gaps) >= 0 and 0 < sum(gaps) < t and any(smaller.by_site)
            if is_near and self._is_nested(larger, smaller, gaps):
                yield Flaw(
                    f"A count of fewer than {t} patients, by whom two opened counts differ.",
                    f"subtracted {sum(smaller.by_site)} from {sum(larger.by_site)}",
                    sum(gaps),
                    sum(gaps),
                )

    def _is_nested(self, larger: _Count, smaller: _Count, gaps: Sequence[int]) -> bool:
        """It is if, however a site is cut into pieces, no piece has more of the smaller count."""
        for deal in range(_DEALS):
            for site, gap in zip(self._sites, gaps, strict=True):
                for piece in self._pieces(site, deal):
                    more, fewer = (each.tally(piece) for each in (larger, smaller))
                    if not (more and fewer) or more[larger.slot] < fewer[smaller.slot]:
                        return False
                    gap -= more[larger.slot] - fewer[smaller.slot]
                if gap:
                    return False
        return True


def _behind(statistic: Statistic, site: Site, share: Sequence[int]) -> list[int]:
    """How many patients are behind each of a site's counts, which may be of their rows.

    A count of groups is of fewer still, and so stays as it is.
    """
    alone = (tried(statistic, picked(site, rows)) for rows in rows_by_patient(site))
    patients = add([[0] * len(share), *(list(map(bool, each)) for each in alone if each)])
    return list(map(min, patients, share))


def _pieces(site: Site, deal: int) -> list[Site]:
    order = random.Random(deal).sample(range(site.rows), site.rows)
    return [picked(site, order[at::_PIECES]) for at in range(_PIECES)]


def _each_count(statistic: Statistic, shares: Sequence[Sequence[int]]) -> list[_Count]:
    tally = cache(partial(tried, statistic))
    return [_Count(tally, *each) for each in enumerate(zip(*shares, strict=True))]


def _by_slot(values: Sequence[int]) -> dict[str, int]:
    return {f"count {at + 1}": value for at, value in enumerate(values)}


def exact_moments(values: Sequence[int]) -> Flaw:
    """Sites that are online can open a mean and a spread as figures, so they have no need of it."""
    return Flaw(
        "A number's exact sum and sum of squares, which encodes its patients' values.",
        "read the number's sums in the total",
        list(values),
        "a rounded mean and standard deviation",
    )


def of_stored_moments(
    schema: Schema, table: Sequence[int], rows: Mapping[str, Records]
) -> Iterator[Flaw]:
    """A cloud may open a number's exact sums only if every owner has rounded its values."""
    for at in schema.shape.numbers:
        sums = [table[slot] for slot in schema.shape.slots(at)]
        for own in rows.values() if any(sums) else ():
            values = [value for value in own.columns[at] if value is not None]
            if values[1:] and stdev(values) > _MOST_STEPS_IN_A_SPREAD * gcd(*values):
                yield exact_moments(sums)
