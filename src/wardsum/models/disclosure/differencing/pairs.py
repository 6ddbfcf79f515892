"""Comparing two analyses. Each test here returns a cause for which they are too close, or None."""

from collections.abc import Iterator, Sequence
from itertools import combinations, compress, product

import numpy as np

from wardsum.models.data.analysis import PlannedAnalysis, rows_with
from wardsum.models.data.arrays import groups_of, measures_of, row_numbers_of, values_of
from wardsum.models.data.dictionary import Feature, Number, Outcome, column_of
from wardsum.models.data.site import Site
from wardsum.models.disclosure.differencing.alignment import Aligned, any_too_few_between
from wardsum.models.disclosure.differencing.conflicts import Test, WhyTooClose
from wardsum.models.disclosure.differencing.follow_up import (
    PairTest,
    end_too_close,
    follow_up_tests,
)
from wardsum.models.disclosure.differencing.terms import columns_of, nearly_equal
from wardsum.models.disclosure.differencing.weights_and_imputation import (
    imputations_too_close,
    weights_too_close,
)
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.spline_stretches import stretches_of
from wardsum.models.disclosure.threshold import Count, are_empty
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.together import side_by_side
from wardsum.text import listed


def are_compared(first: PlannedAnalysis, second: PlannedAnalysis) -> bool:
    """An analysis that the sites publish in full is compared with no other."""
    return not (first.is_published or second.is_published)


def pairs_to_compare(
    earlier: Sequence[PlannedAnalysis], new: Sequence[PlannedAnalysis]
) -> list[tuple[PlannedAnalysis, PlannedAnalysis]]:
    """Each new analysis with each earlier one, and with each other new one."""
    return [pair for pair in (*product(earlier, new), *combinations(new, 2)) if are_compared(*pair)]


def differ_in_patients(
    first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy
) -> Program[bool]:
    """Whether two samples differ by too few patients. Each class of the one is also compared with
    each class of the other: "died in the first" must not be nearly "died in the second"."""
    sizes = (len(first.recipe.classes), len(second.recipe.classes))
    counted = (first.counted_classes, second.counted_classes)
    by_class = bool(first.outcome.classes and second.outcome.classes)
    are_tables = "regression" not in (first.kind, second.kind)
    as_a_whole = first.shares_a_model(second) or are_tables

    def counts(aligned: Aligned) -> Iterator[int]:
        if by_class:
            classes = (aligned.spread(at, groups_of(own)) for at, own in enumerate(aligned.sites))
            differing = aligned.in_just_one(next(classes), next(classes), sizes)
            yield from differing[np.ix_(*counted)].ravel().tolist()
        if as_a_whole:
            yield aligned.count(aligned.members(0) != aligned.members(1))

    size = by_class * len(counted[0]) * len(counted[1]) + as_a_whole
    return end_too_close(first, second) or (
        yield from any_too_few_between(size, counts, first, second, privacy)
    )


def what_is_lacked(
    analysis: PlannedAnalysis, other: PlannedAnalysis
) -> Program[tuple[list[Feature], list[Outcome]]]:
    """Of the features and outcomes that `other` requires, those that some patient of `analysis`
    lacks. This opens a bit for each, which a baseline table of them would show as well."""
    features = [each for each in other.required if each not in analysis.required]
    outcomes = [each for each in other.required_outcomes if each not in analysis.required_outcomes]

    def lacking(site: Site) -> list[int]:
        rows = row_numbers_of(analysis.at(site))
        masks = [np.isin(rows, other.rows_without(each, site)) for each in features]
        masks += [~np.isin(rows, rows_with(each, site)) for each in outcomes]
        return [int(each.sum()) for each in masks]

    counts = list(map(Count.at, range(len(features) + len(outcomes))))
    are_lacked = [not each for each in (yield from are_empty(counts, lacking))]
    return (
        list(compress(features, are_lacked)),
        list(compress(outcomes, are_lacked[len(features) :])),
    )


def why_too_close(first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy) -> Test:
    """The first cause that any test finds."""
    tests: list[PairTest] = [_patients, _outcome_values]
    if first.shares_a_model(second):
        tests += [_terms, _knots]
    if first.shares_an_outcome(second):
        tests += [_folds, weights_too_close, imputations_too_close]
        tests += follow_up_tests(first, second)
    causes = yield from side_by_side([test(first, second, privacy) for test in tests])
    return next(filter(None, causes), None)


