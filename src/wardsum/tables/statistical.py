"""Stata, SPSS and SAS files, read a chunk at a time by pyreadstat."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import ROUND_UP, Context, Decimal
from itertools import count
from pathlib import Path
from typing import Any

from attrs import frozen

from wardsum.errors import DataError
from wardsum.tables.grid import DATE_PREFIX, NO_VALUE, Even, Labelled, NamedColumns, cell_of
from wardsum.tables.text import check_encoding, decode_text
from wardsum.tables.xport import check_transport_file

_CHUNK_CELLS = 2_000_000
_BYTES = "ISO-8859-1"
"""An encoding in which each byte is a character, so that the bytes can be had back."""
_STATA_DATES = r"%-?(t[bcCdwmqh]|d).*"
"""A year (%ty) is stored as itself, and so is a number like any other."""
_SPSS_DATES = r"([AEJS]?DATE|DATETIME|[DM]?TIME|YMDHMS|MOYR|QYR|WKYR)[\d.]*"
"""WKDAY and MONTH only name the numbers from 1 to 7 and to 12."""
_SAS_DATES = (
    r"(DATE(AMPM|TIME)?|TIME(AMPM)?|TOD|HHMM|MMSS|HOUR|MDYAMPM|DAY|DOWNAME|JUL(DAY|IAN)|PDJUL[GI]"
    r"|WEEK(DAT[EX]|DAY|[UVW])|WORDDAT[EX]|MON(NAME|TH|YY)|QTRR?|YEAR|YYMON|YYWEEK[UVW]|NENGO|MINGUO"
    r"|(YYMMDD|MMDDYY|DDMMYY|MMYY|YYMM|YYQR?)[BCDNPS]?|DT(DATE|MONYY|WKDATX|YEAR|YYQC)"
    r"|(NLDAT|NLTIM|EURDF)[A-Z]+|(B|E|IS)8601[A-Z]{2})[\d.]*"
)
"""Under each of these, SAS stores days or seconds since 1960, or seconds since midnight."""
_DATE_FORMATS = {
    "read_dta": _STATA_DATES,
    "read_sav": _SPSS_DATES,
    "read_sas7bdat": _SAS_DATES,
    "read_xport": _SAS_DATES,
}


@frozen
class Format:
    program: str
    reader: str
    """pyreadstat's function."""
    states_encoding: bool = True


class StatisticalFile(NamedColumns):
    """Values that the file marks as missing are missing."""

    def __init__(self, path: Path, kind: Format, encoding: str | None) -> None:
        self._path = path
        self._kind = kind
        self._encoding = encoding and check_encoding(encoding)
        self._reads_bytes = bool(encoding) or not kind.states_encoding
        _, self._about = self._read(metadataonly=True)
        self.names = [*map(self._text, self._about.column_names)]
        if kind.reader == "read_xport":
            check_transport_file(path, sum(self._about.variable_storage_width.values()))

    def batches(self, positions: Sequence[int]) -> Iterator[Even]:
        variables = [self._about.column_names[at] for at in positions]
        size = max(256, _CHUNK_CELLS // len(variables))
        for start in count(0, size):
            data, _ = self._read(usecols=variables, row_offset=start, row_limit=size)
            if rows := len(data[variables[0]]):
                yield Even([self._cells(name, data.pop(name)) for name in variables])
            if rows < size:
                return

    def _read(self, **part: object) -> Any:
        program = self._kind.program
        try:
            import pyreadstat
        except ModuleNotFoundError:
            raise DataError(
                f'it is a {program} file, which needs the extra stats: pip install ".[stats]"'
            ) from None
        try:
            return getattr(pyreadstat, self._kind.reader)(
                self._path,
                output_format="dict",
                encoding=_BYTES if self._reads_bytes else None,
                disable_datetime_conversion=True,  # or one far date fails the whole file
                **part,
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
            if isinstance(error, UnicodeError) or "encoding" in str(error):
                raise DataError(
                    "not all of its text is in the encoding that it states. Name the right one in "
                    'files.encoding, such as "cp1252".'
                ) from None
            raise DataError(f"it is not a readable {program} file. It may be cut short.") from None

    def _cells(self, variable: str, values: Sequence[Any]) -> list[str]:
        cells = {value: self._cell(variable, value) for value in set(values)}
        shown_as = self._about.original_variable_types[variable] or ""
        if re.fullmatch(_DATE_FORMATS[self._kind.reader], shown_as):
            cells = {
                x: cell if cell is NO_VALUE else DATE_PREFIX + cell for x, cell in cells.items()
            }
        labels = {
            self._cell(variable, code): self._text(label)
            for code, label in self._about.variable_value_labels.get(variable, {}).items()
            # A number's labels may include those of Stata's missing values, .a to .z.
            if isinstance(code, str) == (self._about.readstat_variable_types[variable] == "string")
        }
        cells |= {x: Labelled(code, labels) for x, code in cells.items() if code in labels}
        return [*map(cells.__getitem__, values)]

    def _cell(self, variable: str, value: object) -> str:
        if isinstance(value, str):
            return self._text(value)
        if not isinstance(value, float) or not math.isfinite(value):
            return cell_of(value)
        if value.is_integer():
            return cell_of(int(value))
        # pyreadstat widens every number to eight bytes, which shows digits that nobody typed.
        if self._about.readstat_variable_types[variable] == "float":
            import numpy as np

            return cell_of(np.float32(value))
        width = self._about.variable_storage_width[variable]
        if self._kind.program.startswith("SAS") and width < 8:
            return cell_of(_untruncated(value, width, ibm=self._kind.reader == "read_xport"))
        return cell_of(value)

    def _text(self, text: str) -> str:
        if text.isascii() or not self._reads_bytes:
            return text
        data = text.encode(_BYTES)
        try:
            return data.decode(self._encoding) if self._encoding else decode_text(data)
        except (DataError, UnicodeError):  # it then matches no level, and is reported by its row
            return data.decode("ascii", "backslashreplace")


def _untruncated(value: float, width: int, *, ibm: bool) -> float:
    """The shortest decimal that SAS would store as `value`, by dropping all but `width` bytes."""
    exponent = math.frexp(value)[1]
    # An IBM float has a byte of sign and exponent, in powers of 16. An IEEE one has 12 bits.
    last_bit = 4 * math.ceil(exponent / 4) - 8 * (width - 1) if ibm else exponent - 8 * width + 11
    for digits in range(1, 17):
        shorter = float(Context(prec=digits, rounding=ROUND_UP).plus(Decimal(repr(value))))
        if abs(shorter - value) < 2.0**last_bit:
            return shorter
    return value
