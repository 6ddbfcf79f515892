"""What an xlsx archive says of itself and calamine does not: its extent, and its formulas."""

import re
import zipfile
from collections.abc import Iterator
from io import BytesIO
from posixpath import join, normpath
from shutil import copyfileobj
from xml.etree.ElementTree import fromstring

BOOK = "xl/workbook.xml"

_PIECE = 2**22
_FILLED = re.compile(rb'<(?:\w+:)?c\b[^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>\s*<(?!/)')
_FORMULA = re.compile(
    rb'<(?:\w+:)?c\b([^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*)>\s*<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</[^>]*>)'
    rb"\s*(?:<(?:\w+:)?v\b[^>]*(?<!/)>([^<]*))?"
)
_DURATION = re.compile(rb'formatCode="[^"]*\[[hms]+\][^"]*"', re.IGNORECASE)


def repacked(archive: zipfile.ZipFile) -> BytesIO:
    """The same workbook in a tidy archive, with its durations as the numbers that they are.

    calamine refuses an archive whose two lists of times differ, and fails on a very long duration.
    """
    packed = BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy:
        for name in dict.fromkeys(archive.namelist()):
            if name == "xl/styles.xml":
                styles = _DURATION.sub(b'formatCode="General"', archive.read(name))
                copy.writestr(name, styles.replace(b'numFmtId="46"', b'numFmtId="0"'))
            else:
                with archive.open(name) as source, copy.open(name, "w") as target:
                    copyfileobj(source, target)
    packed.seek(0)
    return packed


class SheetText:
    """One sheet's XML."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        book, links = (fromstring(archive.read(x)) for x in (BOOK, "xl/_rels/workbook.xml.rels"))
        sheet = next(x for x in book.iterfind(".//{*}sheet") if x.get("name") == name)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        target = next(x.get("Target", "") for x in links if x.get("Id") == link)
        self._archive = archive
        self._path = normpath(join("/xl", target)).lstrip("/")
        self.size = archive.getinfo(self._path).file_size
        calculations = book.iterfind(".//{*}calcPr")
        self._stale = any(x.get("fullCalcOnLoad") in ("1", "true") for x in calculations)

    def span(self) -> int:
        """How many cells there are from A1 to the last row and column that hold anything."""
        rows = columns = 0
        for piece in self._pieces():
            if found := _FILLED.findall(piece):
                rows = max(rows, max(int(row) for _, row in found))
                columns = max(columns, *map(_column, {letters for letters, _ in found}))
        return rows * columns

    def never_calculated(self) -> list[tuple[int, int]]:
        """The rows and columns, from 0, of the formulas that have no result.

        Some programs write 0 for every formula, and ask the spreadsheet to work them all out.
        """
        empty, zero, has_results = [], [], False
        for piece in self._pieces():
            for match in _FORMULA.finditer(piece) if b"<f" in piece or b":f" in piece else ():
                tag, letters, row, result = match.groups()
                if not result and b't="str"' not in tag:
                    empty.append((int(row) - 1, _column(letters) - 1))
                elif result == b"0":
                    zero.append((int(row) - 1, _column(letters) - 1))
                else:
                    has_results = True
        return empty + zero if self._stale and not has_results else empty

    def _pieces(self) -> Iterator[bytes]:
        """Each ends between two rows."""
        rest = b""
        with self._archive.open(self._path) as file:
            while more := file.read(_PIECE):
                whole, mark, tail = more.rpartition(b"row>")
                yield rest + whole + mark
                rest = tail if mark else b""
        yield rest


def _column(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
