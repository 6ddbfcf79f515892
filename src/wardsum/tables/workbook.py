"""Workbooks: xlsx, xls and ods. A sheet is held in memory whole, so its size is limited."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import field, frozen

from wardsum.errors import DataError, did_you_mean
from wardsum.models.data.dictionary import fold_text
from wardsum.tables import ods, xlsx
from wardsum.tables.grid import NEVER_CALCULATED, Even, Merged, Row, StoredNumber, cell_of, filled
from wardsum.tables.problems import first_few, quoted
from wardsum.text import plain

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

MAX_WORKBOOK_BYTES = 10**9
"""Once unpacked."""
MAX_SHEET_CELLS = 40_000_000

_SPARSE_CELLS = 2_000_000
"""Past this, a sheet may not span more cells than it has bytes."""
_CHUNK_CELLS = 5_000
_SAVE_AS_CSV = "Save the patients' sheet as CSV."


@frozen
class Sheet:
    sheet: str
    _cells: "CalamineSheet"
    _merged: Sequence[Merged] = ()
    _never_calculated: Mapping[int, Sequence[int]] = field(factory=dict)
    """By row, the columns."""
    separator: None = None
    has_hint: bool = False

    def rows(self) -> Iterator[Row]:
        if self._cells.start is None:
            return
        # calamine keeps the empty rows above a table, but not the empty columns to its left.
        margin = [""] * self._cells.start[1]
        blank = margin + [""] * self._cells.width
        for at, found in enumerate(self._values()):
            row = [*margin, *map(_text, found)] if found.count("") < len(found) else blank
            if columns := self._never_calculated.get(at):
                row = [NEVER_CALCULATED if x in columns else cell for x, cell in enumerate(row)]
            yield row

    def _values(self) -> Iterator[Sequence[object]]:
        with _explained():  # calamine converts a cell only when it gets there
            yield from self._cells.iter_rows(preserve_errors=True)

    def chunks(self, skip: int, width: int) -> Iterator[Even | list[Row]]:
        rows = self._unmerged(skip)
        while chunk := list(islice(rows, max(_CHUNK_CELLS // width, 100))):
            yield Even(list(zip(*chunk, strict=True))) if len(chunk[0]) == width else chunk

    def _unmerged(self, skip: int) -> Iterator[Row]:
        """A merged cell's value fills its range, unless it is alone in its row like a caption."""
        starting = defaultdict(list)
        for (top, left), (bottom, right) in self._merged:
            starting[top].append((left, right, bottom))
        running: list[tuple[range, int, str]] = []
        for at, row in islice(enumerate(self.rows()), skip, None):
            running = [each for each in running if each[1] >= at]
            for left, right, bottom in starting.get(at, ()):
                if left < len(row) and len(filled(row)) > 1:
                    running.append((range(left, min(right + 1, len(row))), bottom, row[left]))
            if running and filled(row):
                values = {x: value for columns, _, value in running for x in columns}
                row = [values.get(x, cell) for x, cell in enumerate(row)]
            yield row


def _text(cell: object) -> str:
    match cell:
        case str():
            return cell
        case float():
            whole = cell.is_integer() and abs(cell) < 2**53
            return str(int(cell)) if whole else StoredNumber(repr(cell))
        case bool():
            return str(cell).upper()
        case timedelta():
            return cell_of(cell)
    return str(getattr(cell, "value", cell))  # An error's value is its text, such as #DIV/0!.


def sheet_grids(path: Path, wanted: str | None) -> list[Sheet]:
    """The sheet asked for, or else every visible one."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with _explained(), ExitStack() as stack:
        _check_size(path)
        archive = stack.enter_context(zipfile.ZipFile(path)) if zipfile.is_zipfile(path) else None
        is_xlsx = archive is not None and xlsx.BOOK in archive.namelist()
        file = (
            xlsx.repacked(archive) if archive and is_xlsx else stack.enter_context(path.open("rb"))
        )
        book = stack.enter_context(CalamineWorkbook.from_filelike(file))
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if wanted is None:
            names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
        else:
            names = [_sheet_named(wanted, [each.name for each in sheets])]
        return [_loaded(book, name, archive) for name in names]


def _loaded(book: "CalamineWorkbook", name: str, archive: zipfile.ZipFile | None) -> Sheet:
    from python_calamine import CalamineError

    parts = archive.namelist() if archive else []
    text = xlsx.SheetText(archive, name) if archive and xlsx.BOOK in parts else None
    advice = (
        f"Look for a stray cell far from the table, or name another in files.sheet. {_SAVE_AS_CSV}"
    )
    too_large = DataError(
        f"the sheet {quoted(name)} spans more than the limit of {MAX_SHEET_CELLS:,} cells. {advice}"
    )
    # calamine takes memory for every cell from the first to the last, filled or not.
    if text and (span := text.span()) > min(MAX_SHEET_CELLS, max(_SPARSE_CELLS, text.size)):
        sparse = f"the sheet {quoted(name)} spans {span:,} cells, nearly all empty. {advice}"
        raise too_large if span > MAX_SHEET_CELLS else DataError(sparse)
    try:
        if archive and ods.CONTENT in parts:
            cells = book.get_sheet_by_name(name, load_merged_cells=False)
            merged = ods.merged_cells(archive, name)
        else:
            is_xlsb = archive is not None and text is None  # calamine knows none of its merges
            cells = book.get_sheet_by_name(name, load_merged_cells=not is_xlsb)
            merged = [] if is_xlsb else cells.merged_cell_ranges
    except CalamineError as error:
        raise too_large if "limit exceeded" in str(error) else error from None
    last_row, last_column = cells.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > MAX_SHEET_CELLS:
        raise too_large
    formulas = defaultdict(list)
    for row, column in text.never_calculated() if text else ():
        formulas[row].append(column)
    return Sheet(name, cells, merged, formulas)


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
        in_the_archive = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, LookupError
        damaged = (
            CalamineError,
            *in_the_archive,
            SyntaxError,
            StopIteration,
            ValueError,
            OverflowError,
        )
        if not isinstance(error, damaged) and type(error).__name__ != "PanicException":
            raise
        raise DataError(
            "it is not a readable xlsx, xls or ods workbook. It may be damaged, locked with a "
            f"password, or an archive to unpack first. {_SAVE_AS_CSV}"
        ) from None
