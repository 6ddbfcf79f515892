"""Rows held in memory, as the cells that a file of them would have."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Literal

from attrs import frozen

from wardsum.errors import DataError
from wardsum.models.data.columns import Encoded
from wardsum.tables.arrow import arrow_cells
from wardsum.tables.grid import NO_VALUE, Even, NamedColumns, cell_of
from wardsum.tables.problems import quoted

_CHUNK_CELLS = 1_000_000
_FORMS = "a data frame, a mapping of columns or a list of dicts"


@frozen(repr=False, eq=False)
class Frame(NamedColumns):
    names: Sequence[str]
    columns: Sequence[Any]
    """Lists, numpy arrays or Series of pandas or narwhals, all of one length."""

    @classmethod
    def of(cls, data: Any) -> "Frame":
        if is_pandas(data, "DataFrame"):
            names, columns = data.columns, [column for _, column in data.items()]
        elif (frame := other_frame(data)) is not None:
            names, columns = frame.columns, [*map(_other_column, frame.iter_columns())]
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

    def batches(self, positions: Sequence[int]) -> Iterator[Even]:
        step = max(_CHUNK_CELLS // len(positions), 500)
        for start in range(0, len(self), step):
            yield Even([cells_of(self.columns[at], slice(start, start + step)) for at in positions])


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


def cells_of(column: Any, rows: slice = slice(None)) -> Sequence[str]:
    """Some rows of a column as cells. In a column of one type, each distinct value is made into
    text only once, since doing so for every row would take most of a run."""
    import numpy as np

    if is_pandas(column, "Series"):
        part = column.iloc[rows]
        if hasattr(part.dtype, "pyarrow_dtype"):
            return arrow_cells(part.array.__arrow_array__())
        if part.dtype == object:  # `factorize` would take 1, 1.0 and True for one value
            gaps, values = part.isna().tolist(), part.tolist()
            return [NO_VALUE if gap else cell_of(x) for gap, x in zip(gaps, values, strict=True)]
        # With gaps in it, pandas would hand over integers as floats, and float32 as float64.
        codes, known = part.array.factorize()
        cells = [NO_VALUE] * bool((codes < 0).any())  # a gap has the code -1
        return Encoded(cells + _each_as_a_cell(known.to_numpy()), codes + len(cells))
    values = column[rows]
    if hasattr(values, "to_arrow"):
        return arrow_cells(values.to_arrow())
    if type(values) is np.ndarray and values.dtype.kind in "iubf":
        known, codes = np.unique(values, return_inverse=True)
        return Encoded(_each_as_a_cell(known), codes)
    return _each_as_a_cell(values)


def _each_as_a_cell(values: Any) -> list[str]:
    if hasattr(values, "dtype") and values.dtype.kind == "m":
        values = values.astype("timedelta64[us]").tolist()  # as Python's own durations
    # `tolist` is quicker, but would give a float32 the digits of a float64, and a date a number.
    if hasattr(values, "dtype") and (values.dtype.kind in "iubUO" or values.dtype == float):
        values = values.tolist()
    return [*map(cell_of, values)]


def declared_type(column: Any) -> Literal["number", "category"] | None:
    """What the type of a frame's column says of its values, if anything."""
    dtype = column.dtype
    if hasattr(dtype, "is_numeric"):  # one of narwhals's
        is_category = type(dtype).__name__ in ("Categorical", "Enum")
        is_number = dtype.is_numeric()
    else:
        is_category = dtype.name.startswith(("category", "dictionary"))
        is_number = dtype.kind in "iuf"
    return "category" if is_category else "number" if is_number else None


def _other_series(values: object) -> Any:
    """A column of polars or pyarrow, whose own items would lose their type. Otherwise None."""
    if isinstance(values, list | tuple | range):
        return None
    import narwhals

    if isinstance(values, getattr(sys.modules.get("pyarrow"), "Array", ())):
        values = sys.modules["pyarrow"].chunked_array([values])
    series = narwhals.from_native(values, series_only=True, pass_through=True)
    return series if isinstance(series, narwhals.Series) else None


def _other_column(series: Any) -> Any:
    """A narwhals Series is read through Arrow, unless Arrow has no type for it."""
    if type(series.dtype).__name__ not in ("Object", "Int128", "UInt128"):
        return series
    import numpy as np

    return np.fromiter(series.to_list(), object)


def _column(name: object, values: Any) -> Any:
    if not hasattr(values, "ndim") and (series := _other_series(values)) is not None:
        return _other_column(series)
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
