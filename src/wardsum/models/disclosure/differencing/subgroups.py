"""Testing what is left of an analysis once several of its subgroups are subtracted.

No pair of them need be close. But everyone, less those under 65 and those over 66, is a few
patients. So is the overlap of two subgroups that nearly divide everyone between them.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.arrays import groups_of
from wardsum.models.data.dictionary import column_of, fold_text
from wardsum.models.data.patients import RowCounts
from wardsum.models.data.site import Site
from wardsum.models.disclosure.differencing.alignment import Aligned
from wardsum.models.disclosure.differencing.conflicts import Conflict, WhyTooClose
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.threshold import any_too_few
from wardsum.models.questions.kinds import Program
from wardsum.text import listed


def remainder_tests(
    analyses: Sequence[PlannedAnalysis], privacy: Privacy
) -> list[Program[Conflict | None]]:
    """A test for each analysis, and each set of columns by which its patients have subgroups."""
    tests = []
    for whole in (each for each in analyses if not each.is_published):
        by_columns: defaultdict[frozenset[str], dict[object, PlannedAnalysis]] = defaultdict(dict)
        for part in (each for each in analyses if each.shares_an_outcome(whole)):
            further = set(part.sample.where) - set(whole.sample.where)
            if further and set(whole.sample.where) <= set(part.sample.where):
                columns = frozenset(fold_text(column_of(each.feature)) for each in further)
                # One analysis stands for each subgroup: if possible, one with the whole's features.
                known = by_columns[columns].get(frozenset(further))
                if known is None or set(known.required) != set(whole.required):
                    by_columns[columns][frozenset(further)] = part
        tests += [
            _remainder(whole, list(parts.values()), sorted(columns), privacy)
            for columns, parts in by_columns.items()
            if len(parts) > 1
        ]
    return tests


def _remainder(
    whole: PlannedAnalysis,
    parts: Sequence[PlannedAnalysis],
    columns: Sequence[str],
    privacy: Privacy,
) -> Program[Conflict | None]:
    classes = len(whole.recipe.classes)

    def counts(site: Site) -> list[int]:
        """In each class, the patients who are in none of the subgroups, or in more than one."""
        aligned = Aligned(site, [whole, *parts])
        times_counted = np.sum([aligned.members(at + 1) for at in range(len(parts))], axis=0)
        own = aligned.sites[0]
        is_left = times_counted[aligned.places[0]] != 1
        return RowCounts.by_cell(own, groups_of(own), classes, is_left)

    if not (yield from any_too_few(classes, counts, privacy)):
        return None
    cause = WhyTooClose(
        f"a few patients of the first are in none of the others' subgroups by {listed(columns)}, "
        "or in two of them",
        "Change where, so that each patient is in one subgroup, or leave one subgroup out",
    )
    return Conflict((whole, *parts), cause)
