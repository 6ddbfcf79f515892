"""Rows held in memory, as the cells that a file of them would have."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from attrs import frozen

from wardsum.errors import DataError
from wardsum.tables.grid import NO_VALUE, Even, Row, StoredNumber
from wardsum.tables.problems import quoted

_CHUNK_CELLS = 50_000
_NO_VALUES = frozenset(["None", "nan", "NaN", "<NA>", "NaT"])
"""How Python, numpy, decimal and pandas print a value that is not there."""
_FORMS = "a data frame, a mapping of columns or a list of dicts"


@frozen(repr=False, eq=False)
class Frame:
    """A `Grid` of patients' rows alone: its names are not a row."""

    names: Sequence[str]
    columns: Sequence[Any]
    """Lists, numpy arrays or pandas Series, all of one length."""
    sheet: None = None
    separator: None = None
    has_hint: bool = False

    @classmethod
    def of(cls, data: Any) -> "Frame":
        if is_pandas(data, "DataFrame"):
            names, columns = data.columns, [column for _, column in data.items()]
        elif (frame := other_frame(data)) is not None:
            names, columns = frame.columns, [each.to_numpy() for each in frame.iter_columns()]
        else:
            by_name = data if isinstance(data, Mapping) else _by_column(data)
            names, columns = by_name, [_column(*each) for each in by_name.items()]
        if len(lengths := sorted({*map(len, columns)})) > 1:
            raise DataError(f"the columns differ in length, from {lengths[0]} to {lengths[-1]}")
        return cls([*map(str, names)], columns)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __str__(self) -> str:
        return "the data"

    def rows(self) -> Iterator[Row]:
        for chunk in self.chunks(0, len(self.names)):
            yield from zip(*chunk.columns, strict=True)

    def chunks(self, skip: int, width: int) -> Iterator[Even]:
        step = max(_CHUNK_CELLS // width, 500)
        for start in range(skip, len(self), step):
            yield Even([cells_of(each, slice(start, start + step)) for each in self.columns])


def is_pandas(data: object, kind: str) -> bool:
    """Whoever holds such an object has imported pandas already."""
    return isinstance(data, getattr(sys.modules.get("pandas"), kind, ()))


def other_frame(data: object) -> Any:
    """A data frame of polars, pyarrow or the like, behind one interface. None for anything else."""
    if isinstance(data, Mapping | list | tuple | str):
        return None
    import narwhals

    frame = narwhals.from_native(data, eager_only=True, pass_through=True)
    return frame if isinstance(frame, narwhals.DataFrame) else None


def cells_of(column: Any, rows: slice = slice(None)) -> list[str]:
    if is_pandas(column, "Series"):
        # With gaps in it, pandas would hand over integers as floats, and float32 as float64.
        part = column.iloc[rows]
        known = iter(cells_of(part.dropna().to_numpy()))
        return [NO_VALUE if gap else next(known) for gap in part.isna().tolist()]
    values = column[rows]
    # `tolist` is quicker, but would give a float32 the digits of a float64, and a date a number.
    if hasattr(values, "dtype") and (values.dtype.kind in "iubUO" or values.dtype == float):
        values = values.tolist()
    return [*map(_cell, values)]


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value
    text = str(value)  # For a float of any width, the shortest digits that read back as it.
    if "." in text:
        return StoredNumber(text)
    return NO_VALUE if text in _NO_VALUES else text


def _column(name: object, values: Any) -> Any:
    dimensions = getattr(values, "ndim", 1)
    if isinstance(values, str | bytes | Mapping | set) or not isinstance(values, Iterable):
        dimensions = 0
    if dimensions != 1:
        raise DataError(
            f"column {quoted(str(name))} must be a list of values, one for each row. "
            "A single patient is a list of one dict."
        )
    return values if hasattr(values, "ndim") else list(values)


def _by_column(data: object) -> dict[object, list[object]]:
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise DataError(f"the data must be {_FORMS}, not a {type(data).__name__}")
    rows = list(data)
    for row in rows:
        if not isinstance(row, Mapping):
            raise DataError(f"the data must be {_FORMS}, but a row is a {type(row).__name__}")
    names = dict.fromkeys(chain.from_iterable(rows))
    if rows and not names:
        raise DataError("the data has rows, but no columns")
    return {name: [row.get(name) for row in rows] for name in names}
