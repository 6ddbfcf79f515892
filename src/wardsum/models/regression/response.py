"""A study's outcome as one number for each patient: its value, or 1 for the positive class."""

from collections.abc import Mapping, Sequence
from math import sqrt

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.models.data.arrays import groups_of, measures_of
from wardsum.models.data.site import Site
from wardsum.models.data.totals import Moments
from wardsum.models.questions.kinds import Array

WITH_AN_EVENT = {True: "with an event"}


def responses(site: Site) -> Array:
    is_class = site.schema.recipe.dictionary.outcome.classes
    return groups_of(site).astype(float) if is_class else np.asarray(measures_of(site)[0])


def classes_of(site: Site) -> NDArray[np.intp]:
    """Each row's class. For a number, it is 1 if that is not zero, which a count's event is."""
    is_class = site.schema.recipe.dictionary.outcome.classes
    return groups_of(site) if is_class else (responses(site) != 0).astype(np.intp)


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
    class_sizes: Sequence[int] = ()

    @property
    def deviation(self) -> float:
        return sqrt(self.moments.variance)
