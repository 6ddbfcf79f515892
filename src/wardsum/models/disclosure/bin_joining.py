"""Joining a table's bins blindly, until no group has too few patients.

Stage 1 ignores the outcome. It joins until no group is empty or thin, so that no site finds a small
group outside itself, and no later bit is about a lone patient's outcome. Stage 2 joins until no
class of any group is small in the pooled data. Zero is allowed there, and a published feature is
spared this stage. Each round tests all the groups that have changed, in every feature at once.
"""

from collections.abc import Callable, Sequence

from attrs import evolve

from wardsum.models.data.table_shape import TableShape
from wardsum.models.disclosure.grouping import LEFT_OUT, Grouping, Groups
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import Count, CountsOf, Requirement, failing
from wardsum.models.questions.kinds import Program

Stage = Callable[[tuple[Count, ...], bool], Requirement]
"""What is required of a group, from its count in each class and whether it may be empty."""


def join_groups(start: Grouping, source: CountsOf, privacy: Privacy) -> Program[Grouping]:
    """Both stages. With `min_cell = 1` nothing is asked, and nothing is joined."""
    large = yield from join_by_size(start, source, privacy)
    # Where one site has most of the patients, the thin test by class would join nearly everything.
    return (yield from join_by_class(large, source, privacy.pooled))


def join_by_size(
    start: Grouping, source: CountsOf, privacy: Privacy, tables: int = 1
) -> Program[Grouping]:
    """Stage 1 alone. `source` may give several tables in a row, which one grouping must all suit.
    A group may then be empty in any of them."""

    def patients(counts: tuple[Count, ...], may_be_empty: bool) -> Requirement:
        everyone = in_every_table([Count.total(counts)], start.shape, tables)
        return Requirement(everyone, may_be_empty or tables > 1)

    return (yield from _join_until_all_pass(start, _binned(start.shape), patients, source, privacy))


def join_by_class(
    start: Grouping, source: CountsOf, privacy: Privacy, tables: int = 1
) -> Program[Grouping]:
    """Stage 2 alone."""

    def classes(counts: tuple[Count, ...], may_be_empty: bool) -> Requirement:
        return Requirement(in_every_table(counts, start.shape, tables))

    unpublished = [at for at in _binned(start.shape) if not start.shape.features[at].is_published]
    return (yield from _join_until_all_pass(start, unpublished, classes, source, privacy))


def in_every_table(counts: Sequence[Count], shape: TableShape, tables: int) -> tuple[Count, ...]:
    """Some counts of one table, in each of so many tables that lie in a row."""
    return tuple(count.moved(at * shape.tested_size) for at in range(tables) for count in counts)


def join_in_the_clear(shape: TableShape, fails: Callable[[Sequence[Count]], bool]) -> Grouping:
    """Stage 2 for a table that is at hand. `fails` is given a group's count in each class."""
    grouping = Grouping.finest(shape)
    for at, feature in enumerate(shape.features):
        while feature.kind != "moments" and grouping.features[at].starts:
            asked = _requirements(grouping, at, Requirement)
            verdicts = [fails(each.counts) for each in asked]
            if not any(verdicts):
                break
            groups = _join_failing(grouping.features[at], verdicts)
            grouping = grouping.replacing(at, groups if len(groups.starts) > 1 else LEFT_OUT)
    return grouping


def _binned(shape: TableShape) -> list[int]:
    return [at for at, each in enumerate(shape.features) if each.kind != "moments"]


def _join_until_all_pass(
    grouping: Grouping, unsettled: Sequence[int], stage: Stage, source: CountsOf, privacy: Privacy
) -> Program[Grouping]:
    if privacy.is_exact:
        return grouping
    fails: dict[Requirement, bool] = {}
    features = list(grouping.features)
    while unsettled:
        # One group tells nothing of the outcome, and its size would count the missing values.
        for at in unsettled:
            if len(features[at].starts) < 2:
                features[at] = LEFT_OUT
        grouping = evolve(grouping, features=tuple(features))
        asked = {at: _requirements(grouping, at, stage) for at in unsettled if features[at].starts}
        new = list(dict.fromkeys(x for each in asked.values() for x in each if x not in fails))
        fails.update(zip(new, (yield from failing(new, source, privacy)), strict=True))
        verdicts = {at: [fails[each] for each in own] for at, own in asked.items()}
        unsettled = [at for at, own in verdicts.items() if any(own)]
        for at in unsettled:
            features[at] = _join_failing(features[at], verdicts[at])
    return grouping


def _requirements(grouping: Grouping, feature: int, stage: Stage) -> list[Requirement]:
    """One for each group, and then one for the patients with no value if they are still apart."""
    requirements = [stage(counts, False) for counts in grouping.counts(feature)]
    if not grouping.features[feature].with_missing:
        requirements.append(stage(grouping.missing(feature), True))
    return requirements


def _join_failing(groups: Groups, fails: Sequence[bool]) -> Groups:
    """`fails` has one more entry for the patients with no value, if they are still apart."""
    starts = surviving_starts(groups.starts, fails)
    return Groups(tuple(starts), groups.with_missing or fails[len(groups.starts)])


def surviving_starts(starts: Sequence[int], fails: Sequence[bool]) -> list[int]:
    """Where the groups start once each failing one has joined the one before. It joins the next
    instead if that fails too, or if there is none before."""
    surviving = []
    at = 0
    while at < len(starts):
        takes_next = fails[at] and at + 1 < len(starts) and (at == 0 or fails[at + 1])
        if takes_next or not fails[at]:
            surviving.append(starts[at])
        at += 2 if takes_next else 1
    return surviving
