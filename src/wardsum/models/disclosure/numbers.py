"""What is opened of a study's numbers: how many patients have a value, and its mean and spread.

The count of a class's values, and the count of those that it lacks, are counts like any other. If
one patient lacks a value, they give that patient's class. So if either is thin in any class,
neither is opened for any class.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress, islice

import numpy as np
from attrs import evolve, frozen

from wardsum.models.data.arrays import Mask, measures_of, values_of
from wardsum.models.data.columns import counted, moments
from wardsum.models.data.dictionary import Number
from wardsum.models.data.exact import VALUE_BOUND
from wardsum.models.data.patients import RowCounts, differs, patient_codes
from wardsum.models.data.schema import Schema
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Counts, Moments, Totals, pooled
from wardsum.models.disclosure.moments import Group, open_moments
from wardsum.models.disclosure.opening import open_counts
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.disclosure.threshold import Count, Requirement, are_empty, failing
from wardsum.models.questions.kinds import Array, Openable, Program, Total


def with_moments(
    table: PooledTable, privacy: Privacy, *, has_rows: bool, of_the_outcome: bool
) -> Program[PooledTable]:
    """Return the table with the moments of its numbers.

    A number that the table's rule has kept gets them by class and overall. If the sites still have
    their rows, any other gets them overall, as long as enough patients differ in it. So does an
    outcome that is a number, if it is wanted.
    """
    recipe = table.schema.recipe
    outcome = recipe.dictionary.outcome
    features = (recipe.dictionary.features[at] for at in table.schema.shape.numbers)
    numbers = [each for each in features if isinstance(each, Number)]
    by_class = [each for each in numbers if each.name not in table.groups.left_out]
    if of_the_outcome and not outcome.classes:
        numbers.append(outcome.measures[0].number)
    if privacy.is_exact:
        return (yield from _exactly(table, numbers))

    varying = (yield from _varying(numbers, privacy)) if has_rows else []
    varies = frozenset(each.name for each in varying)
    kept = {each.name for each in by_class}
    overall = [each for each in numbers if each.name in kept or each.name in varies]
    sizes = table.class_counts
    counts_by_class = yield from _open_counts(by_class, len(sizes), class_sums, privacy)
    uncounted = [each for each in overall if counts_by_class.get(each.name) is None]
    counts_overall = yield from _open_counts(uncounted, 1, overall_sums, privacy)

    groups = []
    for number in overall:
        by_class_counts = counts_by_class.get(number.name)
        counts = by_class_counts or counts_overall[number.name]
        has_classes = number.name in kept and len(sizes) > 1
        groups.append(
            Group(
                partial(_one_of, overall_sums, number, 0),
                number.kept_decimals,
                sum(sizes),
                sum(counts) if counts else None,
                # The overall mean is the classes' means, weighted by their counts of values.
                is_coarse=has_classes and not by_class_counts,
            )
        )
        for column, size in enumerate(sizes) if has_classes else ():
            count = by_class_counts[column] if by_class_counts else None
            groups.append(Group(class_sums_of(number, column), number.kept_decimals, size, count))

    opened = iter((yield from open_moments(groups)))
    of_all, of_classes = {}, {}
    for number in overall:
        whole = of_all[number.name] = next(opened)
        if number.name in kept:
            of_classes[number.name] = tuple(islice(opened, len(sizes))) if sizes[1:] else (whole,)
    for number in (yield from _flags(varying)):
        of_all[number.name] = evolve(of_all[number.name], is_flag=True)
    return evolve(table, by_class=of_classes, overall=of_all, varying=varies)


def class_sums(site: Site, number: Number) -> Sequence[Moments]:
    """One site's exact sums of a feature, in each class."""
    # A sole owner's own table has already lost the features that it cannot show by class.
    is_kept = number.name not in site.schema.left_out
    found = site.once(_own_totals if is_kept else _totals_of_the_rows).features[number.name]
    assert not isinstance(found, Counts)
    return found


def class_sums_of(number: Number, column: int) -> Callable[[Site], Moments]:
    """The function that gives a site's sums of a feature in one class."""
    return partial(_one_of, class_sums, number, column)


_Sums = Callable[[Site, Number], Sequence[Moments]]
"""Gives one site's sums of a number: for each class, or for all its patients as one."""


def _one_of(sums: _Sums, number: Number, column: int, site: Site) -> Moments:
    return sums(site, number)[column]


