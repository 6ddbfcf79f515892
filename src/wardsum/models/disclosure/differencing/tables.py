"""Comparing the counts of baseline tables.

Tables of nearly the same patients differ by small cells, and so do tables that group one column in
different ways. So each cell is set against each cell of the same column in another table. If few
patients are in just one of two cells, the later table does without that feature.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, compress, product

import numpy as np

from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.arrays import groups_of, values_of
from wardsum.models.data.dictionary import Feature, column_of, fold_text
from wardsum.models.disclosure.differencing.alignment import Aligned, Integers, any_too_few_between
from wardsum.models.disclosure.differencing.shown import Shown
from wardsum.models.disclosure.differencing.terms import MAX_COLUMNS, columns_of, nearly_equal
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.kinds import Program
from wardsum.models.questions.together import side_by_side


def near_copies(analysis: PlannedAnalysis, privacy: Privacy) -> Program[set[str]]:
    """The features of one analysis that differ in only a few patients from an earlier one of its
    own. Their rows in a table by class would differ by those patients' classes."""
    columns = columns_of(analysis)
    if len(columns) > MAX_COLUMNS or len(analysis.recipe.classes) < 2:
        return set()
    pairs = [
        (earlier, later)
        for earlier, later in combinations(columns, 2)
        if earlier.feature is not later.feature and later.feature.name not in privacy.published
    ]
    return {
        later.name for _, later in (yield from nearly_equal(analysis, analysis, pairs, privacy))
    }


def features_too_close(
    table: Shown, others: Sequence[Shown], privacy: Privacy
) -> Program[dict[str, PlannedAnalysis]]:
    """Return the features whose counts in `table` differ by a few patients from those in one of
    the `others`, each with the first such analysis."""
    asked = [
        (feature, other, theirs)
        for other in others
        for feature, theirs in product(_unpublished(table), _unpublished(other))
        if fold_text(column_of(feature)) == fold_text(column_of(theirs))
    ]
    tests = [_differ_by_few((table, other), (x, y), privacy) for x, other, y in asked]
    found = list(compress(asked, (yield from side_by_side(tests))))
    return {feature.name: other.analysis for feature, other, _ in reversed(found)}


def _unpublished(table: Shown) -> list[Feature]:
    recipe = table.analysis.recipe
    return [recipe.dictionary.by_name[x] for x in table.groups if x not in recipe.published]


def _differ_by_few(
    tables: tuple[Shown, Shown], features: tuple[Feature, Feature], privacy: Privacy
) -> Program[bool]:
    """The groups' sizes are held to the thin test and their classes to the pooled one, as they are
    within one table."""
    analyses = [each.analysis.baseline for each in tables]
    groups = [table.groups[x.name] for table, x in zip(tables, features, strict=True)]

    def differing(classes: Sequence[int], privacy: Privacy) -> Program[bool]:
        """With one class, a cell is a whole group."""
        sizes = (len(groups[0]) * classes[0], len(groups[1]) * classes[1])

        def cells(aligned: Aligned) -> Iterator[Integers]:
            for at, own in enumerate(aligned.sites):
                values = values_of(own)[own.schema.recipe.dictionary.position(features[at].name)]
                class_of_each = groups_of(own) if classes[at] > 1 else np.intp(0)
                yield aligned.spread(at, groups[at].of_each(values) * classes[at] + class_of_each)

        def counts(aligned: Aligned) -> list[int]:
            first, second = cells(aligned)
            return list(aligned.in_just_one(first, second, sizes).ravel().tolist())

        return any_too_few_between(sizes[0] * sizes[1], counts, analyses[0], analyses[1], privacy)

    tests = [differing([1, 1], privacy)]
    if analyses[0].shares_an_outcome(analyses[1]) and all(each.by_class for each in groups):
        tests.append(differing([len(each.recipe.classes) for each in analyses], privacy.pooled))
    return any((yield from side_by_side(tests)))
