"""A site's patients once they are scored, and what the site can measure from them by itself."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

from wardsum.models.data.bins import Bins
from wardsum.models.data.columns import as_array
from wardsum.models.data.parts import Parts
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Columns
from wardsum.models.data.site import Site
from wardsum.models.fits.family import ScoringModel
from wardsum.models.questions.kinds import Array

Integers = NDArray[np.intp]


@frozen(repr=False, eq=False)
class Scores:
    """An entry for each patient, who was scored by the model for its part.

    `ranks`, `points` and `predicted` are as in an `Assessment`, and are empty where that has none.
    """

    parts: Integers
    classes: Integers
    is_positive: NDArray[np.bool_]
    ranks: Array
    points: Array
    predicted: Integers
    ties: Array | None = None
    """Patients who are equal in this count as tied, whatever their ranks."""
    design_effect: float = 1
    """How many times a variance grows, if each entry is one of a patient's several rows."""

    @classmethod
    def by_one_model(cls, model: ScoringModel, site: Site) -> "Scores":
        """All of a site's patients as one part, in the order of their rows."""
        return cls.of(site.schema.recipe, Parts(site, 1, bytes(site.rows)), [model])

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
            is_positive = self.is_positive[is_own]
            concordant = partial(_concordant_pairs, is_positive)
            if self.ties is None:
                weighted += concordant(self.ranks[is_own]) / is_own.sum()
            else:
                pairs = keeping_ties(concordant, self.ranks[is_own], self.ties[is_own])
                weighted += pairs / is_own.sum()
            weights += is_positive.sum() * (~is_positive).sum() / is_own.sum()
        return float(weighted), float(weights)

    @property
    def auc(self) -> float | None:
        """Within its parts. None if none has both classes."""
        weighted, weights = self.weighted_auc if len(self.ranks) else (0, 0)
        return weighted / weights if weights else None

    @property
    def error_rate(self) -> float | None:
        return float(np.mean(self.predicted != self.classes)) if len(self.predicted) else None


def keeping_ties(concordant: Callable[[Array], float], held_out: Array, final: Array) -> float:
    """The concordant pairs by `held_out` scores, if a pair with one `final` score is still a tie.

    Leaving a patient out moves their score away from their own outcome. Among patients with the
    same features, that alone would rank every pair wrongly. Ordering the patients by final score
    first, and held-out score second, finds just those pairs, so that they can be taken out again.
    """
    first, second = (np.unique(each, return_inverse=True)[1] for each in (final, held_out))
    by_both = first * float(len(second)) + second
    return concordant(held_out) - concordant(by_both) + concordant(final)


def _concordant_pairs(is_positive: NDArray[np.bool_], ranks: Array) -> float:
    """The pairs in which the positive patient ranks higher. A tie counts as half."""
    # The positives are sorted too, since numpy looks rising values up several times faster.
    negatives, positives = (np.sort(ranks.compress(each)) for each in (~is_positive, is_positive))
    beaten = np.searchsorted(negatives, positives, "left")
    beaten_or_tied = np.searchsorted(negatives, positives, "right")
    return float(beaten.sum() + beaten_or_tied.sum()) / 2


def applied(function: Callable[[float], float], values: Array) -> Array:
    """A function of each value, which is called once for each distinct one."""
    distinct, places = np.unique(values, return_inverse=True)
    return np.array(list(map(function, distinct.tolist())), dtype=float)[places]


def _joined(batches: Sequence[Any], kind: type) -> NDArray[Any]:
    return np.concatenate([np.zeros(0, kind), *(as_array(each, kind) for each in batches)])
