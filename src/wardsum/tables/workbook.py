"""Workbooks: xlsx, xls and ods. A sheet is held in memory whole, so its size is limited."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import frozen

from wardsum.errors import DataError, did_you_mean
from wardsum.models.dictionary import fold_text
from wardsum.tables.grid import Even, Row, StoredNumber
from wardsum.tables.problems import first_few, quoted
from wardsum.text import plain

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

MAX_WORKBOOK_BYTES = 10**9
"""Once unpacked."""
MAX_SHEET_CELLS = 40_000_000

_ZIP, _COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_CHUNK_CELLS = 5_000
_SAVE_AS_CSV = "Save the patients' sheet as CSV."


@frozen
class Sheet:
    sheet: str
    _cells: "CalamineSheet"
    separator: None = None
    has_hint: bool = False

    def rows(self) -> Iterator[Row]:
        if self._cells.start is None:
            return
        # calamine keeps the empty rows above a table, but not the empty columns to its left.
        margin = [""] * self._cells.start[1]
        blank = margin + [""] * self._cells.width
        for row in self._cells.iter_rows(preserve_errors=True):
            yield [*margin, *map(_text, row)] if row.count("") < len(row) else blank

    def chunks(self, skip: int, width: int) -> Iterator[Even | list[Row]]:
        rows = islice(self.rows(), skip, None)
        while chunk := list(islice(rows, max(_CHUNK_CELLS // width, 100))):
            yield Even(list(zip(*chunk, strict=True))) if len(chunk[0]) == width else chunk


def _text(cell: object) -> str:
    match cell:
        case str():
            return cell
        case float():
            whole = cell.is_integer() and abs(cell) < 2**53
            return str(int(cell)) if whole else StoredNumber(repr(cell))
        case bool():
            return str(cell).upper()
    return str(getattr(cell, "value", cell))  # An error's value is its text, such as #DIV/0!.


def is_workbook(path: Path) -> bool:
    """Judged by content, since many systems export plain text under the name `.xls`."""
    with path.open("rb") as file:
        return file.read(4) in (_ZIP, _COMPOUND_FILE)


def sheet_grids(path: Path, wanted: str | None) -> list[Sheet]:
    """The sheet asked for, or else every visible one."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with _explained():
        _check_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
            if wanted is None:
                names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
            else:
                names = [_sheet_named(wanted, [each.name for each in sheets])]
            return [_loaded(book, name) for name in names]


def _loaded(book: "CalamineWorkbook", name: str) -> Sheet:
    from python_calamine import CalamineError

    too_large = DataError(
        f"the sheet {quoted(name)} spans more than the limit of {MAX_SHEET_CELLS:,} cells. "
        f"Look for a stray cell far from the table. {_SAVE_AS_CSV}"
    )
    try:
        cells = book.get_sheet_by_name(name, load_merged_cells=False)
    except CalamineError as error:
        raise too_large if "limit exceeded" in str(error) else error from None
    last_row, last_column = cells.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > MAX_SHEET_CELLS:
        raise too_large
    return Sheet(name, cells)


def _sheet_named(wanted: str, names: list[str]) -> str:
    for name in sorted(names, key=lambda name: name != wanted):
        if fold_text(name) == fold_text(wanted):
            return name
    raise DataError(
        f"files.sheet: there is no sheet {quoted(wanted)} among "
        f"{first_few([*map(quoted, names)], most=20)}{plain(did_you_mean(wanted, names)) or '.'}"
    )


def _check_size(path: Path) -> None:
    size = path.stat().st_size
    if size <= MAX_WORKBOOK_BYTES and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MAX_WORKBOOK_BYTES:
        limit = MAX_WORKBOOK_BYTES // 10**9
        raise DataError(f"unpacked, it is past a workbook's limit of {limit} GB. {_SAVE_AS_CSV}")


@contextmanager
def _explained() -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        yield
    except BaseException as error:
        # A panic in calamine arrives as a BaseException whose class cannot be imported.
        damaged = CalamineError, zipfile.BadZipFile, NotImplementedError, UnicodeError
        if not isinstance(error, damaged) and type(error).__name__ != "PanicException":
            raise
        raise DataError(
            "it is not a readable xlsx, xls or ods workbook. It may be damaged, locked with a "
            f"password, or an archive to unpack first. {_SAVE_AS_CSV}"
        ) from None
