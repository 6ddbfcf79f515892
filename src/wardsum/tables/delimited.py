"""Text files, read a chunk at a time."""

import csv
import gzip
import re
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from io import StringIO, TextIOWrapper
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TextIO, cast

from attrs import frozen

from wardsum.errors import DataError
from wardsum.tables.arrow import split_text
from wardsum.tables.grid import Even, Row
from wardsum.tables.options import FileOptions
from wardsum.tables.text import check_encoding, file_encoding

if TYPE_CHECKING:
    from _csv import Reader

MAX_TEXT_BYTES = 100 * 10**9
MAX_LINE = 4_000_000
MAX_CELL = 131_072
"""The csv module's own limit, which is shared by the whole process and so is left as it is."""

_LINES_PER_PACKED_BYTE = 10
_FEW_LINES = 2_000_000
"""A spreadsheet may save a million empty rows."""
_SEPARATORS = ",;\t| "
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
CHUNK_PER_COLUMN = 600_000
_LONGEST_CHUNK = 8_000_000
BULK_TEXT = 200_000
"""Characters from which pyarrow repays the time that it takes to import."""
_SET_ENCODING = 'Save it as UTF-8, or name its encoding in files.encoding, such as "cp1250".'


@frozen
class DelimitedText:
    path: Path
    encoding: str
    separator: str
    has_hint: bool
    sheet: None = None

    def rows(self) -> Iterator[Row]:
        with _opened(self.path, self.encoding) as file:
            yield from self._each_row(file)

    def chunks(self, skip: int, width: int) -> Iterator[Even | Sequence[Row]]:
        """pyarrow releases the GIL, so a thread splits the next chunk while this one is used."""
        with closing(self._chunks(skip, width)) as chunks, ThreadPoolExecutor(1) as ahead:
            chunk = next(chunks, None)
            while chunk is not None:
                coming = ahead.submit(next, chunks, None)
                yield chunk
                chunk = coming.result()

    def _chunks(self, skip: int, width: int) -> Generator[Even | Sequence[Row]]:
        with _opened(self.path, self.encoding) as file:
            done = sum(1 for _ in islice(self._each_row(file), skip))
            while text := file.read(min(width * CHUNK_PER_COLUMN, _LONGEST_CHUNK)):
                text = _checked(text) + next(_lines(file), "")
                chunk = self._split(text, width) or self._parse_chunk(text, file, done, width)
                done += len(chunk.columns[0] if isinstance(chunk, Even) else chunk)
                yield chunk

    def _split(self, text: str, width: int) -> Even | None:
        is_odd = self.separator == " " or width == 1 or _may_hold_long_cell(text)
        return None if is_odd or len(text) < BULK_TEXT else split_text(text, self.separator, width)

    def _parse_chunk(self, text: str, file: TextIO, done: int, width: int) -> Even | list[Row]:
        lines = StringIO(text).readlines()
        # A quoted cell may run over several lines, and so past the end of this text.
        reader = self._reader(chain(lines, _lines(file)))
        rows: list[Row] = []
        try:
            rows.extend(islice(reader, len(lines)))
        except csv.Error:
            raise _long_cell(done + len(rows) + 1) from None
        if reader.line_num == len(rows) and set(map(len, rows)) == {width}:
            cells = list(chain.from_iterable(rows))
            return Even([cells[column::width] for column in range(width)])
        return rows

    def _each_row(self, file: TextIO) -> Iterator[Row]:
        done = 0
        try:
            for row in self._reader(_lines(file)):
                done += 1
                yield row
        except csv.Error:
            raise _long_cell(done + 1) from None

    def _reader(self, lines: Iterable[str]) -> "Reader":
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True)


def text_grids(path: Path, options: FileOptions) -> list[DelimitedText]:
    """The file under each separator that it may have."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise DataError(f"it is larger than the limit of {MAX_TEXT_BYTES // 10**9} GB.")
    if options.separator is not None and (
        len(options.separator) != 1 or options.separator in '"\r\n'
    ):
        raise DataError("files.separator must be one character, and no quotation mark or line end.")
    if is_gzipped(path):
        _check_unpacked_lines(path)
    encoding = options.encoding or _detected_encoding(path)
    with _opened(path, encoding) as file:
        hint = _SEPARATOR_LINE.fullmatch(next(_lines(file), ""))
    separators = options.separator or (hint[1] if hint and hint[1] != '"' else _SEPARATORS)
    return [DelimitedText(path, encoding, separator, bool(hint)) for separator in separators]


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """Unpacked on the way, if it is gzipped."""
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
            yield cast("BinaryIO", file)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise DataError("it is a gzip file that is damaged or cut short.") from None


def _check_unpacked_lines(path: Path) -> None:
    """A megabyte can unpack to a billion lines, which would take many minutes to look through."""
    most = max(_FEW_LINES, _LINES_PER_PACKED_BYTE * path.stat().st_size)
    lines = 0
    with open_bytes(path) as file:
        while data := file.read(2**20):
            lines += max(data.count(b"\n"), data.count(b"\r"))
            if lines > most:
                raise DataError(
                    f"it unpacks to over {most:,} lines, so nearly all are blank or alike. If "
                    "they are patients' rows, unpack it first."
                )


def _detected_encoding(path: Path) -> str:
    with open_bytes(path) as file:
        try:
            return file_encoding(file)
        except DataError as error:
            raise DataError(f"{error}. {_SET_ENCODING}") from None


@contextmanager
def _opened(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with open_bytes(path) as data, TextIOWrapper(data, check_encoding(encoding)) as file:
            if file.read(1) != "\ufeff":
                file.seek(0)
            yield file
    except UnicodeError:
        raise DataError(f"not all of it is text in {encoding}. {_SET_ENCODING}") from None


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(MAX_LINE + 1):
        if len(line) > MAX_LINE:
            raise DataError(f"a line is longer than the limit of {MAX_LINE:,} characters.")
        yield _checked(line)


def _checked(text: str) -> str:
    if "\0" in text:
        raise DataError(f"it holds zero bytes, so it is not a table in text. {_SET_ENCODING}")
    return text


def _may_hold_long_cell(text: str) -> bool:
    step = MAX_CELL // 2
    return any(text.find("\n", at, at + step) < 0 for at in range(0, len(text), step))


def _long_cell(row: int) -> DataError:
    return DataError(
        f"row {row}: a cell is longer than the limit of {MAX_CELL:,} characters. "
        "Look for a quotation mark that is never closed."
    )
