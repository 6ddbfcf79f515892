"""Parquet files, read a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from attrs import frozen

from wardsum.errors import DataError
from wardsum.tables.arrow import encoded
from wardsum.tables.frame import cells_of
from wardsum.tables.grid import NO_VALUE, Even, Row

_BATCH_CELLS = 1_000_000


@frozen
class Parquet:
    """A `Grid` whose first row is the file's column names."""

    path: Path
    sheet: None = None
    separator: None = None
    has_hint: bool = False

    def rows(self) -> Iterator[Row]:
        with self._opened() as file:
            yield file.schema_arrow.names
            for batch in file.iter_batches(256):
                yield from zip(*map(_column, batch.columns), strict=True)

    def chunks(self, skip: int, width: int) -> Iterator[Even | Sequence[Row]]:
        if not skip:
            yield list(islice(self.rows(), 1))
        skip = max(0, skip - 1)
        with self._opened() as file:
            for batch in file.iter_batches(max(256, _BATCH_CELLS // width)):
                if len(batch) > skip:
                    yield Even(list(map(_column, batch.slice(skip).columns)))
                skip = max(0, skip - len(batch))

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow as pa
        from pyarrow import parquet

        try:
            with parquet.ParquetFile(self.path) as file:
                yield file
        except (pa.ArrowException, UnicodeError):
            raise DataError("it is not a readable Parquet file. It may be damaged.") from None


def _column(column: Any) -> Sequence[str]:
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    try:
        return encoded(column.dictionary_encode(null_encoding="encode"), _cells)
    except pa.ArrowNotImplementedError:  # lists and records, which no feature can be
        return [f"a {column.type}"] * len(column)


def _cells(values: Any) -> list[str]:
    import pyarrow as pa

    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        return [NO_VALUE if each is None else each for each in values.to_pylist()]
    if pa.types.is_floating(values.type):
        return cells_of(values.to_numpy(zero_copy_only=False))
    if pa.types.is_temporal(values.type):  # some have no Python value
        return _cells(values.cast(pa.string()))
    return cells_of(values.to_pylist())
