"""A site's patients once they are scored, and what the site can measure from them by itself."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from math import fsum

from wardsum.models.data import roc
from wardsum.models.data.parts import Parts
from wardsum.models.data.recipe import Recipe
from wardsum.models.data.records import Records
from wardsum.models.fits.family import ScoringModel
from wardsum.models.fits.risk import Calibration


class Scores:
    """Each patient is scored by the model for its part, and counted on a grid of ranks."""

    def __init__(
        self, recipe: Recipe, parts: Parts, models: Sequence[ScoringModel], grid: Sequence[float]
    ) -> None:
        self.cells = [[[0, 0] for _ in range(len(grid) + 1)] for _ in models]
        """Negatives and positives, by part and then by cell of the grid."""
        self.confusion: Counter[tuple[int, int]] = Counter()
        """Patients by true and predicted class."""
        self.outcomes, self.cell_of_each = array("B"), array("H")
        self.scores, self.points = array("d"), array("d")
        self._ranks = [(array("d"), array("d")) for _ in models]
        for part, records in parts:
            self._add(recipe, part, records, models[part], grid)

    def _add(
        self,
        recipe: Recipe,
        part: int,
        records: Records,
        model: ScoringModel,
        grid: Sequence[float],
    ) -> None:
        found = model.assess(len(records), records.columns)
        classes, positive = recipe.group(records.labels), recipe.positive
        self.confusion.update(zip(classes, found.predicted, strict=False))
        self.scores.extend(map(model.score_at, found.ranks))
        self.points.extend(found.points)
        for label, rank in zip(classes, found.ranks, strict=False):
            is_positive, cell = label == positive, bisect_right(grid, rank)
            self.cells[part][cell][is_positive] += 1
            self._ranks[part][is_positive].append(rank)
            self.outcomes.append(is_positive)
            self.cell_of_each.append(cell)

    def risks(self, calibration: Calibration | None) -> Sequence[float]:
        """Without a calibration, the scores are read as risks."""
        return array("d", map(calibration.risk, self.points)) if calibration else self.scores

    def by_cell(self, values: Sequence[float]) -> list[float]:
        """The sum of a value of each patient, in each cell of the grid."""
        sums = [0.0] * len(self.histogram)
        for cell, value in zip(self.cell_of_each, values, strict=True):
            sums[cell] += value
        return sums

    @cached_property
    def histogram(self) -> list[tuple[int, ...]]:
        """The negatives and positives in each cell, over all the parts."""
        return [roc.pool(by_part) for by_part in zip(*self.cells, strict=True)]

    @cached_property
    def weights(self) -> list[float]:
        """P·N / (P + N) for each part, which is about the inverse of its AUC's variance."""
        return [len(n) * len(p) / (len(n) + len(p) or 1) for n, p in self._ranks]

    def weighted(self, aucs: Sequence[float]) -> float:
        return fsum(weight * auc for weight, auc in zip(self.weights, aucs, strict=True))

    @cached_property
    def aucs(self) -> list[float]:
        """Within each part. Across parts the scores are from different models, each pushed against
        its own part's outcomes, so that comparing them would understate the AUC."""
        aucs = []
        for negatives, positives in self._ranks:
            ordered = sorted(negatives)
            twice = sum(bisect_left(ordered, x) + bisect_right(ordered, x) for x in positives)
            aucs.append(twice / (2 * len(negatives) * len(positives) or 1))
        return aucs

    @property
    def auc(self) -> float | None:
        return self.weighted(self.aucs) / sum(self.weights) if any(self.weights) else None

    @property
    def error_rate(self) -> float | None:
        wrong = sum(n for (true, predicted), n in self.confusion.items() if true != predicted)
        return wrong / self.confusion.total() if self.confusion else None
