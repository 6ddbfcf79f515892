"""What an analysis shows besides its estimates. The sites remember this for later studies."""

from collections.abc import Mapping

import numpy as np
from attrs import frozen

from wardsum.models.data.analysis import PlannedAnalysis
from wardsum.models.data.arrays import places_among
from wardsum.models.data.bins import Bins
from wardsum.models.disclosure.differencing.alignment import Integers
from wardsum.models.questions.kinds import Array


@frozen
class ShownGroups:
    """The groups in which a table counts one feature. A number with a mean has one: its values."""

    thresholds: tuple[int, ...]
    """The least value of each group after the first."""
    missing_group: int | None
    """The one that holds the patients with no value, or None if they are a group apart."""
    by_class: bool

    @classmethod
    def of(cls, bins: Bins | None, *, by_class: bool) -> "ShownGroups":
        if bins is None:
            return cls((), None, by_class)
        return cls(tuple(bins.thresholds), bins.missing_bin, by_class)

    def __len__(self) -> int:
        return len(self.thresholds) + 2

    def of_each(self, values: Array) -> Integers:
        """Each patient's group."""
        no_value = len(self) - 1 if self.missing_group is None else self.missing_group
        groups = places_among(np.array(self.thresholds, dtype=float), values)
        return np.where(np.isnan(values), no_value, groups)


@frozen
class Shown:
    """An analysis as it was answered."""

    analysis: PlannedAnalysis
    groups: Mapping[str, ShownGroups]
    """By name, for each feature that its baseline table shows."""
    has_curves: bool = False
