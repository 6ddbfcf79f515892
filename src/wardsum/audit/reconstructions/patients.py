"""Attacks on tables that are open: single patients, and the few by whom two answers differ."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import permutations
from math import isqrt

from wardsum.audit.findings import Flaw
from wardsum.audit.oracle.ideal import Answer
from wardsum.audit.oracle.naming import cohort_in_words, named, patient
from wardsum.audit.oracle.truth import Truth
from wardsum.models.data.dictionary import Number
from wardsum.models.data.exact import exact_text
from wardsum.models.data.records import Records
from wardsum.text import counted


def isolated(
    truth: Truth, table: Sequence[int], sites: Sequence[Records], where: str
) -> Iterator[Flaw]:
    """The patients that a table of these sites' rows gives away."""
    if not sites:
        return
    rows = Records.join(sites)
    schema, shape = truth.schema, truth.schema.shape
    labels = schema.recipe.group(rows.labels)
    for column, name in enumerate(schema.recipe.classes):
        own = rows.where([label == column for label in labels])
        if table[column] == 1:
            found = {column: 1} | {
                slot: table[slot]
                for at, feature in enumerate(shape.features)
                for first in shape.counts(at, column)
                for slot in range(first, first + feature.slots_per_column // feature.bins)
                if table[first]
            }
            yield Flaw(
                f"The record of the one other patient of the class {name}, {where}.",
                recovered=patient(schema, found),
                truth=patient(schema, next(schema.rows(own))),
                how="subtracted the coalition's own patients from the total. Where groups were "
                "joined, a value is named by its group's first bin",
            )
            continue
        for at, feature in enumerate(schema.recipe.dictionary.features):
            counts = shape.counts(at, column)
            if shape.features[at].kind == "moments" and counts and table[counts[0]] in (1, 2):
                assert isinstance(feature, Number)
                found_values = _roots(*table[counts[0] : counts[0] + 3])
                true = sorted(value for value in own.columns[at] if value is not None)
                yield Flaw(
                    f"The {feature.name} of {counted(len(true), 'other patient')} of the class "
                    f"{name}, {where}.",
                    recovered=[exact_text(Fraction(x, feature.scale)) for x in found_values],
                    truth=[exact_text(Fraction(x, feature.scale)) for x in true],
                    how="solved their sum and their sum of squares",
                )
                break


def _roots(count: int, total: int, squares: int) -> list[int]:
    gap = isqrt(max(0, 2 * squares - total**2))
    return [total] if count == 1 else [(total - gap) // 2, (total + gap) // 2]


def differences(truth: Truth, answers: Sequence[Answer], few: int) -> Iterator[Flaw]:
    """Two approved cohorts, of which one is the other and a few more patients."""
    schema = truth.schema
    dictionary = truth.scenario.dictionary
    pooled = Records.join([*truth.rows.values()])
    columns = schema.shape.columns
    for larger, smaller in permutations(answers, 2):
        people = sum(larger.values[:columns]) - sum(smaller.values[:columns])
        if not 0 < people < few:
            continue
        inside = [truth.admits(answer.cohort, pooled) for answer in (larger, smaller)]
        rest = pooled.where([x and not y for x, y in zip(*inside, strict=True)])
        if len(rest) != people:
            continue
        gap = {at: x for at, x in enumerate(map(int.__sub__, larger.values, smaller.values)) if x}
        true = {at: x for at, x in enumerate(schema.tally([rest])) if x}
        describe = patient if people == 1 and gap == true else named
        what = "whole row of the one patient" if people == 1 else f"table of {people} patients"
        yield Flaw(
            f"The {what} by whom two answers differ: for "
            f"{cohort_in_words(dictionary, larger.cohort)}, and for "
            f"{cohort_in_words(dictionary, smaller.cohort)}.",
            "subtracted one answer from the other",
            describe(schema, gap),
            describe(schema, true),
        )
