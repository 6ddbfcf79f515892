"""Choosing a regression's terms from the opened table, with levels joined until each is safe.

The matrix crosses every two terms, so a term is held to more than a count in the table is. It needs
`min_cell` patients of each class, and those counts must not be thin.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import sqrt

from attrs import evolve

from wardsum.models.data.dictionary import Category, Number
from wardsum.models.data.totals import Counts, Moments
from wardsum.models.disclosure.grouping import Grouping
from wardsum.models.disclosure.joining import join_until_each_class_has_enough
from wardsum.models.disclosure.moments import few_are_missing, rounded
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Requirement, Threshold, failing, own_table
from wardsum.models.families.logistic.terms import LevelTerm, MissingTerm, NumberTerm, Term
from wardsum.models.questions.kinds import Program

_NO_INDICATOR = (
    "patients with no value were given its mean and no term of their own, since some class has too "
    "few of them, in all or outside one site."
)

Found = Term | str
"""A term, or a note on why there is none."""


def choose_terms(
    table: PooledTable, threshold: Threshold
) -> Program[tuple[PooledTable, list[Found]]]:
    """Also gives the table as it stands once those levels are joined."""
    grouping, features = table.grouping, table.schema.recipe.dictionary.features
    lacking = {at for at, groups in enumerate(grouping.features) if groups.starts}
    lacking = {at for at in lacking if any(x.of(table.vector) for x in grouping.missing(at))}
    joined = yield from _join_levels(grouping, lacking, threshold)
    numbers = [at for at in sorted(lacking) if isinstance(features[at], Number)]
    indicators = [Requirement(grouping.missing(at), may_be_zero=False) for at in numbers]
    too_few = dict(
        zip(numbers, (yield from failing(indicators, own_table, threshold)), strict=True)
    )

    table = PooledTable(table.schema, joined, joined.join(table.vector))
    found: list[Found] = []
    for name, statistics in table.totals().features.items():
        at = table.schema.recipe.dictionary.position(name)
        if isinstance(statistics, Counts):
            found += _of_a_category(at, statistics)
        else:
            found += _of_a_number(at, table, statistics)
        if too_few.get(at):
            found.append(f"{name}: {_NO_INDICATOR}")
        elif at in lacking and not joined.features[at].with_missing:
            found.append(MissingTerm(f"{name} missing", at))
    return table, found


def _join_levels(start: Grouping, lacking: set[int], threshold: Threshold) -> Program[Grouping]:
    """Only the features in `lacking` have missing values apart, and so need a test of those."""
    complete = [at for at, x in enumerate(start.features) if x.starts and at not in lacking]
    grouping = start
    for at in complete:
        grouping = grouping.replacing(at, evolve(start.features[at], with_missing=True))
    grouping = yield from join_until_each_class_has_enough(grouping, own_table, threshold)
    for at in complete:
        as_before = evolve(grouping.features[at], with_missing=start.features[at].with_missing)
        grouping = grouping.replacing(at, as_before)
    return grouping


def _of_a_category(at: int, counts: Counts) -> Iterator[Found]:
    bins, feature = counts.bins, counts.bins.feature
    assert isinstance(feature, Category)
    edges = [0]
    for names in bins.members:
        edges.append(edges[-1] + len(names))
    groups = zip(bins.labels, pairwise(edges), counts.sizes, strict=True)
    held = [(f"{feature.name}={label}", range(*ends)) for label, ends, size in groups if size]
    if len(held) < 2:
        yield f"{feature.name} has no term for its levels, since its patients share one."
    for label, size in zip(bins.labels, counts.sizes, strict=True):
        if not size:
            yield f"{feature.name}={label} has no estimate, since no patient has it."
    yield from (LevelTerm(name, at, levels, held[0][0]) for name, levels in held[1:])


def _of_a_number(at: int, table: PooledTable, by_class: Sequence[Moments]) -> Iterator[Found]:
    recipe, pooled = table.schema.recipe, sum(by_class[1:], by_class[0])
    feature = recipe.dictionary.features[at]
    assert isinstance(feature, Number)
    if pooled.count < 2 or not pooled.variance:
        yield f"{feature.name} is left out: it is constant."
        return
    mean, variance = pooled.mean, pooled.variance
    if few_are_missing(by_class, table.class_counts, recipe.min_cell):
        mean, variance = rounded(mean, variance)
    is_flag = pooled.squares == pooled.total * pooled.scale
    for order in range(feature.terms):
        yield NumberTerm(at, feature, order, float(mean), sqrt(variance), is_flag and not order)
