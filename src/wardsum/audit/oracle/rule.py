"""The rule for small counts, stated a second time from its description."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from operator import sub

from attrs import define

from wardsum.audit.oracle.rounds import DeclaredTest, Rounds, Tally, add
from wardsum.models.data.records import Records
from wardsum.models.data.schema import Schema
from wardsum.models.data.table_shape import TableShape
from wardsum.models.disclosure.grouping import Grouping, Groups
from wardsum.protocols.batches import batched

Cell = Sequence[Tally]
"""The counts of some patients: one for each class, in each of one or more tables."""
Tables = Sequence[Sequence[Sequence[int]]]
"""For each table, each site's vector, as `tested` gives it."""

_MOST_VALUES = 200


def pool(cells: Sequence[Cell]) -> list[list[int]]:
    return [add(tallies) for tallies in zip(*cells, strict=True)]


@define(repr=False)
class Feature:
    """One feature's bins, and how they are grouped so far."""

    bins: Sequence[Cell]
    missing: Cell | None
    home: int
    """The bin that the missing join."""
    starts: list[int]
    with_missing: bool = False

    def groups(self) -> list[tuple[tuple[int, int, bool], Cell]]:
        """For each group: its first bin, its end, whether the missing are in it, and its cell."""
        found: list[tuple[tuple[int, int, bool], Cell]] = []
        for first, end in pairwise([*self.starts, len(self.bins)]):
            takes = self.missing is not None and self.with_missing and first <= self.home < end
            more = [self.missing] if takes and self.missing else []
            found.append(((first, end, takes), pool([*self.bins[first:end], *more])))
        return found