def overall_sums(site: Site, number: Number) -> Sequence[Moments]:
    """One site's exact sums of a feature or of the outcome, with all its patients as one group."""
    if number.name == site.schema.recipe.dictionary.outcome.column:
        return [site.once(_sums_of_the_outcome)]
    return [pooled(class_sums(site, number))]


def _own_totals(site: Site) -> Totals:
    return site.schema.read(site.vector)


def _totals_of_the_rows(site: Site) -> Totals:
    schema = Schema(site.schema.recipe)
    return schema.read(schema.tally(site.table))


def _sums_of_the_outcome(site: Site) -> Moments:
    scale = site.schema.recipe.dictionary.outcome.measures[0].number.scale
    batches = (each for records in site.table for each in counted(records.measures[:1]))
    return pooled([Moments(0, 0, 0, scale), *(Moments(*moments(*x), scale) for x in batches)])


def _values(site: Site, number: Number) -> Array:
    dictionary = site.schema.recipe.dictionary
    if number.name == dictionary.outcome.column:
        return np.asarray(measures_of(site)[0])
    return np.asarray(values_of(site)[dictionary.position(number.name)])


def _varying(numbers: Sequence[Number], privacy: Privacy) -> Program[list[Number]]:
    """The numbers that enough patients have, and in which enough of them differ from their own
    site's commonest value. Otherwise a mean and a spread would give those patients' values."""

    def masks(site: Site) -> Iterator[Mask]:
        for values in (_values(site, number) for number in numbers):
            yield ~np.isnan(values)
            yield differs(values, privacy.min_cell, patient_codes(site))

    def counts(site: Site) -> RowCounts:
        return RowCounts.where(site, masks(site))

    requirements = [
        Requirement((Count.at(2 * at), Count.at(2 * at + 1)), may_be_zero=False)
        for at in range(len(numbers))
    ]
    fails = yield from failing(requirements, counts, privacy)
    return [number for number, failed in zip(numbers, fails, strict=True) if not failed]


def _flags(numbers: Sequence[Number]) -> Program[list[Number]]:
    """The numbers that are only ever 0 or 1, which a regression treats as it does a category."""

    def has_other_values(site: Site) -> list[int]:
        return [int(not own.is_flag) for each in numbers for own in overall_sums(site, each)]

    sites = list(map(Count.at, range(len(numbers))))
    return list(compress(numbers, (yield from are_empty(sites, has_other_values))))


def _open_counts(
    numbers: Sequence[Number], columns: int, sums: _Sums, privacy: Privacy
) -> Program[dict[str, list[int] | None]]:
    """For each number, how many patients have a value in each of `columns`. It is None if one of
    those counts is too few, or if the patients who lack a value are."""

    def counts(site: Site) -> list[int]:
        if site.schema.recipe.patient and columns == 1:
            lacking = (np.isnan(_values(site, number)) for number in numbers)
            return RowCounts.where(site, (x for each in lacking for x in (~each, each)))
        sizes = site.class_counts if columns > 1 else [site.rows]
        found = []
        for number in numbers:
            known = [each.count for each in sums(site, number)]
            found += [*known, *(size - each for size, each in zip(sizes, known, strict=True))]
        return found

    width = 2 * columns
    requirements = [
        Requirement(tuple(map(Count.at, range(at * width, (at + 1) * width))))
        for at in range(len(numbers))
    ]
    opened = yield from open_counts(requirements, counts, privacy)
    return {x.name: own and own[:columns] for x, own in zip(numbers, opened, strict=True)}


@frozen(repr=False)
class ExactMoments(Openable):
    """A number's count, sum and sum of squares. Only `min_cell = 1` lets them be opened."""

    number: Number
    kind = "moments"

    def tally(self, site: Site) -> Sequence[int]:
        (own,) = overall_sums(site, self.number)
        return [own.count, int(own.total), int(own.squares)]

    def bounds(self, max_rows: int) -> Sequence[int]:
        return [max_rows * VALUE_BOUND**power for power in range(3)]


def _exactly(table: PooledTable, numbers: Sequence[Number]) -> Program[PooledTable]:
    """With `min_cell = 1` the table itself has the features' sums, but not the outcome's."""
    features = table.totals().features
    by_class = {name: each for name, each in features.items() if not isinstance(each, Counts)}
    overall = {name: pooled(each) for name, each in by_class.items()}
    for number in numbers:
        if number.name not in overall:
            count, total, squares = yield Total(ExactMoments(number))
            overall[number.name] = Moments(count, total, squares, number.scale)
    return evolve(table, by_class=by_class, overall=overall, varying=frozenset(overall))
