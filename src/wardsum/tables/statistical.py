"""Stata, SPSS and SAS files, read a chunk at a time by pyreadstat."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from attrs import frozen

from wardsum.errors import DataError
from wardsum.tables.frame import cells_of
from wardsum.tables.grid import Even, Labelled, Row

_CHUNK_CELLS = 2_000_000


@frozen
class StatisticalFile:
    """A `Grid` whose first row is the variables' names. Missing codes are missing values."""

    path: Path
    program: str
    reader: str
    """pyreadstat's function."""
    sheet: None = None
    separator: None = None
    has_hint: bool = False

    def rows(self) -> Iterator[Row]:
        yield self._read(0, 1)[0]
        for chunk in self._chunks(0, 256):
            yield from zip(*chunk.columns, strict=True)

    def chunks(self, skip: int, width: int) -> Iterator[Even | Sequence[Row]]:
        if not skip:
            yield [self._read(0, 1)[0]]
        yield from self._chunks(max(0, skip - 1), max(256, _CHUNK_CELLS // width))

    def _chunks(self, first: int, size: int) -> Iterator[Even]:
        for start in count(first, size):
            _, columns = self._read(start, size)
            if columns and columns[0]:
                yield Even(columns)
            if not columns or len(columns[0]) < size:
                return

    def _read(self, start: int, rows: int) -> tuple[Row, list[list[str]]]:
        try:
            import pyreadstat
        except ModuleNotFoundError:
            raise DataError(
                f'it is a {self.program} file, which needs the extra stats: pip install ".[stats]"'
            ) from None
        read = getattr(pyreadstat, self.reader)
        try:
            data, about = read(self.path, row_offset=start, row_limit=rows, output_format="dict")
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, ValueError):
            raise DataError(f"it is not a readable {self.program} file.") from None
        labels = about.variable_value_labels
        return list(data), [_cells(values, labels.get(name, {})) for name, values in data.items()]


def _cells(values: Sequence[Any], labels: Mapping[Any, str]) -> list[str]:
    whole = [int(x) if isinstance(x, float) and x.is_integer() else x for x in values]
    cells = cells_of(whole)
    if not labels:
        return cells
    pairs = zip(whole, cells, strict=True)
    return [Labelled(labels[x], cell) if x in labels else cell for x, cell in pairs]
