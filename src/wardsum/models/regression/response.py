"""A study's outcome as one number for each patient: its value, or 1 for the positive class."""

from collections.abc import Mapping
from math import sqrt

import numpy as np
from attrs import frozen

from wardsum.errors import Withheld
from wardsum.models.data.arrays import groups_of, measures_of
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Moments
from wardsum.models.disclosure.rule import PooledTable
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal_significant, shared_reals
from wardsum.models.regression.likelihood import Mask

WITH_AN_EVENT = {True: "with an event"}

_EXPOSURE_BITS = 3


def responses(site: Site) -> Array:
    is_class = site.schema.recipe.dictionary.outcome.classes
    return groups_of(site).astype(float) if is_class else np.asarray(measures_of(site)[0])


def has_event(site: Site) -> Mask:
    return np.asarray(responses(site) != 0)


def log_exposures(site: Site) -> Array:
    """They are 0 if the study has no exposure."""
    for at, measure in enumerate(site.schema.recipe.dictionary.outcome.measures):
        if measure.role == "exposure":
            return np.asarray(np.log(measures_of(site)[at]))
    return np.zeros(site.rows)


@frozen(repr=False)
class Response:
    """What is public of the outcome before a fit."""

    moments: Moments
    needed: Mapping[bool, str]
    """As a `Likelihood` has it. A number needs nothing, unless it is only ever 0 or 1."""
    exposure: float = 1
    """Roughly, the mean."""

    @property
    def deviation(self) -> float:
        return sqrt(self.moments.variance)


def open_response(table: PooledTable) -> Program[Response]:
    """Raises Withheld if a number hardly varies. The table already tells all about a class."""
    recipe = table.schema.recipe
    outcome = recipe.dictionary.outcome
    if outcome.classes:
        others, positives = table.class_counts
        needed = {bool(at): f"in the class {name}" for at, name in enumerate(recipe.classes)}
        return Response(Moments(others + positives, positives, positives, 1), needed)

    if outcome.column not in table.varying:
        raise Withheld(
            f"too few patients' {outcome.column} differs from their own site's commonest value, "
            f"in all or outside one site, at privacy.min_cell = {recipe.min_cell}. An estimate "
            "would give those patients' values away"
        )
    pooled = table.overall[outcome.column]
    if not pooled.variance:
        raise Withheld(f"every patient has the same {outcome.column}, so there is nothing to fit")
    needed = {False: "with no event", **WITH_AN_EVENT} if pooled.is_flag else {}
    if not outcome.measures[1:]:
        return Response(pooled, needed)
    exposure = shared_reals(lambda site: [measures_of(site)[1].sum() / pooled.count], 1)[0]
    found = yield from reveal_significant("fitting", exposure, _EXPOSURE_BITS)
    return Response(pooled, needed, float(found))
