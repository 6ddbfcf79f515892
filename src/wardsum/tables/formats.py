"""Telling a file's format by its first bytes, since many systems export text as `.xls`."""

import re
from collections.abc import Sequence
from pathlib import Path

from wardsum.errors import DataError
from wardsum.tables.delimited import is_gzipped, open_bytes, text_grids
from wardsum.tables.grid import Grid, NamedColumns
from wardsum.tables.options import FileOptions
from wardsum.tables.parquet import Parquet
from wardsum.tables.statistical import Format, StatisticalFile
from wardsum.tables.workbook import sheet_grids

_WORKBOOK = rb"PK\x03\x04|\xd0\xcf\x11\xe0"
_PARQUET = rb"PAR1[\x15\x00]"
_STATISTICAL = {
    rb"<stata_dta><header><release>117|[\x68-\x73][\x01\x02]\x01\x00": Format(
        "Stata", "read_dta", states_encoding=False
    ),
    rb"<stata_dta>": Format("Stata", "read_dta"),
    rb"\$FL[23]": Format("SPSS", "read_sav"),
    rb"\x00{12}\xc2\xea\x81\x60": Format("SAS", "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": Format("SAS transport", "read_xport", states_encoding=False),
}
_BINARY = {_WORKBOOK: "workbook", _PARQUET: "Parquet"} | {
    pattern: kind.program for pattern, kind in _STATISTICAL.items()
}
_UNREAD = {
    rb"%PDF-": "a PDF",
    rb"(?s).{40}ASCII SPSS PORT FILE|.{456,470}SPSSPORT": "an SPSS portable file",
    rb"\*\*COMPRESSED\*\*": "a file of SAS's PROC CPORT",
    rb"[XAB]\n\x00\x00\x00[\x02\x03]|RD[XA][23]\n": "an R data file",
    rb"SQLite format 3\x00": "an SQLite database",
    rb"\x00\x01\x00\x00Standard (Jet|ACE)": "an Access database",
    rb"ARROW1\x00": "an Arrow or Feather file",
    rb"\x89HDF": "an HDF5 file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
    rb"BZh[1-9]1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd": "an archive to unpack first",
}


def open_table(path: Path, options: FileOptions) -> Sequence[Grid] | NamedColumns:
    """The file's named columns, or else each way to see it as a table."""
    with open_bytes(path) as file:
        start = file.read(512)
    for pattern, name in _BINARY.items():
        if re.match(pattern, start) and is_gzipped(path):
            raise DataError(f"it is a gzipped {name} file. Unpack it first.")
    if re.match(_WORKBOOK, start):
        return sheet_grids(path, options.sheet)
    if re.match(_PARQUET, start):
        return Parquet(path)
    for pattern, kind in _STATISTICAL.items():
        if re.match(pattern, start):
            return StatisticalFile(path, kind, options.encoding)
    for pattern, name in _UNREAD.items():
        if re.match(pattern, start):
            raise DataError(f"it is {name}, which wardsum does not read. Export the table as CSV.")
    return text_grids(path, options)
