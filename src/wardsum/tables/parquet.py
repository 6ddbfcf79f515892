"""Parquet files, read a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wardsum.errors import DataError
from wardsum.tables.arrow import arrow_cells
from wardsum.tables.grid import Even, NamedColumns

_BATCH_CELLS = 1_000_000
_BUFFER_BYTES = 2**20


class Parquet(NamedColumns):
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._opened() as file:
            self.names = file.schema_arrow.names

    def batches(self, positions: Sequence[int]) -> Iterator[Even]:
        # pyarrow selects by name, and gives every column that has it.
        wanted = [(self.names[at], self.names[:at].count(self.names[at])) for at in positions]
        names = list(dict.fromkeys(name for name, _ in wanted))
        with self._opened() as file:
            for batch in file.iter_batches(max(256, _BATCH_CELLS // len(names)), columns=names):
                found = (batch.schema.get_all_field_indices(name)[nth] for name, nth in wanted)
                yield Even([arrow_cells(batch.column(at)) for at in found])

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow as pa
        from pyarrow import parquet

        try:
            with parquet.ParquetFile(
                self._path,
                buffer_size=_BUFFER_BYTES,
                pre_buffer=False,
                page_checksum_verification=True,
            ) as file:
                yield file
        except MemoryError:
            raise DataError("there is too little memory to read it.") from None
        except (pa.ArrowException, OSError, UnicodeError):
            raise DataError("it is not a readable Parquet file. It may be damaged.") from None
