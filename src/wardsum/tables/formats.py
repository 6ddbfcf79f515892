"""Telling a file's format by its first bytes, since many systems export text as `.xls`."""

import re
import zlib
from collections.abc import Sequence
from pathlib import Path

from wardsum.errors import DataError
from wardsum.tables.delimited import open_bytes, text_grids
from wardsum.tables.grid import Grid
from wardsum.tables.options import FileOptions
from wardsum.tables.parquet import Parquet
from wardsum.tables.statistical import StatisticalFile
from wardsum.tables.workbook import sheet_grids

_WORKBOOK = rb"PK\x03\x04|\xd0\xcf\x11\xe0"
_STATISTICAL = {
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00": ("Stata", "read_dta"),
    rb"\$FL[23]": ("SPSS", "read_sav"),
    rb"\x00{12}\xc2\xea\x81\x60": ("SAS", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": ("SAS transport", "read_xport"),
}
_UNREAD = {
    rb"%PDF-": "a PDF",
    rb"[XAB]\n\x00\x00\x00[\x02\x03]|RD[XA][23]\n": "an R data file",
    rb"SQLite format 3\x00": "an SQLite database",
    rb"\x00\x01\x00\x00Standard (Jet|ACE)": "an Access database",
    rb"ARROW1\x00": "an Arrow or Feather file",
    rb"\x89HDF": "an HDF5 file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"BZh[1-9]1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd": "an archive to unpack first",
}


def grids_of(path: Path, options: FileOptions) -> Sequence[Grid]:
    """Each way to see the file as a table."""
    with path.open("rb") as file:
        start = file.read(32)
    if re.match(_WORKBOOK, start):
        return sheet_grids(path, options.sheet)
    if re.match(rb"PAR1[\x15\x00]", start):
        return [Parquet(path)]
    for pattern, (program, reader) in _STATISTICAL.items():
        if re.match(pattern, start):
            return [StatisticalFile(path, program, reader)]
    try:
        with open_bytes(path) as file:
            start = file.read(32)
    except (EOFError, zlib.error):
        raise DataError("it is a damaged gzip file.") from None
    for pattern, kind in _UNREAD.items():
        if re.match(pattern, start):
            raise DataError(f"it is {kind}, which wardsum does not read. Export the table as CSV.")
    return text_grids(path, options)
