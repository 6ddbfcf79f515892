"""A site's part in cross-validation: it splits, tallies and scores its own rows."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import count, pairwise

from attrs import evolve, frozen

from wardsum.errors import Withheld
from wardsum.models.fitting import Model, fit, fit_alone
from wardsum.models.records import Records, Table
from wardsum.models.rimarc import Rimarc
from wardsum.models.statistics import Schema, total
from wardsum.models.validation.questions import CELLS, SQUARED_ERROR_SCALE, Design, Question
from wardsum.models.validation.scale import log_odds, to_score

TOO_FEW_FOR_FOLDS = "with a fold held out, {}. Or set validation.folds = 0"


@frozen(repr=False)
class Comparison:
    """On a site's own held-out rows: the pooled model, and the one it could have fitted alone.
    A figure is None where the site's rows, or the study, cannot give it."""

    rows: int
    pooled_auc: float | None
    own_auc: float | None
    pooled_error_rate: float | None
    own_error_rate: float | None


class Folds:
    """Each class's rows are dealt to the folds in turn. `first` differs from site to site, so
    that many small sites do not all fill the same fold."""

    def __init__(self, design: Design, table: Table, first: int) -> None:
        self._design = design
        self._table = table
        self._first = first

    def __iter__(self) -> Iterator[tuple[int, Records]]:
        recipe, folds = self._design.schema.recipe, self._design.folds
        turns = [count(self._first) for _ in recipe.classes]
        for records in self._table:
            dealt = [next(turns[group]) % folds for group in recipe.group(records.labels)]
            yield from records.split(dealt).items()


@frozen(repr=False)
class Training:
    folds: Folds
    held_out: int

    def __iter__(self) -> Iterator[Records]:
        return (records for fold, records in self.folds if fold != self.held_out)


class HeldOut:
    """Every row of a site, scored by the model that was fitted without its fold."""

    def __init__(self, design: Design, folds: Folds, models: Sequence[Model]) -> None:
        self._design = design
        self._ranks = (array("d"), array("d"))  # of the negatives, and of the positives
        self.confusion = [0] * design.confusion_size**2
        self.squared_error = self.rows = 0
        for fold, records in folds:
            self._score(models[fold], records)
        self._ranks = (array("d", sorted(self._ranks[0])), array("d", sorted(self._ranks[1])))

    def _score(self, model: Model, records: Records) -> None:
        outcome, size = self._design.dictionary.outcome, self._design.confusion_size
        self.rows += len(records)
        if not isinstance(model, Rimarc):
            log_joint = model.log_joint(len(records), records.columns)
            for label, logs in zip(records.labels, log_joint, strict=True):
                self.confusion[label * size + logs.index(max(logs))] += 1
        if outcome.positive is None:
            return
        positive = outcome.names.index(outcome.positive)
        if isinstance(model, Rimarc):
            ranks = model.scores(len(records), records.columns)
        else:
            ranks = [log_odds(logs, positive) for logs in log_joint]
        for label, rank in zip(records.labels, ranks, strict=True):
            self._ranks[label == positive].append(rank)
            error = to_score(model.model, rank) - (label == positive)
            self.squared_error += round(error * error * SQUARED_ERROR_SCALE)

    def histogram(self, edges: Sequence[float]) -> list[int]:
        counts = [0] * (2 * CELLS)
        for group, ranks in enumerate(self._ranks):
            below = [0, *(bisect_left(ranks, edge) for edge in edges), len(ranks)]
            for cell, (start, end) in enumerate(pairwise(below)):
                counts[2 * cell + group] = end - start
        return counts

    @property
    def auc(self) -> float | None:
        negatives, positives = self._ranks
        twice = sum(bisect_left(negatives, x) + bisect_right(negatives, x) for x in positives)
        return twice / (2 * len(negatives) * len(positives)) if negatives and positives else None

    @property
    def error_rate(self) -> float | None:
        right = sum(self.confusion[:: self._design.confusion_size + 1])
        return 1 - right / self.rows if self.confusion and self.rows else None


def fit_without_each_fold(schema: Schema, tables: Sequence[int]) -> tuple[Model, ...]:
    """`tables` is each fold's vector, one after another."""
    folds = [tables[at : at + schema.size] for at in range(0, len(tables), schema.size)]
    whole = total(folds)
    try:
        return tuple(fit(schema, list(map(int.__sub__, whole, fold))).model for fold in folds)
    except Withheld as refusal:
        raise Withheld(TOO_FEW_FOR_FOLDS.format(refusal)) from None


class Respondent:
    def __init__(self, design: Design, table: Table, position: int) -> None:
        self._design = design
        self._folds = Folds(design, table, position)
        self._tables: list[int] = []
        self._held_out: HeldOut | None = None

    def answer(self, step: str, question: Question) -> list[int]:
        design = self._design
        if step == "tables":
            tables = [[0] * design.schema.size for _ in range(design.folds)]
            for fold, records in self._folds:
                design.schema.add(records, tables[fold])
            self._tables = [slot for table in tables for slot in table]
            return self._tables
        if self._held_out is None:
            self._held_out = HeldOut(design, self._folds, question.models or self._fit_alone())
        held_out = self._held_out
        histogram = held_out.histogram(question.edges) if design.ranks else []
        if step == "refine":
            return histogram
        return [*histogram, *held_out.confusion, held_out.squared_error]

    def compare(self) -> Comparison | None:
        """For this site's eyes only. None for a sole holder, whose own model is the pooled one."""
        design, pooled = self._design, self._held_out
        if design.sole or pooled is None:
            return None
        try:
            unreleased = Schema(evolve(design.schema.recipe, min_cell=1))
            own = HeldOut(design, self._folds, fit_without_each_fold(unreleased, self._tables))
        except Withheld:
            return Comparison(pooled.rows, pooled.auc, None, pooled.error_rate, None)
        return Comparison(pooled.rows, pooled.auc, own.auc, pooled.error_rate, own.error_rate)

    def _fit_alone(self) -> list[Model]:
        recipe, folds = self._design.schema.recipe, range(self._design.folds)
        try:
            return [fit_alone(recipe, Training(self._folds, fold)).model for fold in folds]
        except Withheld as refusal:
            raise Withheld(TOO_FEW_FOR_FOLDS.format(refusal)) from None