def join(
    features: Sequence[Feature],
    rounds: Rounds,
    *,
    by_class: bool,
    insiders: int = 0,
    tables: int = 1,
) -> None:
    """One stage. It changes the features' groups in place."""

    def counts(cell: Cell) -> Cell:
        return cell if by_class else [add(x) for x in batched(cell, len(cell) // tables)]

    may_be_zero = by_class or tables > 1
    fails: dict[object, bool] = {}
    while True:
        asked: dict[object, tuple[Cell, bool]] = {}
        for at, feature in enumerate(features):
            if len(feature.starts) < 2:
                feature.starts, feature.with_missing = [], False
                continue
            asked |= {(at, key): (counts(cell), may_be_zero) for key, cell in feature.groups()}
            if feature.missing is not None and not feature.with_missing:
                asked[at, None] = counts(feature.missing), True
        new = [key for key in asked if key not in fails]
        fails |= zip(new, rounds.too_few([asked[key] for key in new], insiders), strict=True)
        if not any(fails[key] for key in asked):
            return
        for at, feature in enumerate(features):
            verdicts = [fails[at, key] for key, _ in feature.groups()]
            feature.starts = _after_joining(feature.starts, verdicts)
            feature.with_missing |= bool(verdicts) and fails.get((at, None), False)


def _after_joining(starts: Sequence[int], fails: Sequence[bool]) -> list[int]:
    gone: set[int] = set()
    for at, failed in enumerate(fails):
        if failed and at not in gone:
            has_next = at + 1 < len(fails)
            gone.add(at + 1 if has_next and (at == 0 or fails[at + 1]) else at)
    return [start for at, start in enumerate(starts) if at not in gone]


def tallies(tables: Tables, slots: Sequence[int]) -> list[Tally]:
    return [[site[slot] for site in table] for table in tables for slot in slots]


def tested(schema: Schema, site: Records, part: Records) -> list[int]:
    """The table of a part of a site's rows. For each number with moments and each class there
    follow the patients who differ from the whole site's commonest value."""
    recipe, vector = schema.recipe, schema.tally([part])
    classes = range(schema.shape.columns)
    for at in schema.shape.numbers if recipe.min_cell > 1 else ():
        whole, own = (
            [[x for x, y in pairs if y == group and x is not None] for group in classes]
            for pairs in (
                list(zip(rows.columns[at], recipe.group(rows.labels), strict=True))
                for rows in (site, part)
            )
        )
        most = max(_MOST_VALUES, recipe.min_cell)
        seen = Counter(x for values in whole if len(set(values)) <= most for x in values)
        commonest = min(seen, key=lambda x: (-seen[x], x), default=None)
        vector += [sum(x != commonest for x in values) for values in own]
    return vector


def _features(shape: TableShape, tables: Tables, start: Grouping) -> dict[int, Feature]:
    classes, found = tallies(tables, range(shape.columns)), {}
    for at, each in enumerate(shape.features):
        if each.kind != "moments" and each.bins:
            slots, groups = shape.slots(at), start.features[at]
            bins = [
                tallies(tables, slots[b * shape.columns :][: shape.columns])
                for b in range(each.bins)
            ]
            missing = [
                list(map(int.__sub__, *pair)) for pair in zip(classes, pool(bins), strict=True)
            ]
            home = 0 if each.kind == "levels" else each.bins // 2
            found[at] = Feature(bins, missing, home, list(groups.starts), groups.with_missing)
    return found


def find_groups(
    start: Grouping, tables: Tables, rounds: Rounds, insiders: int = 0, *, stored: bool
) -> Grouping:
    """The grouping that the rule reaches from `start`, for a study or for its several parts.

    In a table that is `stored` in a cloud, the patients who lack a number are tested too.
    """
    if rounds.min_cell == 1:
        return start
    shape, features = start.shape, _features(start.shape, tables, start)
    numbers = [at for at in shape.numbers if start.features[at].starts]

    def counts(number: int) -> list[Tally]:
        found = []
        for table in tables:
            known = tallies([table], shape.slots(number)[::3])
            found += [*known, *tallies([table], shape.differing(number))]
            sizes = tallies([table], range(shape.columns))
            found += [list(map(sub, *pair)) for pair in zip(sizes, known, strict=True) if stored]
        return found

    too_few = rounds.too_few([(counts(at), True) for at in numbers], insiders)
    if insiders or len(tables) == 1:
        join(list(features.values()), rounds, by_class=False, insiders=insiders, tables=len(tables))
    join(
        [x for at, x in features.items() if not shape.features[at].is_published],
        rounds,
        by_class=True,
    )
    groups = list(start.features)
    for at, feature in features.items():
        groups[at] = Groups(tuple(feature.starts), feature.with_missing)
    for at, fails in zip(numbers, too_few, strict=True):
        groups[at] = Groups(() if fails else (0,))
    return Grouping(shape, tuple(groups))


def joined(grouping: Grouping, vector: Sequence[int]) -> list[int]:
    """The table with each group's patients in its first bin."""
    shape = grouping.shape
    result = [*vector[: shape.columns], *[0] * (shape.size - shape.columns)]
    features = _features(shape, [[vector]], grouping)
    for at, groups in enumerate(grouping.features):
        slots = shape.slots(at)
        if at in features:
            for (first, _, _), cell in features[at].groups():
                for column, (count,) in enumerate(cell):
                    result[slots[first * shape.columns + column]] = count
        elif groups.starts:
            result[slots.start : slots.stop] = vector[slots.start : slots.stop]
    return result


def alone(schema: Schema, vector: Sequence[int]) -> Grouping:
    """The groups that a sole holder finds for itself."""
    rounds, stored = Rounds(schema.recipe.min_cell), schema.recipe.stores_moments
    return find_groups(Grouping.finest(schema.shape), [[vector]], rounds, stored=stored)


def for_a_study(
    schema: Schema, vectors: Sequence[Sequence[int]], insiders: int
) -> tuple[list[DeclaredTest], Grouping | None]:
    """The tests on the sites' `tested` vectors, and the groups. There are none if a class fails."""
    rounds = Rounds(schema.recipe.min_cell)
    classes = tallies([vectors], range(schema.shape.columns))
    if any(rounds.too_few([(classes, True)], insiders)):
        return rounds.all, None
    start, stored = Grouping.finest(schema.shape), schema.recipe.stores_moments
    return rounds.all, find_groups(start, [vectors], rounds, insiders, stored=stored)
