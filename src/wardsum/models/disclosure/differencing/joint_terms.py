"""Screening the terms of all the regressions of one outcome together.

A fit's estimates tell roughly X'y, the sum of the outcome for each term. Several fits tell as much
as one with all their terms would. So the two rules for one regression apply to those terms
together: no patient may have a leverage near 1, and there must be `min_cell` patients for each
coefficient. That also bounds how much a series of studies can ask about one outcome.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from math import ldexp

import numpy as np

from wardsum.circuits.fixed_point import FRACTION_BITS
from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.arrays import values_of
from wardsum.models.data.patients import Codes, count_patients, differs
from wardsum.models.data.site import Site
from wardsum.models.disclosure.differencing.alignment import Aligned
from wardsum.models.disclosure.differencing.terms import TermColumn, columns_of
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.regression.screening import Screening
from wardsum.models.disclosure.threshold import Count, Requirement, failing
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import Powers, reveal, shared
from wardsum.models.questions.together import side_by_side
from wardsum.models.regression.formula import MAX_TERMS, most_terms
from wardsum.text import listed

_PURPOSE = "comparing the analyses"
_SIZES = Powers(range(-60, 132, 4))
"""Every sum of squares that a column can have lies among these."""
_LIMITS = 16
"""How many limits `_too_few_patients` tries. More would refuse slightly fewer borderline plans."""


def unsafe_together(
    analyses: Sequence[PlannedAnalysis], privacy: Privacy
) -> Program[dict[PlannedAnalysis, str]]:
    """Return the regressions of one outcome that are not safe beside those before them, each with
    the reason. One that breaks a rule even alone is left to its own screening for that rule."""
    if _are_nested(analyses):
        return {}  # the largest one that has a result has all the terms, and is screened anyway
    tests = [_breaking(rule, analyses, privacy) for rule in (_lone_patient, _too_few_patients)]
    with_a_lone_patient, with_too_few = yield from side_by_side(tests)
    return with_a_lone_patient | with_too_few


def _are_nested(analyses: Sequence[PlannedAnalysis]) -> bool:
    """Whether each has all the terms of every smaller one."""
    recipes = sorted((each.recipe for each in analyses), key=lambda each: most_terms([each]))
    return all(most_terms(recipes[: at + 1]) == most_terms([x]) for at, x in enumerate(recipes))


_Rule = Callable[[Sequence[PlannedAnalysis], Privacy], Program[str | None]]
"""Says how some regressions together break a rule, or gives None if they do not."""


def _breaking(
    rule: _Rule, analyses: Sequence[PlannedAnalysis], privacy: Privacy
) -> Program[dict[PlannedAnalysis, str]]:
    """Add the regressions one by one, and return those with which the rule is broken."""
    if (yield from rule(analyses, privacy)) is None:
        return {}
    safe: list[PlannedAnalysis] = []
    reasons = {}
    for analysis in analyses:
        reason = yield from rule([*safe, analysis], privacy)
        if reason is None:
            safe.append(analysis)
        elif safe and (yield from rule([analysis], privacy)) is None:
            reasons[analysis] = reason
    return reasons


def _too_few_patients(analyses: Sequence[PlannedAnalysis], privacy: Privacy) -> Program[str | None]:
    """The rule of `min_cell` patients for each coefficient, outside the largest site.

    Their number is not a sum over the sites, so it is bounded by sums. Let site i have nᵢ patients.
    For any limit c, at least Σ min(nᵢ, c) - c lie outside the largest site, and exactly that many
    if c is the size of the second largest. So several limits are tried.
    """
    coefficients = 1 + most_terms([each.recipe for each in analyses])
    too_many = f"they have {coefficients} coefficients between them"
    if coefficients > 1 + MAX_TERMS:
        return f"{too_many}, past the limit of {MAX_TERMS} terms"
    needed = privacy.min_cell * coefficients
    limits = np.array([needed * (at + 1) // _LIMITS for at in range(_LIMITS)])
    limited = shared(lambda site: np.minimum(Aligned(site, analyses).count(), limits), _LIMITS)
    are_enough = limited - limits * bool(privacy.insiders) > needed - 0.5
    (has_enough,) = yield from reveal(_PURPOSE, are_enough.sum() > 0.5)
    where = " outside any one site" if privacy.insiders else ""
    return None if has_enough else f"{too_many}, which need {needed} patients{where}"


def _lone_patient(analyses: Sequence[PlannedAnalysis], privacy: Privacy) -> Program[str | None]:
    """The rule on leverage, for the main effects of all the regressions in one design matrix.

    Each site centres the columns on its own means, so that no pooled mean need be opened.
    """
    aligned = partial(Site.once, work=partial(Aligned, analyses=analyses))
    columns = yield from _usable_columns(analyses, aligned, privacy)
    if not columns:
        return None
    centred = partial(Site.once, work=lambda site: _centred(analyses, columns, aligned(site)))

    def squares(site: Site) -> list[int]:
        return [round(ldexp(each, FRACTION_BITS)) for each in np.square(centred(site)).sum(axis=1)]

    hidden = shared(squares, len(columns), FRACTION_BITS)
    (below,) = yield from reveal(_PURPOSE, _SIZES.below(hidden))
    scales = 1 / np.sqrt(_SIZES.next_above(below))

    def patients(site: Site) -> Codes | None:
        return aligned(site).patients

    def screening_of(kept: Sequence[int]) -> Screening:
        def scaled(site: Site) -> Array:
            return np.asarray(centred(site)[list(kept)] * scales[list(kept), None])

        return Screening(scaled, np.ones(len(kept)), patients=patients, within_sites=True)

    kept = tuple(range(len(columns)))
    screening = screening_of(kept)
    while (last := (yield from screening.last_dependent())) is not None:
        kept = kept[:last] + kept[last + 1 :]
        screening = screening_of(kept)
    suspects = yield from screening.decided_by_one_patient()
    names = dict.fromkeys(columns[at].feature.name for at in compress(kept, suspects))
    return f"{listed([*names], 20)} set one patient apart between them" if names else None


def _usable_columns(
    analyses: Sequence[PlannedAnalysis], aligned: Callable[[Site], Aligned], privacy: Privacy
) -> Program[list[TermColumn]]:
    """The columns that a regression could fit: `min_cell` patients must not have their site's
    commonest value. Each category's first level is its reference, and is left out."""
    columns = list(dict.fromkeys(x for each in analyses for x in columns_of(each)))

    def differing(site: Site) -> list[int]:
        patients = aligned(site).patients
        entries = _entries(analyses, columns, aligned(site))
        return [count_patients(patients, differs(x, privacy.min_cell, patients)) for x in entries]

    each = [Requirement((Count.at(at),), may_be_zero=False) for at in range(len(columns))]
    are_rare = yield from failing(each, differing, privacy.pooled)
    usable = [x for x, is_rare in zip(columns, are_rare, strict=True) if not is_rare]
    references = {x.feature: x for x in reversed(usable) if x.bounds}
    return [x for x in usable if x is not references.get(x.feature)]


def _entries(
    analyses: Sequence[PlannedAnalysis], columns: Sequence[TermColumn], aligned: Aligned
) -> Array:
    """A row for each column. It is NaN for a patient who has no value in any of the analyses."""
    entries = np.full((len(columns), aligned.size), np.nan)
    for analysis, own, places in zip(analyses, aligned.sites, aligned.places, strict=True):
        for row, column in zip(entries, columns, strict=True):
            if column.feature in analysis.features:
                values = values_of(own)[analysis.features.index(column.feature)]
                row[places] = np.where(
                    np.isnan(values) & ~np.bool_(column.is_flag), np.nan, column.of(values)
                )
    return entries


def _centred(
    analyses: Sequence[PlannedAnalysis], columns: Sequence[TermColumn], aligned: Aligned
) -> Array:
    entries = _entries(analyses, columns, aligned)
    known = np.maximum(1, (~np.isnan(entries)).sum(axis=1, keepdims=True))
    return np.asarray(np.nan_to_num(entries - np.nansum(entries, axis=1, keepdims=True) / known))