def _patients(first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy) -> Test:
    if not (yield from differ_in_patients(first, second, privacy)):
        return None
    if end_too_close(first, second):
        return WhyTooClose("their censor_at are less than a tenth apart", "Give both the same one")
    found = yield from side_by_side([what_is_lacked(first, second), what_is_lacked(second, first)])
    causes = []
    mends = []
    if first.sample.where != second.sample.where:
        causes.append("are in just one of their subgroups")
        mends.append("change where")
    if first.sample.first_rows != second.sample.first_rows:
        causes.append("have more than one row, of which a table describes only the first")
        mends.append("keep one row for each patient, with files.id in place of patient")
    if lacked := [each.name for features, _ in found for each in features]:
        causes.append(f"lack a value of {listed(lacked, 20, joint='or')}")
        mends += [
            "list those features in complete (which is done unasked only within one plan, and if "
            "it costs no analysis over 5% of its patients)",
            'set missing = "impute" or "indicator" in both',
        ]
    if (
        first.outcome != second.outcome
        or first.recipe.classes != second.recipe.classes
        or not causes
    ):
        columns = dict.fromkeys([first.outcome.column, second.outcome.column])
        causes.append(f"have another class in {listed([*columns])}, or only one of the outcomes")
        mends.append("give both one outcome, with the same classes")
    return WhyTooClose(
        f"they differ by a few patients, who {', or '.join(causes)}",
        f"To mend it, {listed(mends, joint='or')}",
    )


def _outcome_values(first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy) -> Test:
    """Two numeric outcomes, times or exposures that are the same for all but a few patients."""
    in_common = min(len(first.outcome.measures), len(second.outcome.measures))
    if not in_common or first.outcome == second.outcome:
        return None

    def counts(aligned: Aligned) -> Iterator[int]:
        in_both = aligned.members(0) & aligned.members(1)
        for at in range(in_common):
            one, other = (
                aligned.spread(side, measures_of(own)[at], np.nan)
                for side, own in enumerate(aligned.sites)
            )
            yield aligned.count((one != other) & in_both)
            # A copy of an outcome has another name, and may lack a few of its values.
            yield aligned.count(one != other)

    if not (yield from any_too_few_between(2 * in_common, counts, first, second, privacy)):
        return None
    columns = {
        x.number.name: 0 for each in (first, second) for x in each.outcome.measures[:in_common]
    }
    return WhyTooClose(
        f"their values of {listed([*columns])} differ in only a few patients",
        "Give both one outcome, with the same cap and decimals",
    )


def _terms(first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy) -> Test:
    """A column that both have is compared with the others within each analysis, and not here."""
    own, theirs = columns_of(first), columns_of(second)
    common = set(own) & set(theirs)
    pairs = list(
        product([x for x in own if x not in common], [x for x in theirs if x not in common])
    )
    found = yield from nearly_equal(first, second, pairs, privacy)
    if not found:
        return None
    names = [x.name if x.name == y.name else f"{x.name} and {y.name}" for x, y in found]
    return WhyTooClose(
        f"their terms for {'; '.join(names[:20])} differ in only a few patients",
        "Give both the same feature, with the same levels, cuts and cap",
    )


def _knots(first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy) -> Test:
    """Two splines of one number can together bend within a stretch where neither can alone."""

    def splines(analysis: PlannedAnalysis) -> list[Number]:
        return [x for x in analysis.features if isinstance(x, Number) and x.knots]

    pairs = [(x, y) for x, y in product(splines(first), splines(second)) if x.knots != y.knots]
    stretches = [stretches_of(*pair) for pair in pairs]

    def counts(aligned: Aligned) -> Iterator[int]:
        in_both = aligned.members(0) & aligned.members(1)
        for pair, own in zip(pairs, stretches, strict=True):
            one, other = (_numbers(aligned, at, x) for at, x in enumerate(pair))
            # One number can go by two names, so equal values count too.
            is_one_number = len({(column_of(x), x.transform) for x in pair}) == 1
            is_one_number |= np.array_equal(one[in_both], other[in_both], equal_nan=True)
            for low, high in own:
                yield is_one_number * aligned.count(in_both & (low < one) & (one < high))

    size = sum(map(len, stretches))
    if not (yield from any_too_few_between(size, counts, first, second, privacy)):
        return None
    names = dict.fromkeys(each.name for pair in pairs for each in pair)
    return WhyTooClose(
        f"few patients lie between the knots that they give to {listed([*names], 20)}",
        "Give both the same knots",
    )


def _numbers(aligned: Aligned, side: int, number: Number) -> Array:
    own = aligned.sites[side]
    values = values_of(own)[own.schema.recipe.dictionary.position(number.name)]
    return aligned.spread(side, values / float(number.scale), np.nan)


def _folds(first: PlannedAnalysis, second: PlannedAnalysis, privacy: Privacy) -> Test:
    """With a different number of folds, RIMARC and naive Bayes put a few patients in different risk
    groups, whose counts could be subtracted. A regression's risk groups do not depend on folds."""
    yield from ()
    are_refitted = (
        first.kind == second.kind == "model of the table" and first.folds and second.folds
    )
    if not are_refitted or first.recipe.kind != second.recipe.kind or first.folds == second.folds:
        return None
    return WhyTooClose(
        "they validate one kind of model with other folds", "Give both the same validation.folds"
    )
