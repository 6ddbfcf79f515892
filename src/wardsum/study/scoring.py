"""A trained model, ready to score new patients."""

import os
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from wardsum.errors import InputError
from wardsum.models.fitting import Model
from wardsum.models.model_format import StudyFiles, dump_model, parse_model
from wardsum.models.records import Value
from wardsum.models.rimarc import Rimarc

MAX_MODEL_BYTES = 256 * 2**20

Columns = Sequence[Sequence[Value]]


@frozen(repr=False)
class TrainedModel:
    fitted: Model
    files: StudyFiles

    @property
    def outputs(self) -> list[str]:
        """The names of what `evaluate` gives for each row."""
        if isinstance(self.fitted, Rimarc):
            return ["score"]
        return ["predicted", *(f"p_{name}" for name in self.fitted.dictionary.outcome.names)]

    def evaluate(self, size: int, columns: Columns) -> list[list[str | float]]:
        if isinstance(self.fitted, Rimarc):
            return [[score] for score in self.fitted.scores(size, columns)]
        classes = self.fitted.dictionary.outcome.names
        rows = self.fitted.probabilities(size, columns)
        return [[classes[row.index(max(row))], *row] for row in rows]

    def to_json(self) -> str:
        return dump_model(self.fitted, self.files)


def load_model(path: str | os.PathLike[str]) -> TrainedModel:
    """From a `model.json`, or from the run's folder that holds one."""
    file = Path(path) / "model.json" if Path(path).is_dir() else Path(path)
    try:
        if file.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"{file} is past the limit of {MAX_MODEL_BYTES:,} bytes for a model")
        return TrainedModel(*parse_model(file.read_bytes(), str(file)))
    except OSError as error:
        raise InputError(f"cannot read the model {file}: {error.strerror}") from None
