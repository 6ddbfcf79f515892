"""Bands of score, so that no patient keeps a score of their own.

A score crosses all the features, and so a sum of exact scores can be solved for single records.
Scores therefore fall on a fine public grid, whose cells are joined until no band is thin, whatever
the outcomes. Each patient then takes the score of the cell that holds their band's median.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, islice
from math import sqrt

import numpy as np
from attrs import frozen

from wardsum.models.data.arrays import places_among
from wardsum.models.data.patients import RowCounts
from wardsum.models.data.site import Site
from wardsum.models.disclosure.policy import Privacy
from wardsum.models.disclosure.runs import Runs, join_runs, singly
from wardsum.models.disclosure.threshold import Count, Requirement
from wardsum.models.questions.kinds import Array, Program
from wardsum.models.questions.revealing import reveal, shared
from wardsum.models.validation.scores import Integers

_TAIL_CELLS = 48
_TAIL_GROWTH = 1.2
"""Past a model's own grid the cells widen, since naive Bayes's log-odds can be in the thousands."""


@frozen(repr=False, eq=False)
class Grid:
    """A model's grid with each of its cells cut finer."""

    edges: Array
    """Rising. Cell k holds the scores from edge k - 1 up to edge k."""
    starts: Sequence[int]
    """The first fine cell of each of the model's own, and then the number of fine cells."""

    @classmethod
    def refining(cls, coarse: Sequence[float], events: int) -> "Grid":
        """More events give smaller standard errors, and so call for finer cells."""
        parts = 10 * min(5, max(1, round(sqrt(events / 300))))
        lows = np.array(coarse[:-1])
        inner = (lows[:, None] + np.diff(coarse)[:, None] * (np.arange(parts) / parts)).ravel()
        tail = np.cumsum(np.cumprod(np.full(_TAIL_CELLS, _TAIL_GROWTH))) / 4
        below = coarse[0] - (coarse[1] - coarse[0]) * tail[::-1]
        above = coarse[-1] + (coarse[-1] - coarse[-2]) * tail
        edges = np.concatenate([below, inner, coarse[-1:], above])
        firsts = (1 + _TAIL_CELLS + at * parts for at in range(len(coarse)))
        return cls(edges, [0, *firsts, len(edges) + 1])

    def __len__(self) -> int:
        return len(self.edges) + 1

    def cells(self, scores: Array) -> Integers:
        return places_among(self.edges, scores)

    def refined(self, run: range) -> range:
        """The fine cells in a run of the model's own."""
        return range(self.starts[run.start], self.starts[run.stop])

    @property
    def middles(self) -> Array:
        ends = np.pad(self.edges, 1, "edge")
        return np.asarray((ends[:-1] + ends[1:]) / 2)


@frozen(repr=False, eq=False)
class Bands:
    """Runs of a grid's cells, each with the one score that its patients take."""

    grid: Grid
    runs: Runs
    medians: Array | None
    """None if `min_cell` is 1, when each patient keeps their own score."""

    def __len__(self) -> int:
        return len(self.runs)

    def of(self, scores: Array) -> Integers:
        """The band of each score."""
        return np.repeat(range(len(self)), list(map(len, self.runs)))[self.grid.cells(scores)]

    def coarsened(self, scores: Array) -> Array:
        if self.medians is None:
            return np.asarray(scores.clip(self.grid.edges[0], self.grid.edges[-1]))
        return self.medians[self.of(scores)]


@frozen(repr=False, eq=False)
class Scoring:
    """One kind of score that is to be put in bands."""

    scores: Callable[[Site], Array]
    grid: Grid
    stretches: Runs
    """Of the grid's cells. No band crosses from one to the next, and none of them is thin."""


def find_bands(scorings: Sequence[Scoring], privacy: Privacy) -> Program[list[Bands]]:
    """Return the bands of each kind of score. Their grids are of one length."""
    cells = len(scorings[0].grid)

    def histograms(site: Site) -> list[int]:
        found = [RowCounts.by_cell(site, x.grid.cells(x.scores(site)), cells) for x in scorings]
        return RowCounts.end_to_end(found)

    source = partial(Site.once, work=histograms)
    rows = [(at * cells, stretch) for at, x in enumerate(scorings) for stretch in x.stretches]

    def enough_patients(row: int, run: range) -> Requirement:
        first = rows[row][0]
        slots = range(first + run.start, first + run.stop)
        return Requirement((Count((slots,)),), may_be_zero=False)

    starts = [singly(stretch) for _, stretch in rows]
    joined = iter((yield from join_runs(starts, enough_patients, source, privacy)))
    runs = [list(chain.from_iterable(islice(joined, len(x.stretches)))) for x in scorings]
    if privacy.is_exact:
        return [Bands(x.grid, own, None) for x, own in zip(scorings, runs, strict=True)]

    sizes = [len(run) for run in chain(*runs)]
    medians = iter((yield from _median_cells(source, sizes)) % cells)
    return [
        Bands(x.grid, own, x.grid.middles[list(islice(medians, len(own)))])
        for x, own in zip(scorings, runs, strict=True)
    ]


def _median_cells(
    histogram: Callable[[Site], Sequence[int]], sizes: Sequence[int]
) -> Program[Integers]:
    """The cell of the median in each run of these sizes. It follows the cells that end short of
    half the run's patients."""
    ends = np.cumsum(sizes)
    starts = ends - sizes

    def excess(site: Site) -> Integers:
        before = np.append(0, np.cumsum(histogram(site)))
        return np.asarray(2 * before[1:] - np.repeat(before[starts] + before[ends], sizes))

    (is_short,) = yield from reveal("validating", shared(excess, int(ends[-1])) < -0.5)
    return np.asarray(starts + np.add.reduceat(is_short, starts).astype(int))
