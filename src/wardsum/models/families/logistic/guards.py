"""Blind tests that keep a patient from standing alone in a regression's matrix.

If one term, or the difference of two, is not zero for just one patient, then that row of the matrix
is the patient's record. Combinations of more terms are not tested, and the auditor looks for them.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from wardsum.errors import Withheld
from wardsum.models.data.site import Site
from wardsum.models.disclosure.threshold import Count, Requirement, Threshold, failing
from wardsum.models.families.logistic.choosing import Found
from wardsum.models.families.logistic.terms import NumberTerm, Term, values_of
from wardsum.models.questions.kinds import BlindTest, Check, PatientSum, Program
from wardsum.models.regression.sums import Array


def guard_terms(terms: Sequence[Term], threshold: Threshold) -> Program[list[Found]]:
    """The same list, with a note in place of each term that must be left out."""
    numbers = [each for each in terms if isinstance(each, NumberTerm)]
    flags = [each for each in terms if not isinstance(each, NumberTerm) or each.is_flag]
    measures = [each for each in numbers if not (each.order or each.is_flag)]
    pairs = [*combinations(flags, 2), *combinations(measures, 2)]

    def counts(site: Site) -> list[int]:
        """Two for each number, and then two for each pair."""
        values, found = site.once(values_of), list[int]()
        plain = {each: _plain(each, values[each.feature]) for each in (*flags, *measures)}
        for each in numbers:
            ones = int(plain[each].sum()) if each.is_flag else site.rows
            found += _unusual(each, values[each.feature], threshold.min_cell), ones
        for one, other in pairs:
            differ = int(np.count_nonzero(plain[one] != plain[other]))
            found += differ, 0 if one in measures else site.rows - differ
        return found

    requirements = [
        Requirement((Count.at(2 * at), Count.at(2 * at + 1)), may_be_zero=at >= len(numbers))
        for at in range(len(numbers) + len(pairs))
    ]
    fails = yield from failing(requirements, counts, threshold)

    reasons: dict[Term, str] = {
        term: "too few patients differ from their own site's commonest value"
        for term, failed in zip(numbers, fails, strict=False)
        if failed
    }
    for (one, other), failed in zip(pairs, fails[len(numbers) :], strict=True):
        if failed and one not in reasons:
            reasons.setdefault(other, f"too few patients tell it apart from {one.name}")
    return [f"{x.name} is left out: {reasons[x]}." if x in reasons else x for x in terms]


def _unusual(term: NumberTerm, values: Array, min_cell: int) -> int:
    """How many differ from the commonest value. If they are few, the first rows show its value."""
    column = term.column(values[~np.isnan(values)])
    found, counts = np.unique(column[: 4 * min_cell], return_counts=True)
    return int(np.count_nonzero(column != found[counts.argmax()])) if len(found) else 0


def _plain(term: Term, values: Array) -> Array:
    """A number as it was recorded, and not centred. A missing value is 0."""
    if isinstance(term, NumberTerm):
        return np.where(np.isnan(values), 0, values / float(term.number.scale))
    return term.column(values)


def require_enough(patients: int, coefficients: int, threshold: Threshold) -> Program[None]:
    """The matrix of few patients can be factored into their rows. Raises Withheld."""
    needed = threshold.min_cell * coefficients
    if threshold.min_cell == 1:
        return
    too_few = patients < needed
    if threshold.insiders and not too_few:
        sites = PatientSum(lambda site: [int(patients - site.rows < needed)], 1)
        (hit,) = yield BlindTest(sites, [Check(1, range(1, threshold.insiders + 1))])
        too_few = bool(hit)
    if too_few:
        where = " outside any one site" if threshold.insiders else ""
        raise Withheld(
            f"{coefficients} coefficients need {needed} patients{where}, at privacy.min_cell = "
            f"{threshold.min_cell}, or the regression's sums could give their records away. Use "
            "fewer features, levels or knots, or add sites"
        )
