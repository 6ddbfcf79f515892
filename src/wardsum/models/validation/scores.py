"""A site's patients once they are scored, and what the site can measure from them by itself."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import zip_longest

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.models.data.bins import Bins
from wardsum.models.data.parts import Parts
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Columns
from wardsum.models.fits.family import ScoringModel
from wardsum.models.questions.kinds import Array

Integers = NDArray[np.intp]


@frozen(repr=False, eq=False)
class Scores:
    """An entry for each patient, who was scored by the model for its part.

    The last three are as in an `Assessment`, and are empty where that has none.
    """

    parts: Integers
    classes: Integers
    is_positive: NDArray[np.bool_]
    ranks: Array
    points: Array
    predicted: Integers

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        parts: Parts,
        models: Sequence[ScoringModel],
        groups: Sequence[Bins | None] = (),
    ) -> "Scores":
        """If a feature's `groups` count the patients with no value in one, they get its score."""

        def placed(columns: Columns) -> Columns:
            pairs = zip_longest(groups, columns)
            return [bins.with_missing_placed(own) if bins else own for bins, own in pairs]

        batches = [
            (part, recipe.group(rows.labels), models[part].assess(len(rows), placed(rows.columns)))
            for part, rows in parts
        ]
        classes = _joined([own for _, own, _ in batches], int)
        return cls(
            parts=_joined([np.full(len(own), part) for part, own, _ in batches], int),
            classes=classes,
            is_positive=classes == recipe.positive,
            ranks=_joined([found.ranks for _, _, found in batches], float),
            points=_joined([found.points for _, _, found in batches], float),
            predicted=_joined([found.predicted for _, _, found in batches], int),
        )

    def by_class(self, cells: Integers, count: int) -> Integers:
        """The negatives and the positives in each of `count` cells, given each patient's cell."""
        return np.bincount(2 * cells + self.is_positive, minlength=2 * count).reshape(count, 2)

    @cached_property
    def weighted_auc(self) -> tuple[float, float]:
        """Σ w·AUC and Σ w over the parts. w = P·N/(P + N) is about the inverse of a variance.

        Across parts the scores are from different models, each pushed against its own part's
        outcomes. To compare those would understate the AUC.
        """
        weighted = 0.0
        weights = 0.0
        for part in np.unique(self.parts):
            is_own = self.parts == part
            positives = self.ranks[is_own & self.is_positive]
            negatives = np.sort(self.ranks[is_own & ~self.is_positive])
            beaten = np.searchsorted(negatives, positives, "left")
            beaten_or_tied = np.searchsorted(negatives, positives, "right")
            weighted += (beaten.sum() + beaten_or_tied.sum()) / 2 / is_own.sum()
            weights += len(positives) * len(negatives) / is_own.sum()
        return float(weighted), float(weights)

    @property
    def auc(self) -> float | None:
        """Within its parts. None if none has both classes."""
        weighted, weights = self.weighted_auc if len(self.ranks) else (0, 0)
        return weighted / weights if weights else None

    @property
    def error_rate(self) -> float | None:
        return float(np.mean(self.predicted != self.classes)) if len(self.predicted) else None


def applied(function: Callable[[float], float], values: Array) -> Array:
    """A function of each value, which is called once for each distinct one."""
    distinct, places = np.unique(values, return_inverse=True)
    return np.array(list(map(function, distinct.tolist())), dtype=float)[places]


def _joined(batches: Sequence[Sequence[float] | Integers], kind: type) -> NDArray:  # type: ignore[type-arg]
    return np.concatenate([np.zeros(0, kind), *(np.fromiter(each, kind) for each in batches)])
