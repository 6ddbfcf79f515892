"""A trained model, ready to score new patients."""

import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

from attrs import frozen

from wardsum.errors import DataError, InputError
from wardsum.models.data.records import Columns
from wardsum.models.families import FAMILIES
from wardsum.models.fits.family import Model, Output, ScoringModel
from wardsum.models.fits.risk import Calibration
from wardsum.models.model_format import StudyFiles, dump_model, parse_model
from wardsum.tables.frame import Frame, is_pandas
from wardsum.tables.options import FileOptions
from wardsum.tables.plausibility import Spans
from wardsum.tables.prediction_file import PredictionFile
from wardsum.text import listed

MAX_MODEL_BYTES = 256 * 2**20

T = TypeVar("T")


@frozen(repr=False)
class TrainedModel:
    """A fitted model, with the study's way of reading files."""

    fitted: Model
    files: StudyFiles
    calibration: Calibration | None = None
    """Gives a risk to a model that has none of its own, if the study had folds."""

    @property
    def usual_values(self) -> Spans:
        return FAMILIES[self.fitted.model].usual_values(self.fitted)

    def outputs(self, *, explain: bool) -> list[str]:
        return [*self.fitted.outputs(explain=explain), *(["risk"] if self.calibration else [])]

    def score(self, size: int, columns: Columns, *, explain: bool) -> list[Output]:
        """The columns of `wardsum predict`, for rows in the dictionary's columns."""
        scored = self.fitted.predict(size, columns, explain=explain)
        if self.calibration is None:
            return scored
        points = cast("ScoringModel", self.fitted).points(size, columns)
        return [*scored, list(map(self.calibration.risk, points))]

    def predict(
        self, rows: Any, *, missing: Sequence[str] = (), decimal: Literal[".", ","] | None = None
    ) -> Any:
        """Score a pandas DataFrame, a mapping of columns or a list of dicts, and answer in kind.

        `missing` and `decimal` are for cells that are text: more spellings of "no value", and the
        mark before the decimals. Raises DataError, and warns of undeclared levels.
        """
        return self._score(rows, missing, decimal, explain=False)

    def explain(
        self, rows: Any, *, missing: Sequence[str] = (), decimal: Literal[".", ","] | None = None
    ) -> Any:
        """What `predict` gives, followed by each feature's contribution."""
        return self._score(rows, missing, decimal, explain=True)

    def _score(
        self, rows: Any, missing: Sequence[str], decimal: Literal[".", ","] | None, *, explain: bool
    ) -> Any:
        score = partial(self.score, explain=explain)
        batches = self.apply(score, Frame.of(rows), missing, decimal)
        names = self.outputs(explain=explain)
        return _in_kind(
            rows, {name: [x for each in batches for x in each[at]] for at, name in enumerate(names)}
        )

    def apply(
        self,
        score: Callable[[int, Columns], T],
        frame: Frame,
        missing: Sequence[str] = (),
        decimal: Literal[".", ","] | None = None,
    ) -> list[T]:
        """Read rows in memory by this model's dictionary. Gives the `score` of each batch."""
        more = [missing] if isinstance(missing, str) else map(str, missing)
        if decimal not in (None, ".", ","):
            raise InputError(f'decimal is "." or ",", not {decimal!r}')
        options = FileOptions(
            missing=(*self.files.missing, *more),
            decimal=decimal,
            recode=self.files.recode,
            scale=self.files.scale,
        )
        patients = PredictionFile(frame, self.fitted.dictionary, options, usual=self.usual_values)
        try:
            scored = [score(batch.size, batch.columns) for batch in patients]
        except DataError as error:
            raise DataError(re.sub(r"\bfiles\.(missing|decimal)\b", r"`\1`", str(error))) from None
        if patients.notes:
            warnings.warn("\n".join(patients.notes), stacklevel=4)
        return scored

    def to_json(self) -> str:
        return dump_model(self.fitted, self.files, self.calibration)


def _in_kind(given: Any, columns: dict[str, list[Any]]) -> Any:
    if is_pandas(given, "DataFrame"):
        from pandas import DataFrame

        return DataFrame(columns, index=given.index)
    if isinstance(given, Mapping):
        return columns
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def load_model(path: str | os.PathLike[str]) -> TrainedModel:
    """From a `model.json`, or from the run's folder that holds one."""
    file = Path(path) / "model.json" if Path(path).is_dir() else Path(path)
    if not file.exists() and (models := sorted(file.parent.glob("analyses/*/model.json"))):
        names = listed([str(each.parent) for each in models], joint="or")
        raise InputError(
            f"the run in {file.parent} is of a plan, so name one of its models: {names}"
        )
    if not file.exists() and file.name == "model.json" and file.with_name("result.json").exists():
        raise InputError(
            f"the run in {file.parent} has no model.json, so it cannot score patients. A study "
            'with model = "describe" fits no model, and a release of curves or weights gives none'
        )
    try:
        if file.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"{file} is past the limit of {MAX_MODEL_BYTES:,} bytes for a model")
        return TrainedModel(*parse_model(file.read_bytes(), str(file)))
    except OSError as error:
        raise InputError(f"cannot read the model {file}: {error.strerror}") from None
