"""Reading in bulk through pyarrow, which is imported only for a large file or for Arrow data."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

from wardsum.models.data.columns import Encoded
from wardsum.tables.grid import NO_VALUE, Duration, Even, cell_of

_TICKS_IN_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class _Cells(Sequence[str]):
    """A column's distinct cells. They are made only if the study uses that column."""

    def __init__(self, values: Any, make: Callable[[Any], list[str]]) -> None:
        self._values = values
        self._make = make

    @cached_property
    def cells(self) -> list[str]:
        return self._make(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[str]:
        return iter(self.cells)

    def __getitem__(self, at: Any) -> Any:
        return self.cells[at]


class TextCells(_Cells):
    """The same of a text file. Numbers are read from their bytes, and so need never be made."""

    def __init__(self, strings: Any) -> None:
        super().__init__(strings, lambda each: each.to_pylist())

    def __getitem__(self, at: Any) -> Any:
        """A slice makes only its own cells."""
        return self._make(self._values[at]) if isinstance(at, slice) else self.cells[at]

    def utf8(self) -> tuple[Any, Any]:
        """The bytes of all the cells, and where each cell starts and the last one ends."""
        import numpy as np

        return np.frombuffer(self._values.buffers()[2], np.uint8), _int32s(self._values, extra=1)


def encoded(column: Any, cells: Callable[[Any], Sequence[str]]) -> Encoded[str]:
    """From a DictionaryArray whose positions are all there. `cells` makes text of its values."""
    import numpy as np

    narrow = _int32s(column.indices).astype(np.min_scalar_type(len(column.dictionary)))
    return Encoded(cells(column.dictionary), narrow)


def _int32s(array: Any, extra: int = 0) -> Any:
    """An Array's positions or offsets, with no copy. `to_numpy` would import pandas."""
    import numpy as np

    return np.frombuffer(array.buffers()[1], np.int32, len(array) + extra, 4 * array.offset)


def arrow_cells(column: Any) -> Sequence[str]:
    """An Array or a ChunkedArray of any type, as cells."""
    import pyarrow as pa

    if isinstance(column, pa.ChunkedArray):
        # Each chunk may have a dictionary of its own.
        chunks = [*map(arrow_cells, column.chunks)]
        return chunks[0] if len(chunks) == 1 else [cell for each in chunks for cell in each]
    if pa.types.is_dictionary(column.type):
        values = column.dictionary
        if pa.types.is_string_view(values.type):  # polars's, from which pyarrow cannot take
            values = values.cast(pa.large_string())
        column = values.take(column.indices)
    if pa.types.is_nested(column.type):  # lists and records, which no feature can be
        return [f"a {column.type}"] * len(column)
    try:
        coded = column.dictionary_encode(null_encoding="encode")
        return encoded(coded, partial(_Cells, make=_typed_cells))
    except pa.ArrowNotImplementedError:
        return _typed_cells(column)


def _typed_cells(values: Any) -> list[str]:
    import pyarrow as pa

    if pa.types.is_floating(values.type) and values.type.bit_width < 64:
        return [*map(cell_of, values.to_numpy(zero_copy_only=False))]  # so as not to widen them
    if pa.types.is_duration(values.type):  # as text it would be a bare count of ticks
        per_second = _TICKS_IN_A_SECOND[values.type.unit]
        ticks = values.cast(pa.int64()).to_pylist()
        return [NO_VALUE if x is None else Duration(Fraction(x, per_second)) for x in ticks]
    if pa.types.is_temporal(values.type):  # some have no Python value
        values = values.cast(pa.string())
    return [*map(cell_of, values.to_pylist())]


def split_text(text: str, separator: str, width: int) -> Even | None:
    """None unless each line is one row of `width` cells, as the csv module would read it."""
    import pyarrow as pa
    from pyarrow import csv

    last_line = text[text.rfind("\n", 0, -1) + 1 :]
    has_odd_quotes = '"' in text and (' "' in text or last_line.count('"') % 2)
    if has_odd_quotes or not separator.isascii():
        return None
    # In pyarrow's own memory: a thread of its that frees Python's at exit aborts the process.
    copy, names = pa.allocate_buffer(len(data := text.encode())), list(map(str, range(width)))
    pa.FixedSizeBufferWriter(copy).write(data)
    try:
        table = csv.read_csv(
            copy,
            csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string())),
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != text.count("\n") + (not text.endswith("\n")):
        return None
    return Even([encoded(x.combine_chunks(), TextCells) for x in table.columns])
