"""A site's own part of validation: it deals its patients into parts, and scores each held out."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count
from math import fsum
from operator import sub
from typing import cast

from attrs import evolve, frozen

from wardsum.models import roc
from wardsum.models.disclosure.rule import PooledTable, join_alone, with_groups
from wardsum.models.family import Fit, TableFamily, TableModel
from wardsum.models.records import Records
from wardsum.models.site import Site
from wardsum.models.totals import Totals
from wardsum.models.validation.regrouping import regroup


@frozen(repr=False)
class Comparison:
    """On a site's own held-out rows: the pooled model, and the one it could have fitted alone.

    A figure is None where the site's rows, or the study, cannot give it.
    """

    rows: int
    pooled_auc: float | None
    own_auc: float | None
    pooled_error_rate: float | None
    own_error_rate: float | None


class Parts:
    """A site's patients, dealt in turn to its parts, class by class with the positives last.

    There are no more parts than it has positives or negatives, so that each part holds both.
    """

    def __init__(self, site: Site, folds: int, *, holds_all: bool) -> None:
        sizes, positive = site.class_counts, site.schema.recipe.positive
        positives = 0 if positive is None else sizes[positive]
        fewest = min(positives, site.rows - positives) or folds
        self.count = max(min(folds, fewest), 2 if holds_all else 1)  # or nothing is left to fit
        self._site = site
        self._firsts: dict[int, int] = {}
        for column in sorted(range(len(sizes)), key=lambda column: column == positive):
            self._firsts[column] = sum(sizes[each] for each in self._firsts)

    def __iter__(self) -> Iterator[tuple[int, Records]]:
        turns = {column: count(first) for column, first in self._firsts.items()}
        for records in self._site.table:
            columns = self._site.schema.recipe.group(records.labels)
            yield from records.split(next(turns[each]) % self.count for each in columns).items()

    @cached_property
    def tables(self) -> list[list[int]]:
        """Each part's own table."""
        tables = [[0] * self._site.schema.size for _ in range(self.count)]
        for part, records in self:
            self._site.schema.add(records, tables[part])
        return tables


@frozen(repr=False)
class _AllBut:
    """The rows of every part but one."""

    parts: Parts
    held_out: int

    def __iter__(self) -> Iterator[Records]:
        return (records for part, records in self.parts if part != self.held_out)


class Scores:
    """A site's patients, each scored by the model for its part, and counted on a grid of ranks."""

    def __init__(
        self, site: Site, parts: Parts, models: Sequence[TableModel], grid: Sequence[float]
    ) -> None:
        self.cells = [[[0, 0] for _ in range(len(grid) + 1)] for _ in models]
        """Negatives and positives, by part and then by cell of the grid."""
        self.score_sums = [0.0] * (len(grid) + 1)
        self.squared_error = 0.0
        self.confusion: Counter[tuple[int, int]] = Counter()
        """Patients by true and predicted class."""
        self._ranks = [(array("d"), array("d")) for _ in models]
        for part, records in parts:
            self._add(site, part, records, models[part], grid)

    def _add(
        self, site: Site, part: int, records: Records, model: TableModel, grid: Sequence[float]
    ) -> None:
        recipe, found = site.schema.recipe, model.assess(len(records), records.columns)
        classes, positive = recipe.group(records.labels), recipe.positive
        self.confusion.update(zip(classes, found.predicted, strict=False))
        for label, rank in zip(classes, found.ranks, strict=False):
            is_positive, score, cell = (
                label == positive,
                model.score_at(rank),
                bisect_right(grid, rank),
            )
            self.cells[part][cell][is_positive] += 1
            self._ranks[part][is_positive].append(rank)
            self.score_sums[cell] += score
            self.squared_error += (score - is_positive) ** 2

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


@frozen(repr=False, eq=False)
class Folds:
    """A model to validate, with all that a site needs to refit it without some of its patients."""

    family: TableFamily
    table: PooledTable
    fit: Fit
    count: int
    sole: bool

    @property
    def model(self) -> TableModel:
        return cast("TableModel", self.fit.model)

    @cached_property
    def grid(self) -> Sequence[float]:
        return self.model.grid()

    def held_out(self, site: Site) -> Scores:
        """The site's patients, each scored by the model that was fitted without its part."""
        return site.once(self._score_held_out)

    def final(self, site: Site) -> Scores:
        """The same parts, scored by the model that was fitted to everyone."""
        return site.once(self._score_final)

    def compare(self, site: Site) -> Comparison | None:
        """None for a sole holder, whose own model is the pooled one."""
        if self.sole:
            return None
        pooled, parts = self.held_out(site), site.once(self._deal)
        rests = [site.schema.read(list(map(sub, site.vector, own))) for own in parts.tables]
        if any(sum(map(bool, rest.class_counts)) < 2 for rest in rests):
            return Comparison(site.rows, pooled.auc, None, pooled.error_rate, None)
        own = Scores(site, parts, list(map(self._refit, rests)), self.grid)
        return Comparison(site.rows, pooled.auc, own.auc, pooled.error_rate, own.error_rate)

    def _deal(self, site: Site) -> Parts:
        return Parts(site, self.count, holds_all=site.rows == sum(self.table.class_counts))

    def _score_held_out(self, site: Site) -> Scores:
        parts = site.once(self._deal)
        if self.sole:  # it chose the bins from its rows, so it chooses them again
            rests = [self._table_of(_AllBut(parts, part)) for part in range(parts.count)]
        else:
            rests = [regroup(self.table.less(own)) for own in parts.tables]
        return Scores(site, parts, list(map(self._refit, rests)), self.grid)

    def _score_final(self, site: Site) -> Scores:
        parts = site.once(self._deal)
        return Scores(site, parts, [self.model] * parts.count, self.grid)

    def _table_of(self, rows: _AllBut) -> Totals:
        rest = Site.of("", self.table.schema.recipe, rows)
        joined = with_groups(rest, join_alone(rest))
        return joined.schema.read(joined.vector)

    def _refit(self, totals: Totals) -> TableModel:
        """These models never leave the site, so nothing in them need be rounded."""
        recipe = evolve(self.table.schema.recipe, min_cell=1)
        return cast("TableModel", self.family.fit(recipe, totals).model)
