"""What the sites are asked, and the public size of each question and answer."""

import json
import struct
from itertools import pairwise

from attrs import frozen

from wardsum.models.dictionary import Dictionary
from wardsum.models.fitting import Model
from wardsum.models.model_format import model_from_json, model_to_json
from wardsum.models.statistics import Schema

CELLS = 512
"""Cells of each histogram."""
HISTOGRAMS = 3
SQUARED_ERROR_SCALE = 10**9

_EDGES = struct.Struct(f">H{CELLS - 1}d")


@frozen(repr=False)
class Question:
    models: tuple[Model, ...] = ()
    """For each fold, the model that was fitted without it."""
    edges: tuple[float, ...] = ()
    """Where to cut the histogram of held-out scores."""


@frozen
class Design:
    schema: Schema
    folds: int
    max_rows: int
    sole: bool
    """A sole data holder fits the fold models itself, cut points too, and shares no fold table."""

    @property
    def dictionary(self) -> Dictionary:
        return self.schema.recipe.dictionary

    @property
    def ranks(self) -> bool:
        return self.dictionary.outcome.positive is not None

    @property
    def confusion_size(self) -> int:
        """RIMARC ranks, and predicts no class."""
        recipe = self.schema.recipe
        return len(recipe.classes) if recipe.kind == "naive-bayes" else 0

    @property
    def steps(self) -> tuple[str, ...]:
        """Their number is public, so that the count of messages shows nothing of the data."""
        finer = ("refine",) * (HISTOGRAMS - 1) if self.ranks else ()
        return (*(() if self.sole else ("tables",)), "score", *finer)

    def bounds(self, step: str) -> list[int]:
        """A histogram has a negative and a positive count for each cell. The "score" step also
        carries the confusion matrix and the sum of squared errors."""
        if step == "tables":
            return self.schema.bounds(self.max_rows) * self.folds
        histogram = [self.max_rows] * (2 * CELLS if self.ranks else 0)
        if step == "refine":
            return histogram
        confusion = [self.max_rows] * self.confusion_size**2
        return [*histogram, *confusion, self.max_rows * SQUARED_ERROR_SCALE]

    def question_bytes(self, step: str) -> int:
        """Questions are padded to this, since the length of a model depends on the data."""
        if step != "score" or self.sole:
            return _EDGES.size
        classes = sum(len(json.dumps(name)) + 50 for name in self.schema.recipe.classes)
        size = 100 + classes
        for feature, bins in zip(self.dictionary.features, self.schema.bins, strict=True):
            size += len(json.dumps(feature.name)) + 200
            if bins is None:
                size += 2 * classes + 600 * len(self.schema.recipe.classes)
            else:
                longest = max(len(json.dumps(label)) for label in bins.labels)
                size += len(bins) * (classes + (longest + 10) * (1 if bins.cuts is None else 6))
        return _EDGES.size + self.folds * size

    def encode(self, question: Question, step: str) -> bytes:
        edges = _EDGES.pack(len(question.edges), *(question.edges + (0.0,) * CELLS)[: CELLS - 1])
        models = [model_to_json(model) | {"dictionary": None} for model in question.models]
        encoded = edges + (json.dumps(models).encode() if models else b"")
        assert len(encoded) <= self.question_bytes(step)
        return encoded.ljust(self.question_bytes(step))

    def decode(self, encoded: bytes, step: str) -> Question:
        """Raises ValueError on anything that `encode` would not write."""
        if len(encoded) != self.question_bytes(step):
            raise ValueError("wrong length")
        count, *edges = _EDGES.unpack_from(encoded)
        if not all(low < high for low, high in pairwise(edges[:count])):
            raise ValueError("unsorted edges")
        if step != "score" or self.sole:
            return Question((), tuple(edges[:count]))
        try:
            documents = json.loads(encoded[_EDGES.size :])
            models = tuple(model_from_json(each, self.dictionary) for each in documents)
        except (RecursionError, TypeError):
            raise ValueError("no list of models") from None
        if [model.model for model in models] != [self.schema.recipe.kind] * self.folds:
            raise ValueError("not one model for each fold")
        return Question(models, tuple(edges[:count]))
