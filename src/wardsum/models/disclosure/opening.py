"""Opening counts of patients besides the table. Each is tested here before it is opened."""

from collections.abc import Sequence
from itertools import compress, islice

from attrs import frozen

from wardsum.models.data.site import Site
from wardsum.models.disclosure.bin_joining import join_by_size
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import Count, CountsOf, Requirement, failing
from wardsum.models.questions.kinds import Openable, Program, Total

_LARGEST_COUNT = 2**32
"""Rows that are left out do not count towards `max_rows`."""


@frozen(repr=False)
class PassedCounts(Openable):
    """Counts of patients, of which none is too few."""

    source: CountsOf
    counts: Sequence[Count]
    kind = "counts"

    def tally(self, site: Site) -> Sequence[int]:
        vector = self.source(site)
        return [count.of(vector) for count in self.counts]

    def bounds(self, max_rows: int) -> Sequence[int]:
        return [_LARGEST_COUNT] * len(self.counts)


def open_counts(
    requirements: Sequence[Requirement], source: CountsOf, privacy: Privacy
) -> Program[list[list[int] | None]]:
    """Return each requirement's counts, or None if it fails its test."""
    fails = yield from failing(requirements, source, privacy)
    passed = compress(requirements, (not failed for failed in fails))
    counts = [count for each in passed for count in each.counts]
    values = iter((yield Total(PassedCounts(source, counts))) if counts else ())
    return [
        None if failed else list(islice(values, len(each.counts)))
        for each, failed in zip(requirements, fails, strict=True)
    ]


def open_groups(
    start: Grouping, source: CountsOf, privacy: Privacy
) -> Program[tuple[Grouping, list[list[int]]]]:
    """Join a table's bins whatever the outcome. Returns the groups, and each feature's patients in
    each of them. `start` must leave out every number that has moments."""
    grouping = yield from join_by_size(start, source, privacy)
    by_feature = [grouping.counts(at) for at in range(len(grouping.features))]
    counts = [Count.total(by_class) for groups in by_feature for by_class in groups]
    values = iter((yield Total(PassedCounts(source, counts))) if counts else ())
    return grouping, [list(islice(values, len(groups))) for groups in by_feature]
