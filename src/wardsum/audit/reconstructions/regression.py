"""Patients who stand alone in a regression's matrix, once a coalition has subtracted its own.

If some combination v of the terms is zero for all the others, a patient has a leverage of 1, and
X'X·v is that patient's row.
"""

from collections.abc import Iterator

import numpy as np

from wardsum.audit.findings import Finding, Kind
from wardsum.audit.oracle.course import FAMILY_SUM
from wardsum.audit.oracle.ideal import Ideal
from wardsum.audit.oracle.rounds import DeclaredTotal
from wardsum.audit.oracle.truth import Truth
from wardsum.models.data.records import Records
from wardsum.models.data.site import Site
from wardsum.models.families.logistic.terms import Design, NumberTerm
from wardsum.models.regression.sums import Array, LikelihoodSums
from wardsum.text import counted

_NEARLY = 1e-8


def with_leverage_one(truth: Truth, given: Ideal) -> Iterator[Finding]:
    """It is a leak if one party needs only one term or two, since the guards promise otherwise."""
    first = next((each for each in given.answers if each.what == FAMILY_SUM), None)
    if first is None or not (outsiders := given.outsiders(first.holders)):
        return
    rounds = truth.course(first.holders).further
    sums = next(each.statistic for each in rounds if isinstance(each, DeclaredTotal))
    if not (isinstance(sums, LikelihoodSums) and isinstance(design := sums.patients, Design)):
        return
    rows = Records.join([truth.rows[name] for name in outsiders])
    columns = design(Site("", truth.schema, truth.schema.tally([rows]), [rows])).columns
    combinations = np.linalg.pinv(columns.T, rcond=_NEARLY)
    alone = np.flatnonzero((columns * combinations).sum(axis=0) > 1 - _NEARLY)
    if not len(alone):
        return
    simple = [at for at in alone if _needs_two_terms_at_most(columns, int(at))]
    patient = (simple or alone)[0]
    outside = list(map(int.__sub__, first.values, first.own))
    matrix = sums.read(outside).information
    assert matrix is not None
    recovered = matrix @ combinations[:, patient]
    guarded = truth.scenario.recipe.min_cell > 1 and len(given.members) == 1
    kind: Kind = "leak" if simple and guarded else "output-disclosure"
    yield Finding(
        given.members,
        kind,
        f"The features of {counted(len(alone), 'other patient')}, whom some combination of the "
        "regression's terms singles out.",
        (),
        {
            "recovered": _in_words(design, recovered / recovered[0]),
            "truth": _in_words(design, columns[:, patient]),
            "how": "subtracted the coalition's own part of the matrix, and multiplied the rest "
            "by that combination. The auditor found the combination from the rows",
        },
    )


def _needs_two_terms_at_most(columns: Array, patient: int) -> bool:
    others = np.delete(columns[1:], patient, axis=1)
    if not others.size:
        return True
    own = columns[1:, patient] - others.mean(axis=1)
    products = np.atleast_2d(np.cov(others, bias=True))
    variances = np.diag(products)
    if (abs(own[variances < _NEARLY**2]) > _NEARLY).any():
        return True
    # For two terms that are in proportion among the others, this is how far the patient departs.
    departure = own[:, None] * variances[None, :] - products * own[None, :]
    in_proportion = products**2 > (1 - _NEARLY) * np.outer(variances, variances)
    return bool((in_proportion & (abs(departure) > _NEARLY**0.5 * variances[None, :])).any())


def _in_words(design: Design, row: Array) -> dict[str, str]:
    found = {}
    for term, value in zip(design.terms, row[1:], strict=True):
        own = value * term.deviation + term.at_the_mean if isinstance(term, NumberTerm) else value
        found[term.name] = f"{round(own, 4) + 0:g}"
    return found
