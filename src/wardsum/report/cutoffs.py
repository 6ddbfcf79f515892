"""The edges between validation's bands, as a reader of the page can use them.

A result has them as the model's own scores, which look like risks and often are not.
"""

from typing import cast

import numpy as np

from wardsum.models.fits.family import ScoringModel
from wardsum.models.validation.metrics import Ranking
from wardsum.report.run_files import RunFiles
from wardsum.report.table import Cell
from wardsum.report.wording import number, risk

_PLACES = range(1, 10)


class Cutoffs:
    """Scores as risks where the model has them, and a rank's also as the score card's points."""

    def __init__(self, files: RunFiles, ranking: Ranking) -> None:
        line = files.line
        self._model = cast("ScoringModel", files.model.fitted) if files.model else None
        self._line = line if self._model and ranking.has_risk and line and line.slope else None
        self.card = files.card if self._line and files.run.model.weighs_features else None
        self.headings = ["Points", "Risk"] if self.card else ["Risk" if self._line else "Score"]
        edges = [band.low for band in ranking.calibration[1:]]
        self._ends = ranking.calibration[0].low, ranking.calibration[-1].high
        # The fewest decimals that tell the edges apart.
        apart = (n for n in _PLACES if len({self._cell(x, n) for x in edges}) == len(edges))
        self._places = next(apart, _PLACES[0])

    def cells(self, score: float) -> list[Cell]:
        """One for each of `headings`."""
        cell = self._cell(score, self._places)
        if self.card is None:
            return [cell]
        points = round(self._points(score) * self.card.scale)
        return [Cell(str(points), points, score=score), cell]

    def between(self, low: float, high: float) -> Cell:
        """A band. The first and the last are open."""
        start = None if low == self._ends[0] else self._cell(low, self._places)
        end = None if high == self._ends[1] else self._cell(high, self._places)
        text = f"{start} to {end}" if start and end else f"under {end}" if end else "any"
        return Cell(
            f"{start} or more" if start and not end else text,
            low=start.entries[""] if start else None,
            high=end.entries[""] if end else None,
        )

    def _cell(self, score: float, places: int) -> Cell:
        if self._line is None:
            return number(score, places + 2)
        return risk(round(self._line.risk(self._points(score)), 9), places)

    def _points(self, score: float) -> float:
        """The model's own. Every edge of a band is one of its grid's."""
        assert self._model is not None
        grid = self._model.grid()
        rank = np.interp(score, list(map(self._model.score_at, grid)), grid)
        return self._model.points_at(float(rank))
