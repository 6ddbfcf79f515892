"""What pyreadstat overlooks in a SAS transport file: a second table, and a lost end.

The file is a series of 80-byte records. A table's rows run on from record to record, and spaces
fill the last one.
"""

import mmap
import re
from pathlib import Path

from wardsum.errors import DataError
from wardsum.tables.problems import first_few, quoted

_RECORD = 80
_TABLE = re.compile(rb"HEADER RECORD\*{7}MEMB(ER|V8)  HEADER RECORD")
_ROWS = re.compile(rb"HEADER RECORD\*{7}OBS(?:  |V8)   HEADER RECORD!{7}(.{15})")
_NAME_OFFSET = 2 * _RECORD + 8
_NAME_LENGTH = {b"ER": 8, b"V8": 32}


def check_transport_file(path: Path, row_bytes: int) -> None:
    """Raises DataError unless it holds one table, which is whole as far as can be told."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        tables = [
            data[at + _NAME_OFFSET : at + _NAME_OFFSET + _NAME_LENGTH[each[1]]].decode("latin-1")
            for each in _TABLE.finditer(data)
            if (at := each.start()) % _RECORD == 0
        ]
        if len(tables) > 1:
            raise DataError(
                f"it holds several tables: {first_few([*map(quoted, tables)], most=20)}. "
                "Save the patients' table in a file of its own."
            )
        header = _ROWS.search(data)
        if not (header and row_bytes) or _is_cut_short(data, header, row_bytes):
            raise DataError("it is a SAS transport file that was cut short. Copy it again.")


def _is_cut_short(data: mmap.mmap, header: re.Match[bytes], row_bytes: int) -> bool:
    rows, spare = divmod(len(data) - header.start() - _RECORD, row_bytes)
    stated = int(header[1]) if header[1].strip().isdigit() else 0  # only version 8 has a count
    is_padding = spare < _RECORD and not data[len(data) - spare :].strip(b" \0")
    return len(data) % _RECORD != 0 or rows < stated or not is_padding
