"""A trained model, ready to score new patients."""

import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from math import fsum
from pathlib import Path
from typing import Any, Literal, TypeVar

from attrs import frozen

from wardsum.errors import DataError, InputError
from wardsum.models.fitting import Model
from wardsum.models.model_format import StudyFiles, dump_model, parse_model
from wardsum.models.naive_bayes import NaiveBayes
from wardsum.models.records import Value
from wardsum.models.rimarc import Rimarc
from wardsum.tables.frame import Frame, is_pandas
from wardsum.tables.options import FileOptions
from wardsum.tables.reader import PredictionFile

MAX_MODEL_BYTES = 256 * 2**20

T = TypeVar("T")
Columns = Sequence[Sequence[Value]]
Output = list[str | float]


@frozen(repr=False)
class TrainedModel:
    fitted: Model
    files: StudyFiles

    def predict(
        self, rows: Any, *, missing: Sequence[str] = (), decimal: Literal[".", ","] | None = None
    ) -> Any:
        """Score a pandas DataFrame, a mapping of columns or a list of dicts, and answer in kind.

        `missing` and `decimal` are for cells that are text: more spellings of "no value", and the
        mark before the decimals. Raises DataError, and warns of undeclared levels.
        """
        scored = self.apply(self.evaluate, Frame.of(rows), missing, decimal)
        return _in_kind(rows, self.outputs, scored)

    def explain(
        self, rows: Any, *, missing: Sequence[str] = (), decimal: Literal[".", ","] | None = None
    ) -> Any:
        """What `predict` gives, followed by each feature's contribution."""
        scored = self.apply(self.explained, Frame.of(rows), missing, decimal)
        return _in_kind(rows, self.explained_outputs, scored)

    def apply(
        self,
        score: Callable[[int, Columns], Sequence[T]],
        frame: Frame,
        missing: Sequence[str] = (),
        decimal: Literal[".", ","] | None = None,
    ) -> list[T]:
        """Read rows in memory by this model's dictionary, and `score` them a batch at a time."""
        more = [missing] if isinstance(missing, str) else map(str, missing)
        if decimal not in (None, ".", ","):
            raise InputError(f'decimal is "." or ",", not {decimal!r}')
        options = FileOptions(missing=(*self.files.missing, *more), decimal=decimal)
        patients = PredictionFile(frame, self.fitted.dictionary, options)
        try:
            scored = [row for batch in patients for row in score(batch.size, batch.columns)]
        except DataError as error:
            raise DataError(re.sub(r"\bfiles\.(missing|decimal)\b", r"`\1`", str(error))) from None
        if patients.notes:
            warnings.warn("\n".join(patients.notes), stacklevel=3)
        return scored

    @property
    def outputs(self) -> list[str]:
        """The names of what `evaluate` gives for each row."""
        if isinstance(self.fitted, Rimarc):
            return ["score"]
        return ["predicted", *(f"p_{name}" for name in self.fitted.dictionary.outcome.names)]

    def evaluate(self, size: int, columns: Columns) -> list[Output]:
        if isinstance(self.fitted, Rimarc):
            return [[score] for score in self.fitted.scores(size, columns)]
        classes = self.fitted.dictionary.outcome.names
        rows = self.fitted.probabilities(size, columns)
        return [[classes[row.index(max(row))], *row] for row in rows]

    @property
    def explained_outputs(self) -> list[str]:
        """The names of what `explained` gives for each row."""
        odds = [] if isinstance(self.fitted, Rimarc) else ["odds_of", "odds_against", "log_odds"]
        parts = [f"from_{feature.name}" for feature in self.fitted.features]
        return [*self.outputs, *odds, *parts, "baseline"]

    def explained(self, size: int, columns: Columns) -> list[Output]:
        """The features' parts and the baseline add up to the score, or to the log-odds."""
        rows = self.evaluate(size, columns)
        parts: Sequence[Sequence[str | float]]
        if isinstance(self.fitted, Rimarc):
            parts = self.fitted.contributions(size, columns)
        else:
            parts = _log_odds(self.fitted, size, columns)
        return [row + list(parts[at]) for at, row in enumerate(rows)]

    def to_json(self) -> str:
        return dump_model(self.fitted, self.files)


def _log_odds(model: NaiveBayes, size: int, columns: Columns) -> list[Output]:
    """Of the positive class against the other; with more, of the likeliest against the next."""
    outcome = model.dictionary.outcome
    names = [name for name in outcome.names if name in model.priors]
    by_class = [zip(*model.log_terms(name, size, columns), strict=True) for name in names]
    positive = names.index(outcome.positive) if outcome.positive in names else len(names) - 1
    rows: list[Output] = []
    for terms in zip(*by_class, strict=True):
        if len(names) > 2:
            first, second, *_ = sorted(range(len(names)), key=lambda at: -fsum(terms[at]))
        else:
            first, second = positive, positive - 1
        parts = [ours - theirs for ours, theirs in zip(terms[first], terms[second], strict=True)]
        rows.append([names[first], names[second], fsum(parts), *parts])
    return rows


def _in_kind(given: Any, names: list[str], rows: list[Output]) -> Any:
    if is_pandas(given, "DataFrame"):
        from pandas import DataFrame

        return DataFrame(rows, index=given.index, columns=names)
    if isinstance(given, Mapping):
        return {name: [row[at] for row in rows] for at, name in enumerate(names)}
    return [dict(zip(names, row, strict=True)) for row in rows]


def load_model(path: str | os.PathLike[str]) -> TrainedModel:
    """From a `model.json`, or from the run's folder that holds one."""
    file = Path(path) / "model.json" if Path(path).is_dir() else Path(path)
    try:
        if file.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"{file} is past the limit of {MAX_MODEL_BYTES:,} bytes for a model")
        return TrainedModel(*parse_model(file.read_bytes(), str(file)))
    except OSError as error:
        raise InputError(f"cannot read the model {file}: {error.strerror}") from None
