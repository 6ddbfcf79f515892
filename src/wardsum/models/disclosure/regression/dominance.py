"""Refusing a fit in which one patient has over a third of the squared residuals.

A robust standard error is mostly that patient's residual then, and so tells which levels they have.
The estimates lean towards their record too. A class's residuals are bounded, so this concerns only
a number, a time to an event, weights, or patients who can have many rows.
"""

from collections.abc import Callable
from functools import partial
from typing import NoReturn

import numpy as np

from wardsum.circuits.secret import Secret
from wardsum.errors import Dominated
from wardsum.models.data.arrays import row_numbers_of
from wardsum.models.data.dictionary import OutcomeKind
from wardsum.models.data.patients import first_rows, sums_by
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.site import Site
from wardsum.models.disclosure.notes import NEEDS_CONSENT
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, reveal_significant, shared, shared_reals
from wardsum.models.regression.design_matrix import DesignMatrix
from wardsum.models.regression.likelihood import ByRow

_PURPOSE = "looking for a lone patient"
_LARGEST_SHARE = 1 / 3
_SHARE_IN_AN_OWN_FIT = 1 / 9
"""A site's own fit leans towards its extreme patient, and so leaves less of that residual."""
_TOTAL_BITS = 6
"""The sum of the squared residuals is opened to so many bits. The standard errors tell as much."""
_LEAST_TOTAL = 2.0**-36
"""Below this the fit is perfect, and its residuals are only rounding errors."""


def require_no_dominant_patient(
    design: DesignMatrix, coefficients: Array, recipe: Recipe
) -> Program[None]:
    """Raises Dominated if one patient has too much of the squared residuals of this fit."""
    is_bounded = recipe.dictionary.outcome.kind == "class" and not recipe.patient
    if Privacy.of(recipe).is_exact or (is_bounded and not design.weights):
        return

    def squares(site: Site) -> Array:
        residuals = design.likelihood.residuals(design.patients(site), coefficients)
        return _by_patient(design, site, residuals.score)

    own = partial(Site.once, work=squares)
    if (most := (yield from _exceeded_share(own))) is not None:
        raise _refusal(design, own, most, recipe.dictionary.outcome.kind)


def require_no_dominant_row(squares: ByRow, what: str, advice: str) -> Program[None]:
    """Raises Dominated if one row has too much of the `squares` of `what`, such as a weight."""
    if (most := (yield from _exceeded_share(squares))) is None:
        return

    def own_note(site: Site) -> str | None:
        own = squares(site)
        if own.max(initial=0) <= most:
            return None
        return f"row {row_numbers_of(site)[own.argmax()]} has an extreme {what}. Check its values"

    raise Dominated(
        f"one patient's {what} is so extreme that the estimates would give that patient's record "
        f"away. Only that patient's site is told the row. {advice}",
        own_note,
    )


def _exceeded_share(squares: Callable[[Site], Array]) -> Program[float | None]:
    """Return the most of some squares' sum that one of them may be, if any is more than that."""
    # No sum gives the largest of the sites' values. So each site holds its own against the total.
    total = shared_reals(lambda site: [squares(site).sum()], 1)[0]
    most = yield from _share_of(total, _LARGEST_SHARE)
    sites = shared(lambda site: [squares(site).max(initial=0) > most], 1)[0]
    (has_one,) = yield from reveal(_PURPOSE, sites > 0.5)
    return most if has_one else None


def refuse_before_the_fit(design: DesignMatrix, start: Array, total: Secret) -> Program[NoReturn]:
    """Raise Dominated for a patient who has nearly all of the `total` of the squared residuals.

    Even the steps of a fit would give that record away, so there is none to take residuals from.
    Each site looks for the row by a least-squares fit of its own, if it has the patients for that.
    """

    def squares(site: Site) -> Array:
        patients = design.patients(site)
        residuals = design.likelihood.residuals(patients, start).score
        if len(patients) > 2 * len(start):
            columns = patients.columns.T
            residuals = residuals - columns @ np.linalg.lstsq(columns, residuals, rcond=None)[0]
        return _by_patient(design, site, residuals)

    raise _refusal(design, squares, (yield from _share_of(total, _SHARE_IN_AN_OWN_FIT)), "number")


def _by_patient(design: DesignMatrix, site: Site, residuals: Array) -> Array:
    """Each patient's squared residual, at the position of their row that lies furthest out.

    With several rows, it is the square of their sum, which a clustered error rests on. It is the
    sum of their squares if that is more, since the model's own errors rest on that.
    """
    patients = design.patient_codes(site)
    if patients is None:
        return np.square(residuals)
    squares = np.square(residuals)
    totals = np.maximum(np.square(sums_by(patients, residuals)), sums_by(patients, squares))
    furthest_first = np.argsort(-squares, kind="stable")
    furthest = furthest_first[first_rows(patients[furthest_first])]
    found = np.zeros(len(residuals))
    found[furthest] = totals[patients[furthest]]
    return found


def _share_of(total: Secret, share: float) -> Program[float]:
    opened = yield from reveal_significant(_PURPOSE, total, _TOTAL_BITS)
    return share * max(float(opened), _LEAST_TOTAL)


def _refusal(
    design: DesignMatrix, squares: Callable[[Site], Array], most: float, kind: OutcomeKind
) -> Dominated:
    """A site is told the row of any patient of its own whose squared residual is above `most`."""

    def own_note(site: Site) -> str | None:
        own = squares(site)
        if own.max(initial=0) <= most:
            return None
        row = int(row_numbers_of(site)[design.patients(site).rows[own.argmax()]])
        return f"row {row} lies too far from the fit, which stops the study. Check its values"

    advice = (
        "Check the outcome for an extreme value, such as a code for no value. If it is skewed, set "
        'outcome.cap, or fit model = "linear" with outcome.transform = "log"'
    )
    if design.weights:
        advice = "Check that patient's weight and outcome. A cap on either may mend it"
    elif kind == "class":
        advice = "Check whether that patient has far more rows than the others"
    elif kind == "time":
        advice = (
            "Check that patient's time, or give a skewed feature a cap or a transform. With late "
            "entry, raise the earliest entries to a time at which every site has many at risk"
        )
    return Dominated(
        "one patient's outcome lies so far from the fit that the estimates would give that "
        f"patient's record away. Only that patient's site is told the row. {advice}. "
        f"{NEEDS_CONSENT}",
        own_note,
    )
