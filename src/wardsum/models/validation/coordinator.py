"""The part of whoever decrypts the sums: it chooses each question, and reads the totals."""

from collections.abc import Sequence
from itertools import pairwise

from wardsum.models import roc
from wardsum.models.fitting import Model
from wardsum.models.validation import metrics, scale
from wardsum.models.validation.questions import CELLS, SQUARED_ERROR_SCALE, Design, Question
from wardsum.models.validation.respondent import fit_without_each_fold

AUC_TOLERANCE = 0.002


class Coordinator:
    """For each of the design's steps in turn: `ask`, then `hear` the totals. Then `conclude`."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._kind = design.schema.recipe.kind
        self._models: tuple[Model, ...] = ()
        self._edges: Sequence[float] = ()
        self._below: dict[float, tuple[int, ...]] = {}
        """The negatives and positives below each edge that has been asked about."""
        self._extras: Sequence[int] = ()

    def ask(self, step: str) -> Question:
        if step == "tables":
            return Question()
        if step == "refine":
            self._edges = self._finer_edges()
            return Question(edges=tuple(self._edges))
        self._edges = scale.first_edges(self._kind) if self._design.ranks else ()
        return Question(self._models, tuple(self._edges))

    def hear(self, step: str, totals: Sequence[int]) -> None:
        if step == "tables":
            self._models = fit_without_each_fold(self._design.schema, totals)
            return
        if step == "score":
            self._extras = totals[-(self._design.confusion_size**2 + 1) :]
        if self._design.ranks:
            lowest, highest = scale.extent(self._kind)
            below = self._below[lowest] = (0, 0)
            for cell, edge in enumerate([*self._edges, highest]):
                below = (below[0] + totals[2 * cell], below[1] + totals[2 * cell + 1])
                self._below[edge] = below

    def conclude(self) -> metrics.Validation:
        design, recipe = self._design, self._design.schema.recipe
        *confusion, squared_error = self._extras
        ranking = classification = None
        if design.ranks:
            cells = self._cells()
            brier = squared_error / SQUARED_ERROR_SCALE / sum(sum(cell.people) for cell in cells)
            called = (0, 0)
            if confusion:
                positive = recipe.classes.index(design.dictionary.outcome.positive)
                called = metrics.called_positive(confusion, design.confusion_size, positive)
            ranking = metrics.rank(cells, self._kind, brier, recipe.min_cell, called)
        if confusion:
            classification = metrics.classify(confusion, recipe.classes, recipe.min_cell)
        return metrics.Validation(design.folds, ranking, classification)

    def _cells(self) -> list[metrics.Cell]:
        return [
            metrics.Cell(low, high, (to[0] - start[0], to[1] - start[1]))
            for (low, start), (high, to) in pairwise(sorted(self._below.items()))
        ]

    def _finer_edges(self) -> list[float]:
        """Split the cells that leave the AUC most in doubt, and no more of them than need be:
        a finer histogram tells more about single patients."""
        cells = sorted(self._cells(), key=lambda cell: -cell.tied_pairs)
        negatives, positives = roc.pool(cell.people for cell in cells)
        allowed = 2 * AUC_TOLERANCE * negatives * positives
        tied = sum(cell.tied_pairs for cell in cells)
        if tied <= allowed:
            return []
        chosen = []
        for cell in cells[: CELLS // 4]:
            if tied > allowed / 4:  # the parts of a split cell will hold some ties too
                chosen.append(cell)
                tied -= cell.tied_pairs
        parts = (CELLS - 1) // len(chosen)
        inner = {
            cell.low + (cell.high - cell.low) * part / (parts + 1)
            for cell in chosen
            for part in range(1, parts + 1)
        }
        return sorted(inner - set(scale.extent(self._kind)))
